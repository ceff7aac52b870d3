"""Stored inputs of the networks. A canonical feature has 65 values, so it is stored exactly as one byte."""

from typing import NamedTuple

import numpy as np

from spades_env.jit.compiler import kernel
from spades_env.views.canonical.ramps import write_floats
from spades_train.rollout.threads import ONE_THREAD, Threads

BLOCK = 4096
"""The most rows that a CPU works on at once, where it has the choice, so that their results stay in its cache."""


def blocks(rows: np.ndarray, size: int = BLOCK) -> list[np.ndarray]:
    """The rows in pieces of at most this size."""
    return [rows[start : start + size] for start in range(0, len(rows), size)]


@kernel
def _unpack(stored: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(rows)):
        write_floats(stored[rows[index]], out[index], out.shape[1])


class Rows(NamedTuple):
    """The features in the first `columns` of an array, which holds quantised features as bytes, or else float32."""

    stored: np.ndarray
    columns: int

    @classmethod
    def whole(cls, stored: np.ndarray) -> "Rows":
        """All the columns of the array."""
        return cls(stored, stored.shape[1])

    @property
    def is_quantised(self) -> bool:
        """Whether the features are stored as bytes."""
        return bool(self.stored.dtype == np.uint8)

    def take(self, rows: np.ndarray, threads: Threads = ONE_THREAD) -> np.ndarray:
        """A new array of these rows, as float32."""
        if not self.is_quantised:
            return np.asarray(self.stored[rows])
        floats = np.empty((len(rows), self.columns), np.float32)
        rows = np.ascontiguousarray(rows)
        threads.over(len(rows), lambda part: _unpack(self.stored, rows[part], floats[part]))
        return floats

    def gather(self, rows: np.ndarray, threads: Threads) -> np.ndarray:
        """A new array of these rows as they are stored, with any later columns too."""
        gathered = np.empty((len(rows), self.stored.shape[1]), self.stored.dtype)
        threads.over(len(rows), lambda part: self.stored.take(rows[part], axis=0, out=gathered[part], mode="clip"))
        return gathered
