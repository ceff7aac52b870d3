"""Magnetic mirror descent (Sokota and others, 2023), in its form for networks.

Plain self-play can circle round an equilibrium for ever. This is PPO with two more penalties that damp the circling.
One holds each step near the policy that played, and one pulls the policy towards a *magnet*. The magnet trails the
policy, so its pull fades as the policy comes to rest.
"""

import copy

from pydantic import Field
from torch import Tensor, nn

from spades_train.config import Config
from spades_train.methods import settings
from spades_train.methods.base import masked
from spades_train.methods.batch import Batch
from spades_train.methods.ppo import MAX_LOG_RATIO, PPO


class MagneticMirrorDescent(PPO):
    """The method `mmd`. It reads PPO's settings too."""

    stateless = True  # The magnet changes only in `start` and `after_update`.

    class Settings(settings.Settings):
        pull: float = Field(default=0.1, ge=0, le=100)
        """The weight of the KL divergence from the magnet."""
        magnet_rate: float = Field(default=0.05, ge=0, le=1)
        """The share of the way to the policy that the magnet's weights move in each update."""
        step_penalty: float = Field(default=0.1, ge=0, le=100)
        """The weight of the KL divergence from the policy that played."""

    def __init__(self, policy: nn.Module, critic: nn.Module, config: Config) -> None:
        super().__init__(policy, critic, config)
        self.magnet = copy.deepcopy(policy).requires_grad_(False)

    def start(self) -> None:
        """The magnet begins as the policy that imitation left."""
        self.magnet.load_state_dict(self.policy.state_dict())

    def policy_losses(self, batch: Batch, log_prob: Tensor) -> Tensor:
        """PPO's clipped loss, and an estimate of the divergence from the policy that played."""
        log_ratio = (log_prob - batch.log_prob).clamp(max=MAX_LOG_RATIO)
        divergence = log_ratio.exp() * log_ratio - log_ratio.expm1()
        return super().policy_losses(batch, log_prob) + self.settings.step_penalty * divergence

    def loss(self, batch: Batch) -> Tensor:
        """PPO's loss, and the divergence from the magnet."""
        scores = masked(self.policy(batch.observation), batch.action_mask)
        magnet_scores = masked(self.magnet(batch.observation), batch.action_mask)
        log_ratios = scores.log_softmax(1) - magnet_scores.log_softmax(1)
        divergence = ((scores.softmax(1) * log_ratios).sum(1) * batch.weight).sum()
        self.log("policy/magnet_kl", divergence)
        return super().loss(batch) + self.settings.pull * divergence

    def after_update(self) -> None:
        """Moves the magnet towards the policy."""
        for magnet_weights, policy_weights in zip(self.magnet.parameters(), self.policy.parameters(), strict=True):
            magnet_weights.lerp_(policy_weights, self.settings.magnet_rate)
        for magnet_buffer, policy_buffer in zip(self.magnet.buffers(), self.policy.buffers(), strict=True):
            magnet_buffer.copy_(policy_buffer)
