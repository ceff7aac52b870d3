"""Bit tricks on an int64."""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from spades_env.jit.compiler import helper


@intrinsic
def count(_context: Any, bits: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def lowest(_context: Any, bits: Any) -> Any:
    """The lowest set bit; 64 for none."""
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.cttz(args[0], cgutils.false_bit)


@intrinsic
def highest(_context: Any, bits: Any) -> Any:
    """The highest set bit; -1 for none."""

    def build(_c: Any, builder: Any, _s: Any, args: Any) -> Any:
        return builder.sub(args[0].type(63), builder.ctlz(args[0], cgutils.false_bit))

    return types.int64(types.int64), build


@intrinsic
def scratch(_context: Any, size: Any) -> Any:
    """An array of up to 128 int32 on the caller's stack, not cleared."""
    kind = types.Array(types.int32, 1, "C")

    def build(context: Any, builder: Any, _s: Any, args: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        data = cgutils.alloca_once(builder, context.get_data_type(types.int32), size=128)
        item = context.get_constant(types.intp, 4)
        context.populate_array(array, data=data, shape=[args[0]], strides=[item], itemsize=item, meminfo=None)
        return array._getvalue()

    return kind(types.int64), build


@helper
def has(bits: int, bit: int) -> bool:
    return (bits >> bit) & 1 != 0


@helper
def nth(bits: int, n: int) -> int:
    """The set bit that has `n` set bits under it."""
    for _ in range(n):
        bits &= bits - 1
    return lowest(bits)
