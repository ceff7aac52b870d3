"""Muon for the hidden matrices, and Adam for everything else.

torch's own Muon always works in bfloat16, which is many times slower on a CPU that lacks it.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from spades_train.model import Stack

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 4


def orthogonalise(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """The matrix with its singular values pushed towards 1, by Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = matrix.T if tall else matrix
    wide = (wide / (wide.norm() + 1e-12)).to(dtype)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
    return wide.T if tall else wide


class Optimizer:
    """All of its state is the tensors in `state`."""

    def __init__(self, networks: Sequence[Stack], weight_decay: float, dtype: torch.dtype) -> None:
        self._matrices = [weight for network in networks for weight, _ in network.layers()[:-1]]
        self._momenta = [torch.zeros_like(matrix) for matrix in self._matrices]
        others = [p for network in networks for p in (network.weight[-1], *network.bias)]
        self._adam = new_adam(others)
        self._weight_decay, self._dtype = weight_decay, dtype
        self.parameters = self._matrices + others

    def state(self) -> list[Tensor]:
        return self._momenta + adam_state(self._adam)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
            momentum.lerp_(matrix.grad, 1 - MOMENTUM)
            direction = orthogonalise(matrix.grad.lerp(momentum, MOMENTUM), self._dtype)
            # This scale gives the step about the size that Adam's would have at the same rate.
            matrix.mul_(1 - rate * self._weight_decay).add_(direction, alpha=-rate * 0.2 * max(matrix.shape) ** 0.5)
            matrix.grad = None
        self._adam.param_groups[0]["lr"] = rate * 0.3
        self._adam.step()
        self._adam.zero_grad()


def new_adam(parameters: Sequence[Tensor]) -> torch.optim.Adam:
    """Adam with its state already made, so that a checkpoint can be copied into it."""
    adam = torch.optim.Adam(parameters, betas=(0.9, 0.99), fused=True)
    for parameter in parameters:
        moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
        adam.state[parameter] = {"step": torch.zeros((), device=parameter.device), **moments}
    return adam


def adam_state(adam: torch.optim.Adam) -> list[Tensor]:
    return [tensor for state in adam.state.values() for tensor in state.values()]
