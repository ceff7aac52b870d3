"""The decisions that a method is asked to make, and those that it learns from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spades_env.errors import SpadesError
from spades_train.methods.source import Source
from spades_train.rollout.replay import Replays


@dataclass(frozen=True)
class Decisions:
    """The positions in which `Method.act` is asked for a move. Each tensor has a row for each, and may be kept."""

    observation: Tensor
    """(rows, features): what the policy reads, as floats in the run's view."""
    action_mask: Tensor
    """(rows, actions): booleans, which are true for the legal moves."""
    seat: Tensor
    """The seat that is to move."""
    hand: Tensor
    """The number of the hand in this update, from 0 to `ppo.hands - 1`. The update's batches use the same numbers."""

    def __len__(self) -> int:
        return len(self.seat)


class Batch:
    """Tensors with a row for each decision. The trainer makes batches, and a method's hooks are given them.

    `batch[rows]` picks rows by a slice, by their numbers or by booleans. A method may set tensors of its own as
    attributes, and those are picked from too.

    A batch is refused once its update is over, unless it was made by `copy`. A tensor taken from it stays good.
    """

    observation: Tensor
    """(rows, features): what the policy reads, as floats in the run's view."""
    action_mask: Tensor
    """(rows, actions): booleans, which are true for the legal moves."""
    action: Tensor
    """The move that was made, as an action of the run's view."""
    log_prob: Tensor
    """The log of the chance that the method's `act` gave to that action."""
    advantage: Tensor
    """The action's advantage by GAE, normalised to a mean of 0 and a variance of 1. It needs `uses_critic`."""
    returns: Tensor
    """The reward that the hand paid the mover's team. It is the only reward, and is paid where `done` is true."""
    weight: Tensor
    """Each row's weight in a mean. The weights sum to about 1, and correct for subsampling."""
    is_bid: Tensor
    """Whether the decision is a bid, or the choice of whether to bid blind."""
    tricks_left: Tensor
    """The tricks of the hand that have not ended."""
    hand: Tensor
    """The number of the hand in its update, from 0 to `ppo.hands - 1`."""
    seat: Tensor
    """The seat that moved."""
    done: Tensor
    """Whether this was the seat's last decision in the hand. A forced move is not a decision."""
    next_observation: Tensor
    """The `observation` at the same seat's next decision in the hand. It is all zeros where `done` is true."""
    next_action_mask: Tensor
    """The `action_mask` at that decision. It is all false where `done` is true."""
    solved: Tensor
    """Whether the row has `action_values`."""
    action_values: Tensor
    """(rows, actions): the reward that each offered card leads to on the true deal, with best play after it.

    It is 0 outside the mask, and in rows that are not `solved`.
    """
    hidden: Tensor
    """(rows, other seats, canonical cards): 1 where the seat holds the card, or 0.5 for one copy of two."""
    critic_input: Tensor
    """What the critic reads: the canonical features, and then the other hands and who holds each seat."""

    def __init__(self, source: Source, rows: np.ndarray, random: np.random.Generator, /, **columns: Tensor) -> None:
        self._source = source
        self._rows = rows
        self._random = random
        self._columns = columns
        """The columns that have been set or unpacked."""

    def _check_is_current(self) -> None:
        if self._source.is_overwritten:
            raise SpadesError("this batch's update is over: keep batch.copy() in its place")

    def __getattr__(self, name: str) -> Tensor:
        if name.startswith("_"):
            raise AttributeError(name)
        self._check_is_current()
        if name not in self._columns:
            self._columns[name] = self._source.column(name, self._rows)
        return self._columns[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Tensor) and not name.startswith("_"):
            vars(self).pop(name, None)
            self._columns[name] = value
        else:
            super().__setattr__(name, value)

    def __len__(self) -> int:
        self._check_is_current()
        return len(self._rows)

    def __getitem__(self, rows: Any) -> "Batch":
        if isinstance(rows, Tensor):
            rows = rows.numpy(force=True)
        return picked(self, np.arange(len(self))[rows], self._random)

    def copy(self) -> "Batch":
        """Copies the batch, to be kept after its update. The copy holds features as bytes until they are asked for.

        Returns:
            A batch that owns its rows for good, as do those that are picked from it. It has every column, but cannot
            be given to `play_out` or `resented`.
        """
        self._check_is_current()
        source, rows = self._source.copy_of(self._rows)
        columns = {name: column.detach().clone() for name, column in self._columns.items()}
        return Batch(source, rows, self._random, **columns)

    def __deepcopy__(self, _memo: Any) -> "Batch":
        return self.copy()

    def random(self, *shape: int) -> Tensor:
        """Draws random numbers that repeat from the run's seed, even on the threads of a `stateless` method.

        Args:
            *shape: The shape of the result.

        Returns:
            Uniform numbers from 0 to 1.
        """
        return self._source.send(self._random.random(shape, np.float32))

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
        seed = int(self._random.integers(2**63))
        gains = partial(self._replays.gains, horizon=horizon, last_tricks=last_tricks, seed=seed)
        return self._for_actions(gains, actions)

    def resented(self, actions: Tensor) -> Tensor:
        """Finds the discourteous cards, which a partner would resent.

        Args:
            actions: A legal action for each row.

        Returns:
            1 for each row whose action is such a card, and 0 for the others.
        """
        return self._for_actions(self._replays.discourteous, actions)

    @torch.no_grad()
    def _for_actions(self, judge: Callable[[np.ndarray, np.ndarray], np.ndarray], actions: Tensor) -> Tensor:
        if not isinstance(actions, Tensor) or actions.shape != (len(self),):
            raise SpadesError(f"expected a tensor of {len(self)} actions, one a row")
        if len(self) == 0:
            return self._source.send(np.zeros(0, np.float32))
        return self._source.send(judge(self._rows, actions.long().contiguous().numpy(force=True)))

    @property
    def _replays(self) -> Replays:
        self._check_is_current()
        if self._source.replays is None:
            raise SpadesError("a copy of a batch does not hold its games, so its moves cannot be tried again")
        return self._source.replays


def picked(batch: Batch, rows: np.ndarray, random: np.random.Generator) -> Batch:
    """The batch's rows of these numbers, as a new batch that draws from `random`."""
    index = batch._source.send(rows)
    columns = {name: column.index_select(0, index) for name, column in batch._columns.items()}
    return Batch(batch._source, batch._rows[rows], random, **columns)
