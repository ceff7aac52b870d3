"""The built-in networks. `spades_agents.policy.networks` plays the same ones without torch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spades_agents.formats.tensor_file import Tensors, as_tensors
from spades_agents.policy.factors import MARK_COLUMNS, PLACES, ROLES, factors_of
from spades_agents.policy.networks import ARCHITECTURES, Network, Shapes, suit_columns
from spades_env.core.cards import SIDE_CARDS, SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.errors import SpadesError
from spades_env.views.view import CanonicalView, View
from spades_train.networks.compiled_scores import compiled_scores
from spades_train.networks.sparse_layer import can_be_sparse, sparse_linear

SMALL_START = 0.01
"""The factor on the first weights of a layer whose outputs should start near zero."""


class Stack(nn.Module):
    """The base of the built-in networks: linear layers of these (outputs, inputs) shapes. The last starts near 0."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        layers = [nn.Linear(inputs, outputs) for outputs, inputs in shapes]
        self.layers: Any = nn.ModuleList(layers)
        for layer in layers:
            gain = SMALL_START if layer is layers[-1] else 1
            nn.init.normal_(layer.weight, std=layer.in_features**-0.5 * gain)
            nn.init.zeros_(layer.bias)


class Residual(Stack):
    """A perceptron with a skip connection round each hidden layer after the first."""

    is_sparse = False
    """Whether the first layer is a sparse product, which also takes features as bytes. `use_compiled_code` sets it."""

    def forward(self, inputs: Tensor) -> Tensor:
        """Reads as many of the last columns of its input as its first layer takes."""
        first, *trunk, last = self.layers
        inputs = inputs[:, -first.in_features :]
        hidden = sparse_linear(first, inputs) if self.is_sparse else first(inputs)
        hidden = hidden.relu_()
        for layer in trunk:
            change = layer(hidden).relu_()
            # Where no gradient needs `change`, adding in place saves an allocation.
            hidden = hidden + change if change.requires_grad else change.add_(hidden)
        return last(hidden)


class FactoredScores(nn.Module):
    """Turns a score for each factor into one for each action, as `spades_agents.policy.factors` explains."""

    mark_weights: Tensor
    key_bases: Tensor
    by_depth: Tensor
    bids: Tensor

    def __init__(self, view: View) -> None:
        super().__init__()
        factors = factors_of(view)
        self.any_bid = factors.any_bid
        self.cards = view.cards
        self.view = view
        self.is_compiled = False
        """Whether compiled code takes the place of torch's operations. `use_compiled_code` sets it."""
        self.register_buffer("mark_weights", torch.tensor(factors.mark_weights, dtype=torch.float32), persistent=False)
        self.register_buffer("key_bases", torch.tensor(factors.key_bases, dtype=torch.int64), persistent=False)
        self.register_buffer("by_depth", torch.tensor(factors.by_depth, dtype=torch.int64), persistent=False)
        self.register_buffer("bids", torch.tensor(factors.bids, dtype=torch.int64), persistent=False)

    def forward(self, observation: Tensor, outputs: Tensor) -> Tensor:
        """The (rows, actions) scores, from the marks in the observation and a network's (rows, factors) outputs."""
        if self.is_compiled:
            return compiled_scores(self.view, observation, outputs)
        marks = observation[:, :MARK_COLUMNS] * self.mark_weights
        outputs = outputs.float()

        # Each suit has two pairs of marks. One says which place each of its cards has, and the other which role.
        keys = (marks[:, 0::2] + marks[:, 1::2]).long() + self.key_bases
        factor_columns = functional.embedding(keys, self.by_depth).flatten(1)
        factor_scores = outputs.gather(1, factor_columns).unflatten(1, (SUIT_COUNT, 2, -1))
        place_and_role = factor_scores[:, :, 0] + factor_scores[:, :, 1]

        depth_scores = outputs[:, : self.cards]
        side_suits = place_and_role[:, :SPADES, :SUIT_SIZE].flatten(1)
        card_scores = depth_scores + torch.cat([side_suits, place_and_role[:, SPADES]], 1)
        bid_scores = outputs.index_select(1, self.bids) + 2 * outputs[:, self.any_bid, None]
        return torch.cat([card_scores, bid_scores], 1)


class ResidualPolicy(Residual):
    """The architecture `residual`. In a canonical view its outputs are factors, and otherwise the scores themselves."""

    def __init__(self, view: View, width: int, layers: int) -> None:
        super().__init__(ARCHITECTURES["residual"].shapes(view, width, layers))
        self.scores = FactoredScores(view) if isinstance(view, CanonicalView) else None

    def forward(self, inputs: Tensor) -> Tensor:
        """The (rows, actions) scores of some observations."""
        outputs = super().forward(inputs)
        return outputs if self.scores is None else self.scores(inputs, outputs)


class SuitsPolicy(Stack):
    """The architecture `suits`.

    One small network reads every suit, and one scores every suit's cards. A residual trunk lies between them.
    """

    table_columns: Tensor
    slot_columns: Tensor

    def __init__(self, view: View, width: int, layers: int) -> None:
        super().__init__(ARCHITECTURES["suits"].shapes(view, width, layers))
        bid_head = self.layers[-2]
        bid_head.weight.data *= SMALL_START
        table_columns, slot_columns = suit_columns(view)
        self.register_buffer("table_columns", torch.tensor(np.ravel(table_columns)), persistent=False)
        self.register_buffer("slot_columns", torch.tensor(np.ravel(slot_columns)), persistent=False)
        self.scores = FactoredScores(view)
        self.card_factor_sizes = [view.cards - SIDE_CARDS, len(PLACES), len(ROLES)]

    def forward(self, inputs: Tensor) -> Tensor:
        """The (rows, actions) scores of some observations."""
        read_settings, read_suit, suits_to_trunk, *trunk, trunk_to_suits, bid_head, card_head = self.layers
        suit_features = inputs.index_select(1, self.slot_columns).unflatten(1, (SUIT_COUNT, -1))
        suits = read_suit(suit_features).relu().flatten(1)

        table_features = inputs.index_select(1, self.table_columns)
        hidden = (read_settings(table_features) + suits_to_trunk(suits)).relu()
        for layer in trunk:
            hidden = hidden + layer(hidden).relu()

        suits_in_context = (suits + trunk_to_suits(hidden)).relu().unflatten(1, (SUIT_COUNT, -1))
        depths, places, roles = card_head(suits_in_context).split(self.card_factor_sizes, 2)
        factors = depths[:, :SPADES, :SUIT_SIZE], depths[:, SPADES], places, roles, bid_head(hidden)
        return self.scores(inputs, torch.cat([factor.flatten(1) for factor in factors], 1))


MODULES = {"residual": ResidualPolicy, "suits": SuitsPolicy}
"""The module of each built-in architecture."""


def use_compiled_code(module: nn.Module, is_compiled: bool) -> None:
    """Has the built-in networks inside a module use the forms that are quicker on a CPU, or torch's own operations."""
    for part in module.modules():
        if isinstance(part, FactoredScores):
            part.is_compiled = is_compiled
        elif isinstance(part, Residual):
            part.is_sparse = is_compiled and can_be_sparse(part.layers[0])


def as_array(tensor: Tensor) -> np.ndarray:
    """A copy of the tensor on the host. NumPy has no bfloat16, so that becomes float32."""
    storable = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
    return storable.detach().cpu().numpy().copy()


def arrays(module: nn.Module) -> Tensors:
    """A copy of the module's state, as NumPy arrays."""
    return {name: as_array(tensor) for name, tensor in module.state_dict().items()}


def load_arrays(module: nn.Module, state: Tensors, role: str) -> None:
    """Loads a state into the module. One with other names or shapes is refused as "another `role`"."""
    expected = module.state_dict()
    for name in sorted(expected.keys() | state.keys()):
        if name not in expected or name not in state or expected[name].shape != state[name].shape:
            raise SpadesError(f"this is another {role}, which differs at {name}")
    module.load_state_dict({name: torch.tensor(array) for name, array in state.items()})


def as_module(network: Network) -> Stack:
    """A stored built-in network as a torch module. Making it leaves torch's random numbers as they were."""
    with torch.random.fork_rng([]):
        module = MODULES[network.architecture](network.view, network.width, network.depth)
    load_arrays(module, as_tensors(network.layers), "network")
    return module
