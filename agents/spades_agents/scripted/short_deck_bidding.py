"""How `hard-scripted` bids on a short deck: it makes the open bid that it expects to score most.

With few tricks, one trick is much of a contract, and what a nil is worth against a contract varies widely between
rules. So no fixed rounding serves. The tricks are shared out by what each seat claims, and the chance of making a
contract is a logistic curve about the team's share.
"""

import math

from spades_agents.scripted.passing import after_passing
from spades_agents.scripted.short_deck import short_deck_nil_chance
from spades_agents.scripted.tactics import is_partner, own_team
from spades_env.core.card_sets import ALL_SPADES
from spades_env.core.hidden import unseen_cards
from spades_env.core.moves import NIL, ZERO_BID
from spades_env.core.points import contract_points, nil_points
from spades_env.core.scoring import contract
from spades_env.core.state import NO_BID, Hand
from spades_env.jit.bits import count, highest, lowest, without_lowest
from spades_env.jit.compiler import Record, helper, large_helper

NIL_CLAIM = 0.2
"""The tricks that a seat is expected to take, if it bid none."""
TRUST_IN_BIDS = 0.5
"""How far the claims are scaled towards adding up to the tricks in the hand."""
SPREAD = 0.15
"""The width of the logistic curve in tricks, for each unit of the square root of the tricks in a hand."""
ROUNDING = 0.6
"""A team that expects this much less than its contract makes it half of the time."""


@helper
def _claim(table: Record, seat: int) -> float:
    """The tricks that another seat is expected to take. Until a bid tells of its cards, that is an even share."""
    if table.bid[seat] == NO_BID or table.blind[seat]:
        return float(table.rules.tricks / table.rules.players)
    return max(float(table.bid[seat]), NIL_CLAIM)


@helper
def _sure_tricks(table: Record, hand: Hand) -> int:
    """The hand's spades that rank above all the other seats' spades."""
    best_other_spade = highest(unseen_cards(table, hand)[0] & ALL_SPADES)
    return count((hand[0] & ALL_SPADES) >> (best_other_spade + 1))


@helper
def _expected_tricks(table: Record, hand: Hand, worth: float) -> tuple[float, float]:
    """The tricks of the bidder, and those of its partners who have bid. The other partners will bid their own."""
    all_claims = worth
    partners_claims = 0.0
    for seat in range(table.rules.players):
        if seat != table.turn:
            all_claims += _claim(table, seat)
        if is_partner(table, seat) and table.bid[seat] != NO_BID:
            partners_claims += _claim(table, seat)
    scale = 1 + TRUST_IN_BIDS * (table.rules.tricks / all_claims - 1)
    return max(scale * worth, float(_sure_tricks(table, hand))), scale * partners_claims


@helper
def _contract_value(rules: Record, tricks_bid: int, expected_tricks: float) -> float:
    """The points that a contract is expected to score, with each bag charged its share of the penalty."""
    surplus = expected_tricks - tricks_bid
    chance = 1 / (1 + math.exp(-(surplus + ROUNDING) / (SPREAD * math.sqrt(rules.tricks))))
    if tricks_bid > rules.tricks:
        chance = 0.0
    bag_value = rules.overtrick_points - rules.bag_penalty / rules.bag_limit
    return float(contract_points(rules, tricks_bid, chance) + max(surplus, 0.0) * bag_value)


@large_helper
def short_deck_bid(table: Record, hand: Hand, bids: int, worth: float) -> int:
    """Returns the best of the open `bids`, for a hand that is `worth` so many tricks."""
    rules = table.rules
    bidders_tricks, partners_tricks = _expected_tricks(table, hand, worth)
    partners_bid = contract(table, own_team(table))
    best_move = NIL
    best_value = -math.inf
    while bids:
        move = NIL + lowest(bids)
        bids = without_lowest(bids)
        if move == NIL:
            chance_of_failing = 1 - short_deck_nil_chance(rules, after_passing(rules, hand))
            tricks_given_away = bidders_tricks / (rules.players - 1) if partners_bid else 0.0
            value = nil_points(rules, 0, chance_of_failing)
            value += _contract_value(rules, partners_bid, partners_tricks + tricks_given_away)
        else:
            tricks_bid = 0 if move == ZERO_BID else move - NIL
            value = _contract_value(rules, partners_bid + tricks_bid, partners_tricks + bidders_tricks)
        if value > best_value:
            best_move, best_value = move, value
    return best_move
