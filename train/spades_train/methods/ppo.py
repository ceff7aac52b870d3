"""Proximal policy optimisation, and the imitation that comes before any method."""

import torch
from torch import Tensor, nn

from spades_train.config import Config
from spades_train.methods.base import MASKED_SCORE, Method
from spades_train.methods.batch import Batch


class PPO(Method):
    def priority(self, batch: Batch) -> Tensor:
        """A move's gradient grows with its advantage, and with the chance that another might have been made."""
        return batch.advantage.abs() * -batch.log_prob.expm1()

    def loss(self, batch: Batch) -> Tensor:
        settings = self.config.ppo
        logits = self.policy(batch.observation).masked_fill(~batch.action_mask, MASKED_SCORE)
        log_probs = logits.log_softmax(1)
        entropy = -(logits.softmax(1) * log_probs).sum(1)  # `log_probs.exp()` is far slower, for the illegal moves.
        self.log("policy/entropy", (entropy * batch.weight).sum())
        self.log(
            "schedule/entropy", bonus := settings.entropy + (settings.final_entropy - settings.entropy) * self.progress
        )
        bonuses = torch.where(batch.is_bid, bonus * settings.bid_entropy_factor, bonus)
        losses = self.policy_losses(batch, log_probs.gather(1, batch.action[:, None])[:, 0])
        return ((losses - bonuses * entropy) * batch.weight).sum()

    def policy_losses(self, batch: Batch, log_prob: Tensor) -> Tensor:
        clip, log_ratio = self.config.ppo.clip, (log_prob - batch.log_prob).clamp(max=10)
        ratio = log_ratio.exp()
        losses = -torch.minimum(ratio * batch.advantage, ratio.clamp(1 - clip, 1 + clip) * batch.advantage)
        with torch.no_grad():
            self.log("loss/policy", (losses * batch.weight).sum())
            self.log("policy/kl", ((ratio - 1 - log_ratio) * batch.weight).sum())
            self.log("policy/clip_fraction", (((ratio - 1).abs() > clip) * batch.weight).sum())
        return losses


class Imitation(PPO):
    """The moves are the teacher's."""

    def __init__(self, policy: nn.Module, critic: nn.Module, config: Config) -> None:
        super().__init__(policy, critic, config)
        self.keep_share = 1.0

    def priority(self, batch: Batch) -> Tensor:
        return batch.weight

    def policy_losses(self, batch: Batch, log_prob: Tensor) -> Tensor:
        self.log("loss/imitation", -(log_prob * batch.weight).sum())
        return -log_prob
