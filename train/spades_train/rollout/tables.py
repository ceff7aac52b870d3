"""One process's games, whose scores carry over from each update to the next."""

import numpy as np

from spades_env.compiled.rng import new_streams
from spades_env.core import kernels
from spades_env.core.rules import Rules
from spades_env.core.state import NOBODY
from spades_train.config import Variety
from spades_train.rollout.variety import odd_standings, varied_games

STALE_GAME_CHANCE = 0.01
"""A game is dropped this often after a hand, so that rules under which it never ends cannot keep it for ever."""


class Tables:
    """Each keeps its rules for the whole run. `own` is true of those that have the run's."""

    def __init__(self, rules: Rules, size: int, variety: Variety, random: np.random.Generator) -> None:
        self._teams, self._odd_scores = rules.teams, variety.odd_scores
        self.games, self.own = varied_games(rules, size, variety.house_rules, random)
        self.standing = np.zeros((size, 2, rules.teams), np.int64)  # scores and bags
        self.hands_played = np.zeros(size, np.int64)

    def deal(self, random: np.random.Generator) -> np.ndarray:
        """Returns a stream for the moves of each game."""
        games, table = self.games, self.games["table"]
        games["games"], streams = new_streams(int(random.integers(2**63)), 2 * len(games)).reshape(2, -1)
        bags = self.standing[:, 1] % table["rules"]["bag_limit"][:, None]  # A resumed table may have other rules.
        kernels.start_games(games, self.standing[:, 0].copy(), bags, NOBODY)
        table["hands_played"] = self.hands_played
        return np.asarray(streams)

    def carry_over(self, random: np.random.Generator) -> None:
        table, size = self.games["table"], len(self.games)
        going = (table["winner"] == NOBODY) & (random.random(size) > STALE_GAME_CHANCE)
        self.standing = np.stack([table["scores"], table["bags"]], axis=1)[:, :, : self._teams] * going[:, None, None]
        self.hands_played = table["hands_played"].astype(np.int64) * going
        if self._odd_scores:
            odd = ~going & (random.random(size) < self._odd_scores)
            self.standing[odd] = odd_standings(self.games, self._teams, random)[odd]
