"""A network's first layer as a sparse product, for training on a CPU.

Positions are much alike. In a batch, each differs from a *typical* one in only about a fifth of its features. So the
layer's output is worked out once for the typical position, and each row adds the weights of just the features in which
it differs. The weights' gradient is summed in the same way. But for rounding, the results are those of the dense layer.

The inputs may be floats, or quantised features as bytes. This form cannot be traced, and has no second derivative.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from spades_env.jit.bits import lowest, without_lowest
from spades_env.jit.compiler import helper, kernel
from spades_env.jit.vectors import TILE, add_rows, differing_bits, row_adder, row_spreader
from spades_env.views.canonical.features import STEPS

COMPARED_AT_ONCE = 64
SMALL_TILE = 16
"""The outputs are summed TILE at a time, and then this many at a time."""
GROUP = 64
"""This many rows use one tile of the weights before the next is needed, so that it stays in the cache."""
TYPICAL_SAMPLE = 15
"""The typical position is chosen from this many rows."""

_add_short_rows = row_adder(SMALL_TILE)
_spread_rows = row_spreader(TILE)
_spread_short_rows = row_spreader(SMALL_TILE)


class Differences(NamedTuple):
    """A typical position, and room for how each row of a group differs from it."""

    typical: np.ndarray  # of the inputs' own type
    unit: float  # the factor from an input to its feature: 1 / STEPS for bytes, and 1 for floats
    counts: np.ndarray  # (GROUP,): in how many columns the row differs
    columns: np.ndarray  # (GROUP, inputs)
    amounts: np.ndarray  # (GROUP, inputs)


@kernel
def _write_typical(sample: np.ndarray, typical: np.ndarray, leads: np.ndarray) -> None:
    """Each column's majority, if it has one, by Boyer and Moore's vote. `leads` starts as zeros."""
    for row in sample:
        for column in range(len(typical)):
            value, lead, leader = row[column], leads[column], typical[column]
            leader = value if lead == 0 else leader
            typical[column] = leader
            leads[column] = lead + (1 if value == leader else -1)


@helper
def _note_differences(row: np.ndarray, differences: Differences, member: int) -> None:
    """Lists the columns in which this member of the group is not typical, and by how much."""
    typical = differences.typical
    columns, amounts = differences.columns[member], differences.amounts[member]
    unit = np.float32(differences.unit)
    count = 0
    for wanted_start in range(0, len(typical), COMPARED_AT_ONCE):
        # The last comparison starts early enough to end with the row. What it sees again is shifted out.
        start = min(wanted_start, len(typical) - COMPARED_AT_ONCE)
        overlap = wanted_start - start
        bits = differing_bits(row, typical, start) >> overlap << overlap
        while bits:
            column = np.uint64(start + lowest(bits))
            bits = without_lowest(bits)
            columns[np.uint64(count)] = column
            amounts[np.uint64(count)] = (np.float32(row[column]) - np.float32(typical[column])) * unit
            count += 1
    differences.counts[member] = count


@kernel
def _multiply(
    inputs: np.ndarray, stride: int, fields: tuple[Any, ...], matrix: np.ndarray, by_row: np.ndarray, is_backward: bool
) -> None:
    """Multiplies by the rows' differences. `matrix` is (inputs, outputs), and `by_row` is (rows, outputs).

    Forward, it writes the differences times the weights in `matrix` to `by_row`. Backward, it adds the differences
    times the gradients in `by_row` to `matrix`. `inputs` is flat, with a row every `stride` numbers, so that one
    compilation serves every layout. `fields` are those of `Differences`, since a plain tuple is quicker to pass.
    """
    differences = Differences(*fields)
    rows, width = by_row.shape
    for first_row in range(0, rows, GROUP):
        members = min(GROUP, rows - first_row)
        for member in range(members):
            _note_differences(inputs[(first_row + member) * stride :], differences, member)

        start = 0
        while start < width:
            is_whole_tile = start + TILE <= width
            tile = matrix[:, start:]
            for member in range(members):
                vector = by_row[first_row + member][start:]
                columns, amounts = differences.columns[member], differences.amounts[member]
                count = differences.counts[member]
                if is_backward and is_whole_tile:
                    _spread_rows(vector, tile, columns, amounts, count)
                elif is_backward:
                    _spread_short_rows(vector, tile, columns, amounts, count)
                elif is_whole_tile:
                    add_rows(vector, tile, columns, amounts, count)
                else:
                    _add_short_rows(vector, tile, columns, amounts, count)
            start += TILE if is_whole_tile else SMALL_TILE


def _differences_for(inputs: np.ndarray) -> Differences:
    rows, size = inputs.shape
    sample = np.ascontiguousarray(inputs[:: max(rows // TYPICAL_SAMPLE, 1)])
    typical = np.zeros(size, inputs.dtype)
    _write_typical(sample, typical, np.zeros(size, np.int8))
    return Differences(
        typical=typical,
        unit=1 / STEPS if inputs.dtype == np.uint8 else 1.0,
        counts=np.empty(GROUP, np.int64),
        columns=np.empty((GROUP, size), np.int64),
        amounts=np.empty((GROUP, size), np.float32),
    )


class _SparseLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        rows, size = inputs.shape
        stride = inputs.stride(0)
        flat_inputs = inputs.as_strided([(rows - 1) * stride + size], [1]).numpy()
        differences = _differences_for(inputs.numpy())
        context.multiply = partial(_multiply, flat_inputs, stride, tuple(differences))
        context.typical_features = torch.from_numpy(differences.typical * np.float32(differences.unit))

        outputs = weight.new_empty(rows, len(weight))
        context.multiply(weight.detach().T.contiguous().numpy(), outputs.numpy(), False)
        typical_outputs = bias.clone().addmv_(weight, context.typical_features)  # Autocast leaves this in float32.
        return outputs.add_(typical_outputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, output_gradients: Tensor) -> tuple[None, Tensor, Tensor]:
        bias_gradient = output_gradients.sum(0)
        weight_gradient = context.typical_features[:, None] * bias_gradient
        context.multiply(weight_gradient.numpy(), output_gradients.contiguous().numpy(), True)
        return None, weight_gradient.T, bias_gradient


def can_be_sparse(layer: nn.Linear) -> bool:
    """Whether the layer has a size that the compiled code takes."""
    return layer.in_features >= COMPARED_AT_ONCE and layer.out_features % SMALL_TILE == 0


def sparse_linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """What `layer(inputs)` gives, for a layer that `can_be_sparse`."""
    if len(inputs) == 0:
        return layer(inputs.float())
    is_plain = inputs.dtype in (torch.uint8, torch.float32) and inputs.stride(1) == 1 and not inputs.requires_grad
    if not is_plain or inputs.shape[1] != layer.in_features:
        return layer(inputs)
    outputs = _SparseLinear.apply(inputs, layer.weight, layer.bias)
    return outputs.bfloat16() if torch.is_autocast_enabled("cpu") else outputs
