"""The gradients of one minibatch of whole hands."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from spades_agents.neural.policy import belief_size
from spades_train.config import Ppo
from spades_train.networks.inputs import gather_inputs, padded
from spades_train.networks.model import Model, Residual
from spades_train.networks.residual import Pass, Weights
from spades_train.ppo.advantages import lambda_returns
from spades_train.ppo.losses import TOTALS, Objective, belief_slopes, policy_slopes
from spades_train.ppo.thinning import thin
from spades_train.rollout.collect import DECISION, Collector


class Minibatch(NamedTuple):
    collector: Collector
    rows: np.ndarray
    rewards: np.ndarray  # (the collector's tables, teams)
    random: np.random.Generator


class Found(NamedTuple):
    gradients: list[Tensor]
    metrics: dict[str, float]


def _forward(network: Residual, weights: Weights, collector: Collector, rows: np.ndarray) -> Pass:
    return Pass(weights, gather_inputs(collector.encoded.inputs, rows, network.columns, weights[0][0]))


def ppo_gradients(
    model: Model, policy: Weights, critic: Weights, batch: Minibatch, objective: Objective, settings: Ppo
) -> Found:
    """The policy's gradients and then the critic's. Its one forward pass serves the advantages and its own loss."""
    collector, rows, teams = batch.collector, batch.rows, model.rules.teams
    decisions = _take(collector.decisions, rows)
    made = np.flatnonzero(~decisions["practice"])
    weight = 1 / max(len(made), 1)

    judged = _forward(model.critic, critic, collector, rows)
    values = judged.outputs[: len(rows)]
    returns = np.empty_like(values)
    lambda_returns(decisions, values, batch.rewards, settings.trace_decay ** (1 / model.rules.players), returns)
    errors = values - returns
    kept, weights = thin(np.abs(errors[:, 0]), settings.keep_share, batch.random)
    judged.keep(padded(kept))
    critic_gradients = judged.gradients(padded(errors[kept] * weights[:, None] * np.float32(2 * weight / teams)))

    def spread(column: np.ndarray) -> tuple[float, float]:
        mean = float(column[made].sum()) * weight
        return mean, float(((column[made] - mean) ** 2).sum()) * weight + 1e-8

    mean, variance = spread(errors[:, 0])
    advantages = (mean - errors[:, 0]) / np.float32(variance**0.5)
    # A move pulls on the policy by its advantage, and by the chance that another might have been made.
    pulls = np.abs(advantages) * -np.expm1(decisions["log_chance"])
    kept, weights = thin(pulls, 1 if objective.imitate else settings.keep_share, batch.random)
    rows, decisions, advantages = rows[kept], _take(decisions, kept), advantages[kept]
    chosen = _forward(model.policy, policy, collector, rows)
    totals, work = np.zeros(1, TOTALS), np.empty((2, collector.encoded.tags.shape[1]), np.float32)
    weights *= weight
    policy_slopes(chosen.outputs, collector.encoded, rows, decisions, advantages, objective, weights, work, totals)
    loss, entropy, kl, clipped = totals[0].tolist()
    metrics = {
        "loss/value": float((errors**2).sum()) * weight / teams,
        "policy/entropy": entropy,
        "critic/explained_variance": 1 - variance / spread(returns[:, 0])[1],
    }
    if objective.imitate:
        metrics["loss/imitation"] = loss
    else:
        metrics |= {"loss/policy": loss, "policy/kl": kl, "policy/clip_fraction": clipped}
    policy_gradients = chosen.gradients(chosen.outputs)
    return Found(model.policy.uncast(policy_gradients) + model.critic.uncast(critic_gradients), metrics)


def _take(decisions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Quicker than `decisions[rows]`, which copies field by field."""
    return decisions.view(f"V{DECISION.itemsize}")[rows].view(DECISION)


def belief_gradients(model: Model, belief: Weights, batch: Minibatch) -> Found:
    """The critic's first secrets are the answers."""
    start = model.policy.columns.stop
    guessed = _forward(model.belief, belief, batch.collector, batch.rows)
    held = batch.collector.encoded.inputs[batch.rows, start : start + belief_size(model.rules)]
    slopes, loss = belief_slopes(guessed.outputs, held)
    return Found(model.belief.uncast(guessed.gradients(slopes)), {"loss/belief": loss})
