"""The forward pass of a plain residual network, compiled.

The first layer sets `hidden = relu(layer(inputs))`, each middle layer adds `relu(layer(hidden))` to it, and the last
layer is linear.

Most features and most hidden units are zero in any one position, so only the others are multiplied. The weights are
stored in *tiles* of `TILE` outputs, with a row for each input and a last row for the bias. A tile's outputs are then
the sum of a few of its rows, each times its input. A position's outputs do not depend on the batch that it is in.
"""

import math

import numpy as np

from spades_agents.policy.layouts import Layers
from spades_env.errors import SpadesError
from spades_env.jit.compiler import helper, kernel
from spades_env.jit.vectors import CACHE_LINE, TILE, add_rows

GROUP = 48
"""The number of positions that share each tile of weights while it is in the cache."""
STATE, UPDATE = range(2)
"""A position's two rows of `hidden`: its hidden units so far, and the outputs of the layer at work."""
COUNT = -1
"""The place in a position's `indices` that says how many of them are listed."""


@helper
def _list_nonzero(inputs: np.ndarray, indices: np.ndarray, values: np.ndarray) -> int:
    """Lists the inputs that are not zero, and then a 1 for the bias. Returns how many that makes."""
    size = np.uint64(0)
    for index in range(len(inputs)):
        # Each is written, and a zero is overwritten by the next, so that there is no branch to mispredict.
        indices[size], values[size] = index, inputs[index]
        size += np.uint64(inputs[index] != 0)
    indices[size], values[size] = len(inputs), 1
    return int(np.int64(size)) + 1


@helper
def _activate(state: np.ndarray, update: np.ndarray, width: int, is_first_layer: bool) -> None:
    """Adds the ReLU of a layer's outputs to the hidden units. The first layer sets them."""
    for unit in range(width):
        activation = np.float32(0) if update[unit] < 0 else update[unit]
        state[unit] = activation if is_first_layer else state[unit] + activation


@kernel
def _forward(
    inputs: np.ndarray,
    tiles: np.ndarray,
    shapes: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    hidden: np.ndarray,
    out: np.ndarray,
) -> None:
    """`indices`, `values` and `hidden` are work space, with a row for each position of a group."""
    for start in range(0, len(inputs), GROUP):
        group_size = min(GROUP, len(inputs) - start)
        tile_start = 0
        for layer in range(len(shapes)):
            width, fan_in = shapes[layer, 0], shapes[layer, 1]
            is_first = layer == 0
            is_last = layer + 1 == len(shapes)

            for row in range(group_size):
                layer_inputs = inputs[start + row, -fan_in:] if is_first else hidden[row, STATE, :fan_in]
                indices[row, COUNT] = _list_nonzero(layer_inputs, indices[row], values[row])

            for column in range(0, width, TILE):
                for row in range(group_size):
                    sums = out[start + row, column:] if is_last else hidden[row, UPDATE, column:]
                    add_rows(sums, tiles[tile_start:], indices[row], values[row], indices[row, COUNT])
                tile_start += fan_in + 1

            if not is_last:
                for row in range(group_size):
                    _activate(hidden[row, STATE], hidden[row, UPDATE], width, is_first)


def _tiles(weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """One layer's tiles, each under the last. Its outputs are padded with zeros to fill them."""
    rows = np.vstack([weight.T, bias])
    padding = -len(bias) % TILE
    padded = np.pad(rows, ((0, 0), (0, padding)))
    return np.concatenate(np.split(padded, padded.shape[1] // TILE, axis=1))


def _aligned_copy(array: np.ndarray) -> np.ndarray:
    """A float32 copy that begins at the start of a cache line."""
    memory = np.empty(array.size + CACHE_LINE, np.float32)
    bytes_to_next_line = -memory.ctypes.data % CACHE_LINE
    start = bytes_to_next_line // memory.itemsize
    aligned = memory[start : start + array.size].reshape(array.shape)
    aligned[:] = array
    return aligned


class Forward:
    """A residual network, ready to be called. It has its own copy of the layers' weights."""

    def __init__(self, layers: Layers) -> None:
        self._shapes = np.array([weight.shape for weight, _ in layers], np.int64)
        self._tiles = _aligned_copy(np.concatenate([_tiles(weight, bias) for weight, bias in layers]))
        self._inputs = int(self._shapes[0, 1])
        self._outputs = int(self._shapes[-1, 0])
        self._padded_outputs = math.ceil(self._outputs / TILE) * TILE
        self._work_width = int(self._shapes.max()) + TILE

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Returns a row of outputs for each row of inputs. Of longer rows than it takes, it reads the last columns."""
        inputs = np.require(inputs, np.float32, ("C", "W"))
        if inputs.ndim != 2 or inputs.shape[1] < self._inputs:
            raise SpadesError(f"the network takes rows of {self._inputs} numbers, not {inputs.shape}")
        group_size = min(len(inputs), GROUP)
        indices = np.empty((group_size, self._work_width), np.int64)
        values = np.empty((group_size, self._work_width), np.float32)
        hidden = np.empty((group_size, 2, self._work_width), np.float32)
        out = np.empty((len(inputs), self._padded_outputs), np.float32)
        _forward(inputs, self._tiles, self._shapes, indices, values, hidden, out)
        return out[:, : self._outputs]
