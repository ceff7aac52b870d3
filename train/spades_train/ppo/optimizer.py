"""Muon for the hidden matrices, and Adam for everything else.

torch's own Muon always works in bfloat16, which is many times slower on a CPU that lacks it.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from spades_train.networks.built_in import Stack
from spades_train.networks.replica import trainable
from spades_train.runtime.threads import Threads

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


def hidden_matrices(network: nn.Module, outputs: int) -> list[Tensor]:
    """All matrices but embeddings, and those of the layers that give the network's outputs."""
    if isinstance(network, Stack):
        return [weight for weight, _ in network.layers()[:-1]]
    linear = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    others: list[nn.Module] = [*linear[-1:], *(layer for layer in linear if layer.out_features == outputs)]
    others += [layer for layer in network.modules() if isinstance(layer, nn.Embedding | nn.EmbeddingBag)]
    left_out = {id(parameter) for layer in others for parameter in layer.parameters()}
    return [
        one for one in trainable(network).values() if one.dim() == 2 and min(one.shape) > 1 and id(one) not in left_out
    ]


class Optimizer:
    def __init__(
        self,
        networks: dict[str, tuple[nn.Module, int]],
        weight_decay: float,
        dtype: torch.dtype,
        paces: Mapping[str, Tensor] | None = None,
    ) -> None:
        """`networks` has each one's name, module and number of outputs.

        `paces` multiply the rate of some hidden matrices, as a whole or column by column.
        """
        self._parameters = {
            f"{role}.{name}": one for role, (network, _) in networks.items() for name, one in trainable(network).items()
        }
        hidden = {id(matrix) for network in networks.values() for matrix in hidden_matrices(*network)}
        self._momenta = {name: torch.zeros_like(one) for name, one in self._parameters.items() if id(one) in hidden}
        self._others = {name: one for name, one in self._parameters.items() if id(one) not in hidden}
        self._adam = new_adam(list(self._others.values()))
        self._weight_decay, self._dtype, self._paces = weight_decay, dtype, paces or {}

    def state(self) -> dict[str, Tensor]:
        momenta = {f"{name}.momentum": momentum for name, momentum in self._momenta.items()}
        return momenta | adam_state(self._adam, self._others)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: float, threads: Threads) -> None:
        """`gradients` follows the networks' trainable parameters."""
        named = dict(zip(self._parameters, gradients, strict=True))

        def step_matrix(name: str) -> None:
            matrix, momentum, gradient = self._parameters[name].detach(), self._momenta[name], named[name]
            # An idle unit's momentum would decay into subnormal floats, which some CPUs multiply very slowly.
            momentum.copy_(momentum.lerp(gradient, 1 - MOMENTUM).hardshrink(NEGLIGIBLE))
            direction = orthogonalise(gradient.lerp(momentum, MOMENTUM), self._dtype)
            # This scale gives the step about the size that Adam's would have at the same rate.
            size, decay = rate * 0.2 * max(matrix.shape) ** 0.5, rate * self._weight_decay
            if (pace := self._paces.get(name)) is None:
                matrix.mul_(1 - decay).add_(direction, alpha=-size)
            else:
                matrix.mul_(1 - decay * pace).add_(direction * pace, alpha=-size)

        threads.map(step_matrix, list(self._momenta))
        for name, parameter in self._others.items():
            parameter.grad = named[name]
        self._adam.param_groups[0]["lr"] = rate * 0.3
        self._adam.step()
        self._adam.zero_grad()


def new_adam(parameters: Sequence[Tensor]) -> torch.optim.Adam:
    """Adam with its state already made, so that a checkpoint can be copied into it."""
    adam = torch.optim.Adam(parameters, betas=(0.9, 0.99), fused=True)
    for parameter in parameters:
        moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
        adam.state[parameter] = {"step": torch.zeros((), dtype=torch.float32, device=parameter.device), **moments}
    return adam


def adam_state(adam: torch.optim.Adam, parameters: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{name}.{part}": tensor for name, one in parameters.items() for part, tensor in adam.state[one].items()}
