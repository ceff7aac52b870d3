"""The losses of one minibatch: clipped PPO, or imitation of the teacher."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from spades_agents.neural.policy import belief_size
from spades_env.cards import CARDS
from spades_train.advantages import lambda_returns
from spades_train.collect import DECISION, Collector, padded
from spades_train.config import Ppo
from spades_train.model import Model


class Minibatch(NamedTuple):
    """Whole hands, padded. `decisions` has only the real rows."""

    decisions: np.ndarray
    inputs: Tensor
    tags: Tensor
    offered: Tensor
    choice: Tensor
    log_chance: Tensor
    is_bid: Tensor
    weight: Tensor  # sums to 1 over the decisions that the policy made


def gather_minibatch(collector: Collector, rows: np.ndarray, device: torch.device) -> Minibatch:
    filled = np.resize(rows, padded(len(rows)))
    encoded = collector.encoded
    decisions = collector.decisions.view(f"V{DECISION.itemsize}")[filled].view(DECISION)
    own = ~decisions["practice"] & (np.arange(len(filled)) < len(rows))
    arrays = (
        encoded.inputs.take(filled, axis=0),
        encoded.tags.take(filled, axis=0).transpose(0, 2, 1).astype(np.int64, order="C"),
        np.arange(encoded.tags.shape[1]) < encoded.sizes[filled, None],
        decisions["choice"].astype(np.int64),
        decisions["log_chance"].copy(),
        decisions["is_bid"].astype(np.float32),
        (own / max(own.sum(), 1)).astype(np.float32),
    )
    return Minibatch(decisions[: len(rows)], *(torch.from_numpy(array).to(device) for array in arrays))


def log_chances(outputs: Tensor, tags: Tensor, offered: Tensor) -> Tensor:
    """(rows, choices), from the tags' scores (rows, outputs) and each choice's tags (rows, 3, choices)."""
    scores = outputs.gather(1, tags.flatten(1)).view(tags.shape).sum(1)
    return scores.masked_fill(~offered, -60.0).log_softmax(1)


def clipped_objective(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def minibatch_loss(
    model: Model, batch: Minibatch, rewards: np.ndarray, settings: Ppo, entropy_weight: float, imitate: bool, dtype: torch.dtype
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss and its metrics. The critic's one forward pass serves both the advantages and its own loss."""

    def mean(values: Tensor) -> Tensor:
        return values @ batch.weight

    def variance(values: Tensor) -> Tensor:
        return mean((values - mean(values)) ** 2) + 1e-8

    values = model.critic(batch.inputs[:, model.critic_columns], dtype)
    estimates = values.detach().cpu().numpy()
    targets = estimates.copy()
    lambda_returns(batch.decisions, estimates, rewards, settings.trace_decay ** (1 / model.rules.players), targets)
    returns = torch.from_numpy(targets).to(values.device)
    value_loss = mean(((values - returns) ** 2).mean(1))
    advantage = returns[:, 0] - values.detach()[:, 0]

    log_chance = log_chances(model.policy(batch.inputs[:, model.policy_columns], dtype), batch.tags, batch.offered)
    chosen = log_chance.gather(1, batch.choice[:, None]).squeeze(1)
    entropy = -(log_chance.exp() * log_chance).sum(1)
    metrics = {
        "loss/value": value_loss,
        "policy/entropy": mean(entropy),
        "critic/explained_variance": 1 - variance(advantage) / variance(returns[:, 0]),
    }
    if imitate:
        policy_loss = metrics["loss/imitation"] = -mean(chosen)
    else:
        change = (chosen - batch.log_chance).clamp(max=10)
        ratio = change.exp()
        scaled = (advantage - mean(advantage)) / variance(advantage).sqrt()
        policy_loss = metrics["loss/policy"] = -mean(clipped_objective(ratio, scaled, settings.clip))
        metrics["policy/kl"] = mean((ratio - 1 - change).detach())
        metrics["policy/clip_fraction"] = mean(((ratio.detach() - 1).abs() > settings.clip).float())
    bonus = entropy_weight * mean(entropy * (1 + (settings.bid_entropy_factor - 1) * batch.is_bid))
    return policy_loss - bonus + value_loss, {name: value.detach() for name, value in metrics.items()}


def belief_loss(model: Model, batch: Minibatch, dtype: torch.dtype) -> Tensor:
    """The log loss for the holder of each unseen card. The critic's first secrets are the answers."""
    start, shape = model.policy_columns.stop, (len(batch.inputs), -1, CARDS)
    held = batch.inputs[:, start : start + belief_size(model.rules)].float().view(shape)
    scores = model.belief(batch.inputs[:, model.policy_columns], dtype).view(shape)
    return -(scores.log_softmax(1) * held).sum() / held.sum().clamp(min=1)
