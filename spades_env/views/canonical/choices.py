"""The ranked cards, the order of the suits, and the moves that the canonical view offers.

Cards of a hand *touch* if no other seat's card, nor the trick's winning card, ranks between them. Touching cards play
alike, so each *sequence* of them is offered as one move.
"""

import numpy as np

from spades_env.core.card_sets import above, below, length, suit_of, whole_suit
from spades_env.core.cards import SPADES, SUIT_SIZE
from spades_env.core.engine import legal_moves
from spades_env.core.hidden import unseen_cards
from spades_env.core.state import PLAYING, Hand
from spades_env.jit.bits import TOP_BIT, count, has, highest, lowest, without_lowest
from spades_env.jit.compiler import Record, helper

EACH, LOWEST, HIGHEST = range(3)
"""Which cards of a sequence are offered."""

_CLUBS, _DIAMONDS, _HEARTS = range(SPADES)
# Where each field of a suit's sort key starts. The lowest two bits break ties by the suit itself.
_LED_SHIFT = 24
_LENGTH_SHIFT = 19
_HOLDING_SHIFT = 6
_RANKED_SHIFT = 2


@helper
def _winning_card(table: Record) -> int:
    """The card that is winning the trick, as a set. It is empty between tricks."""
    return 1 << table.best_card if table.trick_size else 0


@helper
def ranked_cards(table: Record) -> int:
    """Returns the ranked cards: the unplayed ones, and the one that is winning the trick."""
    return int(table.live | _winning_card(table))


@helper
def depth(ranked: int, card: int) -> int:
    """Returns how many of the `ranked` cards are above this one in its suit."""
    return count(ranked & above(card))


@helper
def _by_depth(ranked: int, side_cards: int) -> int:
    """The cards with each moved to the rank that its depth gives it, so that a suit's master card is its ace."""
    moved_up = 0
    while side_cards:
        card = lowest(side_cards)
        ace = suit_of(card) * SUIT_SIZE + SUIT_SIZE - 1
        moved_up |= 1 << (ace - depth(ranked, card))
        side_cards = without_lowest(side_cards)
    return moved_up


@helper
def _suit_key(table: Record, hand: Hand, holdings: int, suit: int) -> int:
    """Larger for a suit that goes first: the led one, then the longer, the stronger, and that with more cards left."""
    is_led = table.trick_size > 0 and suit == table.led_suit
    holding = (holdings & whole_suit(suit)) >> (suit * SUIT_SIZE)
    key = is_led << _LED_SHIFT
    key |= length(hand, suit) << _LENGTH_SHIFT
    key |= holding << _HOLDING_SHIFT
    key |= count(ranked_cards(table) & whole_suit(suit)) << _RANKED_SHIFT
    return key | (_HEARTS - suit)


@helper
def sort_suits(table: Record, hand: Hand, slots: np.ndarray) -> None:
    """Writes each suit's slot. A side suit's is the number of side suits that go before it."""
    cards, _ = hand
    holdings = _by_depth(ranked_cards(table), cards & ~whole_suit(SPADES))
    clubs = _suit_key(table, hand, holdings, _CLUBS)
    diamonds = _suit_key(table, hand, holdings, _DIAMONDS)
    hearts = _suit_key(table, hand, holdings, _HEARTS)
    slots[_CLUBS] = int(diamonds > clubs) + int(hearts > clubs)
    slots[_DIAMONDS] = int(clubs > diamonds) + int(hearts > diamonds)
    slots[_HEARTS] = int(clubs > hearts) + int(diamonds > hearts)
    slots[SPADES] = SPADES


@helper
def _sequence_of(table: Record, hand: Hand, card: int) -> int:
    """The cards of the hand that play just as this one does. A card whose twin is elsewhere stands alone."""
    cards, _ = hand
    unseen, _ = unseen_cards(table, hand)
    separators = unseen | _winning_card(table)
    start = highest(separators & below(card)) + 1
    stop = min(lowest(separators & above(card)), TOP_BIT)
    under_stop = cards & whole_suit(suit_of(card)) & ((1 << stop) - 1)
    sequence = (under_stop >> start) << start
    return 1 << card if has(separators, card) else sequence


@helper
def _offered_card(sequence: int, offer: int) -> int:
    return lowest(sequence) if offer == LOWEST else highest(sequence)


@helper
def representative(table: Record, hand: Hand, move: int, offer: int) -> int:
    """Returns the move that is offered in place of a legal one. `offer` is EACH, LOWEST or HIGHEST."""
    if table.phase != PLAYING or offer == EACH:
        return move
    return _offered_card(_sequence_of(table, hand, move), offer)


@helper
def offered(table: Record, hand: Hand, offer: int) -> tuple[int, int]:
    """Returns the moves that are offered, in the form of `legal_moves`. `offer` is EACH, LOWEST or HIGHEST.

    Passing splits a sequence between two hands, so there every card is offered.
    """
    first, legal = legal_moves(table, hand)
    if table.phase != PLAYING or offer == EACH:
        return first, legal
    choices = 0
    while legal:
        sequence = _sequence_of(table, hand, lowest(legal))
        choices |= 1 << _offered_card(sequence, offer)
        legal &= ~sequence
    return 0, choices


@helper
def card_action(table: Record, slots: np.ndarray, card: int) -> int:
    """Returns the canonical action for a card, which is made of its suit's slot and its depth."""
    return int(SUIT_SIZE * slots[suit_of(card)] + depth(ranked_cards(table), card))
