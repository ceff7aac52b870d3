"""Bradley-Terry ratings on the Elo scale, with a mean of zero."""

import math

import numpy as np

from spades_agents.arena.intervals import Interval
from spades_agents.arena.results import MatchResult

RESAMPLES = 1000
Matches = dict[tuple[int, int], MatchResult]


def _wins(size: int, matches: Matches, rates: np.ndarray) -> np.ndarray:
    """(samples, entrants, entrants), from (samples, matches) win rates."""
    wins = np.zeros((len(rates), size, size))
    for ((one, other), match), rate in zip(matches.items(), rates.T, strict=True):
        wins[:, one, other] += rate * match.games
        # A lone entrant faces several teams, so its losses are shared among them.
        wins[:, other, one] += (1 - rate) * match.games / (1 / match.chance_win_rate - 1)
    return wins


def _fit(wins: np.ndarray) -> np.ndarray:
    played, strength, size = wins + wins.mT, np.zeros(wins.shape[:2]), wins.shape[1]
    for _ in range(100):
        expected = 1 / (1 + np.exp(strength[:, None, :] - strength[:, :, None]))
        weight = played * expected * (1 - expected)
        curvature = np.eye(size) * weight.sum(axis=2, keepdims=True) - weight + 1 / size  # The constant pins the mean.
        step = np.linalg.solve(curvature, (wins - played * expected).sum(axis=2, keepdims=True))[..., 0]
        strength += step.clip(-1, 1)
        if np.abs(step).max() < 1e-6:
            break
    return np.asarray((strength - strength.mean(axis=1, keepdims=True)) * 400 / math.log(10))


def fit_ratings(size: int, matches: Matches) -> tuple[list[float], list[Interval | None]]:
    """The ratings and their intervals.

    If some entrants never beat the rest, the gap may be any size. Half a game each way then keeps the ratings finite,
    and there are no intervals.
    """
    wins = _wins(size, matches, np.array([[match.win_rate for match in matches.values()]]))
    if not np.linalg.matrix_power((wins[0] > 0) | np.eye(size, dtype=bool), size).all():
        return _fit(wins + 0.5 * (1 - np.eye(size)))[0].tolist(), [None] * size
    # A Bayesian bootstrap over deals. One imagined deal, won or lost at random, allows for what a few have not shown.
    shares, random = np.array([match.deal_wins for match in matches.values()]), np.random.default_rng(0)
    weights = (random.dirichlet(np.ones(shares.shape[1] + 1)) for _ in range(RESAMPLES))
    rates = np.array([shares @ weight[1:] + weight[0] * random.integers(2, size=len(shares)) for weight in weights])
    ends = np.quantile(_fit(_wins(size, matches, rates.clip(1e-9, 1 - 1e-9))), (0.025, 0.975), axis=0)
    return _fit(wins)[0].tolist(), [(low, high) for low, high in ends.T.tolist()]
