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

    The trainer plays, seats the league, fits the critic, thins, averages across ranks, checkpoints and evaluates. Any
    parameters and buffers that a subclass adds are trained and saved with the rest.
    """

    uses_critic = True
    """False spares the critic's time, and leaves batches with no `advantage`."""

    def __init__(self, policy: nn.Module, critic: nn.Module, config: Config) -> None:
        super().__init__()
        self.policy, self.critic, self.config = policy, critic, config
        self.progress = 0.0
        """The share of the budget that is spent."""
        self.keep_share = config.ppo.keep_share
        self.logged: dict[str, list[float]] = defaultdict(list)

    def behaviour(self, scores: Tensor, action_mask: Tensor) -> Tensor:
        """The chance of each move in self-play. The scores of illegal moves are already very low."""
        return scores.softmax(1)

    def prepare(self, batch: Batch) -> Batch:
        """Called for every minibatch before the first step of an update, with gradients off."""
        return batch

    def priority(self, batch: Batch) -> Tensor:
        """About how much each row adds to the gradient. Thinning keeps `keep_share` of them, in proportion to this."""
        return torch.ones_like(batch.weight)

    def loss(self, batch: Batch) -> Tensor:
        """One scalar."""
        raise SpadesError("it defines no loss")

    def log(self, tag: str, value: Any) -> None:
        """The update's mean goes to TensorBoard and to `progress.metrics`."""
        self.logged[instance("tag", tag, str)].append(float(value.detach() if isinstance(value, Tensor) else value))
