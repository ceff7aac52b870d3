"""Learning from the decisions that matter most.

Most rows add little to a gradient. Each is kept with a chance in proportion to what it adds, and weighted by
the inverse of that chance, so the mean gradient is the same for a fraction of the arithmetic.
"""

import numpy as np

LEAST_SIZE = 0.1
"""No row counts for less than this share of the mean size, which bounds the weights."""


def thin(sizes: np.ndarray, share: float, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Picks about `share` of the rows. Returns them and their weights."""
    if share >= 1 or not sizes.any():
        return np.arange(len(sizes)), np.ones(len(sizes), np.float32)
    chances = sizes + LEAST_SIZE * sizes.mean()
    for _ in range(3):  # What the cap takes from the largest rows goes to the others.
        chances = np.minimum(chances * (share / chances.mean()), 1)
    # A NaN is kept, so that it reaches the weights and stops the run.
    rows = np.flatnonzero(~(random.random(len(sizes), np.float32) >= chances))
    return (rows, (1 / chances[rows]).astype(np.float32)) if len(rows) > 1 else thin(sizes, 1, random)
