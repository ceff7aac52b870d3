"""Each team's chance of winning the game, from the scores, bags and dealer, under any rules.

The rest of the game is taken as a race in which every hand adds noise. A lead is worth more the fewer hands are left.
`reward="win-chance"` pays by this estimate, version 1, so another formula or fit is a new version beside it.
`benchmarks/win_chance.py` fits the numbers and measures them.
"""

import math
from typing import NamedTuple

import numpy as np

from spades_env.core.scoring import TRICK_POINTS, bags_before
from spades_env.core.state import NOBODY, SCORED
from spades_env.jit.compiler import Record, helper, kernel


class Fit(NamedTuple):
    """Points are in shares: what a team would score for an even share of the tricks."""

    pace: float  # what the leader gains in a hand
    noise: float  # how much a hand varies
    nil_noise: float  # the same for nils, as a part of their bonus
    last_hands: float  # the hands' worth of doubt that is left at the target
    bag_cost: float  # the part of its penalty that a bag costs already
    opener_edge: float


FIT = Fit(pace=0.53, noise=0.52, nil_noise=0.19, last_hands=0.86, bag_cost=0.97, opener_edge=-0.02)


@helper
def _worth(table: Record, team: int, undo: bool, fit: Fit) -> float:
    """The team's score less what its bags will cost: now, or with the hand just scored undone."""
    score = table.scores[team] - (table.points[team] if undo else 0)
    filled = (bags_before(table, team) if undo else table.bags[team]) / table.rules.bag_limit
    return float(score - fit.bag_cost * table.rules.bag_penalty * filled)


@helper
def win_chance(table: Record, team: int, undo: bool, fit: Fit) -> float:
    """As the hand in play was dealt. For a scored hand it is the chance after it, or with `undo` the chance before."""
    rules = table.rules
    if table.winner != NOBODY and not undo:
        return 1.0 if table.winner == team else 0.0
    opener = table.dealer + rules.opener_step + (table.phase == SCORED and not undo)
    share = TRICK_POINTS * rules.tricks / rules.teams
    best = -math.inf
    for other in range(rules.teams):
        best = max(best, _worth(table, other, undo, fit))
    hands = max(rules.target - best, 0.0) / (fit.pace * share)
    if rules.hand_limit:
        hands = min(hands, max(rules.hand_limit - table.hands_played + undo, 0))
    nil_stake = (rules.nil_bonus + rules.nil_penalty) / 2
    noise = math.hypot(fit.noise * share, fit.nil_noise * nil_stake * rules.nil)
    total = own = 0.0
    for other in range(rules.teams):
        worth = _worth(table, other, undo, fit)
        lead = worth - best + fit.opener_edge * share * (opener % rules.teams == other)
        odds = math.exp(lead / (noise * math.sqrt(hands + fit.last_hands)))
        total += odds
        own = odds if other == team else own
    return own / total


@helper
def chance_gained(table: Record, team: int) -> float:
    """What the hand just scored did to the team's chance."""
    return win_chance(table, team, False, FIT) - win_chance(table, team, True, FIT)


@kernel
def _write_chances(games: np.ndarray, fit: Fit, out: np.ndarray) -> None:
    for row in range(len(games)):
        for team in range(out.shape[1]):
            out[row, team] = win_chance(games[row].table, team, False, fit)


def win_chances(games: np.ndarray, fit: Fit = FIT) -> np.ndarray:
    """(games, teams)."""
    out = np.empty((len(games), games["table"]["rules"]["teams"][0]))
    _write_chances(games, fit, out)
    return out
