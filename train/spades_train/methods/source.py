"""Where a batch finds its columns. It unpacks each from the stored decisions only when a method asks for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from torch import Tensor

from spades_train.networks.runners import Inputs, widened
from spades_train.rollout.replay import Replays
from spades_train.rollout.solving import write_action_values
from spades_train.rollout.stored import NO_ROW, Stored

_FIELDS = {
    "action": ("action", np.int64),
    "log_prob": ("log_prob", np.float32),
    "advantage": ("advantage", np.float32),
    "returns": ("returns", np.float32),
    "is_bid": ("is_bid", bool),
    "tricks_left": ("tricks_left", np.int32),
    "solved": ("solved", bool),
    "hand": ("game", np.int64),
    "seat": ("seat", np.int64),
}
"""For each column that is a field of the DECISION record, that field and the column's type."""


@dataclass
class Source:
    """The decisions of one update, or the copy of some."""

    stored: Stored
    next_rows: Callable[[], np.ndarray]
    """Gives `Stored.next_rows`, which few methods need."""
    policy_inputs: Inputs
    critic_inputs: Inputs
    has_advantages: bool
    replays: Replays | None
    """None for a copy, which does not hold its games."""
    is_overwritten: bool = False
    """Whether the update is over, so that the next one's decisions take the same memory."""

    @classmethod
    def of_update(
        cls, replays: Replays, policy_inputs: Inputs, critic_inputs: Inputs, has_advantages: bool
    ) -> "Source":
        """The source of the decisions that were just played."""
        stored, size = replays.collector.stored, replays.collector.size
        next_rows = cache(lambda: stored.next_rows(size))
        return cls(stored, next_rows, policy_inputs, critic_inputs, has_advantages, replays)

    def copy_of(self, rows: np.ndarray) -> tuple["Source", np.ndarray]:
        """A source that owns these rows and those of their seats' next decisions, and where the rows are in it."""
        following_rows = self.next_rows()[rows]
        has_next = following_rows != NO_ROW
        kept_rows = np.union1d(rows, following_rows[has_next])
        new_rows = np.searchsorted(kept_rows, rows)
        next_rows = np.full(len(kept_rows), NO_ROW)
        next_rows[new_rows[has_next]] = np.searchsorted(kept_rows, following_rows[has_next])
        return replace(self, stored=self.stored.copy_of(kept_rows), next_rows=lambda: next_rows, replays=None), new_rows

    def send(self, array: np.ndarray) -> Tensor:
        """The array as a tensor on the run's device."""
        return self.policy_inputs.hardware.send(array)

    def column(self, name: str, rows: np.ndarray) -> Tensor:
        """A new tensor of the column that `Batch` documents under this name. Raises `AttributeError` for no such."""
        stored = self.stored
        if name == "advantage" and not self.has_advantages:
            raise AttributeError("a batch has no advantage unless the method's uses_critic is true")
        if name in _FIELDS:
            field, dtype = _FIELDS[name]
            return self.send(stored.decisions[field][rows].astype(dtype, copy=False))
        match name:
            case "observation":
                return self.policy_inputs(stored.observations, rows)
            case "action_mask":
                return self.send(stored.masks.take(rows, axis=0).view(bool))
            case "critic_input":
                return self.critic_inputs(stored.critic_inputs, rows)
            case "hidden":
                return widened(self.send(stored.held_bytes(rows)))
            case "action_values":
                values = np.zeros((len(rows), stored.view.actions), np.float32)
                write_action_values(stored.decisions, rows, values)
                return self.send(values)
            case "done":
                return self.send(self.next_rows()[rows] == NO_ROW)
            case "next_observation" | "next_action_mask":
                return self._next_column(name.removeprefix("next_"), rows)
        raise AttributeError(f"a batch has no column {name!r}")

    def _next_column(self, name: str, rows: np.ndarray) -> Tensor:
        """The column at each seat's next decision, with zeros where there is none."""
        following_rows = self.next_rows()[rows]
        is_done = following_rows == NO_ROW
        column = self.column(name, np.where(is_done, rows, following_rows))
        return column.masked_fill_(self.send(is_done)[:, None], 0)
