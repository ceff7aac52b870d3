"""From the decisions of a rollout to the batches that the method and the critic learn from.

The hands are split into minibatches. In each, the critic values every decision, GAE turns the values into the critic's
targets and the method's advantages, and the method prepares its batch. Then both batches are subsampled.
"""

from typing import NamedTuple

import numpy as np
import torch

from spades_env.errors import SpadesError
from spades_train.learning.checked_hooks import checked_prepare, checked_priority
from spades_train.methods.base import Method
from spades_train.methods.batch import Batch, Source
from spades_train.networks.runners import CriticRunner
from spades_train.rollout.advantages import lambda_returns
from spades_train.rollout.rows import blocks
from spades_train.rollout.solving import policy_values
from spades_train.rollout.subsampling import subsample

ZERO_SUM_TOLERANCE = 1e-4
EPSILON = 1e-8
"""A small number that is added to a variance, so that dividing by the variance is safe."""


class Minibatch(NamedTuple):
    """One worker's part of a minibatch. A batch is None where there is nothing to learn from."""

    rows: np.ndarray  # the collector's rows of all the decisions in its hands
    for_method: Batch | None
    for_critic: Batch | None


class MinibatchBuilder:
    """Builds one worker's minibatches for one update. Without `uses_critic` there are no values or advantages."""

    def __init__(self, source: Source, method: Method, critic: CriticRunner, uses_critic: bool) -> None:
        self._source = source
        self._method = method
        self._critic = critic
        self._uses_critic = uses_critic
        self._collector = source.collector
        self._rules = source.collector.view.rules
        self._rewards = source.replays.rewards
        self._settings = method.config.ppo
        # A critic that sees only the mover's cards has values that cannot be chained from one seat to the next.
        self._by_seat = not method.config.network.critic_sees_all

    def build(self, count: int, policy_learns: bool) -> list[Minibatch]:
        """Splits the hands into `count` minibatches. Unless the policy learns, only the critic gets batches."""
        return [self._minibatch(rows, policy_learns) for rows in self._collector.split(count, self._by_seat)]

    def _minibatch(self, rows: np.ndarray, policy_learns: bool) -> Minibatch:
        decisions = self._collector.take(rows)
        chosen = np.flatnonzero(~decisions["practice"])  # The policy did not choose a practice bid.
        if len(chosen) == 0:
            return Minibatch(rows, None, None)
        columns = {
            "action": decisions["action"].astype(np.int64),
            "log_prob": decisions["log_prob"],
            "returns": self._rewards[decisions["game"], decisions["team"]],
            "weight": np.full(len(rows), 1 / len(chosen), np.float32),
            "is_bid": decisions["is_bid"],
            "tricks_left": decisions["tricks_left"],
            "solved": decisions["solved"],
            "hand": decisions["game"],
        }

        for_critic = None
        if self._uses_critic:
            values = self._state_values(rows, decisions)
            targets = self._gae_returns(decisions, values)
            errors = targets - values
            columns["advantage"] = _normalised(errors[:, 0], chosen)

            # The critic is not asked about a solved decision, so it does not learn from one.
            unsolved = chosen[~decisions["solved"][chosen]]
            self._log_critic(targets[unsolved], errors[unsolved])
            critic_batch = self._batch(rows, unsolved, {"target": targets, "weight": columns["weight"]})
            for_critic = self._subsampled(critic_batch, np.abs(errors[unsolved, 0]), self._settings.keep_share)

        for_method = None
        if policy_learns:
            batch = checked_prepare(self._method, self._batch(rows, chosen, columns))
            priorities = checked_priority(self._method, batch).float().numpy(force=True)
            for_method = self._subsampled(batch, priorities, self._method.keep_share)
        return Minibatch(rows, for_method, for_critic)

    def _state_values(self, rows: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        """(rows, teams), the mover's team first. Where a decision is solved, the solver stands in for the critic."""
        values = np.empty((len(rows), self._rules.teams), np.float32)
        solved = decisions["solved"]
        for block in blocks(np.flatnonzero(~solved)):
            values[block] = self._critic.values(self._collector.critic_inputs, rows[block])
        if solved.any():
            mover_values = policy_values(decisions)[solved]
            values[solved] = np.stack([mover_values, -mover_values], axis=1)
        if self._critic.gives_one_value and np.abs(self._rewards.sum(axis=1)).max() > ZERO_SUM_TOLERANCE:
            raise SpadesError("the reward does not sum to zero, so the critic must give a value for each team")
        return values

    def _gae_returns(self, decisions: np.ndarray, values: np.ndarray) -> np.ndarray:
        # `ppo.trace_decay` is GAE's lambda for a whole trick, in which every player moves once.
        gae_lambda = self._settings.trace_decay ** (1 / self._rules.players)
        returns = np.empty_like(values)
        lambda_returns(decisions, values, self._rewards, gae_lambda, self._by_seat, returns)
        return returns

    def _log_critic(self, targets: np.ndarray, errors: np.ndarray) -> None:
        if len(targets) == 0:
            return
        self._method.log("loss/value", (errors**2).mean())
        unexplained = (errors[:, 0].var() + EPSILON) / (targets[:, 0].var() + EPSILON)
        self._method.log("critic/explained_variance", 1 - unexplained)

    def _batch(self, rows: np.ndarray, picked: np.ndarray, columns: dict[str, np.ndarray]) -> Batch:
        """A batch of the decisions `rows[picked]`. Each column has an entry for each of `rows`."""
        tensors = {name: torch.from_numpy(column[picked]).to(self._source.device) for name, column in columns.items()}
        return Batch(self._source, rows[picked], **tensors)

    def _subsampled(self, batch: Batch, priorities: np.ndarray, share: float) -> Batch | None:
        """About `share` of the rows, reweighted. It is None for a lone row, which batch normalisation cannot take."""
        if len(batch) < 2:
            return None
        kept_rows, importance_weights = subsample(priorities, share, self._source.replays.random)
        padded_rows = self._critic.padded(kept_rows)
        padding_weights = np.zeros(len(padded_rows) - len(kept_rows), np.float32)
        weights = torch.from_numpy(np.append(importance_weights, padding_weights)).to(self._source.device)
        batch = batch[padded_rows]
        batch.weight = batch.weight * weights
        return batch


def _normalised(advantages: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The advantages, shifted and scaled so that the `chosen` ones have a mean of 0 and a variance of 1."""
    sample = advantages[chosen]
    deviation = np.float32((sample.var() + EPSILON) ** 0.5)
    return np.asarray((advantages - sample.mean()) / deviation)
