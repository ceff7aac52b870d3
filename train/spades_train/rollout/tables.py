"""One process's games, whose scores carry over from each update to the next."""

from collections.abc import Sequence

import numpy as np

from spades_env import Rules
from spades_env.core import kernels
from spades_env.core.state import GAME, NOBODY, empty_games
from spades_env.jit.rng import new_streams
from spades_train.config import Variety
from spades_train.rollout.variety import last_standings, odd_standings

STALE_GAME_CHANCE = 0.01
"""A game is dropped this often after a hand, so that rules under which it never ends cannot keep it for ever."""


class Tables:
    """Each keeps its rules for the whole run."""

    def __init__(self, rules: Sequence[Rules], variety: Variety) -> None:
        self.rules, self._teams, self._variety = rules, rules[0].teams, variety
        self.games = np.concatenate([empty_games(one, 1).view(np.uint8) for one in rules]).view(GAME)
        self.standing = np.zeros((len(rules), 2, self._teams), np.int64)  # scores and bags
        self.hands_played = np.zeros(len(rules), np.int64)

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
        if self._variety.odd_scores:
            odd = ~going & (random.random(size) < self._variety.odd_scores)
            self.standing[odd] = odd_standings(self.games, self._teams, random)[odd]
        if self._variety.endings:
            ending = random.random(size) < self._variety.endings
            self.standing[ending] = last_standings(self.games, self._teams, random)[ending]
