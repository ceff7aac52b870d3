"""Stored inputs. A canonical feature has 65 levels, so a byte holds it exactly."""

from typing import NamedTuple

import numpy as np

from spades_env.jit.compiler import kernel
from spades_env.views.canonical.features import STEPS
from spades_env.views.canonical.ramps import write_floats

BFLOAT16_ROWS = 64
"""Each new shape costs the bfloat16 library a set-up, so batches are padded to a multiple of this."""


@kernel
def _unpack(stored: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(rows)):
        write_floats(stored[rows[index]], out[index], out.shape[1])


@kernel
def _unpack_bfloat16(stored: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(rows)):
        levels, halves = stored[rows[index]], out[index]
        for column in range(len(halves)):
            feature = np.float32(np.float32(levels[column]) * np.float32(1 / STEPS))
            halves[column] = feature.view(np.uint32) >> 16  # A bfloat16 is the upper half of a float32.


class Rows(NamedTuple):
    """The first `columns` of an array of bytes, or of float32."""

    stored: np.ndarray
    columns: int

    def take(self, rows: np.ndarray) -> np.ndarray:
        if self.stored.dtype == np.float32:
            return np.asarray(self.stored[rows])
        floats = np.empty((len(rows), self.columns), np.float32)
        _unpack(self.stored, np.ascontiguousarray(rows), floats)
        return floats

    def take_bfloat16(self, rows: np.ndarray) -> np.ndarray:
        """Rows of bytes as the bits of bfloat16, which holds them exactly. They are padded to BFLOAT16_ROWS."""
        padded = np.resize(rows, len(rows) + -len(rows) % BFLOAT16_ROWS)
        halves = np.empty((len(padded), self.columns), np.uint16)
        _unpack_bfloat16(self.stored, padded, halves)
        return halves
