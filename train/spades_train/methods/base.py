"""The base of every method."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from spades_env.errors import SpadesError, instance
from spades_train.config import Config
from spades_train.methods.batch import Batch

MASKED_SCORE = -1e9
"""The score of a move that is outside the mask."""


class Method(nn.Module):
    """How self-play chooses its moves, and what the policy learns from them. Only `loss` must be defined.

    The trainer plays the hands, seats the league, fits the critic, subsamples the decisions, averages the gradients,
    saves checkpoints and evaluates. Parameters and buffers that a subclass adds are trained and saved with the rest.

    An update calls `behaviour` all through the rollout, then `prepare` and `priority` for each minibatch, and then
    `loss` for each minibatch. No hook is called in an update that imitates a teacher.

    Each thread of each process calls the hooks on its own copy of the method, with its own share of the hands. The
    copies in a process share their parameters and buffers and nothing else, so keep any state in those. A method that
    changes a buffer, or draws from torch's random numbers, has only one copy in each process. Before a stage starts,
    every hook is also tried on 16 hands, on a copy that is thrown away.

    Args:
        policy: The module from (rows, features) to (rows, actions) scores. It becomes the exported bot.
        critic: The module from `batch.critic_input` to each team's value. The trainer fits it.
        config: The stage's settings.

    Attributes:
        progress: The share of the budget that is spent. It is set on every copy before each update.
        keep_share: The share of each prepared batch's rows that reach `loss`. It starts as `ppo.keep_share`.
    """

    uses_critic = True
    """False spares the critic's time, and leaves batches with no `advantage`."""

    def __init__(self, policy: nn.Module, critic: nn.Module, config: Config) -> None:
        super().__init__()
        self.policy = policy
        self.critic = critic
        self.config = config
        self.progress = 0.0
        self.keep_share = config.ppo.keep_share
        self.logged: dict[str, list[float]] = defaultdict(list)

    def behaviour(self, scores: Tensor, action_mask: Tensor) -> Tensor:
        """Gives the chance of each move in self-play. By default that is the softmax of the scores.

        It runs many times in a rollout, and again inside `batch.play_out`. It runs on each thread's copy, for those of
        the thread's games in which the learner has a choice, in eval mode and with gradients off.

        Args:
            scores: The policy's (rows, actions) scores. Those of illegal moves are already very low.
            action_mask: (rows, actions) booleans, which are true for the legal moves.

        Returns:
            (rows, actions) chances, which add up to 1 over each row's legal moves.
        """
        return scores.softmax(1)

    def prepare(self, batch: Batch) -> Batch:
        """Gives the batch to learn from, which may have other rows or more columns. By default it is the same.

        It runs once for each minibatch, after the rollout and before the update's first optimizer step, so the weights
        are still those that played. It runs on each thread's copy, in eval mode and with gradients off. It does not
        run while the policy waits for its critic after `init`.

        Args:
            batch: All the decisions in this thread's part of the minibatch, except for practice bids.

        Returns:
            The batch, or one that was picked from it by `batch[rows]`.
        """
        return batch

    def priority(self, batch: Batch) -> Tensor:
        """Says about how much each row adds to the gradient. By default all rows are alike.

        The trainer keeps `keep_share` of the rows, favouring those of high priority, and reweights them so that the
        gradient is unbiased. It runs straight after each call of `prepare`, on the same copy, with gradients off.

        Args:
            batch: What `prepare` returned, which may have no rows.

        Returns:
            A number for each row, 0 or more.
        """
        return torch.ones_like(batch.weight)

    def loss(self, batch: Batch) -> Tensor:
        """Gives the loss to minimise. The trainer adds the critic's loss itself.

        It runs once for each minibatch, on each thread's copy, in train mode. The gradients of all the copies are
        averaged for one optimizer step. It is skipped where `prepare` did not run, or left fewer than two rows.

        Args:
            batch: The rows that subsampling kept. Some may be padding, with a weight of 0, so take a mean as
                `(values * batch.weight).sum()`.

        Returns:
            One scalar that depends on `self.policy`.
        """
        raise SpadesError("it defines no loss")

    def log(self, tag: str, value: Any) -> None:
        """Records a figure, from any hook. Its mean over the update goes to TensorBoard and to `progress.metrics`.

        Args:
            tag: The figure's name, such as `loss/mine`.
            value: A number, or a tensor that holds one.
        """
        if isinstance(value, Tensor):
            value = value.detach()
        self.logged[instance("tag", tag, str)].append(float(value))


def greedy(scores: Tensor) -> Tensor:
    """The chances of a player that always makes the move with the highest score."""
    return torch.zeros_like(scores).scatter_(1, scores.argmax(1, keepdim=True), 1)
