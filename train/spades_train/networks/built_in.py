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


class Stack(nn.Module):
    """Linear layers, the last of which starts near zero."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        layers = [nn.Linear(inputs, outputs) for outputs, inputs in shapes]
        self.layers: Any = nn.ModuleList(layers)
        for layer in layers:
            nn.init.normal_(layer.weight, std=layer.in_features**-0.5 * (0.01 if layer is layers[-1] else 1))
            nn.init.zeros_(layer.bias)


class Residual(Stack):
    """Reads as many of the last columns of its input as its first layer takes."""

    def forward(self, inputs: Tensor) -> Tensor:
        first, *trunk, last = self.layers
        hidden = first(inputs[:, -first.in_features :]).relu_()
        for layer in trunk:
            change = layer(hidden).relu_()
            hidden = hidden + change if change.requires_grad else change.add_(hidden)
        return last(hidden)


class FactoredScores(nn.Module):
    """From a score for each factor to one for each action."""

    mark_weights: Tensor
    key_bases: Tensor
    by_depth: Tensor
    bids: Tensor

    def __init__(self, view: View) -> None:
        super().__init__()
        factors = factors_of(view)
        self.any_bid, self.cards = factors.any_bid, view.cards
        for name in ("mark_weights", "key_bases", "by_depth", "bids"):
            kind = torch.float32 if name == "mark_weights" else torch.int64
            self.register_buffer(name, torch.tensor(getattr(factors, name), dtype=kind), persistent=False)

    def forward(self, observation: Tensor, outputs: Tensor) -> Tensor:
        marks, outputs = observation[:, :MARK_COLUMNS] * self.mark_weights, outputs.float()
        keys = (marks[:, 0::2] + marks[:, 1::2]).long() + self.key_bases
        found = outputs.gather(1, functional.embedding(keys, self.by_depth).flatten(1)).unflatten(
            1, (SUIT_COUNT, 2, -1)
        )
        shared = found[:, :, 0] + found[:, :, 1]
        cards = outputs[:, : self.cards] + torch.cat([shared[:, :SPADES, :SUIT_SIZE].flatten(1), shared[:, SPADES]], 1)
        return torch.cat([cards, outputs.index_select(1, self.bids) + 2 * outputs[:, self.any_bid, None]], 1)


class ResidualPolicy(Residual):
    def __init__(self, view: View, width: int, layers: int) -> None:
        super().__init__(ARCHITECTURES["residual"].shapes(view, width, layers))
        self.scores = FactoredScores(view) if isinstance(view, CanonicalView) else None

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = super().forward(inputs)
        return self.scores(inputs, outputs) if self.scores else outputs


class SuitsPolicy(Stack):
    """One small network reads every suit, and one scores every suit's cards. A residual trunk lies between them."""

    table_columns: Tensor
    slot_columns: Tensor

    def __init__(self, view: View, width: int, layers: int) -> None:
        super().__init__(ARCHITECTURES["suits"].shapes(view, width, layers))
        self.layers[-2].weight.data *= 0.01
        for name, columns in zip(("table_columns", "slot_columns"), suit_columns(view), strict=True):
            self.register_buffer(name, torch.tensor(np.ravel(columns)), persistent=False)
        self.scores = FactoredScores(view)
        self.sizes = [view.cards - SIDE_CARDS, len(PLACES), len(ROLES)]

    def forward(self, inputs: Tensor) -> Tensor:
        read_table, read_suit, mix, *trunk, advise, bid, play = self.layers
        suits = read_suit(inputs.index_select(1, self.slot_columns).unflatten(1, (SUIT_COUNT, -1))).relu().flatten(1)
        hidden = (read_table(inputs.index_select(1, self.table_columns)) + mix(suits)).relu()
        for layer in trunk:
            hidden = hidden + layer(hidden).relu()
        advised = (suits + advise(hidden)).relu().unflatten(1, (SUIT_COUNT, -1))
        cards, places, roles = play(advised).split(self.sizes, 2)
        parts = cards[:, :SPADES, :SUIT_SIZE], cards[:, SPADES], places, roles, bid(hidden)
        return self.scores(inputs, torch.cat([part.flatten(1) for part in parts], 1))


MODULES = {"residual": ResidualPolicy, "suits": SuitsPolicy}


def arrays(module: nn.Module) -> Tensors:
    """A copy of its state."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load_arrays(module: nn.Module, state: Tensors, role: str) -> None:
    own = module.state_dict()
    for name in sorted(own.keys() | state.keys()):
        if name not in own or name not in state or own[name].shape != state[name].shape:
            raise SpadesError(f"this is another {role}, which differs at {name}")
    module.load_state_dict({name: torch.tensor(array) for name, array in state.items()})


def as_module(network: Network) -> Stack:
    with torch.random.fork_rng([]):
        module = MODULES[network.architecture](network.view, network.width, network.depth)
    load_arrays(module, as_tensors(network.layers), "network")
    return module
