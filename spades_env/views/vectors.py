"""Runs of numbers written as whole vectors, without a branch. The compiler does not find these forms alone.

They lean on LLVM's interface, so each stands with what a `BatchEnv` step costs without it, on an AVX2 EPYC.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

FLOAT, BYTE = ir.FloatType(), ir.IntType(8)
CACHE_LINE = 64
LANES = 8
RAMP_RUN = np.dtype([("low", "f4", LANES), ("gain", "f4", LANES), ("source", "i4"), ("target", "i4"), ("apart", "i4")])
"""Ramps over one number; or, if `apart` is -1, over the numbers from that one on."""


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
def write_ramps(_context: Any, out: Any, numbers: Any, run: Any, steps: Any) -> Any:
    """Sets LANES float32 of `out` to ramps of `steps` levels over some `numbers`. `run` is a record of RAMP_RUN.

    Canonical steps: 1.4 x.
    """

    def build(context: Any, builder: Any, _s: Any, args: Any) -> None:
        floats, words = ir.VectorType(FLOAT, LANES), ir.VectorType(ir.IntType(32), LANES)

        def field(name: str, kind: Any) -> Any:
            place = builder.gep(builder.bitcast(args[2], BYTE.as_pointer()), [ir.IntType(64)(run.offset(name))])
            return builder.load(builder.bitcast(place, kind.as_pointer()), align=4)

        start = _run_at(context, builder, numbers, args[1], field("source", ir.IntType(32)), floats)
        each, first = builder.load(start, align=4), builder.load(builder.bitcast(start, FLOAT.as_pointer()))
        apart = builder.icmp_signed("<", _splat(builder, field("apart", ir.IntType(32)), LANES), words(None))
        facts, top = builder.select(apart, each, _splat(builder, first, LANES)), _splat(builder, args[3], LANES)
        level = builder.fmul(builder.fsub(facts, field("low", floats)), field("gain", floats))
        level = builder.select(builder.fcmp_ordered(">", level, floats(None)), level, floats(None))
        level = builder.select(builder.fcmp_ordered("<", level, top), level, top)
        whole = builder.sitofp(builder.fptosi(level, words), floats)
        target = _run_at(context, builder, out, args[0], field("target", ir.IntType(32)), floats)
        builder.store(builder.fmul(whole, builder.fdiv(floats([1.0] * LANES), top)), target, align=4)

    return (types.void(out, numbers, run, types.float32), build) if _holds(out, types.float32) else None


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
