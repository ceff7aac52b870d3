"""Who sits with the learner: itself, scripted bots, and its own past policies."""

import numpy as np

from spades_agents.base import Bot
from spades_agents.neural.bot import NeuralBot
from spades_agents.neural.tensor_file import Tensors
from spades_agents.scripted.bot import SCRIPTED, ScriptedBot
from spades_env.core.state import NOBODY
from spades_train.config import League
from spades_train.networks.model import Model, arrays

_RANDOM, _EASY, _NORMAL, _HARD_SCRIPTED, _PAST = range(5)


class Pool:
    def __init__(self, model: Model, settings: League, opponent: Bot | None) -> None:
        self._model, self._rules, self._settings, self._opponent = model, model.view.rules, settings, opponent
        self.past: list[Tensors] = []

    def take_snapshot(self, random: np.random.Generator) -> None:
        """A full pool drops a random member, so it keeps some old policies beside the recent ones."""
        if len(self.past) >= self._settings.size:
            del self.past[random.integers(len(self.past))]
        self.past.append(arrays(self._model.policy))

    def seat(self, games: int, random: np.random.Generator) -> tuple[list[Bot], np.ndarray]:
        """The bots of one update, and each seat's index among them or NOBODY. The learner always has seat 0."""
        seat = np.arange(self._rules.players)
        opponents = seat % self._rules.teams != 0
        partners = ~opponents & (seat != 0)
        if self._opponent:
            self._opponent.reseed(int(random.integers(2**32)))
            return [self._opponent], np.tile(np.where(opponents, 0, NOBODY), (games, 1))
        bots: list[Bot] = [ScriptedBot(name, self._rules, 0) for name in SCRIPTED]
        settings = self._settings
        kinds = [
            (settings.scripted_opponents, opponents, _HARD_SCRIPTED),
            (settings.scripted_partners / 2, partners, _HARD_SCRIPTED),
            (settings.scripted_partners / 2, partners, _NORMAL),
            *((settings.erratic_partners / 2, partners, bot) for bot in (_EASY, _RANDOM)),
        ]
        if self.past and settings.past_opponents + settings.past_partners > 0:
            bots.append(NeuralBot("past", self._model.player(self.past[random.integers(len(self.past))]), 0))
            kinds += [(settings.past_opponents, opponents, _PAST), (settings.past_partners, partners, _PAST)]
        seatings = np.array([*(np.where(held, bot, NOBODY) for _, held, bot in kinds), np.full_like(seat, NOBODY)])
        shares = np.cumsum([share for share, _, _ in kinds])
        return bots, seatings[np.searchsorted(shares, random.random(games), side="right")]
