"""From the decisions of a rollout to the minibatches that the method and the critic learn from.

The critic values every decision, and the hands are split into minibatches. In each, GAE turns the values into the
critic's targets and the method's advantages. The method then sees all the decisions at once, and prepares each
minibatch.
"""

from typing import NamedTuple

import numpy as np
import torch

from spades_env.errors import SpadesError
from spades_train.learning.checked_hooks import call_hook, checked_prepare, checked_priority
from spades_train.methods.base import Method
from spades_train.methods.batch import Batch, picked
from spades_train.methods.source import Source
from spades_train.networks.runners import CriticRunner
from spades_train.rollout.advantages import lambda_returns
from spades_train.rollout.replay import Replays
from spades_train.rollout.solving import policy_values
from spades_train.rollout.threads import ONE_THREAD, even_slices

ZERO_SUM_TOLERANCE = 1e-4
EPSILON = 1e-8
"""A small number that is added to a variance, so that dividing by the variance is safe."""


class ForCritic(NamedTuple):
    """What the critic learns from in a minibatch, before subsampling."""

    rows: np.ndarray
    targets: np.ndarray  # (rows, teams), the mover's team first
    errors: np.ndarray  # of its value for the mover's team
    weight: float  # of each row


class ForMethod(NamedTuple):
    """What the method learns from in a minibatch, before subsampling."""

    batch: Batch
    priorities: np.ndarray


class Minibatch(NamedTuple):
    """The decisions of some of an update's hands. A part is None where there is nothing to learn from."""

    rows: np.ndarray  # the collector's rows of all the decisions
    chosen_rows: np.ndarray  # the same without the practice bids, which the policy did not choose
    for_critic: ForCritic | None
    for_method: ForMethod | None = None


class MinibatchBuilder:
    """Builds the minibatches of one update. Without a `critic` there are no values or advantages."""

    def __init__(self, source: Source, replays: Replays, method: Method, critic: CriticRunner | None) -> None:
        self._source = source
        self._method = method
        self._critic = critic
        self._collector = replays.collector
        self._rewards = replays.rewards
        self._hardware = source.policy_inputs.hardware
        self._rules = self._collector.view.rules
        # A critic that sees only the mover's cards has values that cannot be chained from one seat to the next.
        self._by_seat = not method.config.network.critic_sees_all

    def build(self, count: int, policy_learns: bool, random: np.random.Generator) -> list[Minibatch]:
        """Splits the hands into `count` minibatches. Unless the policy learns, none of the method's hooks is called."""
        values = self._critic_values(self._critic) if self._critic else None
        hands = even_slices(len(self._rewards), count)
        minibatches = self._hardware.threads.map(lambda games: self._minibatch(games, values), hands)
        if self._critic:
            self._log_critic([minibatch.for_critic for minibatch in minibatches if minibatch.for_critic])
        return self._prepared(minibatches, random) if policy_learns else minibatches

    def _critic_values(self, critic: CriticRunner) -> np.ndarray:
        """(rows, teams), the mover's team first. The critic is not asked about the solved decisions."""
        unsolved_rows = np.flatnonzero(~self._collector.played_decisions["solved"])
        values = np.empty((self._collector.size, self._rules.teams), np.float32)

        def judge(part: slice) -> None:
            rows = unsolved_rows[part]
            if len(rows):
                values[rows] = critic.values(self._collector.stored.critic_inputs, rows)

        self._hardware.network_threads.over(len(unsolved_rows), judge, self._hardware.block_size)
        if critic.gives_one_value and np.abs(self._rewards.sum(axis=1)).max() > ZERO_SUM_TOLERANCE:
            raise SpadesError("the reward does not sum to zero, so the critic must give a value for each team")
        return values

    def _minibatch(self, games: slice, critic_values: np.ndarray | None) -> Minibatch:
        """Writes the returns and the advantages of these games' decisions into their records."""
        stored = self._collector.stored
        rows = self._collector.rows_of(games)
        if self._by_seat:
            rows = rows[np.lexsort((stored.decisions["seat"][rows], stored.decisions["game"][rows]))]
        decisions = stored.take(rows)
        is_chosen = ~decisions["practice"]
        chosen_rows = rows[is_chosen]
        stored.decisions["returns"][rows] = self._rewards[decisions["game"], decisions["team"]]
        if critic_values is None or len(chosen_rows) == 0:
            return Minibatch(rows, chosen_rows, for_critic=None)

        values = _with_solved_values(critic_values.take(rows, axis=0), decisions)
        targets = self._gae_returns(decisions, values)
        errors = targets[:, 0] - values[:, 0]
        stored.decisions["advantage"][rows] = _normalised(errors, is_chosen)

        # The critic is not asked about a solved decision, so it does not learn from one.
        judged = np.flatnonzero(is_chosen & ~decisions["solved"])
        for_critic = ForCritic(rows[judged], targets.take(judged, axis=0), errors[judged], 1 / len(chosen_rows))
        return Minibatch(rows, chosen_rows, for_critic)

    def _gae_returns(self, decisions: np.ndarray, values: np.ndarray) -> np.ndarray:
        # `ppo.trace_decay` is GAE's lambda for a whole trick, in which every player moves once.
        gae_lambda = self._method.config.ppo.trace_decay ** (1 / self._rules.players)
        returns = np.empty_like(values)
        lambda_returns(decisions, values, self._rewards, gae_lambda, self._by_seat, returns)
        return returns

    def _log_critic(self, critic_parts: list[ForCritic]) -> None:
        for part in critic_parts:
            if len(part.rows):
                self._method.log("loss/value", np.square(part.errors).mean())
                unexplained = (part.errors.var() + EPSILON) / (part.targets[:, 0].var() + EPSILON)
                self._method.log("critic/explained_variance", 1 - unexplained)

    def _prepared(self, minibatches: list[Minibatch], random: np.random.Generator) -> list[Minibatch]:
        """Calls `before_update` with all the chosen decisions, and then `prepare` and `priority` for each minibatch."""
        all_rows = np.concatenate([minibatch.chosen_rows for minibatch in minibatches])
        even_weights = np.full(len(all_rows), 1 / max(len(all_rows), 1), np.float32)
        whole = Batch(self._source, all_rows, random, weight=self._source.send(even_weights))
        with torch.no_grad():  # Autocast would refuse the half-precision floats that a replay buffer may hold.
            call_hook(self._method, "before_update", whole)

        sizes = [len(minibatch.chosen_rows) for minibatch in minibatches]
        starts = np.cumsum([0, *sizes])
        generators = random.spawn(len(minibatches))

        def prepare(index: int) -> Minibatch:
            if sizes[index] == 0:
                return minibatches[index]
            with self._hardware.inference():
                batch = picked(whole, np.arange(starts[index], starts[index + 1]), generators[index])
                batch.weight = batch.weight * (len(all_rows) / sizes[index])
                batch = checked_prepare(self._method, batch)
                for_method = ForMethod(batch, checked_priority(self._method, batch))
            return minibatches[index]._replace(for_method=for_method)

        # A play-out asks the bots at the table.
        threads = ONE_THREAD if self._collector.bots_have_state else self._hardware.network_threads
        return threads.map(prepare, range(len(minibatches)))


def _with_solved_values(values: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """Where a decision is solved, the solver stands in for the critic."""
    solved = decisions["solved"]
    if solved.any():
        mover_values = policy_values(decisions)[solved]
        values[solved] = np.stack([mover_values, -mover_values], axis=1)
    return values


def _normalised(advantages: np.ndarray, is_chosen: np.ndarray) -> np.ndarray:
    """The advantages, shifted and scaled so that the chosen ones have a mean of 0 and a variance of 1."""
    sample = advantages[is_chosen]
    deviation = np.float32((sample.var() + EPSILON) ** 0.5)
    return np.asarray((advantages - sample.mean()) / deviation)
