"""Sets of cards, for compiled code.

A set is an int64 with a bit for each card, numbered by strength as in `cards`. With two decks a card may be held
twice, so a *hand* is a pair of sets: the cards that it holds, and its *twins*, those that it holds twice.
"""

import numpy as np

from spades_env.core.cards import CARDS, MAX_SPADES, SPADES, SUIT_SIZE
from spades_env.jit.bits import count, highest, lowest
from spades_env.jit.compiler import helper

ONE_SUIT = (1 << SUIT_SIZE) - 1
ALL_SPADES = ((1 << MAX_SPADES) - 1) << (SUIT_SIZE * SPADES)
ALL_TWOS = sum(1 << two for two in range(0, CARDS, SUIT_SIZE))
PLAIN_CARDS = (1 << CARDS) - 1
"""Every card up to the ace of spades, which leaves out the promoted ones: high twos and jokers."""


@helper
def suit_of(card: int) -> int:
    """Returns the card's suit. High twos and jokers are spades. The division is unsigned, which is quicker."""
    return min(int(np.int64(np.uint64(card) // np.uint64(SUIT_SIZE))), SPADES)


@helper
def whole_suit(suit: int) -> int:
    """Returns the set of all the cards of a suit."""
    return ALL_SPADES if suit == SPADES else ONE_SUIT << (SUIT_SIZE * suit)


@helper
def ranks_in(cards: int, suit: int) -> int:
    """Returns one suit's cards, moved down so that its two is bit 0."""
    return (cards & whole_suit(suit)) >> (SUIT_SIZE * suit)


@helper
def above(card: int) -> int:
    """Returns the higher cards of the same suit."""
    return whole_suit(suit_of(card)) & (-2 << card)


@helper
def below(card: int) -> int:
    """Returns the lower cards of the same suit."""
    return whole_suit(suit_of(card)) & ((1 << card) - 1)


@helper
def _ranks_held(cards: int) -> int:
    """The four suits laid over one another, without the cards above the ace of spades."""
    return (cards | (cards >> SUIT_SIZE) | (cards >> (2 * SUIT_SIZE)) | (cards >> (3 * SUIT_SIZE))) & ONE_SUIT


@helper
def _whole_rank(rank: int) -> int:
    return ALL_TWOS << rank


@helper
def lowest_rank(cards: int) -> int:
    """Returns the card of lowest rank in any suit. Of equals, a spade comes last."""
    if cards & PLAIN_CARDS:
        cards &= _whole_rank(lowest(_ranks_held(cards)))
    return lowest(cards)


@helper
def highest_rank(cards: int) -> int:
    """Returns the card of highest rank in any suit. Of equals, a spade comes first."""
    promoted_cards = cards >> CARDS
    if not promoted_cards:
        cards &= _whole_rank(highest(_ranks_held(cards)))
    return highest(cards)


@helper
def hand_size(hand: tuple[int, int]) -> int:
    """Returns how many cards a hand holds."""
    cards, twins = hand
    return count(cards) + count(twins)


@helper
def length(hand: tuple[int, int], suit: int) -> int:
    """Returns how many cards of the suit a hand holds."""
    cards, twins = hand
    return count(cards & whole_suit(suit)) + count(twins & whole_suit(suit))


@helper
def plus(hand: tuple[int, int], more: tuple[int, int]) -> tuple[int, int]:
    """Returns two hands put together. A card that is in both becomes a twin."""
    cards, twins = hand
    more_cards, more_twins = more
    return cards | more_cards, twins | more_twins | (cards & more_cards)


@helper
def minus(hand: tuple[int, int], fewer: tuple[int, int]) -> tuple[int, int]:
    """Returns a hand with some cards taken out. Taking one copy of a twin leaves the other."""
    cards, twins = hand
    taken, taken_twice = fewer
    return (cards & ~taken) | (twins & ~taken_twice), twins & ~taken
