"""95% intervals over independent deals. The tests check by simulation how often each holds the truth."""

import math

import numpy as np

Z95 = 1.959964
Interval = tuple[float, float]


def win_interval(shares: np.ndarray) -> Interval:
    """A Wilson interval over deals, for as many independent trials as their spread is worth."""
    rate, deals = float(shares.mean()), len(shares)
    # Two imagined deals, one won and one lost, keep a small or one-sided sample from claiming certainty.
    padded = np.append(shares, (0.0, 1.0))
    trials = deals * padded.mean() * (1 - padded.mean()) / padded.var()
    shrink = Z95**2 / trials
    centre = (rate + shrink / 2) / (1 + shrink)
    half = math.sqrt(shrink * rate * (1 - rate) + shrink**2 / 4) / (1 + shrink)
    return max(0.0, min(rate, float(centre - half))), min(1.0, max(rate, float(centre + half)))


def ratio_interval(totals: np.ndarray, counts: np.ndarray) -> Interval | None:
    """For sum(totals) / sum(counts), by the delta method and Student's t. None if the deals show no spread."""
    from scipy.special import stdtrit

    # Between bots that nearly always play alike, only the few deals that differ tell of the spread. One degree of
    # freedom is given up for the long tails that nils and sets make.
    freedom = len(totals) - np.unique(totals / counts, return_counts=True)[1].max()
    if freedom == 0:
        return None
    ratio = totals.sum() / counts.sum()
    half = (
        stdtrit(max(freedom - 1, 1), 0.975)
        * (totals - ratio * counts).std(ddof=1)
        / counts.mean()
        / math.sqrt(len(totals))
    )
    return float(ratio - half), float(ratio + half)
