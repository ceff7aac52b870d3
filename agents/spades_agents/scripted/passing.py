"""Which cards the scripted bots pass after a nil."""

from spades_agents.scripted.evaluation import nil_risk
from spades_agents.scripted.tactics import cheapest
from spades_env.core.card_sets import highest_rank, minus, suit_of
from spades_env.core.cards import SPADES, SUIT_SIZE
from spades_env.core.scoring import bid_nil
from spades_env.core.state import Hand
from spades_env.jit.bits import lowest
from spades_env.jit.compiler import Record, helper, large_helper


@helper
def _most_dangerous(rules: Record, hand: Hand) -> int:
    """The card without which a nil is safest. Among near equals it is a high one, and rather a spade."""
    cards, best, least = hand[0], 0, 1e9
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        height = card - SUIT_SIZE * suit_of(card) + (4 if suit_of(card) == SPADES else 0)
        risk = nil_risk(rules, minus(hand, (1 << card, 0))) - 0.015 * height
        if risk < least:
            best, least = card, risk
    return best


@helper
def after_passing(rules: Record, hand: Hand) -> Hand:
    """What would be left of the hand to play a nil with."""
    for _ in range(rules.nil_pass):
        hand = minus(hand, (1 << _most_dangerous(rules, hand), 0))
    return hand


@large_helper
def card_to_pass(table: Record, hand: Hand, careful: bool) -> int:
    """The bidder sheds danger, and its partner returns what is easiest to lose with."""
    if not bid_nil(table, table.turn):
        return cheapest(hand[0])
    return _most_dangerous(table.rules, hand) if careful else highest_rank(hand[0])
