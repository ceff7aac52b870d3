"""The bot that plays a policy."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from spades_agents.base import Bot
from spades_agents.neural.architectures import softmax
from spades_agents.neural.foreign_policy import AnyPolicy, FunctionPolicy, Scores
from spades_agents.neural.sound_bids import PENALTY, bid_actions, unsound_bids
from spades_agents.search.endgame import search_endgames
from spades_env.compiled.jit import kernel
from spades_env.compiled.rng import seed_sequence
from spades_env.core.rules import RulesLike
from spades_env.core.state import BIDDING
from spades_env.errors import function, instance, real_number
from spades_env.views.canonical.encoding import FREE_CHOICE
from spades_env.views.reading import read_views
from spades_env.views.view import get_view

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
    """Plays the policy's best move, or samples at a `temperature` above 0."""

    def __init__(self, name: str, policy: AnyPolicy, seed: int | None = None, temperature: float = 0.0) -> None:
        super().__init__(name, policy.rules)
        self.policy = policy
        self.endgame = policy.endgame if policy.belief else 0
        self.temperature = real_number("temperature", temperature, 0, np.finfo(float).max.item())
        self.reseed(seed)

    def without_search(self) -> "NeuralBot":
        """The network's own best moves, which are quick enough for play-outs."""
        bot = NeuralBot(self.name, self.policy)
        bot.endgame = 0
        return bot

    def reseed(self, seed: int | None) -> None:
        self._random = np.random.default_rng(seed_sequence(seed))

    def scores(self, views: np.ndarray) -> np.ndarray:
        """(views, raw actions): log-odds, and minus infinity for all that is not offered."""
        view, everyone = self.policy.view, np.arange(len(views))
        scores = np.full((len(views), len(self.rules.action_names)), -math.inf, np.float32)
        forced = view.forced(views, everyone)
        free = everyone[forced == FREE_CHOICE]
        scores[everyone, forced] = np.where(forced == FREE_CHOICE, -math.inf, 0)
        for start in range(0, len(free), BLOCK):
            seen = view.observe(views, rows=(rows := free[start : start + BLOCK]))
            found = np.require(self.policy.scores(seen.observation, seen.action_mask), np.float32, ("C", "W"))
            _spread(found, seen.action_mask, seen.raw_action, rows, scores)
        if self.policy.sound_bids and len(bidding := free[views["table"]["phase"][free] == BIDDING]):
            seen = get_view("raw", self.rules).observe(views, rows=bidding)
            unsound = unsound_bids(self.rules, seen.observation.T, seen.action_mask.T)
            scores[bidding[:, None], bid_actions(self.rules)] -= PENALTY * unsound.T
        if self.endgame:
            search_endgames(self.policy, self.endgame, views, scores)
        return scores

    def _tempered(self, views: np.ndarray) -> np.ndarray:
        scores = self.scores(views).astype(float)
        return np.asarray((scores - scores.max(axis=1, keepdims=True)) / max(self.temperature or 1, COLDEST))

    def choose(self, views: np.ndarray) -> np.ndarray:
        if not self.temperature:
            return np.asarray(self.scores(views).argmax(axis=1))
        scores = self._tempered(views)
        return np.asarray((scores + self._random.gumbel(size=scores.shape)).argmax(axis=1))

    def probabilities(self, observation: Mapping[str, Any]) -> np.ndarray:
        """The policy's probability of each action. A run of touching cards has all of its share on one of them."""
        views, batched = read_views(self.rules, observation)
        chances = softmax(self._tempered(views))
        return chances if batched else chances[0]


def policy_bot(
    scores: Scores,
    rules: RulesLike = "standard",
    view: str = "canonical",
    *,
    name: str = "policy",
    seed: int | None = None,
    temperature: float = 0.0,
) -> NeuralBot:
    """A bot from `scores(observation, action_mask)`, which takes batches in this view and scores each action."""
    policy = FunctionPolicy(get_view(view, rules), function("scores", scores))
    return NeuralBot(instance("name", name, str), policy, seed, temperature)
