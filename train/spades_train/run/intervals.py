"""95% intervals for what training did: over the seeds of a recipe, and between two matches on the same deals."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from spades_agents.arena.intervals import Interval, ratio_interval
from spades_agents.arena.results import MatchResult


@dataclass(frozen=True)
class SeedMean:
    """The mean of a figure over the seeds of one recipe."""

    mean: float
    ci95: Interval | None
    """Student's t interval for the mean over all seeds. It is None for one seed, which shows no spread."""
    seeds: int


def mean_over_seeds(figures: Iterable[tuple[int | None, float]], most: float = math.inf) -> SeedMean:
    """The mean of a figure that lies between 0 and `most`, from each run's seed and its value.

    Runs that share a seed are not independent, so they count as one.
    """
    values_by_seed = defaultdict(list)
    for seed, value in figures:
        values_by_seed[seed].append(value)
    means = np.array([np.mean(values) for values in values_by_seed.values()])
    mean = float(means.mean())
    if len(means) == 1:
        return SeedMean(mean, None, 1)
    half_width = _t_half_width(means)
    return SeedMean(mean, (max(mean - half_width, 0.0), min(mean + half_width, most)), len(means))


@dataclass(frozen=True)
class Gain:
    """How much better one match went than another on the same deals. The intervals are paired, deal by deal."""

    win_rate: float
    ci95: Interval
    margin_per_hand: float
    margin_ci95: Interval | None
    """None if every deal gave the same."""

    @classmethod
    def between(cls, before: MatchResult, after: MatchResult) -> "Gain":
        """The gain of `after` over `before`, which was played with the same seed and length."""
        win_gain = after.win_rate - before.win_rate
        # Two imagined deals, one gained and one lost, keep a small or one-sided sample from claiming certainty.
        deal_gains = np.append(np.subtract(after.deal_wins, before.deal_wins), (-1.0, 1.0))
        half_width = _t_half_width(deal_gains)
        margin_gains = _linear_margins(after) - _linear_margins(before)
        return cls(
            win_rate=win_gain,
            ci95=(max(win_gain - half_width, -1.0), min(win_gain + half_width, 1.0)),
            margin_per_hand=after.margin_per_hand - before.margin_per_hand,
            margin_ci95=ratio_interval(margin_gains, np.ones_like(margin_gains)),
        )


def _linear_margins(match: MatchResult) -> np.ndarray:
    """A number for each deal, whose mean is the margin a hand and varies as that ratio does (the delta method)."""
    hands = np.array(match.deal_hands)
    residuals = np.array(match.deal_margins) - match.margin_per_hand * hands
    return np.asarray(match.margin_per_hand + residuals / hands.mean())


def _t_half_width(sample: np.ndarray) -> float:
    standard_error = sample.std(ddof=1) / math.sqrt(len(sample))
    return float(stdtrit(len(sample) - 1, 0.975) * standard_error)
