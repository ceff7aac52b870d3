"""The residual network's arithmetic: plainly, and with fewer passes over memory for training."""

from typing import Any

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


class _Fused(torch.autograd.Function):
    """The skip connections' gradients are summed inside the products, and the inputs get none."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, *flat: Tensor) -> Tensor:
        weights = list(zip(flat[::2], flat[1::2], strict=True))
        entering, active = [inputs], []
        for weight, bias in weights[:-1]:
            active.append(_layer(entering[-1], weight, bias, relu=True))
            entering.append(active[-1] if len(active) == 1 else entering[-1] + active[-1])
        context.saved = weights, entering, active
        return _layer(entering[-1], *weights[-1], relu=False)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Any:
        (weights, entering, active), local = context.saved, gradients[0]
        found = [local.T @ entering[-1], local.sum(0)]
        passing = local @ weights[-1][0]
        for index in reversed(range(len(active))):
            local = torch.ops.aten.threshold_backward(passing, active[index], 0)
            found = [local.T @ entering[index], local.sum(0), *found]
            if index > 0:
                passing.addmm_(local, weights[index][0])
        return None, *found


def fused_forward(weights: Weights, inputs: Tensor) -> Tensor:
    """`residual_forward`, with gradients for the weights."""
    return _Fused.apply(inputs, *(tensor for layer in weights for tensor in layer))
