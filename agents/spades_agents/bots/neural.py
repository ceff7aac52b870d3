"""The bot that plays a policy."""

import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from spades_agents.base import Bot
from spades_agents.bots.skill import lapse_chance, lapses
from spades_agents.formats.hard_tier import HARD_NAMES
from spades_agents.policy.bid_guard import PENALTY, unsound_bids
from spades_agents.policy.bidder import bid_actions
from spades_agents.policy.conventions import conventional_chances, conventional_moves
from spades_agents.policy.networks import softmax
from spades_agents.policy.policy import Policy
from spades_agents.search.endgame import search_endgames
from spades_env import get_view
from spades_env.core.state import BIDDING
from spades_env.errors import real_number
from spades_env.jit.compiler import kernel
from spades_env.jit.rng import seed_sequence
from spades_env.views.canonical.encoding import FREE_CHOICE
from spades_env.views.reading import read_infostates

BLOCK = 512
"""Positions go through the network this many at a time, which stays in the processor's cache."""
COLDEST = 1e-30


@kernel
def _spread(scores: np.ndarray, masks: np.ndarray, raw_actions: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(rows)):
        for action in range(masks.shape[1]):
            if masks[index, action]:
                # Weights that overflow must not make a legal move look like an illegal one.
                score = scores[index, action]
                out[rows[index], raw_actions[index, action]] = min(score, 1e30) if score > -1e30 else -1e30


class NeuralBot(Bot):
    """Plays the policy's best move, or samples at a `temperature` above 0. Below a `skill` of 1 it has lapses."""

    def __init__(
        self, name: str, policy: Policy, seed: int | None = None, temperature: float = 0.0, skill: float = 1.0
    ) -> None:
        super().__init__(name, policy.rules)
        self.policy, self.source = policy, policy.source
        self.temperature = real_number("temperature", temperature, 0, np.finfo(float).max.item())
        self.skill = real_number("skill", skill, 0, 1)
        self.reseed(seed)

    def current_settings(self) -> dict[str, Any]:
        return {"temperature": self.temperature, "skill": self.skill}

    def identity(self) -> dict[str, Any]:
        settings = self.current_settings() | self.policy.play_settings()
        return {"sha256": self.policy.sha256, "installed": self.policy.installed, "settings": settings}

    def without_search(self) -> "NeuralBot":
        """The same bot with no search of the last tricks, which is quick enough for play-outs."""
        bot = copy.copy(self)
        bot.policy, bot._random = replace(self.policy, endgame=0), copy.deepcopy(self._random)
        bot.loaded_from = self.loaded_from and self.loaded_from.changed(endgame=0)
        vars(bot).pop("_made_for", None)
        bot.name += "-network" * (self.name in HARD_NAMES)
        return bot

    def reseed(self, seed: int | None) -> None:
        self._random = np.random.default_rng(seed_sequence(seed))

    def scores(self, infostates: np.ndarray) -> np.ndarray:
        """(positions, raw actions): log-odds, and minus infinity for all that its view does not offer."""
        view, everyone = self.policy.view, np.arange(len(infostates))
        scores = np.full((len(infostates), len(self.rules.action_names)), -math.inf, np.float32)
        forced = view.forced(infostates, everyone)
        free = everyone[forced == FREE_CHOICE]
        scores[everyone, forced] = np.where(forced == FREE_CHOICE, -math.inf, 0)
        for start in range(0, len(free), BLOCK):
            seen = view.observe(infostates, rows=(rows := free[start : start + BLOCK]))
            found = np.require(self.policy.scores(seen.observation, seen.action_mask), np.float32, ("C", "W"))
            _spread(found, seen.action_mask, seen.raw_action, rows, scores)
        bidding = free[infostates["table"]["phase"][free] == BIDDING] if self.policy.sound_bids else free[:0]
        for start in range(0, len(bidding), BLOCK):
            seen = get_view("raw", self.rules).observe(infostates, rows=(rows := bidding[start : start + BLOCK]))
            unsound = unsound_bids(self.rules, seen.observation.T, seen.action_mask.T)
            scores[rows[:, None], bid_actions(self.rules)] -= PENALTY * unsound.T
        if self.policy.endgame:
            search_endgames(self.policy, infostates, scores)
        return scores

    def _tempered(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(
            (scores.astype(float) - scores.max(axis=1, keepdims=True)) / max(self.temperature or 1, COLDEST)
        )

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        scores = self.scores(infostates)
        actions = (
            self._tempered(scores) + self._random.gumbel(size=scores.shape) if self.temperature else scores
        ).argmax(axis=1)
        if self.skill < 1:
            weak, allowed = lapses(self.rules, infostates, scores)
            actions = np.where(allowed & (self._random.random(len(weak)) < lapse_chance(self.skill)), weak, actions)
        return self._by_convention(infostates, actions) if self.policy.card_conventions else np.asarray(actions)

    def _by_convention(self, infostates: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """For each action, the card of its run that is played."""
        if not self.temperature:
            return conventional_moves(infostates, actions)
        chosen = np.eye(len(self.rules.action_names))[actions]
        chances = conventional_chances(self.rules, infostates, chosen, self.temperature)
        with np.errstate(divide="ignore"):
            return np.asarray((np.log(chances) + self._random.gumbel(size=chances.shape)).argmax(axis=1))

    def probabilities(self, observation: Mapping[str, Any]) -> np.ndarray:
        """The probability of each action, for one observation or a batch.

        At a temperature above 0, these are exactly the chances with which `act` plays. At 0, where it plays its
        favourite, they are the policy's own odds, with each run of touching cards on the card that it would play.
        """
        infostates, batched = read_infostates(self.rules, observation)
        chances = softmax(self._tempered(scores := self.scores(infostates)))
        if self.skill < 1:
            weak, allowed = lapses(self.rules, infostates, scores)
            chances += (allowed * lapse_chance(self.skill))[:, None] * (np.eye(chances.shape[1])[weak] - chances)
        if self.policy.card_conventions:
            chances = conventional_chances(self.rules, infostates, chances, self.temperature)
        return chances if batched else chances[0]
