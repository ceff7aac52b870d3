"""The bots around a learner in seat 0."""

import warnings
from typing import Any

import numpy as np

from spades_agents.base import Bot
from spades_agents.bots.names import as_bot
from spades_env import Rules
from spades_env.errors import SpadesError
from spades_env.packed import NOBODY


class OtherSeats:
    """Each episode of each game draws one of the bots offered as opponents, and one of those offered as partner."""

    def __init__(self, rules: Rules, games: int, partner: Any, opponents: Any) -> None:
        self._rules = rules
        self.bots: list[Bot] = []
        self.seats = np.full((games, rules.players), NOBODY)
        """Indices into `bots`."""
        self._offered: dict[str, list[Bot]] = {}
        self._warned = False
        if opponents is None or (partner is None and rules.players > rules.teams):
            raise SpadesError("partner and opponents must each be a bot or a list of bots, not None")
        self.offer(partner, opponents)

    def offer(self, partner: Any, opponents: Any) -> None:
        """None keeps what is offered. Episodes in progress keep their bots."""
        wanted = {"opponents": opponents, "partner": partner if self._rules.players > self._rules.teams else None}
        self._offered |= {role: self._load(role, bots) for role, bots in wanted.items() if bots is not None}
        seated = [self.bots[index] for index in np.unique(self.seats) if index != NOBODY]
        kept = list({id(bot): bot for bots in (*self._offered.values(), seated) for bot in bots}.values())
        self.seats = np.array([*(kept.index(bot) if bot in kept else NOBODY for bot in self.bots), NOBODY])[self.seats]
        self.bots = kept

    def _load(self, role: str, given: Any) -> list[Bot]:
        if not (bots := given if isinstance(given, list | tuple) else [given]):
            raise SpadesError(f"the list of bots for {role} is empty")
        return [as_bot(bot, self._rules, 0) for bot in bots]

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> None:
        """Seats bots for a new episode of these games."""
        seats = np.arange(1, self._rules.players)
        for role, bots in self._offered.items():
            indices = np.array([self.bots.index(bot) for bot in bots])
            held = seats[(seats % self._rules.teams == 0) == (role == "partner")]
            self.seats[rows[:, None], held] = random.choice(indices, (len(rows), 1)) if len(bots) > 1 else indices

    def reseed(self, random: np.random.Generator) -> None:
        for bots in self._offered.values():
            for bot in bots:
                bot.reseed(int(random.integers(2**63)))

    def warn_of_illegal_move(self) -> None:
        if not self._warned:
            self._warned = True
            message = "an illegal action was replaced by a random legal one; pass the action mask to your agent"
            warnings.warn(message, stacklevel=3)

    def close(self) -> None:
        for bot in self.bots:
            bot.close()
