"""Muon for the hidden matrices, and Adam for everything else.

Muon steps along a matrix's momentum with its singular values evened out, which a few Newton-Schulz iterations do.
torch's own Muon always works in bfloat16, which is many times slower on a CPU that lacks it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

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
"""The coefficients of the odd polynomial that each iteration applies to the singular values."""
NEWTON_SCHULZ_STEPS = 4
GRAM_ASPECT = 1.5
"""For a matrix that is more than this many times as wide as it is tall, iterating on its Gram matrix is quicker."""
NEGLIGIBLE = 1e-12
ADAM_STEP_SIZE = 0.2
"""The typical root mean square of Adam's step at a rate of 1. Muon's step is scaled to match it."""
ADAM_RATE = 0.3
"""Adam's learning rate, as a share of Muon's."""
ADAM_BETAS = (0.9, 0.99)


def orthogonalise(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    """The matrix with its singular values pushed towards 1, by Newton-Schulz iteration in `dtype`."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    wide = matrix.T if is_tall else matrix
    wide = (wide / (wide.norm() + NEGLIGIBLE)).to(dtype)
    rows, columns = wide.shape
    iterate = _iterate_on_gram if dtype == torch.float32 and columns > GRAM_ASPECT * rows else _iterate
    wide = iterate(wide)
    return wide.T if is_tall else wide


def _iterate(wide: Tensor) -> Tensor:
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = wide @ wide.T
        higher_terms = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        wide = torch.addmm(wide, higher_terms, wide, beta=linear)
    return wide


def _iterate_on_gram(wide: Tensor) -> Tensor:
    """Each step multiplies by a polynomial of the Gram matrix, so all can be taken on that, which is smaller."""
    linear, cubic, quintic = NEWTON_SCHULZ

    def polynomial(gram: Tensor) -> Tensor:
        terms = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        terms.diagonal().add_(linear)
        return terms

    gram = wide @ wide.T
    factor = polynomial(gram)
    product = factor
    for _ in range(NEWTON_SCHULZ_STEPS - 1):
        gram = factor @ gram @ factor
        factor = polynomial(gram)
        product = factor @ product
    return product @ wide


class Muon(torch.optim.Optimizer):
    """Each group is one matrix. Its `scale` multiplies the rate, as a whole or column by column."""

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step_group(self, group: dict[str, Any]) -> None:
        """Takes the step of one matrix. Several threads may do this at once, for different groups."""
        (matrix,) = group["params"]
        if matrix.grad is None:
            return
        momentum = self.state[matrix].get("momentum", matrix.new_zeros(()))
        # An idle unit's momentum would decay into subnormal floats, which some CPUs multiply very slowly.
        momentum = momentum.lerp(matrix.grad, 1 - MOMENTUM).hardshrink(NEGLIGIBLE)
        self.state[matrix]["momentum"] = momentum
        nesterov_momentum = matrix.grad.lerp(momentum, MOMENTUM)
        direction = orthogonalise(nesterov_momentum, self._dtype).float()

        rate = group["lr"] * group["scale"]
        step_size = rate * ADAM_STEP_SIZE * max(matrix.shape) ** 0.5
        matrix.mul_(1 - rate * group["weight_decay"])
        matrix.sub_(direction * step_size)


class Optimizer:
    """Muon and Adam together, over some named parameters.

    Args:
        parameters: The parameters by name. Frozen ones are left out.
        scales: The factor on the rate of each matrix that Muon trains. Adam trains the other parameters.
        weight_decay: Muon's weight decay.
        dtype: The type in which Muon orthogonalises.
    """

    def __init__(
        self, parameters: Mapping[str, Tensor], scales: Mapping[str, Any], weight_decay: float, dtype: torch.dtype
    ) -> None:
        self.parameters = {name: parameter for name, parameter in parameters.items() if parameter.requires_grad}
        adam_names = [name for name in self.parameters if name not in scales]
        self._adam = torch.optim.Adam([parameters[name] for name in adam_names], betas=ADAM_BETAS, fused=True)
        self._names: dict[torch.optim.Optimizer, list[str]] = {self._adam: adam_names}

        muon_names = [name for name in self.parameters if name in scales]
        # Threads share the matrices most evenly if the largest come first.
        muon_names.sort(key=lambda name: -parameters[name].numel())
        self._muon: Muon | None = None
        if muon_names:
            groups = [{"params": [parameters[name]], "scale": scales[name]} for name in muon_names]
            self._muon = Muon(groups, weight_decay, dtype)
            self._names[self._muon] = muon_names

    def step(self, gradients: Mapping[str, Tensor], rate: float, threads: Callable[..., Iterable[Any]] = map) -> None:
        """Takes a step for each parameter that has a gradient. `threads` is the `map` that shares out Muon's work."""
        for name, parameter in self.parameters.items():
            parameter.grad = gradients.get(name)
        if self._muon is not None:
            groups = [group | {"lr": rate} for group in self._muon.param_groups]
            list(threads(self._muon.step_group, groups))
        self._adam.param_groups[0]["lr"] = rate * ADAM_RATE
        self._adam.step()
        for optimizer in self._names:
            optimizer.zero_grad()

    def state(self) -> Tensors:
        """The moments of both optimizers, each named for its parameter, as in `policy.layers.0.weight.momentum`."""
        state: Tensors = {}
        for optimizer, names in self._names.items():
            for index, moments in optimizer.state_dict()["state"].items():
                for moment, tensor in moments.items():
                    state[f"{names[index]}.{moment}"] = tensor.cpu().numpy()
        return state

    def restore(self, state: Tensors) -> None:
        """Takes up a saved state. A parameter that has since passed from one optimizer to the other starts afresh."""
        for optimizer, names in self._names.items():
            moments = ("momentum",) if optimizer is self._muon else ("step", "exp_avg", "exp_avg_sq")
            moments_by_index = {}
            for index, name in enumerate(names):
                if f"{name}.{moments[0]}" in state:
                    moments_by_index[index] = {moment: torch.tensor(state[f"{name}.{moment}"]) for moment in moments}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments_by_index})


def rate_scales(model: Model, config: Config) -> dict[str, Any]:
    """For each matrix of the model that Muon trains, the factor on its rate. A first layer's may differ by column."""
    if config.ppo.optimizer != "muon":
        return {}
    view = model.view
    rule_scale = config.variety.rule_rate_factor
    critic_scale = config.ppo.critic_rate_factor
    policy = _scales("policy", model.policy, view.actions, view.feature_names, 1.0, rule_scale)
    critic = _scales("critic", model.critic, model.rules.teams, critic_features(view), critic_scale, rule_scale)
    belief = dict.fromkeys(_hidden_matrices("belief", model.belief, model.belief.layers[-1].out_features), 1.0)
    return policy | critic | belief


def _scales(
    role: str, network: nn.Module, outputs: int, features: Sequence[str], scale: float, rule_scale: float
) -> dict[str, Any]:
    """`scale` for each hidden matrix, but at least `rule_scale` for the columns that read the rules."""
    matrices = _hidden_matrices(role, network, outputs)
    scales: dict[str, Any] = dict.fromkeys(matrices, scale)
    if rule_scale == 1:
        return scales
    first_name = next(iter(matrices), None)
    # A residual network reads the last of the features. Of any other, only that it reads them all can be known.
    if first_name is None or not (isinstance(network, Residual) or matrices[first_name].shape[1] == len(features)):
        raise SpadesError(f"variety.rule_rate_factor needs a {role} whose first layer reads all the features")
    first_matrix = matrices[first_name]
    read_features = features[-first_matrix.shape[1] :]
    column_scales = [max(scale, rule_scale) if name.startswith("rule_") else scale for name in read_features]
    scales[first_name] = first_matrix.new_tensor(column_scales)
    return scales


def _hidden_matrices(role: str, network: nn.Module, outputs: int) -> dict[str, Tensor]:
    """The network's matrices by name, without embeddings and the layers that give its `outputs`."""
    linear_layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    output_layers = linear_layers[-1:] + [layer for layer in linear_layers if layer.out_features == outputs]
    embeddings = [layer for layer in network.modules() if isinstance(layer, nn.Embedding | nn.EmbeddingBag)]
    left_out = {id(parameter) for layer in (*output_layers, *embeddings) for parameter in layer.parameters()}
    return {
        name: parameter
        for name, parameter in network.named_parameters(role)
        if parameter.dim() == 2 and min(parameter.shape) > 1 and id(parameter) not in left_out
    }
