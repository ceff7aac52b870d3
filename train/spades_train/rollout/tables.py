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
    """One game for each of `rules`. A table keeps its rules for the whole run."""

    def __init__(self, rules: Sequence[Rules], variety: Variety) -> None:
        self.rules = rules
        self._teams = rules[0].teams
        self._variety = variety
        game_bytes = [empty_games(table_rules, 1).view(np.uint8) for table_rules in rules]
        self.games = np.concatenate(game_bytes).view(GAME)
        self.standing = np.zeros((len(rules), 2, self._teams), np.int64)
        """(games, 2, teams): the scores and then the bags with which each game's next hand is dealt."""
        self.hands_played = np.zeros(len(rules), np.int64)

    def deal(self, random: np.random.Generator) -> np.ndarray:
        """Deals the next hand at every table. Returns a random stream for the moves of each game."""
        table = self.games["table"]
        streams = new_streams(int(random.integers(2**63)), 2 * len(self.games))
        deal_streams, move_streams = streams.reshape(2, -1)
        self.games["games"] = deal_streams
        scores = self.standing[:, 0].copy()
        bags = self.standing[:, 1] % table["rules"]["bag_limit"][:, None]  # A resumed table may have other rules.
        kernels.start_games(self.games, scores, bags, NOBODY)
        table["hands_played"] = self.hands_played
        return np.asarray(move_streams)

    def carry_over(self, random: np.random.Generator) -> np.ndarray:
        """Notes the standing for each table's next hand: that of its game, or a new game's if that is over.

        Returns whether each table's game goes on.
        """
        table = self.games["table"]
        count = len(self.games)
        goes_on = (table["winner"] == NOBODY) & (random.random(count) > STALE_GAME_CHANCE)
        self.standing = np.stack([table["scores"], table["bags"]], axis=1)[:, :, : self._teams].copy()
        self.hands_played = table["hands_played"].astype(np.int64)
        self.standing[~goes_on] = 0
        self.hands_played[~goes_on] = 0

        if self._variety.odd_scores:
            starts_oddly = ~goes_on & (random.random(count) < self._variety.odd_scores)
            self.standing[starts_oddly] = odd_standings(self.games, self._teams, random)[starts_oddly]
        if self._variety.endings:
            is_ending = random.random(count) < self._variety.endings
            self.standing[is_ending] = last_standings(self.games, self._teams, random)[is_ending]
            goes_on &= ~is_ending
        return np.asarray(goes_on)
