"""How the scripted bots bid."""

from spades_agents.scripted.evaluation import evaluate, length, nil_risk, safe_for_nil
from spades_agents.scripted.tactics import is_partner, own_team
from spades_env.compiled.jit import helper
from spades_env.compiled.rng import draw_fraction
from spades_env.core.cards import SPADES
from spades_env.core.engine import highest_bid
from spades_env.core.scoring import best_other_score, contract
from spades_env.core.state import NIL, NO_BID, Hand, Record

BLIND_NIL_DEFICIT = 200


@helper
def _bid(table: Record, tricks: float) -> int:
    """The action that bids the whole part of `tricks`, or the nearest that is legal."""
    return NIL + min(max(int(tricks), 1), highest_bid(table))


@helper
def _deficit(table: Record) -> int:
    return int(best_other_score(table, own_team(table)) - table.scores[own_team(table)])


@helper
def _partner_bid(table: Record) -> int:
    """The lowest bid that a partner has made, or NO_BID."""
    bid = NO_BID
    for seat in range(table.rules.players):
        if is_partner(table, seat) and table.bid[seat] != NO_BID:
            bid = table.bid[seat] if bid == NO_BID else min(bid, table.bid[seat])
    return bid


@helper
def _nil_appeal(table: Record, hand: Hand) -> int:
    """The reasons for a nil, less those against."""
    partner, deficit = _partner_bid(table), _deficit(table)
    longest = max(length(hand, 0), length(hand, 1), length(hand, 2))
    reasons = int(longest >= 5) + int(partner >= 3) + int(deficit >= 100)
    return reasons - int(longest <= 4) - int(0 < partner <= 2) - int(deficit < 0)


@helper
def _may_try_nil(table: Record) -> bool:
    return bool(table.rules.nil and table.rules.nil_bonus > 0 and _partner_bid(table) != 0)


@helper
def easy_bid(table: Record, hand: Hand, stream: Record) -> int:
    tricks = evaluate(table.rules, hand) + 2 * draw_fraction(stream) - 0.5
    return NIL if table.rules.nil and tricks < 1 and safe_for_nil(hand) else _bid(table, tricks)


@helper
def normal_bid(table: Record, hand: Hand) -> int:
    if _may_try_nil(table) and safe_for_nil(hand) and _nil_appeal(table, hand) > -3:
        return NIL
    return _bid(table, evaluate(table.rules, hand) + 0.25)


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


@helper
def hard_bid(table: Record, hand: Hand) -> int:
    rules = table.rules
    alone = rules.players == rules.teams
    tolerance = 0.0 if alone else 0.24 + 0.04 * _nil_appeal(table, hand)
    if _may_try_nil(table) and nil_risk(hand) < tolerance:
        return NIL
    tricks = evaluate(rules, hand) + 0.15 * _room_left(table) + 0.1 * max(length(hand, SPADES) - 3, 0)
    tricks += 0.4 if alone else 0.6
    if _near_bag_penalty(table):
        tricks += 0.2
    # When a smaller contract already wins the game, there is no need to risk the last trick.
    team = own_team(table)
    enough = table.scores[team] + 10 * (contract(table, team) + int(tricks) - 1) >= rules.target
    if enough and _deficit(table) < -60 and not _near_bag_penalty(table):
        tricks -= 1
    return _bid(table, tricks)


@helper
def hard_blind_choice(table: Record) -> int:
    """Blind nil only when far behind, with a strong partner or the game about to be lost."""
    partner = _partner_bid(table)
    last_chance = best_other_score(table, own_team(table)) >= table.rules.target - 60
    wanted = _deficit(table) >= BLIND_NIL_DEFICIT and (partner >= 6 or (last_chance and partner != 0))
    covered = table.rules.players > table.rules.teams
    return int(table.rules.look + (1 if table.rules.nil and wanted and covered else 0))
