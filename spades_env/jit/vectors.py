"""Runs of numbers written as whole vectors, without a branch. The compiler does not find these forms alone.

They lean on LLVM's interface, so each stands with what its job costs without it, on an EPYC.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

FLOAT, BYTE, INDEX = ir.FloatType(), ir.IntType(8), ir.IntType(64)
CACHE_LINE = 64
LANES = 16
TILE = 64
RAMP_RUN = np.dtype(
    [
        *((name, "i2", LANES) for name in ("takes_first", "takes_second", "least", "most", "low", "stretch", "gain")),
        *((name, "i8") for name in ("first", "second", "window", "target")),
    ]
)
"""Each lane reads the number at `first` or at `second` if it `takes` that (-1), and else its own from `window` on."""


def _run_at(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _splat(builder: Any, value: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, width)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))


def bit_writer(width: int) -> Callable[..., Any]:
    """Makes `write(out, start, bits)`, which sets `width` float32 to the lowest bits. Raw steps: 1.35 x."""

    @intrinsic
    def write(_context: Any, out: Any, start: Any, bits: Any) -> Any:
        def build(context: Any, builder: Any, _s: Any, args: Any) -> None:
            for first in range(0, width, 8):
                size = min(8, width - first)
                words, floats = ir.VectorType(ir.IntType(32), size), ir.VectorType(FLOAT, size)
                # Eight floats at a time share one broadcast of each half of the bits.
                half = builder.trunc(builder.lshr(args[2], args[2].type(first // 32 * 32)), ir.IntType(32))
                picks = words([1 << (first + lane) % 32 for lane in range(size)])
                held = builder.icmp_unsigned("==", builder.and_(_splat(builder, half, size), picks), picks)
                target = _run_at(context, builder, out, args[0], builder.add(args[1], args[1].type(first)), floats)
                builder.store(builder.select(held, floats([1.0] * size), floats(None)), target, align=4)

        return (types.void(out, types.int64, types.int64), build) if _holds(out, types.float32) else None

    return write


@intrinsic
def write_ramps(_context: Any, out: Any, numbers: Any, run: Any) -> Any:
    """Sets LANES bytes of `out` to `(clip(x, least, most) - low) * stretch * gain >> 16`, for a record of RAMP_RUN.

    A plain loop takes 4.6 times as long, and most of a canonical step.
    """

    def build(context: Any, builder: Any, _s: Any, args: Any) -> None:
        small, shorts, words = (ir.VectorType(ir.IntType(bits), LANES) for bits in (8, 16, 32))

        def field(name: str, kind: Any = shorts) -> Any:
            place = builder.gep(builder.bitcast(args[2], BYTE.as_pointer()), [INDEX(run.offset(name))])
            return builder.load(builder.bitcast(place, kind.as_pointer()), align=2)

        def read(name: str, kind: Any) -> Any:
            return builder.load(_run_at(context, builder, numbers, args[1], field(name, INDEX), kind), align=2)

        found = read("window", shorts)
        for name in ("first", "second"):
            other = builder.xor(found, _splat(builder, read(name, shorts.element), LANES))
            found = builder.xor(found, builder.and_(other, field(f"takes_{name}")))
        for past, name in (("<", "least"), (">", "most")):
            found = builder.select(builder.icmp_signed(past, found, end := field(name)), end, found)
        stretched = builder.mul(builder.sub(found, field("low")), field("stretch"))
        product = builder.mul(builder.zext(stretched, words), builder.zext(field("gain"), words))
        level = builder.trunc(builder.lshr(product, words([16] * LANES)), small)
        builder.store(level, _run_at(context, builder, out, args[0], field("target", INDEX), small), align=1)

    return (types.void(out, numbers, run), build) if _holds(out, types.uint8) and _holds(numbers, types.int16) else None


@intrinsic
def add_rows(_context: Any, out: Any, tile: Any, rows: Any, factors: Any, count: Any) -> Any:
    """Sets TILE floats of `out` to the sum of `count` rows of a tile, each times its factor.

    The sum stays in registers. With a plain loop, a network takes 1.6 times as long.
    """

    def build(context: Any, builder: Any, _s: Any, args: Any) -> None:
        floats = ir.VectorType(FLOAT, TILE)
        total = cgutils.alloca_once(builder, floats)
        builder.store(floats(None), total)
        with cgutils.for_range(builder, args[4]) as loop:
            row = builder.load(_run_at(context, builder, rows, args[2], loop.index, INDEX))
            factor = builder.load(_run_at(context, builder, factors, args[3], loop.index, FLOAT))
            own = builder.load(_run_at(context, builder, tile, args[1], builder.mul(row, INDEX(TILE)), floats), align=4)
            product = builder.fmul(own, _splat(builder, factor, TILE), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        builder.store(builder.load(total), _run_at(context, builder, out, args[0], INDEX(0), floats), align=4)

    sound = all(_holds(array, types.float32) for array in (out, tile, factors)) and _holds(rows, types.int64)
    return (types.void(out, tile, rows, factors, types.int64), build) if sound else None


@intrinsic
def prefetch(_context: Any, array: Any, row: Any) -> Any:
    """Asks for one row of an array to be brought into the cache. A row past the end is harmless.

    Canonical steps of 16,384 games: 1.2 x.
    """

    def build(context: Any, builder: Any, _s: Any, args: Any) -> None:
        held, word = context.make_array(array)(context, builder, args[0]), ir.IntType(32)
        size, zero, line = builder.extract_value(held.strides, 0), args[1].type(0), args[1].type(CACHE_LINE)
        start = builder.gep(builder.bitcast(held.data, BYTE.as_pointer()), [builder.mul(size, args[1])])
        kind = ir.FunctionType(ir.VoidType(), [start.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        with cgutils.for_range_slice(builder, zero, size, line) as (offset, _):
            builder.call(hint, [builder.gep(start, [offset]), word(1), word(3), word(1)])

    return types.void(array, types.int64), build


def _holds(array: Any, kind: Any) -> bool:
    return bool(array.dtype == kind and array.layout == "C")
