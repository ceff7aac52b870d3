"""The forward pass of a plain residual network, compiled.

Most features and most hidden units are zero in any one position, so only the others are multiplied. A position's
outputs do not depend on the batch that it is in.
"""

import numpy as np

from spades_agents.policy.layouts import Layers
from spades_env.errors import SpadesError
from spades_env.jit.compiler import helper, kernel
from spades_env.jit.vectors import CACHE_LINE, TILE, add_rows

GROUP = 48
"""So many positions share each tile of weights while it is in the cache."""


@helper
def _list_inputs(inputs: np.ndarray, rows: np.ndarray, factors: np.ndarray) -> int:
    """Those that are not zero, and then a 1 for the bias. Returns how many there are."""
    size = np.uint64(0)
    for index in range(len(inputs)):
        rows[size], factors[size] = index, inputs[index]
        size += np.uint64(inputs[index] != 0)
    rows[size], factors[size] = len(inputs), 1
    return int(np.int64(size)) + 1


@kernel
def _forward(
    inputs: np.ndarray,
    weights: np.ndarray,
    shapes: np.ndarray,
    rows: np.ndarray,
    factors: np.ndarray,
    hidden: np.ndarray,
    out: np.ndarray,
) -> None:
    """`rows`, `factors` and `hidden` are work space for a group. The last of a position's `rows` counts the others."""
    for start in range(0, len(inputs), GROUP):
        size, read = min(GROUP, len(inputs) - start), 0
        for layer in range(len(shapes)):
            width, reads, is_last = shapes[layer, 0], shapes[layer, 1], layer + 1 == len(shapes)
            for row in range(size):
                given = hidden[row, 0, :reads] if layer else inputs[start + row, -reads:]
                rows[row, -1] = _list_inputs(given, rows[row], factors[row])
            for column in range(0, width, TILE):
                for row in range(size):
                    found = out[start + row, column:] if is_last else hidden[row, 1, column:]
                    add_rows(found, weights[read:], rows[row], factors[row], rows[row, -1])
                read += reads + 1
            for row in range(0 if is_last else size):
                total, change = hidden[row, 0], hidden[row, 1]
                for unit in range(width):
                    fired = np.float32(0) if change[unit] < 0 else change[unit]
                    total[unit] = total[unit] + fired if layer else fired


def _tiles(weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """For each TILE outputs, a row for each input and one for the bias."""
    whole = np.pad(np.vstack([weight.T, bias]), ((0, 0), (0, -len(bias) % TILE)))
    return np.concatenate(np.split(whole, whole.shape[1] // TILE, axis=1))


class Forward:
    """It reads as many of the last columns of its inputs as its first layer takes."""

    def __init__(self, layers: Layers) -> None:
        self._shapes = np.array([weight.shape for weight, _ in layers], np.int64)
        tiles = np.concatenate([_tiles(*layer) for layer in layers])
        room = np.empty(tiles.size + CACHE_LINE, np.float32)
        self._weights = room[-room.ctypes.data % CACHE_LINE // room.itemsize :][: tiles.size].reshape(tiles.shape)
        self._weights[:] = tiles
        self._room, self._outputs, self._inputs = (
            int(self._shapes.max()) + TILE,
            len(layers[-1][1]),
            layers[0][0].shape[1],
        )

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        inputs, group = np.require(inputs, np.float32, ("C", "W")), min(len(inputs), GROUP)
        if inputs.ndim != 2 or inputs.shape[1] < self._inputs:
            raise SpadesError(f"the network takes rows of {self._inputs} numbers, not {inputs.shape}")
        out = np.empty((len(inputs), -(-self._outputs // TILE) * TILE), np.float32)
        rows, factors = np.empty((group, self._room), np.int64), np.empty((group, self._room), np.float32)
        _forward(inputs, self._weights, self._shapes, rows, factors, np.empty((group, 2, self._room), np.float32), out)
        return out[:, : self._outputs]
