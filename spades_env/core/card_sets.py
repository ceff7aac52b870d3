"""A set of cards is an int64 with a bit for each, in the order of `cards`."""

import numpy as np

from spades_env.core.cards import CARDS, MAX_SPADES, SPADES, SUIT_SIZE
from spades_env.jit.bits import count, highest, lowest
from spades_env.jit.compiler import helper

ONE_SUIT = (1 << SUIT_SIZE) - 1
ALL_SPADES = ((1 << MAX_SPADES) - 1) << SUIT_SIZE * SPADES
ALL_TWOS = sum(1 << two for two in range(0, CARDS, SUIT_SIZE))
PLAIN_CARDS = (1 << CARDS) - 1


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
