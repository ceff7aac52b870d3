"""Stored inputs. A canonical feature has 65 levels, so a byte holds it exactly."""

from typing import NamedTuple

import numpy as np

from spades_env.jit.compiler import kernel
from spades_env.packed import write_floats


@kernel
def _unpack(stored: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(rows)):
        write_floats(stored[rows[index]], out[index], out.shape[1])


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
