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
from spades_train.rollout.solving import write_action_values


class Source(NamedTuple):
    """Where a batch finds its larger columns."""

    collector: Collector
    replays: Replays
    observations: Callable[[np.ndarray], Tensor]
    critic_inputs: Callable[[np.ndarray], Tensor]
    device: torch.device


class Batch:
    """Tensors with a row a decision. A method may add its own as attributes, and `batch[rows]` picks from all."""

    action: Tensor
    log_prob: Tensor
    """Of that action, under the method's `behaviour`."""
    advantage: Tensor
    """By GAE, with a mean of 0 and a variance of 1."""
    returns: Tensor
    """What the hand paid the mover's team."""
    weight: Tensor
    """They sum to about 1, and undo thinning."""
    is_bid: Tensor
    tricks_left: Tensor
    solved: Tensor
    """Which rows have `action_values`."""
    hand: Tensor
    """Rows of one hand have the same number."""

    def __init__(self, source: Source, rows: np.ndarray, **columns: Tensor) -> None:
        self._source, self._rows = source, rows
        vars(self).update(columns)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Any) -> "Batch":
        picked = np.arange(len(self))[rows.numpy(force=True) if isinstance(rows, Tensor) else rows]
        index = self._tensor(picked)
        columns = {name: one.index_select(0, index) for name, one in vars(self).items() if isinstance(one, Tensor)}
        return Batch(self._source, self._rows[picked], **columns)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Tensor: ...

        def __setattr__(self, name: str, value: Any) -> None: ...

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._source.device)

    @cached_property
    def observation(self) -> Tensor:
        return self._source.observations(self._source.collector.observations.take(self._rows))

    @cached_property
    def action_mask(self) -> Tensor:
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
        """(rows, other seats, canonical cards): 1 where the seat holds the card."""
        return self._tensor(self._source.collector.hidden(self._rows))

    @cached_property
    def critic_input(self) -> Tensor:
        return self._source.critic_inputs(self._source.collector.critic_inputs.take(self._rows))

    def random(self, *shape: int) -> Tensor:
        """Numbers from 0 to 1 that repeat from the run's seed, on any number of threads."""
        return self._tensor(self._source.replays.random.random(shape, np.float32))

    def play_out(self, actions: Tensor, horizon: int = 100, last_tricks: int = 0) -> Tensor:
        """The reward that each row's other action gains over the one that was made, on the same cards.

        The critic judges both lines after `horizon` tricks, unless only `last_tricks` are then left.
        """
        return self._for_actions(partial(self._source.replays.gains, horizon=horizon, last_tricks=last_tricks), actions)

    def resented(self, actions: Tensor) -> Tensor:
        """1 where the row's action is a card that a partner would resent, and else 0."""
        return self._for_actions(self._source.replays.resented, actions)

    @torch.no_grad()
    def _for_actions(self, find: Callable[[np.ndarray, np.ndarray], np.ndarray], actions: Tensor) -> Tensor:
        if not isinstance(actions, Tensor) or actions.shape != (len(self),):
            raise SpadesError(f"expected a tensor of {len(self)} actions, one a row")
        given = actions.long().contiguous().numpy(force=True)
        return self._tensor(find(self._rows, given) if len(self) else np.zeros(0, np.float32))
