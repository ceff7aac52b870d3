"""Scoring a hand, and deciding whether the game is over."""

from spades_env.compiled.jit import helper
from spades_env.core.state import NOBODY, SEPARATE, WINS, Record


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
        if table.rules.nil_tricks_count or table.bid[seat] != 0:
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
        if table.bid[seat] != 0 or table.tricks[seat] != 0:
            return False
    return bool(table.rules.players > table.rules.teams)


@helper
def _score_team(table: Record, team: int) -> None:
    rules = table.rules
    bid = contract(table, team)
    over = counted_tricks(table, team) - bid
    points = 10 * bid + over if over >= 0 else -10 * bid
    bags = max(over, 0)
    nil_points = 0
    blind_number = False
    for seat in range(team, rules.players, rules.teams):
        if table.bid[seat] == 0:
            bonus = rules.blind_nil_bonus if table.blind[seat] else rules.nil_bonus
            nil_points += bonus if table.tricks[seat] == 0 else -bonus
            if not rules.nil_tricks_count:
                bags += table.tricks[seat]
        elif table.blind[seat]:
            blind_number = True
    if rules.double_nil != SEPARATE and _made_double_nil(table, team):
        nil_points *= 2
    if blind_number and over <= 0:
        points += rules.blind_bonus if over == 0 else -rules.blind_bonus
    carried = table.bags[team] + bags
    table.points[team] = points + nil_points - carried // rules.bag_limit * rules.bag_penalty
    table.scores[team] += table.points[team]
    table.bags[team] = carried % rules.bag_limit
    table.new_bags[team] = bags


@helper
def charged_points(table: Record, team: int) -> float:
    """The points for a scored hand, had each new bag cost its share of the penalty at once."""
    limit, new_bags = table.rules.bag_limit, table.new_bags[team]
    carried_in = (table.bags[team] - new_bags) % limit
    return float(table.points[team] - (table.bags[team] - carried_in) * table.rules.bag_penalty / limit)


@helper
def charged_margin(table: Record, team: int) -> float:
    """The team's `charged_points` less the mean of the others'."""
    others = 0.0
    for other in range(table.rules.teams):
        others += charged_points(table, other) if other != team else 0.0
    return float(charged_points(table, team) - others / (table.rules.teams - 1))


@helper
def _outright_winner(table: Record) -> int:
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
    return False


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
    table.winner = _outright_winner(table)
    if table.winner == NOBODY and (table.tiebreak or at_a_limit(table)):
        table.winner = sole_leader(table)
        table.tiebreak = table.winner == NOBODY
