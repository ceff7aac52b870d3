"""What the end of a hand is worth to each team."""

import numpy as np

from spades_agents.neural.architectures import Layers
from spades_agents.neural.outlook import game_chances, margins, swing_scale
from spades_env.core import chance
from spades_env.core.rules import Rules


class Rewards:
    """The change in the chance of winning since `games` were dealt, mixed with the margin. A unit is about 100 points.

    The outlook judges the games that have the run's `own` rules, and the shipped formula judges the others.
    """

    def __init__(self, rules: Rules, outlook: Layers, games: np.ndarray, own: np.ndarray, win_share: float) -> None:
        self._rules, self._outlook, self._own, self._win_share = rules, outlook, own, win_share
        self._before = self._chances(games, own)

    def _chances(self, games: np.ndarray, own: np.ndarray) -> np.ndarray:
        learned = game_chances(self._outlook, self._rules, games)
        return learned if own.all() else np.where(own[:, None], learned, chance.win_chances(games))

    def of(self, games: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(games, teams), for scored hands that began as these rows did."""
        gained = (self._chances(games, self._own[rows]) - self._before[rows]) / swing_scale(self._before[rows])
        rewards = self._win_share * gained + (1 - self._win_share) * margins(self._rules, games) / 100
        return np.asarray(rewards, np.float32)
