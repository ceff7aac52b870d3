"""Stored inputs. A canonical feature has 65 levels, so a byte holds it exactly."""

from typing import NamedTuple

import numpy as np

from spades_env.jit.compiler import kernel
from spades_env.packed import STEPS


@kernel
def _pack(floats: np.ndarray, stored: np.ndarray, first_row: int, first_column: int) -> None:
    for row in range(len(floats)):
        source, target = floats[row], stored[first_row + row, first_column:]
        for column in range(len(source)):
            target[column] = np.int32(source[column] * np.float32(STEPS))


@kernel
def _unpack(stored: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(rows)):
        source, target = stored[rows[index]], out[index]
        for column in range(len(target)):
            target[column] = np.float32(source[column]) * np.float32(1 / STEPS)


class Rows(NamedTuple):
    """The first `columns` of an array of bytes, or of float32."""

    stored: np.ndarray
    columns: int

    def put(self, row: int, column: int, floats: np.ndarray) -> None:
        if self.stored.dtype == np.float32:
            self.stored[row : row + len(floats)] = floats
        else:
            _pack(floats, self.stored, row, column)

    def take(self, rows: np.ndarray) -> np.ndarray:
        if self.stored.dtype == np.float32:
            return np.asarray(self.stored[rows])
        floats = np.empty((len(rows), self.columns), np.float32)
        _unpack(self.stored, np.ascontiguousarray(rows), floats)
        return floats
