"""Proximal policy optimisation, and the imitation that comes before any method.

Most decisions get PPO's clipped loss for the one move that was sampled. Where the last tricks are solved, every card's
value is known, and the loss is minus their mean under the policy: the policy gradient with no sampling noise.
"""

import torch
from torch import Tensor, nn

from spades_train.config import Config
from spades_train.methods.base import MASKED_SCORE, Method
from spades_train.methods.batch import Batch

USUAL_ADVANTAGE = 0.27
"""The usual standard deviation of advantages, in the reward's units. It puts solved values on their scale."""
SOLVED_ENTROPY = 0.5
"""A solved decision is weighted as a whole, and its entropy bonus is then cut to this share."""


class PPO(Method):
    """The default method. A subclass may add terms to `loss`."""

    def priority(self, batch: Batch) -> Tensor:
        """A move's gradient grows with what is at stake, and with the chance that another might have been made."""
        other_move_chance = -batch.log_prob.expm1()
        priorities = batch.advantage.abs() * other_move_chance

        solved = batch[batch.solved]
        best = solved.action_values.masked_fill(~solved.action_mask, -torch.inf).amax(1)
        worst = solved.action_values.masked_fill(~solved.action_mask, torch.inf).amin(1)
        stake = self.config.ppo.solved_weight * (best - worst) / USUAL_ADVANTAGE
        priorities[batch.solved] = stake * 2 * solved.log_prob.exp() * other_move_chance[batch.solved]
        return priorities

    def loss(self, batch: Batch) -> Tensor:
        """The weighted mean of the decisions' losses, less the entropy bonus."""
        settings = self.config.ppo
        logits = self.policy(batch.observation).masked_fill(~batch.action_mask, MASKED_SCORE)
        log_probs = logits.log_softmax(1)
        probabilities = logits.softmax(1)  # `log_probs.exp()` is far slower, for the illegal moves.

        losses = self.policy_losses(batch, log_probs.gather(1, batch.action[:, None])[:, 0])
        if settings.solved_tricks:
            expected_values = (probabilities * batch.action_values).sum(1)
            losses = torch.where(batch.solved, -settings.solved_weight * expected_values / USUAL_ADVANTAGE, losses)

        entropy = -(probabilities * log_probs).sum(1)
        bonus = settings.entropy + (settings.final_entropy - settings.entropy) * self.progress
        bonuses = torch.where(batch.is_bid, bonus * settings.bid_entropy_factor, bonus)
        bonuses = torch.where(batch.solved, bonus * settings.solved_weight * SOLVED_ENTROPY, bonuses)
        self.log("policy/entropy", (entropy * batch.weight).sum())
        self.log("schedule/entropy", bonus)
        return ((losses - bonuses * entropy) * batch.weight).sum()

    def policy_losses(self, batch: Batch, log_prob: Tensor) -> Tensor:
        """Each decision's clipped loss. `log_prob` is that of its action under the policy as it now stands."""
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
