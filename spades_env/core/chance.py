"""Each team's chance of winning the game, from the scores, bags and dealer, under any rules.

The rest of the game is taken as a race in which every hand adds noise. The chances are a softmax of the teams' scores,
less what their bags will cost. Its temperature is the noise of the hands that are left, so a lead is worth more the
fewer those are.

`reward="win-chance"` pays by this estimate, version 1, so another formula or fit is a new version beside it.
`benchmarks/win_chance.py` fits the numbers and measures them.
"""

import math
from typing import NamedTuple

import numpy as np

from spades_env.core.points import TRICK_POINTS
from spades_env.core.scoring import bags_before
from spades_env.core.state import NOBODY, SCORED
from spades_env.jit.compiler import Record, helper, kernel


class Fit(NamedTuple):
    """The fitted numbers. Points are counted in *shares*: what a team would score for an even share of the tricks."""

    pace: float  # what the leader gains in a hand
    noise: float  # how much a hand varies
    nil_noise: float  # the same for nils, as a part of their bonus
    last_hands: float  # the hands' worth of doubt that is left at the target
    bag_cost: float  # the part of its penalty that a bag costs already
    opener_edge: float  # what it is worth to open the next hand


FIT = Fit(pace=0.53, noise=0.52, nil_noise=0.19, last_hands=0.86, bag_cost=0.97, opener_edge=-0.02)


@helper
def _net_score(table: Record, team: int, undo: bool, fit: Fit) -> float:
    """The team's score less what its bags will cost: now, or with the hand just scored undone."""
    score = table.scores[team] - (table.points[team] if undo else 0)
    bags = bags_before(table, team) if undo else table.bags[team]
    share_of_limit = bags / table.rules.bag_limit
    return float(score - fit.bag_cost * table.rules.bag_penalty * share_of_limit)


@helper
def win_chance(table: Record, team: int, undo: bool, fit: Fit) -> float:
    """Returns the team's chance as the hand in play was dealt.

    For a hand that is scored, it is the chance after that hand, or with `undo` the chance before it.
    """
    rules = table.rules
    if table.winner != NOBODY and not undo:
        return 1.0 if table.winner == team else 0.0
    opener = table.dealer + rules.opener_step
    if table.phase == SCORED and not undo:
        opener += 1  # The deal is about to pass.
    share = TRICK_POINTS * rules.tricks / rules.teams
    best_score = -math.inf
    for other in range(rules.teams):
        best_score = max(best_score, _net_score(table, other, undo, fit))

    hands_left = max(rules.target - best_score, 0.0) / (fit.pace * share)
    if rules.hand_limit:
        hands_played = table.hands_played - (1 if undo else 0)
        hands_left = min(hands_left, max(rules.hand_limit - hands_played, 0))
    nil_stake = (rules.nil_bonus + rules.nil_penalty) / 2
    nil_noise = fit.nil_noise * nil_stake if rules.nil else 0.0
    noise_of_a_hand = math.hypot(fit.noise * share, nil_noise)
    temperature = noise_of_a_hand * math.sqrt(hands_left + fit.last_hands)

    total_odds = 0.0
    team_odds = 0.0
    for other in range(rules.teams):
        lead = _net_score(table, other, undo, fit) - best_score
        if opener % rules.teams == other:
            lead += fit.opener_edge * share
        odds = math.exp(lead / temperature)
        total_odds += odds
        if other == team:
            team_odds = odds
    return team_odds / total_odds


@helper
def chance_gained(table: Record, team: int) -> float:
    """Returns what the hand just scored did to the team's chance."""
    chance_after = win_chance(table, team, False, FIT)
    chance_before = win_chance(table, team, True, FIT)
    return chance_after - chance_before


@kernel
def _write_chances(games: np.ndarray, fit: Fit, out: np.ndarray) -> None:
    for row in range(len(games)):
        for team in range(out.shape[1]):
            out[row, team] = win_chance(games[row].table, team, False, fit)


def win_chances(games: np.ndarray, fit: Fit = FIT) -> np.ndarray:
    """Returns every team's chance in each of some packed games, shaped (games, teams)."""
    teams = games["table"]["rules"]["teams"][0]
    chances = np.empty((len(games), teams))
    _write_chances(games, fit, chances)
    return chances
