"""How the scripted bots bid. `bids` are those that are open, and `tricks` is what the hand is worth."""

from spades_agents.scripted.evaluation import nil_risk, safe_for_nil, trump_length
from spades_agents.scripted.passing import after_passing
from spades_agents.scripted.tactics import is_partner, own_team
from spades_env.core.card_sets import length
from spades_env.core.cards import SPADES
from spades_env.core.moves import BLIND_NIL, LOOK, NIL, ZERO_BID
from spades_env.core.rules import SUICIDE_BID
from spades_env.core.scoring import TRICK_POINTS, best_other_score, contract
from spades_env.core.state import NO_BID, SUICIDE, WHIZ, Hand
from spades_env.jit.bits import has, highest, lowest
from spades_env.jit.compiler import Record, helper, large_helper
from spades_env.jit.rng import draw_fraction

BLIND_NIL_DEFICIT = 200
NUMBERS = (1 << ZERO_BID - NIL) - 2


@helper
def nearest_bid(bids: int, tricks: float) -> int:
    """The move that bids the whole part of `tricks`, or the nearest among the open `bids`."""
    numbers = bids & NUMBERS
    if has(bids, ZERO_BID - NIL) and (tricks < 1 or not numbers):
        return ZERO_BID
    return NIL + min(max(int(tricks), lowest(numbers)), highest(numbers)) if numbers else NIL


@helper
def _deficit(table: Record) -> int:
    return int(best_other_score(table, own_team(table)) - table.scores[own_team(table)])


@helper
def _partner_bid(table: Record) -> int:
    """The lowest bid that a partner has made, or NO_BID. A zero counts as 1, so that 0 is nil."""
    bid = NO_BID
    for seat in range(table.rules.players):
        if is_partner(table, seat) and table.bid[seat] != NO_BID:
            made = table.bid[seat] + table.zero[seat]
            bid = made if bid == NO_BID else min(bid, made)
    return bid


@helper
def _nil_appeal(table: Record, hand: Hand) -> int:
    """The reasons for a nil, less those against."""
    partner, deficit = _partner_bid(table), _deficit(table)
    longest = max(length(hand, 0), length(hand, 1), length(hand, 2))
    reasons = int(longest >= 5) + int(partner >= 3) + int(deficit >= 100)
    return reasons - int(longest <= 4) - int(0 < partner <= 2) - int(deficit < 0)


@helper
def _may_try_nil(table: Record, bids: int) -> bool:
    return bool(bids & 1 and table.rules.nil_bonus > 0 and _partner_bid(table) != 0)


@helper
def _forced_risk(rules: Record, hand: Hand, tricks: float) -> float:
    """In Whiz and Suicide, the further risk that a nil is worth because the only other bid is a poor one."""
    if rules.bidding == SUICIDE:  # The other bid forces a nil on the partner, whatever it holds.
        return 0.9 + 0.3 * (SUICIDE_BID - 1 - tricks)
    return 0.15 * max(length(hand, SPADES) - tricks, 0.0) if rules.bidding == WHIZ else 0.0


@large_helper
def easy_bid(table: Record, hand: Hand, bids: int, tricks: float, stream: Record) -> int:
    tricks = tricks + 2 * draw_fraction(stream) - 0.5
    weak = tricks < SUICIDE_BID if table.rules.bidding == SUICIDE else tricks < 1 and safe_for_nil(table.rules, hand)
    return NIL if bids & 1 and weak else nearest_bid(bids, tricks)


@large_helper
def normal_bid(table: Record, hand: Hand, bids: int, tricks: float) -> int:
    safe = safe_for_nil(table.rules, after_passing(table.rules, hand)) and _nil_appeal(table, hand) > -3
    if _may_try_nil(table, bids) and (safe or (table.rules.bidding == SUICIDE and tricks < SUICIDE_BID - 0.5)):
        return NIL
    return nearest_bid(bids, tricks + 0.25)


@helper
def _room_left(table: Record) -> float:
    """How far the bids so far fall short of average hands. A nil leaves its tricks to the others."""
    room = 0.0
    for seat in range(table.rules.players):
        if table.bid[seat] != NO_BID and not table.blind[seat]:
            room += 0.9 * table.rules.tricks / table.rules.players - max(table.bid[seat], 1)
    return room


@helper
def _near_bag_penalty(table: Record) -> bool:
    return bool(table.rules.bag_penalty > 0 and table.bags[own_team(table)] >= table.rules.bag_limit - 3)


@large_helper
def hard_bid(table: Record, hand: Hand, bids: int, tricks: float) -> int:
    rules = table.rules
    alone = rules.players == rules.teams
    tolerance = 0.0 if alone else 0.24 + 0.04 * _nil_appeal(table, hand)
    tolerance += _forced_risk(rules, hand, tricks)
    if _may_try_nil(table, bids) and nil_risk(rules, after_passing(rules, hand)) < tolerance:
        return NIL
    tricks = tricks + 0.15 * _room_left(table) + 0.1 * max(trump_length(rules, hand) - 3, 0.0)
    tricks += 0.4 if alone else 0.6
    if _partner_bid(table) == 0:  # Its high cards will be passed to this hand.
        tricks += 0.5 * rules.nil_pass
    if _near_bag_penalty(table):
        tricks += 0.2
    # When a smaller contract already wins the game, there is no need to risk the last trick.
    team = own_team(table)
    enough = table.scores[team] + TRICK_POINTS * (contract(table, team) + int(tricks) - 1) >= rules.target
    if enough and _deficit(table) < -60 and not _near_bag_penalty(table):
        tricks -= 1
    return nearest_bid(bids, tricks)


@helper
def hard_blind_choice(table: Record, bids: int) -> int:
    """Blind nil only when far behind, with a strong partner, cards to pass, or the game about to be lost."""
    partner = _partner_bid(table)
    last_chance = best_other_score(table, own_team(table)) >= table.rules.target - 60
    wanted = _deficit(table) >= BLIND_NIL_DEFICIT and (partner >= 6 or (last_chance and partner != 0))
    wanted |= table.rules.blind_nil_pass >= 2 and partner != 0 and _deficit(table) >= BLIND_NIL_DEFICIT // 2
    covered = table.rules.players > table.rules.teams
    return BLIND_NIL if bids & 1 and wanted and covered else LOOK
