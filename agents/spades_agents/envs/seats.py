"""The bots around a learner in seat 0."""

import warnings
from typing import Any

import numpy as np

from spades_agents.base import Bot
from spades_agents.bots.names import as_bot
from spades_env import Rules
from spades_env.core.state import NOBODY
from spades_env.errors import SpadesError


class OtherSeats:
    """Each episode of each game draws one of the bots offered as opponents, and one of those offered as partner."""

    def __init__(self, rules: Rules, games: int, partner: Any, opponents: Any) -> None:
        self._rules = rules
        self.bots: list[Bot] = []
        self.seats = np.full((games, rules.players), NOBODY)
        """Indices into `bots`."""
        self._offered: dict[str, tuple[list[list[Bot]], np.ndarray]] = {}
        """For each role: some lists of bots, and which of them each game draws from."""
        self._warned = False
        if opponents is None or (partner is None and rules.players > rules.teams):
            raise SpadesError("partner and opponents must each be a bot or a list of bots, not None")
        self.offer(partner, opponents)

    def offer(self, partner: Any, opponents: Any, rows: Any = slice(None)) -> None:
        """For some games, or all. None keeps what is offered. Episodes in progress keep their bots."""
        wanted = {"opponents": opponents, "partner": partner if self._rules.players > self._rules.teams else None}
        for role, bots in {role: self._load(role, bots) for role, bots in wanted.items() if bots is not None}.items():
            lists, chosen = self._offered.get(role, ([], np.zeros(len(self.seats), int)))
            chosen[rows] = len(lists)
            used, chosen = np.unique(chosen, return_inverse=True)
            self._offered[role] = [[*lists, bots][index] for index in used], chosen
        seated = [self.bots[index] for index in np.unique(self.seats) if index != NOBODY]
        kept = list({id(bot): bot for bot in (*self._on_offer(), *seated)}.values())
        self.seats = np.array([*(kept.index(bot) if bot in kept else NOBODY for bot in self.bots), NOBODY])[self.seats]
        self.bots = kept

    def _on_offer(self) -> list[Bot]:
        return [bot for lists, _ in self._offered.values() for bots in lists for bot in bots]

    def _load(self, role: str, given: Any) -> list[Bot]:
        if not (bots := given if isinstance(given, list | tuple) else [given]):
            raise SpadesError(f"the list of bots for {role} is empty")
        return [as_bot(bot, self._rules, 0) for bot in bots]

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> None:
        """Seats bots for a new episode of these games."""
        seats = np.arange(1, self._rules.players)
        for role, (lists, chosen) in self._offered.items():
            held = seats[(seats % self._rules.teams == 0) == (role == "partner")]
            for number, bots in enumerate(lists):
                indices, own = np.array([self.bots.index(bot) for bot in bots]), rows[chosen[rows] == number, None]
                self.seats[own, held] = random.choice(indices, own.shape) if len(bots) > 1 else indices

    def reseed(self, random: np.random.Generator) -> None:
        for bot in self._on_offer():
            bot.reseed(int(random.integers(2**63)))

    def warn_of_illegal_move(self) -> None:
        if not self._warned:
            self._warned = True
            message = "an illegal action was replaced by a random legal one; pass the action mask to your agent"
            warnings.warn(message, stacklevel=3)

    def close(self) -> None:
        for bot in self.bots:
            bot.close()


def endings(games: np.ndarray, teams: int, single_hand: bool, illegal_moves: np.ndarray) -> dict[str, np.ndarray]:
    """What each episode's last info says. A single hand is won on points, and a truncated game by nobody."""
    table = games["table"]
    points = table["points"][:, :teams]
    won = points[:, 0] > points[:, 1:].max(axis=1) if single_hand else table["winner"] == 0
    return {"is_success": won, "scores": table["scores"][:, :teams].copy(), "illegal_moves": illegal_moves.copy()}
