"""Bit tricks. A set of cards is an int64 with a bit for each, in the order of `core.cards`."""

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from spades_env.compiled.jit import helper
from spades_env.core.cards import CARDS, MAX_SPADES, SPADES, SUIT_SIZE

ONE_SUIT = (1 << SUIT_SIZE) - 1
ALL_SPADES = ((1 << MAX_SPADES) - 1) << SUIT_SIZE * SPADES
ALL_TWOS = sum(1 << two for two in range(0, CARDS, SUIT_SIZE))
PLAIN_CARDS = (1 << CARDS) - 1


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
def suit_of(card: int) -> int:
    return min(int(np.int64(np.uint64(card) // np.uint64(SUIT_SIZE))), SPADES)


@helper
def whole_suit(suit: int) -> int:
    return ALL_SPADES if suit == SPADES else ONE_SUIT << (SUIT_SIZE * suit)


@helper
def ranks_in(cards: int, suit: int) -> int:
    """One suit's cards, moved down so that its two is bit 0."""
    return (cards & whole_suit(suit)) >> (SUIT_SIZE * suit)


@helper
def above(card: int) -> int:
    """The higher cards of the same suit."""
    return whole_suit(suit_of(card)) & (-2 << card)


@helper
def below(card: int) -> int:
    """The lower cards of the same suit."""
    return whole_suit(suit_of(card)) & ((1 << card) - 1)


@helper
def nth(cards: int, n: int) -> int:
    """The set bit that has `n` set bits under it."""
    for _ in range(n):
        cards &= cards - 1
    return lowest(cards)


@helper
def _ranks_held(cards: int) -> int:
    return (cards | cards >> SUIT_SIZE | cards >> 2 * SUIT_SIZE | cards >> 3 * SUIT_SIZE) & ONE_SUIT


@helper
def lowest_rank(cards: int) -> int:
    """The card of lowest rank in any suit; of equals, a spade last."""
    return lowest(cards & ALL_TWOS << lowest(_ranks_held(cards)) if cards & PLAIN_CARDS else cards)


@helper
def highest_rank(cards: int) -> int:
    """The card of highest rank in any suit; of equals, a spade first."""
    return highest(cards if cards >> CARDS else cards & ALL_TWOS << highest(_ranks_held(cards)))


@helper
def length(hand: tuple[int, int], suit: int) -> int:
    """How many cards of the suit a hand holds. A hand is its cards, and those of them that it holds twice."""
    return count(hand[0] & whole_suit(suit)) + count(hand[1] & whole_suit(suit))


@helper
def plus(hand: tuple[int, int], more: tuple[int, int]) -> tuple[int, int]:
    return hand[0] | more[0], hand[1] | more[1] | hand[0] & more[0]


@helper
def minus(hand: tuple[int, int], fewer: tuple[int, int]) -> tuple[int, int]:
    return hand[0] & ~fewer[0] | hand[1] & ~fewer[1], hand[1] & ~fewer[0]
