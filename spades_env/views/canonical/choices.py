"""The ladder, the order of the suits, and the moves that are offered: one for each run of touching cards."""

import numpy as np

from spades_env.core.card_sets import above, below, length, suit_of, whole_suit
from spades_env.core.cards import SPADES, SUIT_SIZE
from spades_env.core.engine import legal_moves
from spades_env.core.hidden import unseen_cards
from spades_env.core.state import PLAYING, Hand
from spades_env.jit.bits import count, has, highest, lowest
from spades_env.jit.compiler import Record, helper

EACH, LOWEST, HIGHEST = range(3)
"""Which cards of a run are offered."""


@helper
def ladder(table: Record) -> int:
    """The unplayed cards, and the one that is winning the trick."""
    return int(table.live | (1 << table.best_card if table.trick_size else 0))


@helper
def depth(rungs: int, card: int) -> int:
    return count(rungs & above(card))


@helper
def by_depth(rungs: int, cards: int) -> int:
    """Some side cards, with each suit's moved up to close the gaps in its ladder, so that the master is its ace."""
    closed = 0
    while cards:
        card = lowest(cards)
        closed |= 1 << (suit_of(card) * SUIT_SIZE + SUIT_SIZE - 1 - depth(rungs, card))
        cards &= cards - 1
    return closed


@helper
def _suit_key(table: Record, hand: Hand, holdings: int, suit: int) -> int:
    led = table.trick_size > 0 and suit == table.led_suit
    holding = (holdings & whole_suit(suit)) >> suit * SUIT_SIZE
    return led << 24 | length(hand, suit) << 19 | holding << 6 | count(ladder(table) & whole_suit(suit)) << 2 | 2 - suit


@helper
def sort_suits(table: Record, hand: Hand, slots: np.ndarray) -> None:
    """Writes each suit's slot."""
    holdings = by_depth(ladder(table), hand[0] & ~whole_suit(SPADES))
    clubs, diamonds = _suit_key(table, hand, holdings, 0), _suit_key(table, hand, holdings, 1)
    hearts = _suit_key(table, hand, holdings, 2)
    slots[0] = int(diamonds > clubs) + int(hearts > clubs)
    slots[1] = int(clubs > diamonds) + int(hearts > diamonds)
    slots[2] = int(clubs > hearts) + int(diamonds > hearts)
    slots[SPADES] = SPADES


@helper
def _run_of(table: Record, hand: Hand, card: int) -> int:
    """The cards of the hand that play just as this one does."""
    breaks = unseen_cards(table, hand)[0] | (1 << table.best_card if table.trick_size else 0)
    floor, ceiling = highest(breaks & below(card)) + 1, min(lowest(breaks & above(card)), 63)
    run = (hand[0] & whole_suit(suit_of(card)) & (1 << ceiling) - 1) >> floor << floor
    return 1 << card if has(breaks, card) else run


@helper
def representative(table: Record, hand: Hand, move: int, runs: int) -> int:
    """The choice that is offered for a legal move."""
    if table.phase != PLAYING or runs == EACH:
        return move
    run = _run_of(table, hand, move)
    return lowest(run) if runs == LOWEST else highest(run)


@helper
def offered(table: Record, hand: Hand, runs: int) -> tuple[int, int]:
    """The choices, in the form of `legal_moves`. Passing splits a run between two hands, so each card is a choice."""
    first, legal = legal_moves(table, hand)
    if table.phase != PLAYING or runs == EACH:
        return first, legal
    choices = 0
    while legal:
        run = _run_of(table, hand, lowest(legal))
        choices |= 1 << (lowest(run) if runs == LOWEST else highest(run))
        legal &= ~run
    return 0, choices


@helper
def card_action(table: Record, slots: np.ndarray, card: int) -> int:
    """Its slot and depth."""
    return int(SUIT_SIZE * slots[suit_of(card)] + depth(ladder(table), card))
