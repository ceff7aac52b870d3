"""The residual network's arithmetic: plainly, and with fewer passes over memory for training."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

Weights = list[tuple[Tensor, Tensor]]

_ONEDNN_BFLOAT16 = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def residual_forward(weights: Weights, inputs: Tensor) -> Tensor:
    """The twin of `spades_agents.neural.policy.forward`."""
    hidden = functional.linear(inputs, *weights[0]).relu()
    for weight, bias in weights[1:-1]:
        hidden = hidden + functional.linear(hidden, weight, bias).relu()
    return functional.linear(hidden, *weights[-1])


def _layer(inputs: Tensor, weight: Tensor, bias: Tensor, relu: bool) -> Tensor:
    """oneDNN can add the bias and clip while the product is still in registers."""
    if inputs.is_cpu and inputs.dtype == torch.bfloat16 and _ONEDNN_BFLOAT16:
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "relu" if relu else "none", [], "")
    outputs = functional.linear(inputs, weight, bias)
    return outputs.relu_() if relu else outputs


def fused_inference(weights: Weights, inputs: Tensor) -> Tensor:
    hidden = _layer(inputs, *weights[0], relu=True)
    for weight, bias in weights[1:-1]:
        hidden += _layer(hidden, weight, bias, relu=True)
    return _layer(hidden, *weights[-1], relu=False)


class Pass:
    """A forward pass that remembers enough to give the weights' gradients. A test holds them to autograd's."""

    def __init__(self, weights: Weights, inputs: Tensor) -> None:
        self._weights, self._entering, self._active = weights, [inputs], []
        for index, (weight, bias) in enumerate(weights[:-1]):
            self._active.append(_layer(self._entering[-1], weight, bias, relu=True))
            self._entering.append(self._entering[-1] + self._active[-1] if index else self._active[-1])
        self.outputs: np.ndarray = _layer(self._entering[-1], *weights[-1], relu=False).float().cpu().numpy()

    def keep(self, rows: np.ndarray) -> None:
        """Forgets all rows but these."""
        index = torch.from_numpy(rows).to(self._entering[0].device)
        self._entering = [tensor.index_select(0, index) for tensor in self._entering]
        self._active = [self._entering[1], *(tensor.index_select(0, index) for tensor in self._active[1:])]

    def gradients(self, slopes: np.ndarray) -> Weights:
        """From the loss's slope at each output."""
        local = torch.from_numpy(slopes).to(self._entering[0])
        ones = local.new_ones(1, len(local))  # A product sums the rows faster than sum() does.
        found = [(local.T @ self._entering[-1], (ones @ local)[0])]
        passing = local @ self._weights[-1][0]
        for index in reversed(range(len(self._active))):
            local = torch.ops.aten.threshold_backward(passing, self._active[index], 0)
            found.insert(0, (local.T @ self._entering[index], (ones @ local)[0]))
            if index > 0:
                passing.addmm_(local, self._weights[index][0])
        return found
