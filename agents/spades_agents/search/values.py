"""What a finished hand is worth: its margin, and the scale on which the chance of winning is added to that."""

import numpy as np

from spades_env import Rules
from spades_env.core.scoring import charged_margin
from spades_env.jit.compiler import kernel

SWING_PER_DEVIATION = 0.35
LEAST_SWING = 0.03
"""A small number that keeps `swing_scale` above zero in a game that is as good as decided."""


def swing_scale(chances: np.ndarray) -> np.ndarray:
    """Returns about how much 100 points change the chance of winning, as (games, 1).

    `chances` is (games, teams), from before the hand. Dividing by the scale changes no best move, and lets hands in
    one-sided games count as much as the others.
    """
    variance_of_winning = (chances * (1 - chances)).mean(axis=1, keepdims=True)
    return np.asarray(SWING_PER_DEVIATION * np.sqrt(variance_of_winning) + LEAST_SWING)


@kernel
def _write_margins(games: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(games)):
        for team in range(out.shape[1]):
            out[row, team] = charged_margin(games[row].table, team)


def margins(rules: Rules, games: np.ndarray) -> np.ndarray:
    """Returns each team's `charged_margin`, as (games, teams), for games whose hands are scored."""
    out = np.empty((len(games), rules.teams))
    _write_margins(games, out)
    return out
