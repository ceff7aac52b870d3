"""95% intervals over independent deals. The tests check by simulation how often each holds the truth."""

import math

import numpy as np

Z95 = 1.959964
"""95% of a normal distribution lies within this many standard deviations of its mean."""
Interval = tuple[float, float]


def win_interval(shares: np.ndarray) -> Interval:
    """A Wilson interval for the win rate, from the share of each deal's games that was won.

    Duplicate deals vary less than single games, so they count for as many independent trials as their spread is worth.
    """
    rate = float(shares.mean())
    # Two imagined deals, one won and one lost, keep a small or one-sided sample from claiming certainty.
    padded = np.append(shares, (0.0, 1.0))
    trials = len(shares) * padded.mean() * (1 - padded.mean()) / padded.var()
    shrinkage = Z95**2 / trials
    centre = (rate + shrinkage / 2) / (1 + shrinkage)
    half_width = math.sqrt(shrinkage * rate * (1 - rate) + shrinkage**2 / 4) / (1 + shrinkage)
    # Rounding must not leave the rate itself outside.
    low = min(rate, float(centre - half_width))
    high = max(rate, float(centre + half_width))
    return max(0.0, low), min(1.0, high)


def ratio_interval(totals: np.ndarray, counts: np.ndarray) -> Interval | None:
    """An interval for sum(totals) / sum(counts), by the delta method and Student's t. None if all deals agree."""
    from scipy.special import stdtrit

    # A deal has no count if all its games were forfeited in their first hands.
    totals = totals[counts > 0]
    counts = counts[counts > 0]
    # Between bots that nearly always play alike, only the few deals that differ tell of the spread.
    _, repeats = np.unique(totals / counts, return_counts=True)
    differing_deals = len(totals) - repeats.max(initial=0)
    if differing_deals == 0:
        return None
    # One degree of freedom is given up for the long tails that nils and sets make.
    degrees_of_freedom = max(differing_deals - 1, 1)
    t_quantile = stdtrit(degrees_of_freedom, 0.975)
    ratio = totals.sum() / counts.sum()
    residuals = totals - ratio * counts
    half_width = t_quantile * residuals.std(ddof=1) / counts.mean() / math.sqrt(len(totals))
    return float(ratio - half_width), float(ratio + half_width)
