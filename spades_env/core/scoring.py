"""Scoring a hand at the table, and deciding whether the game is over. The arithmetic itself is in `points`."""

import numpy as np

from spades_env.core.points import nil_points, team_points
from spades_env.core.state import NOBODY, WINS
from spades_env.jit.compiler import Record, helper

_BELOW_ANY_SCORE = -(1 << 62)


@helper
def team_of(rules: Record, seat: int) -> int:
    """The seat's team. The remainder is unsigned, since Python's own costs a branch."""
    return int(np.int64(np.uint64(seat) % np.uint64(rules.teams)))


@helper
def bid_nil(table: Record, seat: int) -> bool:
    """Whether the seat has bid nil, blind or not. A zero bid is not nil."""
    index = np.uint64(seat)
    return bool((table.bid[index] | table.zero[index]) == 0)


@helper
def on_nil(table: Record, seat: int) -> bool:
    """Whether the seat bid nil and has not failed yet."""
    return bool(bid_nil(table, seat) and table.tricks[seat] == 0)


@helper
def nil_stake(table: Record, seat: int) -> int:
    """What the seat's nil is worth as its tricks stand; 0 if it bid none."""
    if not bid_nil(table, seat):
        return 0
    return int(nil_points(table.rules, table.blind[seat], table.tricks[seat] > 0))


@helper
def contract(table: Record, team: int) -> int:
    """The sum of the bids that the team has made so far."""
    total = 0
    for seat in range(team, table.rules.players, table.rules.teams):
        total += max(table.bid[seat], 0)
    return total


@helper
def counted_tricks(table: Record, team: int) -> int:
    """The team's tricks that count towards its contract."""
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
    """The highest score among the other teams."""
    best = _BELOW_ANY_SCORE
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
    """The `team_points` of a hand that is played out."""
    rules = table.rules
    tricks = nil_tricks = nils = 0
    blind_number = False
    for seat in range(team, rules.players, rules.teams):
        tricks += table.tricks[seat]
        if bid_nil(table, seat):
            nil_tricks += table.tricks[seat]
            nils += nil_stake(table, seat)
        elif table.blind[seat]:
            blind_number = True
    double_nil = _made_double_nil(table, team)
    return team_points(rules, contract(table, team), tricks, nil_tricks, nils, double_nil, blind_number)


@helper
def _score_team(table: Record, team: int) -> None:
    rules = table.rules
    for_contract, for_bags, for_nils, bonuses, new_bags = itemise(table, team)
    bags = table.bags[team] + new_bags
    penalties = bags // rules.bag_limit
    table.points[team] = for_contract + for_bags + for_nils + bonuses - penalties * rules.bag_penalty
    table.scores[team] += table.points[team]
    table.bags[team] = bags % rules.bag_limit
    table.new_bags[team] = new_bags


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
        if other != team:
            others += charged_points(table, other)
    return float(charged_points(table, team) - others / (table.rules.teams - 1))


@helper
def outright_winner(table: Record) -> int:
    """The one team whose double nil wins the game at once, or NOBODY."""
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
    """Whether a score has reached the target or the floor, or the last hand has been played."""
    for team in range(table.rules.teams):
        if table.scores[team] >= table.rules.target or table.scores[team] <= table.rules.floor:
            return True
    return bool(0 < table.rules.hand_limit <= table.hands_played)


@helper
def sole_leader(table: Record) -> int:
    """The team that is ahead of all the others, or NOBODY."""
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
