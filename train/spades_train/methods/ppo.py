"""Proximal policy optimisation, and the imitation that comes before any method.

Most decisions get PPO's clipped loss for the one move that was sampled. Where the last tricks are solved, every card's
value is known, and the loss is minus their mean under the policy: the policy gradient with no sampling noise.
"""

import torch
from torch import Tensor, nn

from spades_train.config import Config
from spades_train.methods.base import Method, masked
from spades_train.methods.batch import Batch

ADVANTAGE_SCALE = 0.27
"""The typical standard deviation of advantages, in the reward's units. It puts solved values on their scale."""
SOLVED_ENTROPY = 0.5
"""A solved decision's entropy bonus is multiplied by `ppo.solved_weight`, as its loss is, and then by this."""
MAX_LOG_RATIO = 10
"""The log of the probability ratio is capped, so that the ratio cannot overflow."""


class PPO(Method):
    """The default method. Its settings are in `ppo`, and a subclass may add terms to `loss`.

    Args:
        policy: The policy's module.
        critic: The critic's module, whose values give the advantages.
        config: The stage's settings.
    """

    stateless = True

    def priority(self, batch: Batch) -> Tensor:
        """A move's gradient grows with what is at stake, and with the chance that another might have been made."""
        other_move_chance = -batch.log_prob.expm1()
        priorities = batch.advantage.abs() * other_move_chance
        if not self.config.ppo.solved_tricks:
            return priorities

        # A solved row has no use for its advantage. Its stake is the gap between its best and worst cards, and
        # 2p(1 - p), where p is the chance of the card that was played, is large where the policy is undecided.
        solved_rows = batch.solved.nonzero()[:, 0]
        solved = batch[solved_rows]
        best = solved.action_values.masked_fill(~solved.action_mask, -torch.inf).amax(1)
        worst = solved.action_values.masked_fill(~solved.action_mask, torch.inf).amin(1)
        stake = self.config.ppo.solved_weight * (best - worst) / ADVANTAGE_SCALE
        solved_priorities = stake * 2 * solved.log_prob.exp() * other_move_chance[solved_rows]
        # A subclass's `prepare` may have left advantages of another type.
        priorities[solved_rows] = solved_priorities.to(priorities.dtype)
        return priorities

    def loss(self, batch: Batch) -> Tensor:
        """The weighted mean of the decisions' losses, less the entropy bonus.

        A solved decision's loss comes from its `action_values`, and not from its `advantage` or `policy_losses`.
        """
        settings = self.config.ppo
        logits = masked(self.policy(batch.observation), batch.action_mask)
        log_probs = logits.log_softmax(1)
        probabilities = logits.softmax(1)  # `log_probs.exp()` is far slower, for the illegal moves.

        new_log_prob = log_probs.gather(1, batch.action[:, None])[:, 0]
        losses = self.policy_losses(batch, new_log_prob)
        if settings.solved_tricks:
            expected_values = (probabilities * batch.action_values).sum(1)
            solved_losses = -settings.solved_weight * expected_values / ADVANTAGE_SCALE
            losses = torch.where(batch.solved, solved_losses, losses)

        entropy = -(probabilities * log_probs).sum(1)
        entropy_coef = settings.entropy + (settings.final_entropy - settings.entropy) * self.progress
        row_coefs = torch.where(batch.is_bid, entropy_coef * settings.bid_entropy_factor, entropy_coef)
        row_coefs = torch.where(batch.solved, entropy_coef * settings.solved_weight * SOLVED_ENTROPY, row_coefs)
        self.log("policy/entropy", (entropy * batch.weight).sum())
        self.log("schedule/entropy", entropy_coef)
        return ((losses - row_coefs * entropy) * batch.weight).sum()

    def policy_losses(self, batch: Batch, log_prob: Tensor) -> Tensor:
        """Gives each decision's clipped surrogate loss. `loss` calls it, once for each minibatch.

        Args:
            batch: The batch that `loss` was given.
            log_prob: The log-probability of each row's action under the policy as it now stands.

        Returns:
            A loss for each row.
        """
        clip = self.config.ppo.clip
        log_ratio = (log_prob - batch.log_prob).clamp(max=MAX_LOG_RATIO)
        ratio = log_ratio.exp()
        unclipped = ratio * batch.advantage
        clipped = ratio.clamp(1 - clip, 1 + clip) * batch.advantage
        losses = -torch.minimum(unclipped, clipped)
        with torch.no_grad():
            approximate_kl = ratio - 1 - log_ratio
            is_clipped = (ratio - 1).abs() > clip
            unsolved_weight = batch.weight.masked_fill(batch.solved, 0)  # `loss` replaces the solved rows' losses.
            self.log("loss/policy", (losses * unsolved_weight).sum())
            self.log("policy/kl", (approximate_kl * batch.weight).sum())
            self.log("policy/clip_fraction", (is_clipped * unsolved_weight).sum())
        return losses


class Imitation(PPO):
    """Behaviour cloning, with PPO's entropy bonus. The moves in its batches are the teacher's."""

    stateless = True

    def __init__(self, policy: nn.Module, critic: nn.Module, config: Config) -> None:
        super().__init__(policy, critic, config)
        self.keep_share = 1.0

    def priority(self, batch: Batch) -> Tensor:
        """All rows are alike, and all are kept."""
        return batch.weight

    def policy_losses(self, batch: Batch, log_prob: Tensor) -> Tensor:
        """The log loss of each of the teacher's moves."""
        self.log("loss/imitation", -(log_prob * batch.weight).sum())
        return -log_prob
