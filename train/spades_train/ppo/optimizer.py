"""Muon for the hidden matrices, and Adam for everything else.

torch's own Muon always works in bfloat16, which is many times slower on a CPU that lacks it.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from spades_train.networks.model import Stack
from spades_train.runtime.threads import Crew

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 4
NEGLIGIBLE = 1e-12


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
        self._parameters = [tensor for network in networks for layer in network.layers() for tensor in layer]
        hidden = {id(weight) for network in networks for weight, _ in network.layers()[:-1]}
        self._momenta = {
            i: torch.zeros_like(tensor) for i, tensor in enumerate(self._parameters) if id(tensor) in hidden
        }
        self._adam = new_adam([tensor for tensor in self._parameters if id(tensor) not in hidden])
        self._weight_decay, self._dtype = weight_decay, dtype

    def state(self) -> list[Tensor]:
        return [*self._momenta.values(), *adam_state(self._adam)]

    def step(self, gradients: Sequence[Tensor], rate: float, crew: Crew) -> None:
        """`gradients` holds each network's layers in order: a weight and then a bias."""

        def step_matrix(index: int) -> None:
            matrix, momentum, gradient = self._parameters[index], self._momenta[index], gradients[index]
            # An idle unit's momentum would decay into subnormal floats, which some CPUs multiply very slowly.
            momentum.copy_(momentum.lerp(gradient, 1 - MOMENTUM).hardshrink(NEGLIGIBLE))
            direction = orthogonalise(gradient.lerp(momentum, MOMENTUM), self._dtype)
            # This scale gives the step about the size that Adam's would have at the same rate.
            matrix.mul_(1 - rate * self._weight_decay).add_(direction, alpha=-rate * 0.2 * max(matrix.shape) ** 0.5)

        crew.map(step_matrix, list(self._momenta))
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient
        self._adam.param_groups[0]["lr"] = rate * 0.3
        self._adam.step()


def new_adam(parameters: Sequence[Tensor]) -> torch.optim.Adam:
    """Adam with its state already made, so that a checkpoint can be copied into it."""
    adam = torch.optim.Adam(parameters, betas=(0.9, 0.99), fused=True)
    for parameter in parameters:
        moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
        adam.state[parameter] = {"step": torch.zeros((), device=parameter.device), **moments}
    return adam


def adam_state(adam: torch.optim.Adam) -> list[Tensor]:
    return [tensor for state in adam.state.values() for tensor in state.values()]
