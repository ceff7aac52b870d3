"""Bit tricks. A set of cards is an int64 with bit `13 * suit + rank` set for each."""

from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from spades_env.compiled.jit import helper

ONE_SUIT = (1 << 13) - 1
ALL_SPADES = ONE_SUIT << 39
ALL_TWOS = 1 | 1 << 13 | 1 << 26 | 1 << 39


@intrinsic
def count(_context: Any, cards: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def lowest(_context: Any, cards: Any) -> Any:
    """The lowest set bit; 64 for none."""
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.cttz(args[0], cgutils.false_bit)


@intrinsic
def highest(_context: Any, cards: Any) -> Any:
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
def has(cards: int, card: int) -> bool:
    return (cards >> card) & 1 != 0


@helper
def whole_suit(suit: int) -> int:
    return ONE_SUIT << (13 * suit)


@helper
def ranks_in(cards: int, suit: int) -> int:
    """One suit's cards, moved down to bits 0 to 12."""
    return (cards >> (13 * suit)) & ONE_SUIT


@helper
def above(card: int) -> int:
    """The higher cards of the same suit."""
    return whole_suit(card // 13) & (-2 << card)


@helper
def below(card: int) -> int:
    """The lower cards of the same suit."""
    return whole_suit(card // 13) & ((1 << card) - 1)


@helper
def nth(cards: int, n: int) -> int:
    """The set bit that has `n` set bits under it."""
    for _ in range(n):
        cards &= cards - 1
    return lowest(cards)


@helper
def lowest_rank(cards: int) -> int:
    """The card of lowest rank in any suit; of equals, a spade last."""
    ranks = (cards | cards >> 13 | cards >> 26 | cards >> 39) & ONE_SUIT
    return lowest(cards & ALL_TWOS << lowest(ranks))


@helper
def highest_rank(cards: int) -> int:
    """The card of highest rank in any suit; of equals, a spade first."""
    ranks = (cards | cards >> 13 | cards >> 26 | cards >> 39) & ONE_SUIT
    return highest(cards & ALL_TWOS << highest(ranks))
