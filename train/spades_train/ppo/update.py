"""The gradients of one minibatch of whole hands."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from spades_agents.neural.policy import belief_size
from spades_train.config import Config, Ppo
from spades_train.networks.model import Model
from spades_train.networks.replica import Replica
from spades_train.ppo.advantages import lambda_returns
from spades_train.ppo.losses import belief_loss, clipped_loss, log_probs_and_entropy, rival_loss, team_values
from spades_train.ppo.thinning import thin
from spades_train.rollout.collect import DECISION, Collector


class Worker(NamedTuple):
    """One thread's part of an update."""

    games: slice
    collector: Collector
    policy: Replica
    critic: Replica
    belief: Replica


class Minibatch(NamedTuple):
    worker: Worker
    rows: np.ndarray
    rewards: np.ndarray  # (the worker's games, teams)
    random: np.random.Generator
    rivals: np.ndarray | None = None  # those of the rows, if the hands were played for `playouts`


class Objective(NamedTuple):
    imitate: bool
    entropy: float  # the weight of the bonus
    settings: Ppo


class Gradients(NamedTuple):
    gradients: list[Tensor]
    metrics: dict[str, float]


def _gradients(loss: Tensor, network: Replica) -> list[Tensor]:
    found = torch.autograd.grad(loss, network.parameters, allow_unused=True, materialize_grads=True)
    # A gradient may be sparse, or share its memory with another, and the threads' are added in place.
    return [
        gradient.to_dense().to(torch.float32, copy=True, memory_format=torch.contiguous_format) for gradient in found
    ]


def _on(like: Tensor, *arrays: np.ndarray) -> list[Tensor]:
    return [torch.from_numpy(np.require(array, requirements="C")).to(like.device) for array in arrays]


def _take(decisions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Quicker than `decisions[rows]`, which copies field by field."""
    return decisions.view(f"V{DECISION.itemsize}")[rows].view(DECISION)


def _critic_gradients(model: Model, settings: Ppo, batch: Minibatch) -> tuple[list[Tensor], np.ndarray, np.ndarray]:
    """Also returns each decision's returns, and how far they are above the critic's values."""
    (_, collector, _, critic, _), rows, teams = batch.worker, batch.rows, model.rules.teams
    critic.refresh()
    decisions = _take(collector.decisions, rows)
    made = ~decisions["practice"]
    with torch.no_grad():
        values = team_values(critic(collector.critic_inputs, rows), teams).cpu().contiguous().numpy()
    returns = np.empty_like(values)
    lambda_returns(decisions, values, batch.rewards, settings.trace_decay ** (1 / model.rules.players), returns)
    errors = returns - values

    kept, weights = thin(np.abs(errors[:, 0]), settings.keep_share, batch.random)
    predicted = team_values(critic(collector.critic_inputs, rows[kept]), teams)
    targets, weight = _on(predicted, returns[kept], weights * made[kept] / np.float32(max(int(made.sum()), 1)))
    return _gradients((predicted - targets).square().mean(1) @ weight, critic), returns, errors


def ppo_gradients(model: Model, objective: Objective, batch: Minibatch) -> Gradients:
    """The policy's gradients and then the critic's. Practice bids were not the policy's, and teach neither."""
    policy, rows, settings, teams = batch.worker.policy, batch.rows, objective.settings, model.rules.teams
    policy.refresh()
    critic_gradients, returns, errors = _critic_gradients(model, settings, batch)
    decisions = _take(batch.worker.collector.decisions, rows)
    made = ~decisions["practice"]
    count = max(int(made.sum()), 1)

    def spread(column: np.ndarray) -> tuple[float, float]:
        mean = float(column[made].sum()) / count
        return mean, float(((column[made] - mean) ** 2).sum()) / count + 1e-8

    mean, variance = spread(errors[:, 0])
    advantages = (errors[:, 0] - mean) / np.float32(variance**0.5)
    # A move's gradient grows with its advantage, and with the chance that another might have been made.
    sizes = np.abs(advantages) * -np.expm1(decisions["log_prob"])
    kept, weights = thin(sizes, 1 if objective.imitate else settings.keep_share, batch.random)
    loss, metrics = _policy_loss(
        batch.worker,
        rows[kept],
        _take(decisions, kept),
        advantages[kept],
        weights * made[kept] / np.float32(count),
        objective,
    )
    metrics["loss/value"] = float((errors**2).sum()) / count / teams
    metrics["critic/explained_variance"] = 1 - variance / spread(returns[:, 0])[1]
    return Gradients(_gradients(loss, policy) + critic_gradients, metrics)


def _policy_loss(
    worker: Worker,
    rows: np.ndarray,
    decisions: np.ndarray,
    advantages: np.ndarray,
    weights: np.ndarray,
    objective: Objective,
) -> tuple[Tensor, dict[str, float]]:
    scores, clip = worker.policy(worker.collector.observations, rows), objective.settings.clip
    bonuses = np.where(decisions["is_bid"], objective.settings.bid_entropy_factor, 1).astype(np.float32)
    mask, actions = _on(scores, worker.collector.masks[rows].view(bool), decisions["action"].astype(np.int64))
    old_log_prob, advantage, weight, bonus = _on(scores, decisions["log_prob"].copy(), advantages, weights, bonuses)
    log_prob, entropy = log_probs_and_entropy(scores, mask, actions)
    log_ratio = log_prob - old_log_prob
    loss = -log_prob if objective.imitate else clipped_loss(log_ratio, advantage, clip)
    with torch.no_grad():
        change = log_ratio.clamp(max=10).expm1()
        shown = {"policy/entropy": entropy, "loss/imitation" if objective.imitate else "loss/policy": loss}
        if not objective.imitate:
            shown |= {"policy/kl": change - log_ratio, "policy/clip_fraction": change.abs() > clip}
        metrics = dict(zip(shown, (torch.stack(list(shown.values())) @ weight).tolist(), strict=True))
    return (loss - objective.entropy * bonus * entropy) @ weight, metrics


def rival_gradients(model: Model, config: Config, batch: Minibatch) -> Gradients:
    """The policy's gradients, and then the critic's."""
    (_, collector, policy, _, _), rivals = batch.worker, batch.rivals
    assert rivals is not None
    policy.refresh()
    count, rivals = max(len(rivals), 1), rivals[rivals["gain"] != 0]
    kept, weights = thin(np.abs(rivals["gain"]), config.playouts.keep_share, batch.random)
    rivals = rivals[kept]
    rows, places = np.unique(rivals["decision"], return_inverse=True)
    scores = policy(collector.observations, rows)
    made = collector.decisions["action"][rivals["decision"]]
    pairs, gains = _on(scores, places * scores.shape[1] + np.stack([rivals["action"], made]), rivals["gain"] * weights)
    loss = rival_loss(torch.sub(*scores.flatten()[pairs]), gains, config.playouts.temperature).sum() / count
    gradients = _gradients(loss, policy) + _critic_gradients(model, config.ppo, batch)[0]
    return Gradients(gradients, {"loss/rivals": loss.item() / max(float(gains.abs().sum()) / count, 1e-9)})


def belief_gradients(model: Model, batch: Minibatch) -> Gradients:
    collector, belief, size = batch.worker.collector, batch.worker.belief, belief_size(model.view)
    belief.refresh()
    scores = belief(collector.features, batch.rows).unflatten(1, (model.rules.players - 1, -1))
    held = collector.critic_inputs.take(batch.rows)[: len(scores), collector.features.columns :][:, :size]
    loss = belief_loss(scores, held.to(scores).view_as(scores))
    return Gradients(_gradients(loss, belief), {"loss/belief": loss.item()})
