"""The gradients of one minibatch of whole hands."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from spades_agents.neural.policy import belief_size
from spades_train.advantages import lambda_returns
from spades_train.collect import DECISION, Collector
from spades_train.inputs import gather_inputs
from spades_train.losses import TOTALS, Objective, belief_slopes, policy_slopes
from spades_train.model import Model, Residual
from spades_train.residual import Pass, Weights


class Minibatch(NamedTuple):
    collector: Collector
    rows: np.ndarray
    rewards: np.ndarray  # (the collector's tables, teams)


class Found(NamedTuple):
    gradients: list[Tensor]
    metrics: dict[str, float]


def _forward(network: Residual, weights: Weights, batch: Minibatch) -> Pass:
    return Pass(weights, gather_inputs(batch.collector.encoded.inputs, batch.rows, network.columns, weights[0][0]))


def ppo_gradients(
    model: Model, policy: Weights, critic: Weights, batch: Minibatch, objective: Objective, trace_decay: float
) -> Found:
    """The policy's gradients and then the critic's. Its one forward pass serves the advantages and its own loss."""
    collector, rows = batch.collector, batch.rows
    decisions = collector.decisions.view(f"V{DECISION.itemsize}")[rows].view(DECISION)
    made = np.flatnonzero(~decisions["practice"])
    weight = 1 / max(len(made), 1)

    judged = _forward(model.critic, critic, batch)
    values, returns = judged.outputs, judged.outputs.copy()
    lambda_returns(decisions, values, batch.rewards, trace_decay ** (1 / model.rules.players), returns)
    errors = values - returns
    critic_gradients = judged.gradients(errors * np.float32(2 * weight / model.rules.teams))

    def spread(column: np.ndarray) -> tuple[float, float]:
        mean = float(column[made].sum()) * weight
        return mean, float(((column[made] - mean) ** 2).sum()) * weight + 1e-8

    mean, variance = spread(errors[:, 0])
    advantages = (mean - errors[:, 0]) / np.float32(variance**0.5)
    chosen = _forward(model.policy, policy, batch)
    totals, work = np.zeros(1, TOTALS), np.empty((2, collector.encoded.tags.shape[1]), np.float32)
    policy_slopes(chosen.outputs, collector.encoded, rows, decisions, advantages, objective, weight, work, totals)
    loss, entropy, kl, clipped = (total * weight for total in totals[0].tolist())
    metrics = {
        "loss/value": float((errors**2).sum()) * weight / model.rules.teams,
        "policy/entropy": entropy,
        "critic/explained_variance": 1 - variance / spread(returns[:, 0])[1],
    }
    if objective.imitate:
        metrics["loss/imitation"] = loss
    else:
        metrics |= {"loss/policy": loss, "policy/kl": kl, "policy/clip_fraction": clipped}
    policy_gradients = chosen.gradients(chosen.outputs)
    return Found(model.policy.uncast(policy_gradients) + model.critic.uncast(critic_gradients), metrics)


def belief_gradients(model: Model, belief: Weights, batch: Minibatch) -> Found:
    """The critic's first secrets are the answers."""
    start = model.policy.columns.stop
    guessed = _forward(model.belief, belief, batch)
    held = batch.collector.encoded.inputs[batch.rows, start : start + belief_size(model.rules)]
    slopes, loss = belief_slopes(guessed.outputs, held)
    return Found(model.belief.uncast(guessed.gradients(slopes)), {"loss/belief": loss})
