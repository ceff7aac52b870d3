"""Bit tricks on an int64, and small work arrays, for compiled code.

An `intrinsic` is called with its arguments' types, and returns its signature and a function that builds its LLVM code.
"""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from spades_env.jit.compiler import helper

TOP_BIT = 63
SCRATCH_SIZE = 128


@intrinsic
def count(_typing_context: Any, bits: Any) -> Any:
    """Returns how many bits are set."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), build


@intrinsic
def lowest(_typing_context: Any, bits: Any) -> Any:
    """Returns the place of the lowest set bit, or 64 if none is set."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), build


@intrinsic
def highest(_typing_context: Any, bits: Any) -> Any:
    """Returns the place of the highest set bit, or -1 if none is set."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        leading_zeros = builder.ctlz(arguments[0], cgutils.false_bit)
        return builder.sub(leading_zeros.type(TOP_BIT), leading_zeros)

    return types.int64(types.int64), build


@intrinsic
def scratch(_typing_context: Any, size: Any) -> Any:
    """Returns an array of up to SCRATCH_SIZE int32 on the caller's stack. It is not cleared."""
    array_type = types.Array(types.int32, 1, "C")

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        data = cgutils.alloca_once(builder, context.get_data_type(types.int32), size=SCRATCH_SIZE)
        item_size = context.get_constant(types.intp, 4)
        shape = [arguments[0]]
        context.populate_array(array, data=data, shape=shape, strides=[item_size], itemsize=item_size, meminfo=None)
        return array._getvalue()

    return array_type(types.int64), build


@helper
def has(bits: int, bit: int) -> bool:
    """Whether the bit at this place is set."""
    return (bits >> bit) & 1 != 0


@helper
def bit_at(bits: int, place: int) -> int:
    """Returns the bit at this place as 0 or 1, for code that counts with it in place of a branch."""
    return (bits >> place) & 1


@helper
def without_lowest(bits: int) -> int:
    """Clears the lowest set bit. With `lowest`, it walks through the members of a set."""
    return bits & (bits - 1)


@helper
def only_lowest(bits: int) -> int:
    """Clears all but the lowest set bit."""
    return bits & -bits


@helper
def nth(bits: int, n: int) -> int:
    """Returns the place of the set bit that has `n` set bits under it."""
    for _ in range(n):
        bits = without_lowest(bits)
    return lowest(bits)
