"""The decisions that a method learns from."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from spades_env.errors import SpadesError
from spades_train.rollout.collect import Collector
from spades_train.rollout.replay import Replays
from spades_train.rollout.rows import Rows
from spades_train.rollout.solving import write_action_values


class Source(NamedTuple):
    """Where a batch finds its larger columns, which it unpacks only when they are asked for."""

    collector: Collector
    replays: Replays
    policy_inputs: Callable[[Rows, np.ndarray], Tensor]
    critic_inputs: Callable[[Rows, np.ndarray], Tensor]
    device: torch.device


class Batch:
    """Tensors with a row for each decision. The trainer makes batches, and a method's hooks are given them.

    `batch[rows]` picks rows by a slice, by their numbers or by booleans. A method may set tensors of its own as
    attributes, and those are picked from too. A batch is good only during its update.
    """

    action: Tensor
    """The move that was made, as an action of the run's view."""
    log_prob: Tensor
    """The log-probability of that action under the method's `behaviour`."""
    advantage: Tensor
    """The action's advantage by GAE, normalised to a mean of 0 and a variance of 1. It needs `uses_critic`."""
    returns: Tensor
    """The reward that the hand paid the mover's team."""
    weight: Tensor
    """Each row's weight in a mean. The weights sum to about 1, and correct for subsampling."""
    is_bid: Tensor
    """Whether the decision is a bid, or the choice of whether to bid blind."""
    tricks_left: Tensor
    """The tricks of the hand that have not ended."""
    solved: Tensor
    """Whether the row has `action_values`."""
    hand: Tensor
    """A number that the rows of one hand share."""

    def __init__(self, source: Source, rows: np.ndarray, **columns: Tensor) -> None:
        self._source = source
        self._rows = rows
        vars(self).update(columns)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Any) -> "Batch":
        if isinstance(rows, Tensor):
            rows = rows.numpy(force=True)
        picked = np.arange(len(self))[rows]
        index = self._tensor(picked)
        columns = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        picked_columns = {name: column.index_select(0, index) for name, column in columns.items()}
        return Batch(self._source, self._rows[picked], **picked_columns)

    if TYPE_CHECKING:  # A method may add columns of any name.

        def __getattr__(self, name: str) -> Tensor: ...

        def __setattr__(self, name: str, value: Any) -> None: ...

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._source.device)

    @cached_property
    def observation(self) -> Tensor:
        """(rows, features): what the policy reads, as floats in the run's view."""
        return self._source.policy_inputs(self._source.collector.observations, self._rows)

    @cached_property
    def action_mask(self) -> Tensor:
        """(rows, actions): booleans, which are true for the legal moves."""
        return self._tensor(self._source.collector.masks[self._rows].view(bool))

    @cached_property
    def action_values(self) -> Tensor:
        """(rows, actions): the reward that each offered card leads to on the true deal, with best play after it.

        It is 0 outside the mask, and in rows that are not `solved`.
        """
        collector = self._source.collector
        values = np.zeros((len(self), collector.view.actions), np.float32)
        write_action_values(collector.decisions, self._rows, values)
        return self._tensor(values)

    @cached_property
    def hidden(self) -> Tensor:
        """(rows, other seats, canonical cards): 1 where the seat holds the card, or 0.5 for one copy of two."""
        return self._tensor(self._source.collector.hidden(self._rows))

    @cached_property
    def critic_input(self) -> Tensor:
        """What the critic reads: the canonical features, and then the other hands and who holds each seat."""
        return self._source.critic_inputs(self._source.collector.critic_inputs, self._rows)

    def random(self, *shape: int) -> Tensor:
        """Draws random numbers that repeat from the run's seed, without limiting the method to one thread.

        Args:
            *shape: The shape of the result.

        Returns:
            Uniform numbers from 0 to 1.
        """
        return self._tensor(self._source.replays.random.random(shape, np.float32))

    def play_out(self, actions: Tensor, horizon: int = 100, last_tricks: int = 0) -> Tensor:
        """Plays each row's hand again with another action, on the same cards and with the same players.

        Args:
            actions: A legal action for each row.
            horizon: After this many more tricks, the critic judges both lines. By default they play to the end.
            last_tricks: If no more tricks than this would be left by then, the lines are played to the end too. It is
                taken to be at least `ppo.solved_tricks`, since the critic does not learn from solved tricks.

        Returns:
            The reward that each action gains for the mover's team, over the one that was made.
        """
        gains = partial(self._source.replays.gains, horizon=horizon, last_tricks=last_tricks)
        return self._for_actions(gains, actions)

    def resented(self, actions: Tensor) -> Tensor:
        """Finds the discourteous cards, which a partner would resent.

        Args:
            actions: A legal action for each row.

        Returns:
            1 for each row whose action is such a card, and 0 for the others.
        """
        return self._for_actions(self._source.replays.discourteous, actions)

    @torch.no_grad()
    def _for_actions(self, judge: Callable[[np.ndarray, np.ndarray], np.ndarray], actions: Tensor) -> Tensor:
        if not isinstance(actions, Tensor) or actions.shape != (len(self),):
            raise SpadesError(f"expected a tensor of {len(self)} actions, one a row")
        if len(self) == 0:
            return self._tensor(np.zeros(0, np.float32))
        return self._tensor(judge(self._rows, actions.long().contiguous().numpy(force=True)))
