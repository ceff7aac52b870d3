"""Loops written as vector instructions, without a branch. The compiler does not find these forms alone.

Each is a Numba intrinsic: it is called with its arguments' types, and returns its signature and a function that builds
its LLVM code, or None if the types are wrong. That leans on LLVM's interface, so each docstring says what it gains, as
measured on an EPYC.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

FLOAT = ir.FloatType()
BYTE = ir.IntType(8)
SHORT = ir.IntType(16)
WORD = ir.IntType(32)
INDEX = ir.IntType(64)

CACHE_LINE = 64
LANES = 16
"""How many features `write_ramps` works out at once."""
TILE = 64
"""How many floats `add_rows` sums at once."""
GAIN_BITS = 16
"""A ramp's `gain` is a fraction with this many binary places."""
_FLOATS_A_STORE = 8
_MAY_FUSE = ["contract"]
"""With this flag, a multiplication and an addition may become one instruction."""

RAMP_BLOCK = np.dtype(
    [
        ("takes_first", "i2", LANES),  # -1 in the lanes that read the number at `first`, and else 0
        ("takes_second", "i2", LANES),
        ("least", "i2", LANES),
        ("most", "i2", LANES),
        ("low", "i2", LANES),
        ("stretch", "i2", LANES),
        ("gain", "i2", LANES),
        ("first", "i8"),
        ("second", "i8"),
        ("window", "i8"),  # Any other lane reads the number at `window + lane`.
        ("target", "i8"),  # where the first lane's byte goes
    ]
)


def _is_contiguous(array_type: Any, dtype: Any) -> bool:
    return bool(array_type.dtype == dtype and array_type.layout == "C")


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, pointee: Any) -> Any:
    """The address of `array[index]`, as a pointer to the LLVM type `pointee`."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _broadcast(builder: Any, value: Any, width: int) -> Any:
    """A vector that has the value in every lane."""
    zeros = ir.VectorType(value.type, width)(None)
    in_first_lane = builder.insert_element(zeros, value, WORD(0))
    all_from_first_lane = ir.VectorType(WORD, width)(None)
    return builder.shuffle_vector(in_first_lane, in_first_lane, all_from_first_lane)


def bit_writer(width: int) -> Callable[..., Any]:
    """Makes `write(out, start, bits)`, which sets `width` float32 from `out[start]` on to the lowest bits.

    With a plain loop, a step in the raw view takes 1.35 times as long.
    """

    @intrinsic
    def write(_typing_context: Any, out_type: Any, _start_type: Any, _bits_type: Any) -> Any:
        if not _is_contiguous(out_type, types.float32):
            return None

        def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
            out, start, bits = arguments
            for first_bit in range(0, width, _FLOATS_A_STORE):
                size = min(_FLOATS_A_STORE, width - first_bit)
                words = ir.VectorType(WORD, size)
                floats = ir.VectorType(FLOAT, size)
                # All the stores from one 32-bit half of the bits share one broadcast of it.
                half_start = first_bit // WORD.width * WORD.width
                half = builder.trunc(builder.lshr(bits, INDEX(half_start)), WORD)
                lane_bits = words([1 << (first_bit - half_start + lane) for lane in range(size)])
                masked = builder.and_(_broadcast(builder, half, size), lane_bits)
                is_set = builder.icmp_unsigned("==", masked, lane_bits)
                target = _address(context, builder, out_type, out, builder.add(start, INDEX(first_bit)), floats)
                ones_and_zeros = builder.select(is_set, floats([1.0] * size), floats(None))
                builder.store(ones_and_zeros, target, align=4)

        return types.void(out_type, types.int64, types.int64), build

    return write


@intrinsic
def write_ramps(_typing_context: Any, out_type: Any, numbers_type: Any, block_type: Any) -> Any:
    """`write_ramps(out, numbers, block)` sets LANES bytes of `out`, as a record of RAMP_BLOCK says.

    A lane's byte is `((clip(number, least, most) - low) * stretch * gain) >> GAIN_BITS`. A plain loop takes 4.6 times
    as long, and is then most of a step in the canonical view.
    """
    if not (_is_contiguous(out_type, types.uint8) and _is_contiguous(numbers_type, types.int16)):
        return None

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        out, numbers, block = arguments
        byte_lanes = ir.VectorType(BYTE, LANES)
        short_lanes = ir.VectorType(SHORT, LANES)
        word_lanes = ir.VectorType(WORD, LANES)

        def field(name: str, llvm_type: Any = short_lanes) -> Any:
            address = builder.gep(builder.bitcast(block, BYTE.as_pointer()), [INDEX(block_type.offset(name))])
            return builder.load(builder.bitcast(address, llvm_type.as_pointer()), align=2)

        def numbers_at(name: str, llvm_type: Any) -> Any:
            address = _address(context, builder, numbers_type, numbers, field(name, INDEX), llvm_type)
            return builder.load(address, align=2)

        values = numbers_at("window", short_lanes)
        for extra in ("first", "second"):
            # `a ^ ((a ^ b) & mask)` is b where the mask is set, and a elsewhere.
            difference = builder.xor(values, _broadcast(builder, numbers_at(extra, SHORT), LANES))
            values = builder.xor(values, builder.and_(difference, field(f"takes_{extra}")))
        for comparison, bound_name in (("<", "least"), (">", "most")):
            bound = field(bound_name)
            values = builder.select(builder.icmp_signed(comparison, values, bound), bound, values)
        stretched = builder.mul(builder.sub(values, field("low")), field("stretch"))
        product = builder.mul(builder.zext(stretched, word_lanes), builder.zext(field("gain"), word_lanes))
        feature_bytes = builder.trunc(builder.lshr(product, word_lanes([GAIN_BITS] * LANES)), byte_lanes)
        target = _address(context, builder, out_type, out, field("target", INDEX), byte_lanes)
        builder.store(feature_bytes, target, align=1)

    return types.void(out_type, numbers_type, block_type), build


def _row_address(context: Any, builder: Any, matrix_type: Any, matrix: Any, row: Any, pointee: Any) -> Any:
    """The address of `matrix[row]`, whose numbers must be next to each other, as a pointer to `pointee`."""
    array = context.make_array(matrix_type)(context, builder, matrix)
    row_bytes = builder.extract_value(array.strides, 0)
    row_start = builder.gep(builder.bitcast(array.data, BYTE.as_pointer()), [builder.mul(row_bytes, row)])
    return builder.bitcast(row_start, pointee.as_pointer())


def _are_for_rows(vector_type: Any, matrix_type: Any, rows_type: Any, factors_type: Any) -> bool:
    """Whether these are the types that `row_adder` and `row_spreader` take."""
    are_floats = all(_is_contiguous(array, types.float32) for array in (vector_type, factors_type))
    return are_floats and matrix_type.dtype == types.float32 and _is_contiguous(rows_type, types.int64)


def row_adder(width: int) -> Callable[..., Any]:
    """Makes `add(out, matrix, rows, factors, count)`, which sets `width` floats of `out` to a weighted sum of rows.

    It is the sum of `matrix[rows[i], :width] * factors[i]` for each `i` under `count`, and stays in registers. With a
    plain loop, a network takes 1.6 times as long.
    """

    @intrinsic
    def add(
        _typing_context: Any, out_type: Any, matrix_type: Any, rows_type: Any, factors_type: Any, _count: Any
    ) -> Any:
        if not _are_for_rows(out_type, matrix_type, rows_type, factors_type):
            return None

        def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
            out, matrix, rows, factors, count = arguments
            floats = ir.VectorType(FLOAT, width)
            total = cgutils.alloca_once(builder, floats)
            builder.store(floats(None), total)
            with cgutils.for_range(builder, count) as loop:
                row = builder.load(_address(context, builder, rows_type, rows, loop.index, INDEX))
                factor = builder.load(_address(context, builder, factors_type, factors, loop.index, FLOAT))
                row_values = builder.load(_row_address(context, builder, matrix_type, matrix, row, floats), align=4)
                product = builder.fmul(row_values, _broadcast(builder, factor, width), flags=_MAY_FUSE)
                builder.store(builder.fadd(builder.load(total), product, flags=_MAY_FUSE), total)
            builder.store(builder.load(total), _address(context, builder, out_type, out, INDEX(0), floats), align=4)

        return types.void(out_type, matrix_type, rows_type, factors_type, types.int64), build

    return add


add_rows = row_adder(TILE)


def row_spreader(width: int) -> Callable[..., Any]:
    """Makes `spread(vector, matrix, rows, factors, count)`, the transpose of what `row_adder` makes.

    It adds `vector[:width] * factors[i]` to `matrix[rows[i], :width]` for each `i` under `count`.
    """

    @intrinsic
    def spread(
        _context: Any, vector_type: Any, matrix_type: Any, rows_type: Any, factors_type: Any, _count: Any
    ) -> Any:
        if not _are_for_rows(vector_type, matrix_type, rows_type, factors_type):
            return None

        def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
            vector, matrix, rows, factors, count = arguments
            floats = ir.VectorType(FLOAT, width)
            values = builder.load(_address(context, builder, vector_type, vector, INDEX(0), floats), align=4)
            with cgutils.for_range(builder, count) as loop:
                row = builder.load(_address(context, builder, rows_type, rows, loop.index, INDEX))
                factor = builder.load(_address(context, builder, factors_type, factors, loop.index, FLOAT))
                target = _row_address(context, builder, matrix_type, matrix, row, floats)
                product = builder.fmul(values, _broadcast(builder, factor, width), flags=_MAY_FUSE)
                builder.store(builder.fadd(builder.load(target, align=4), product, flags=_MAY_FUSE), target, align=4)

        return types.void(vector_type, matrix_type, rows_type, factors_type, types.int64), build

    return spread


@intrinsic
def differing_bits(_typing_context: Any, first_type: Any, second_type: Any, _start_type: Any) -> Any:
    """`differing_bits(first, second, start)` has bit `i` set where two arrays differ at `start + i`, for 64 places.

    The numbers of each array must be next to each other. They are compared by their bits.
    """
    if first_type.dtype != second_type.dtype:
        return None

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first, second, start = arguments
        numbers = ir.VectorType(ir.IntType(first_type.dtype.bitwidth), INDEX.width)
        first_numbers = builder.load(_address(context, builder, first_type, first, start, numbers), align=1)
        second_numbers = builder.load(_address(context, builder, second_type, second, start, numbers), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", first_numbers, second_numbers), INDEX)

    return types.int64(first_type, second_type, types.int64), build


@intrinsic
def prefetch(_typing_context: Any, array_type: Any, _row_type: Any) -> Any:
    """`prefetch(array, row)` asks for one row of an array to be brought into the cache. One past the end is harmless.

    Without it, a step of 16,384 games in the canonical view takes 1.2 times as long.
    """

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        array_value, row = arguments
        array = context.make_array(array_type)(context, builder, array_value)
        row_bytes = builder.extract_value(array.strides, 0)
        row_start = _row_address(context, builder, array_type, array_value, row, BYTE)
        function_type = ir.FunctionType(ir.VoidType(), [row_start.type, WORD, WORD, WORD])
        llvm_prefetch = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_writing = WORD(1)
        in_nearest_cache = WORD(3)
        as_data = WORD(1)
        with cgutils.for_range_slice(builder, INDEX(0), row_bytes, INDEX(CACHE_LINE)) as (offset, _):
            builder.call(llvm_prefetch, [builder.gep(row_start, [offset]), for_writing, in_nearest_cache, as_data])

    return types.void(array_type, types.int64), build
