"""The bot that plays a policy."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from spades_agents.base import Bot
from spades_agents.neural.choices import choice_score, offered
from spades_agents.neural.features import Encoded, Encoder, encode, new_encoded, new_encoder, policy_ramps
from spades_agents.neural.policy import Policy, forward
from spades_env.compiled.bits import lowest
from spades_env.compiled.jit import kernel
from spades_env.compiled.rng import seed_sequence
from spades_env.core.engine import hand_of
from spades_env.errors import SpadesError, brief

BLOCK = 512
"""Positions go through the network this many at a time, which stays in the processor's cache."""


@kernel
def _encode_open(views: np.ndarray, encoder: Encoder, out: Encoded, rows: np.ndarray, scores: np.ndarray) -> int:
    """Scores each forced move, encodes the other positions, and returns how many those are."""
    size = 0
    for row in range(len(views)):
        view = views[row]
        for action in range(scores.shape[1]):
            scores[row, action] = -np.inf
        first, choices = offered(view.table, hand_of(view, view.table.turn))
        if choices & (choices - 1):
            encode(view, encoder, out, size)
            rows[size] = row
            size += 1
        else:
            scores[row, first + lowest(choices)] = 0
    return size


@kernel
def _spread_scores(outputs: np.ndarray, encoded: Encoded, rows: np.ndarray, scores: np.ndarray) -> None:
    for index in range(len(outputs)):
        for choice in range(encoded.sizes[index]):
            score = choice_score(outputs[index], encoded.tags[index, choice])
            # Weights that overflow must not make a legal move look like an illegal one.
            scores[rows[index], encoded.actions[index, choice]] = min(score, 1e30) if score > -1e30 else -1e30


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


class NeuralBot(Bot):
    """Plays the policy's best move, or samples at a `temperature` above 0."""

    def __init__(self, name: str, policy: Policy, seed: int | None = None, temperature: float = 0.0) -> None:
        super().__init__(name, policy.rules)
        if not isinstance(temperature, int | float) or not 0 <= temperature < math.inf:
            raise SpadesError(f"temperature must be a number, 0 or more, not {brief(temperature)}")
        self.policy = policy
        self.temperature = temperature
        self.reseed(seed)
        self._spare: list[tuple[Encoder, Encoded, np.ndarray]] = []

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_spare": []}

    def reseed(self, seed: int | None) -> None:
        self._random = np.random.default_rng(seed_sequence(seed))

    def scores(self, views: np.ndarray) -> np.ndarray:
        """(views, actions): log-odds, and minus infinity for all that is not offered."""
        try:  # Each thread borrows its own work space.
            encoder, encoded, rows = work = self._spare.pop()
        except IndexError:
            ramps = policy_ramps(self.rules)[0]
            encoder, encoded, rows = work = (new_encoder(ramps), new_encoded(self.rules, BLOCK), np.empty(BLOCK, int))
        scores = np.empty((len(views), len(self.rules.action_names)), np.float32)
        for block in _blocks(len(views)):
            if size := _encode_open(views[block], encoder, encoded, rows, scores[block]):
                _spread_scores(forward(self.policy.layers, encoded.inputs[:size]), encoded, rows, scores[block])
        self._spare.append(work)
        return scores

    def choose(self, views: np.ndarray) -> np.ndarray:
        scores = self.scores(views)
        if self.temperature:
            scores = scores + self.temperature * self._random.gumbel(size=scores.shape)
        return np.asarray(scores.argmax(axis=1))

    def probabilities(self, observation: Mapping[str, Any]) -> np.ndarray:
        """The policy's probability of each action. A run of touching cards has all of its share on the lowest."""
        views, batched = self._read(observation)
        chances = softmax(self.scores(views).astype(float) / (self.temperature or 1))
        return chances if batched else chances[0]


def _blocks(size: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, size, BLOCK))
