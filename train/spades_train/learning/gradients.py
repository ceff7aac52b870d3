"""The gradients of one optimizer step.

A step subsamples its minibatch, once for the method and once for the critic. Where threads share the networks, the
kept rows are split into parts. A loss is a weighted sum over rows, so the parts' gradients add up to the whole's.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from spades_agents.policy.beliefs import CLUES
from spades_agents.policy.clues import find_clues
from spades_train.learning.beliefs import reader_loss, summary_loss
from spades_train.learning.checked_hooks import checked_loss
from spades_train.learning.minibatches import ForCritic, ForMethod, Minibatch
from spades_train.methods.base import Method
from spades_train.methods.batch import picked
from spades_train.networks.hardware import Hardware
from spades_train.networks.model import Model
from spades_train.networks.runners import CriticRunner, Inputs, Runner, widened
from spades_train.rollout.replay import Replays
from spades_train.rollout.rows import BLOCK, Rows
from spades_train.rollout.subsampling import subsample
from spades_train.rollout.threads import even_slices

Gradients = dict[str, Tensor]

METHOD_LOSS = "loss/total"
"""The tag under which the method's loss is logged."""


class Sample(NamedTuple):
    """The rows that subsampling kept, by their places in the minibatch, and the factor on the weight of each."""

    places: np.ndarray
    weights: np.ndarray

    def part(self, index: int, count: int, hardware: Hardware) -> "Sample":
        """One of `count` parts, padded as the precision needs. The mean of the parts' losses is the whole's."""
        part = even_slices(len(self.places), count)[index]
        places = hardware.padded(self.places[part])
        weights = np.zeros(len(places), np.float32)
        weights[: part.stop - part.start] = self.weights[part] * count
        return Sample(places, weights)


NO_SAMPLE = Sample(np.zeros(0, np.int64), np.zeros(0, np.float32))


def _sample(priorities: np.ndarray, share: float, random: np.random.Generator) -> Sample:
    """Subsamples a minibatch. One with a single row gives no sample, since batch normalisation cannot take it."""
    return NO_SAMPLE if len(priorities) < 2 else Sample(*subsample(priorities, share, random))


class Losses:
    """The losses of one update, whose hands `replays` holds. `method` is imitation while there is a teacher."""

    def __init__(
        self, model: Model, method: Method, critic: CriticRunner, replays: Replays, hardware: Hardware
    ) -> None:
        self._model = model
        self._method = method
        self._critic = critic
        self._replays = replays
        self._stored = replays.collector.stored
        self._hardware = hardware
        self._threads = hardware.network_threads

    def gradients(
        self, minibatch: Minibatch, parameters: Mapping[str, Tensor], random: np.random.Generator
    ) -> Gradients:
        """The gradients of the method's loss and the critic's, for each parameter that they depend on."""
        for_method, for_critic = minibatch.for_method, minibatch.for_critic
        method_sample = critic_sample = NO_SAMPLE
        if for_method:
            method_sample = _sample(for_method.priorities, self._method.keep_share, random)
        if for_critic:
            critic_sample = _sample(np.abs(for_critic.errors), self._method.config.ppo.keep_share, random)
        count = self._part_count(max(len(method_sample.places), len(critic_sample.places)))
        generators = random.spawn(count)

        def gradients_of_part(index: int) -> Gradients:
            method_part = method_sample.part(index, count, self._hardware)
            critic_part = critic_sample.part(index, count, self._hardware)
            losses = []
            with torch.enable_grad(), self._hardware.autocast():
                if for_method and len(method_part.places):
                    losses.append(self._method_loss(for_method, method_part, generators[index]))
                if for_critic and len(critic_part.places):
                    losses.append(self._value_loss(for_critic, critic_part))
            return _gradients(losses, parameters)

        return _mean(self._threads.map(gradients_of_part, range(count)))

    def _part_count(self, rows: int) -> int:
        return len(self._threads.parts(rows, BLOCK)) if self._hardware.splits_networks else 1

    def _method_loss(self, for_method: ForMethod, sample: Sample, random: np.random.Generator) -> Tensor:
        batch = picked(for_method.batch, sample.places, random)
        batch.weight = batch.weight * self._hardware.send(sample.weights)
        loss = checked_loss(self._method, batch)
        self._method.log(METHOD_LOSS, loss)
        return loss

    def _value_loss(self, for_critic: ForCritic, sample: Sample) -> Tensor:
        values = self._critic.team_values(self._stored.critic_inputs, for_critic.rows[sample.places])
        targets = self._hardware.send(for_critic.targets.take(sample.places, axis=0))
        squared_errors = (values - targets).square().mean(1)
        return (squared_errors * self._hardware.send(sample.weights)).sum() * for_critic.weight

    def belief_gradients(
        self, minibatch: Minibatch, parameters: Mapping[str, Tensor], random: np.random.Generator
    ) -> Gradients:
        """The gradients of the belief's loss."""
        rows = minibatch.rows[:: self._method.config.ppo.belief_stride]
        parts = self._threads.parts(len(rows))
        seeds = random.integers(2**63, size=len(parts)).tolist()

        def gradients_of_part(index: int) -> Gradients:
            with torch.enable_grad():
                loss = self._belief_loss(rows[parts[index]], seeds[index])
            return _gradients([loss], parameters)

        return _mean(self._threads.map(gradients_of_part, range(len(parts))))

    def _belief_loss(self, rows: np.ndarray, seed: int) -> Tensor:
        if self._model.belief_reads == CLUES:
            games = self._replays.positions(rows)
            clues, inputs = find_clues(games)
            loss, misplaced = reader_loss(games, clues, self._belief_outputs(Rows.whole(inputs)), seed)
            self._method.log("belief/misplaced", misplaced)
        else:
            held = widened(self._hardware.send(self._stored.held_bytes(rows)))
            loss = summary_loss(self._belief_outputs(self._stored.features, rows), held)
            self._method.log("loss/belief", loss)
        return loss

    def _belief_outputs(self, features: Rows, rows: np.ndarray | None = None) -> Tensor:
        belief = Runner(self._model.belief, Inputs(None, self._hardware))
        with self._hardware.autocast():
            return belief.outputs(features, rows).float()


def _gradients(losses: list[Tensor], parameters: Mapping[str, Tensor]) -> Gradients:
    """The gradient of the losses' sum, for each parameter that it depends on."""
    if not losses:
        return {}
    gradients = torch.autograd.grad(losses, list(parameters.values()), allow_unused=True)
    by_name = zip(parameters, gradients, strict=True)
    return {name: gradient.to_dense().contiguous() for name, gradient in by_name if gradient is not None}


def _mean(parts: Sequence[Gradients]) -> Gradients:
    if len(parts) == 1:
        return parts[0]
    totals: Gradients = {}
    for part in parts:
        for name, gradient in part.items():
            totals[name] = totals[name] + gradient if name in totals else gradient
    return {name: total / len(parts) for name, total in totals.items()}


def with_zeros(gradients: Gradients, parameters: Mapping[str, Tensor]) -> Gradients:
    """A gradient for every parameter, in their order, so that all the processes have the same ones to average."""
    return {
        name: gradients[name] if name in gradients else torch.zeros_like(parameter)
        for name, parameter in parameters.items()
    }
