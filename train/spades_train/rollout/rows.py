"""Stored inputs. A feature has 65 levels, so the top half of its float32, which is its bfloat16, holds it exactly."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from spades_env.compiled.jit import kernel


@kernel
def _halve(floats: np.ndarray, stored: np.ndarray, first_row: int, first_column: int) -> None:
    for row in range(len(floats)):
        source, target = floats[row], stored[first_row + row, first_column:]
        for column in range(len(source)):
            target[column] = source[column] >> 16


@kernel
def _widen(stored: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(out)):
        source, target = stored[rows[index % len(rows)]], out[index]
        for column in range(len(target)):
            target[column] = np.uint32(source[column]) << 16


class Rows(NamedTuple):
    """The first `columns` of an array of float32, or of bfloat16 as uint16."""

    stored: np.ndarray
    columns: int

    def put(self, row: int, column: int, floats: np.ndarray) -> None:
        if self.stored.dtype == np.float32:
            self.stored[row : row + len(floats)] = floats
        else:
            _halve(floats.view(np.uint32), self.stored, row, column)

    def take(self, rows: np.ndarray, multiple: int = 1, dtype: torch.dtype = torch.float32) -> Tensor:
        """Repeats some rows to make up a `multiple`."""
        size, rows = max(-(-len(rows) // multiple), 1) * multiple, rows if len(rows) else np.zeros(1, np.int64)
        if self.stored.dtype == np.float32:
            return torch.from_numpy(self.stored[np.resize(rows, size)]).to(dtype)
        if dtype == torch.bfloat16:
            return torch.from_numpy(self.stored[np.resize(rows, size), : self.columns]).view(dtype)
        floats = np.empty((size, self.columns), np.float32)
        _widen(self.stored, np.ascontiguousarray(rows), floats.view(np.uint32))
        return torch.from_numpy(floats)
