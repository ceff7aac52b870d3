"""Which cards the scripted bots pass after a nil."""

import math

from spades_agents.scripted.evaluation import nil_risk
from spades_agents.scripted.tactics import cheapest
from spades_env.core.card_sets import highest_rank, minus, suit_of
from spades_env.core.cards import SPADES, SUIT_SIZE
from spades_env.core.scoring import bid_nil
from spades_env.core.state import Hand
from spades_env.jit.bits import lowest
from spades_env.jit.compiler import Record, helper, large_helper

RISK_PER_RANK = 0.015
"""Among cards whose loss helps a nil about equally, this favours passing the higher."""
EXTRA_RANKS_OF_A_SPADE = 4


@helper
def _without(hand: Hand, card: int) -> Hand:
    return minus(hand, (1 << card, 0))


@helper
def _most_dangerous(rules: Record, hand: Hand) -> int:
    """The card without which a nil is safest. Among near equals it is a high one, and rather a spade."""
    best_card = 0
    least_risk = math.inf
    cards = hand[0]
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        rank = card - SUIT_SIZE * suit_of(card)
        if suit_of(card) == SPADES:
            rank += EXTRA_RANKS_OF_A_SPADE
        risk = nil_risk(rules, _without(hand, card)) - RISK_PER_RANK * rank
        if risk < least_risk:
            best_card, least_risk = card, risk
    return best_card


@helper
def after_passing(rules: Record, hand: Hand) -> Hand:
    """Returns what would be left of the hand to play a nil with, before the partner's cards come back."""
    for _ in range(rules.nil_pass):
        hand = _without(hand, _most_dangerous(rules, hand))
    return hand


@large_helper
def card_to_pass(table: Record, hand: Hand, careful: bool) -> int:
    """Returns the next card that the seat passes.

    A nil bidder sheds its most dangerous card if it is `careful`, and otherwise its highest. Its partner returns what
    is easiest to lose with.
    """
    if not bid_nil(table, table.turn):
        return cheapest(hand[0])
    if careful:
        return _most_dangerous(table.rules, hand)
    return highest_rank(hand[0])
