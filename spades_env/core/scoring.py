"""Scoring a hand, and deciding whether the game is over."""

import numpy as np

from spades_env.core.state import NOBODY, SEPARATE, WINS
from spades_env.jit.compiler import Record, helper

TRICK_POINTS = 10
BIG_CONTRACT, BIG_CONTRACT_BONUS = 10, 100


@helper
def team_of(rules: Record, seat: int) -> int:
    """Unsigned, since Python's own remainder costs a branch."""
    return int(np.int64(np.uint64(seat) % np.uint64(rules.teams)))


@helper
def bid_nil(table: Record, seat: int) -> bool:
    return bool(table.bid[np.uint64(seat)] | table.zero[np.uint64(seat)] == 0)


@helper
def on_nil(table: Record, seat: int) -> bool:
    """The seat bid nil and has not failed yet."""
    return bool(bid_nil(table, seat) and table.tricks[seat] == 0)


@helper
def nil_stake(table: Record, seat: int) -> int:
    """What the seat's nil is worth as its tricks stand; 0 if it bid none."""
    bonus = table.rules.blind_nil_bonus if table.blind[seat] else table.rules.nil_bonus
    return int(bonus if table.tricks[seat] == 0 else -bonus) if bid_nil(table, seat) else 0


@helper
def contract_points(rules: Record, bid: int, made: bool) -> int:
    """For the contract alone, without its overtricks."""
    big = BIG_CONTRACT_BONUS if rules.ten_for_200 and bid >= BIG_CONTRACT else 0
    if made:
        return TRICK_POINTS * bid + big
    return int(rules.set_points * bid - big) if rules.set_points else 0


@helper
def contract(table: Record, team: int) -> int:
    """The sum of the bids that the team has made so far."""
    total = 0
    for seat in range(team, table.rules.players, table.rules.teams):
        total += max(table.bid[seat], 0)
    return total


@helper
def counted_tricks(table: Record, team: int) -> int:
    total = 0
    for seat in range(team, table.rules.players, table.rules.teams):
        if table.rules.nil_tricks_count or not bid_nil(table, seat):
            total += table.tricks[seat]
    return total


@helper
def tricks_needed(table: Record, team: int) -> int:
    """What the team lacks of its contract; negative for overtricks."""
    return contract(table, team) - counted_tricks(table, team)


@helper
def best_other_score(table: Record, team: int) -> int:
    best = -(1 << 62)
    for other in range(table.rules.teams):
        if other != team:
            best = max(best, table.scores[other])
    return best


@helper
def _made_double_nil(table: Record, team: int) -> bool:
    for seat in range(team, table.rules.players, table.rules.teams):
        if not on_nil(table, seat):
            return False
    return bool(table.rules.players > table.rules.teams)


@helper
def itemise(table: Record, team: int) -> tuple[int, int, int, int, int]:
    """For a hand that is played out: the points for the contract, for bags, for nils and for bonuses; and the bags."""
    rules = table.rules
    bid = contract(table, team)
    over = counted_tricks(table, team) - bid
    bags = max(over, 0)
    bag_points = bags * rules.overtrick_points
    nil_points = bonuses = taken = 0
    blind_number = False
    for seat in range(team, rules.players, rules.teams):
        taken += table.tricks[seat]
        if bid_nil(table, seat):
            nil_points += nil_stake(table, seat)
            if not rules.nil_tricks_count:
                bags += table.tricks[seat]
                bag_points += table.tricks[seat] * rules.nil_trick_points
        elif table.blind[seat]:
            blind_number = True
    if rules.double_nil != SEPARATE and _made_double_nil(table, team):
        nil_points *= 2
    if blind_number and over <= 0:
        bonuses += rules.blind_bonus if over == 0 else -rules.blind_bonus
    if taken == rules.tricks:
        bonuses += rules.boston_bonus
    return contract_points(rules, bid, over >= 0), bag_points, nil_points, bonuses, bags


@helper
def _score_team(table: Record, team: int) -> None:
    rules = table.rules
    for_contract, for_bags, for_nils, bonuses, bags = itemise(table, team)
    carried = table.bags[team] + bags
    table.points[team] = for_contract + for_bags + for_nils + bonuses - carried // rules.bag_limit * rules.bag_penalty
    table.scores[team] += table.points[team]
    table.bags[team] = carried % rules.bag_limit
    table.new_bags[team] = bags


@helper
def bags_before(table: Record, team: int) -> int:
    """The bags that the team carried into a hand that is scored."""
    return int((table.bags[team] - table.new_bags[team]) % table.rules.bag_limit)


@helper
def charged_points(table: Record, team: int) -> float:
    """The points for a scored hand, had each new bag cost its share of the penalty at once."""
    more_bags = table.bags[team] - bags_before(table, team)
    return float(table.points[team] - more_bags * table.rules.bag_penalty / table.rules.bag_limit)


@helper
def charged_margin(table: Record, team: int) -> float:
    """The team's `charged_points` less the mean of the others'."""
    others = 0.0
    for other in range(table.rules.teams):
        others += charged_points(table, other) if other != team else 0.0
    return float(charged_points(table, team) - others / (table.rules.teams - 1))


@helper
def outright_winner(table: Record) -> int:
    """The one team whose double nil wins the game at once."""
    winner = NOBODY
    if table.rules.double_nil == WINS:
        for team in range(table.rules.teams):
            if _made_double_nil(table, team):
                if winner != NOBODY:
                    return NOBODY
                winner = team
    return winner


@helper
def at_a_limit(table: Record) -> bool:
    for team in range(table.rules.teams):
        if table.scores[team] >= table.rules.target or table.scores[team] <= table.rules.floor:
            return True
    return bool(0 < table.rules.hand_limit <= table.hands_played)


@helper
def sole_leader(table: Record) -> int:
    for team in range(table.rules.teams):
        if table.scores[team] > best_other_score(table, team):
            return team
    return NOBODY


@helper
def score_hand(table: Record) -> None:
    """Turns the bids and tricks into points and bags, and names the winner if the game is over."""
    for team in range(table.rules.teams):
        _score_team(table, team)
    table.hands_played += 1
    table.winner = outright_winner(table)
    if table.winner == NOBODY and (table.tiebreak or at_a_limit(table)):
        table.winner = sole_leader(table)
        table.tiebreak = table.winner == NOBODY
