"""Muon for the hidden matrices, and Adam for everything else.

torch's own Muon always works in bfloat16, which is many times slower on a CPU that lacks it.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

import torch
from torch import Tensor, nn

from spades_agents.formats.tensor_file import Tensors
from spades_env.errors import SpadesError
from spades_train.config import Config
from spades_train.networks.built_in import Residual
from spades_train.networks.model import Model
from spades_train.rollout.privileged import critic_features

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NEWTON_SCHULZ_STEPS = 4
NEGLIGIBLE = 1e-12
ADAM_RATE = 0.3
"""As a share of Muon's."""


def orthogonalise(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """The matrix with its singular values pushed towards 1, by Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = matrix.T if tall else matrix
    wide = (wide / (wide.norm() + 1e-12)).to(dtype)
    linear, cubic, quintic = NEWTON_SCHULZ
    if dtype == torch.float32 and wide.shape[1] > 1.5 * len(wide):
        # Each step multiplies by a polynomial of the Gram matrix, so all can be taken on that, which is smaller.
        gram, product = wide @ wide.T, None
        for step in range(NEWTON_SCHULZ_STEPS):
            factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
            factor.diagonal().add_(linear)
            product = factor if product is None else factor @ product
            gram = factor @ gram @ factor if step + 1 < NEWTON_SCHULZ_STEPS else gram
        wide = cast(Tensor, product) @ wide
    else:
        for _ in range(NEWTON_SCHULZ_STEPS):
            gram = wide @ wide.T
            wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
    return wide.T if tall else wide


def hidden_matrices(network: nn.Module, outputs: int) -> list[Tensor]:
    """All matrices but embeddings, and those of the layers that give the network's outputs."""
    linear = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    others: list[nn.Module] = [*linear[-1:], *(layer for layer in linear if layer.out_features == outputs)]
    others += [layer for layer in network.modules() if isinstance(layer, nn.Embedding | nn.EmbeddingBag)]
    left_out = {id(parameter) for layer in others for parameter in layer.parameters()}
    return [one for one in network.parameters() if one.dim() == 2 and min(one.shape) > 1 and id(one) not in left_out]


class Muon(torch.optim.Optimizer):
    """Each group is one matrix. Its `scale` multiplies the rate, as a whole or column by column."""

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step_group(self, group: dict[str, Any]) -> None:
        (matrix,), rate = group["params"], group["lr"] * group["scale"]
        if matrix.grad is None:
            return
        momentum = self.state[matrix].get("momentum", matrix.new_zeros(()))
        # An idle unit's momentum would decay into subnormal floats, which some CPUs multiply very slowly.
        self.state[matrix]["momentum"] = momentum = momentum.lerp(matrix.grad, 1 - MOMENTUM).hardshrink(NEGLIGIBLE)
        direction = orthogonalise(matrix.grad.lerp(momentum, MOMENTUM), self._dtype)
        # This size makes the step about what Adam's would be at the same rate.
        matrix.mul_(1 - rate * group["weight_decay"]).sub_(direction.float() * (rate * 0.2 * max(matrix.shape) ** 0.5))


class Optimizer:
    """Both optimizers, over some named parameters. One with no gradient is left alone."""

    def __init__(
        self, parameters: Mapping[str, Tensor], scales: Mapping[str, Any], weight_decay: float, dtype: torch.dtype
    ) -> None:
        """`scales` names the matrices that Muon trains."""
        self.parameters = {name: one for name, one in parameters.items() if one.requires_grad}
        # Threads share the matrices most evenly if the largest come first.
        hidden = sorted(filter(scales.__contains__, self.parameters), key=lambda name: -parameters[name].numel())
        others = [name for name in self.parameters if name not in scales]
        self._adam = torch.optim.Adam([self.parameters[name] for name in others], betas=(0.9, 0.99), fused=True)
        self._names: dict[torch.optim.Optimizer, list[str]] = {self._adam: others}
        groups = [{"params": [self.parameters[name]], "scale": scales[name]} for name in hidden]
        self._muon = Muon(groups, weight_decay, dtype) if hidden else None
        if self._muon:
            self._names[self._muon] = hidden

    def step(self, gradients: Mapping[str, Tensor], rate: float, threads: Callable[..., Iterable[Any]] = map) -> None:
        for name, parameter in self.parameters.items():
            parameter.grad = gradients.get(name)
        if self._muon:
            list(threads(self._muon.step_group, [group | {"lr": rate} for group in self._muon.param_groups]))
        self._adam.param_groups[0]["lr"] = rate * ADAM_RATE
        self._adam.step()
        for optimizer in self._names:
            optimizer.zero_grad()

    def state(self) -> Tensors:
        return {
            f"{names[index]}.{part}": tensor.cpu().numpy()
            for optimizer, names in self._names.items()
            for index, parts in optimizer.state_dict()["state"].items()
            for part, tensor in parts.items()
        }

    def restore(self, state: Tensors) -> None:
        """A parameter that the other optimizer trained starts afresh."""
        for optimizer, names in self._names.items():
            parts = ("momentum",) if optimizer is self._muon else ("step", "exp_avg", "exp_avg_sq")
            found = {
                index: {part: torch.tensor(state[f"{name}.{part}"]) for part in parts}
                for index, name in enumerate(names)
                if f"{name}.{parts[0]}" in state
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": found})


def rate_scales(model: Model, config: Config) -> dict[str, Any]:
    """For each hidden matrix of the model, the factor on its rate. A first layer's may differ by column."""
    if config.ppo.optimizer != "muon":
        return {}
    view, scales = model.view, dict[str, Any]()
    for role, outputs, features, usual in (
        ("policy", view.actions, view.feature_names, 1.0),
        ("critic", model.rules.teams, critic_features(view), config.ppo.critic_rate_factor),
        ("belief", model.belief.layers[-1].out_features, (), 1.0),
    ):
        network = getattr(model, role)
        hidden = hidden_matrices(network, outputs)
        own: dict[str, Any] = {
            name: usual for name, one in network.named_parameters(role) if any(one is matrix for matrix in hidden)
        }
        if (factor := config.variety.rule_rate_factor) != 1 and features:
            reads = hidden[0].shape[1] if hidden else 0
            if not (isinstance(network, Residual) or reads == len(features)):
                raise SpadesError(f"variety.rule_rate_factor needs a {role} whose first layer reads all the features")
            own[next(iter(own))] = hidden[0].new_tensor(
                [max(usual, factor) if name.startswith("rule_") else usual for name in features[-reads:]]
            )
        scales |= own
    return scales
