"""What a finished hand is worth: its margin, and the scale on which the chance of winning is added to that."""

import numpy as np

from spades_env import Rules
from spades_env.core.scoring import charged_margin
from spades_env.jit.compiler import kernel


def swing_scale(chances: np.ndarray) -> np.ndarray:
    """(games, 1): about how much 100 points change the chance of winning, from the chances before a hand.

    Dividing by it changes no best move, and lets hands in one-sided games count as much as the others.
    """
    return np.asarray(0.35 * np.sqrt((chances * (1 - chances)).mean(axis=1, keepdims=True)) + 0.03)


@kernel
def _write_margins(games: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(games)):
        for team in range(out.shape[1]):
            out[row, team] = charged_margin(games[row].table, team)


def margins(rules: Rules, games: np.ndarray) -> np.ndarray:
    """(games, teams): each team's `charged_margin` in hands that are scored."""
    out = np.empty((len(games), rules.teams))
    _write_margins(games, out)
    return out
