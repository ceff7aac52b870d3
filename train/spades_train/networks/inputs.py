"""From stored bytes to a network's input tensor, in one pass."""

import numpy as np
import torch
from torch import Tensor

from spades_env.compiled.jit import kernel

PADDING = 64
"""Batches are padded to a multiple of this, because each new shape costs the matrix library a set-up."""


@kernel
def _to_bfloat16(stored: np.ndarray, rows: np.ndarray, first: int, out: np.ndarray) -> None:
    """A small whole number's bfloat16 is the top half of its float32."""
    for index in range(len(rows)):
        source, target = stored[rows[index], first:], out[index]
        for column in range(len(target)):
            target[column] = np.float32(source[column]).view(np.uint32) >> np.uint32(16)


def padded(rows: np.ndarray) -> np.ndarray:
    """The rows, and then zeros."""
    out = np.zeros((_padded_size(len(rows)), *rows.shape[1:]), rows.dtype)
    out[: len(rows)] = rows
    return out


def _padded_size(size: int) -> int:
    return max(-(-size // PADDING), 1) * PADDING


def gather_inputs(stored: np.ndarray, rows: np.ndarray, columns: range, like: Tensor) -> Tensor:
    """These rows and columns, padded with zero rows, on the device and in the precision of `like`."""
    bits = np.empty((_padded_size(len(rows)), len(columns)), np.int16)
    _to_bfloat16(stored, rows, columns.start, bits)
    bits[len(rows) :] = 0
    return torch.from_numpy(bits).view(torch.bfloat16).to(like)
