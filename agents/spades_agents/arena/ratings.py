"""Bradley-Terry ratings on the Elo scale, with a mean of zero.

Each entrant has a strength, and beats another with the logistic function of their difference. Newton's method finds
the strengths that make the results likeliest. The intervals come from fitting again to many reweightings of the deals.
"""

import math

import numpy as np

from spades_agents.arena.intervals import Interval
from spades_agents.arena.results import MatchResult

RESAMPLES = 1000
MOST_STEPS = 100
TOLERANCE = 1e-6
ELO_PER_DECADE = 400
"""The gap in rating at which the odds of a win are ten to one."""
_LEAST_RATE = 1e-9

Matches = dict[tuple[int, int], MatchResult]
"""Each match, under the indices of its first and second entrants."""


def _count_wins(entrants: int, matches: Matches, win_rates: np.ndarray) -> np.ndarray:
    """The wins of each over each, with shape (samples, entrants, entrants), from (samples, matches) win rates."""
    wins = np.zeros((len(win_rates), entrants, entrants))
    for ((first, second), match), rate in zip(matches.items(), win_rates.T, strict=True):
        wins[:, first, second] += rate * match.games
        # The first entrant may face several teams, and its losses are then shared among them.
        opposing_teams = 1 / match.chance_win_rate - 1
        wins[:, second, first] += (1 - rate) * match.games / opposing_teams
    return wins


def _fit(wins: np.ndarray) -> np.ndarray:
    """The ratings for each sample of wins, with shape (samples, entrants)."""
    samples, entrants, _ = wins.shape
    games = wins + wins.mT
    strength = np.zeros((samples, entrants))
    for _ in range(MOST_STEPS):
        win_chance = 1 / (1 + np.exp(strength[:, None, :] - strength[:, :, None]))
        gradient = (wins - games * win_chance).sum(axis=2, keepdims=True)
        variance = games * win_chance * (1 - win_chance)
        # Only differences of strength matter, so the curvature alone is singular. The constant pins the mean.
        curvature = np.eye(entrants) * variance.sum(axis=2, keepdims=True) - variance + 1 / entrants
        step = np.linalg.solve(curvature, gradient)[..., 0]
        strength += step.clip(-1, 1)
        if np.abs(step).max() < TOLERANCE:
            break
    centred = strength - strength.mean(axis=1, keepdims=True)
    return np.asarray(centred * ELO_PER_DECADE / math.log(10))


def _all_are_linked(wins: np.ndarray) -> bool:
    """Whether a chain of wins leads from every entrant to every other."""
    one_step = (wins > 0) | np.eye(len(wins), dtype=bool)
    return bool(np.linalg.matrix_power(one_step, len(wins)).all())


def _resampled_win_rates(matches: Matches) -> np.ndarray:
    """A Bayesian bootstrap over deals, with shape (RESAMPLES, matches).

    One imagined deal, which each match wins or loses at random, allows for what a few deals have not shown.
    """
    shares = np.array([match.deal_wins for match in matches.values()])
    random = np.random.default_rng(0)
    win_rates = np.empty((RESAMPLES, len(matches)))
    for sample in range(RESAMPLES):
        weights = random.dirichlet(np.ones(shares.shape[1] + 1))
        imagined_wins = random.integers(2, size=len(matches))
        win_rates[sample] = shares @ weights[1:] + weights[0] * imagined_wins
    return win_rates.clip(_LEAST_RATE, 1 - _LEAST_RATE)


def fit_ratings(size: int, matches: Matches) -> tuple[list[float], list[Interval | None]]:
    """The ratings of this many entrants, and their 95% intervals.

    If some entrants never beat the rest, the gap may be any size. Half a game each way then keeps the ratings finite,
    and there are no intervals.
    """
    win_rates = np.array([[match.win_rate for match in matches.values()]])
    wins = _count_wins(size, matches, win_rates)
    if not _all_are_linked(wins[0]):
        half_games = 0.5 * (1 - np.eye(size))
        return _fit(wins + half_games)[0].tolist(), [None] * size
    resampled_ratings = _fit(_count_wins(size, matches, _resampled_win_rates(matches)))
    lows, highs = np.quantile(resampled_ratings, (0.025, 0.975), axis=0).tolist()
    return _fit(wins)[0].tolist(), list(zip(lows, highs, strict=True))
