"""Learning from the decisions that matter most, by importance sampling.

Most rows add little to a gradient. Each is kept with a chance in proportion to its priority, and weighted by the
inverse of that chance. So the expected gradient is the same, for a fraction of the arithmetic.
"""

import numpy as np

PRIORITY_FLOOR = 0.1
"""This share of the mean priority is added to every row's, which bounds the weights."""
RESCALING_ROUNDS = 3
"""Chances are capped at 1, which lowers their mean. Each round scales them back towards the wanted share."""


def subsample(priorities: np.ndarray, share: float, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Picks about `share` of the rows, or all if that would leave fewer than two. Returns them and their weights."""
    if share >= 1 or not priorities.any():
        return _every_row(len(priorities))
    chances = priorities + PRIORITY_FLOOR * priorities.mean()
    for _ in range(RESCALING_ROUNDS):
        chances = np.minimum(chances * (share / chances.mean()), 1)
    # A row whose chance is NaN is never dropped, so that the NaN reaches the network's weights and stops the run.
    is_dropped = random.random(len(priorities), np.float32) >= chances
    kept_rows = np.flatnonzero(~is_dropped)
    if len(kept_rows) < 2:
        return _every_row(len(priorities))
    return kept_rows, (1 / chances[kept_rows]).astype(np.float32)


def _every_row(count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(count), np.ones(count, np.float32)
