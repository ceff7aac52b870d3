"""The built-in networks. Those that play have a twin in `spades_agents.neural.architectures`."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spades_agents.neural.architectures import ARCHITECTURES, Layers, Shapes, residual_shapes, suit_columns
from spades_agents.neural.outlook import PRIOR_SLOPE, outlook_size
from spades_agents.neural.policy import Policy
from spades_agents.neural.tags import MARK_COLUMNS, PLACES, ROLES, tags_of
from spades_env.core.cards import SIDE_CARDS, SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.core.rules import Rules
from spades_env.views.view import LadderView, View

OUTLOOK_WIDTH = 48

_ONEDNN_BFLOAT16 = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


class Stack(nn.Module):
    """Linear layers, the last of which starts near zero."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        self.weight = nn.ParameterList(torch.randn(outputs, inputs) / inputs**0.5 for outputs, inputs in shapes)
        self.bias = nn.ParameterList(torch.zeros(outputs) for outputs, _ in shapes)
        self.weight[-1].data *= 0.01

    def layers(self) -> list[tuple[Tensor, Tensor]]:
        # Indexing a ParameterList takes longer than a small product does.
        weights, biases = self.weight._parameters.values(), self.bias._parameters.values()
        return list(zip(weights, biases, strict=True))  # type: ignore[arg-type]

    def load_layers(self, layers: Layers, scale: int = 1) -> None:
        """Takes a stored network, whose first layer read its inputs times `scale`."""
        for (weight, bias), (given_weight, given_bias) in zip(self.layers(), layers, strict=True):
            weight.data.copy_(torch.tensor(given_weight))
            bias.data.copy_(torch.tensor(given_bias))
        self.weight[0].data *= scale


def relu_layer(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if inputs.dtype == torch.bfloat16 and inputs.is_cpu and _ONEDNN_BFLOAT16 and not torch.is_grad_enabled():
        # oneDNN can add the bias and clip while the product is still in registers.
        return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "relu", [], "")
    return functional.linear(inputs, weight, bias).relu_()


def residual_layer(hidden: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    change = relu_layer(hidden, weight, bias)
    return hidden + change if change.requires_grad else change.add_(hidden)


class Residual(Stack):
    """Reads as many of the last columns of its input as its first layer takes."""

    def forward(self, inputs: Tensor) -> Tensor:
        return self.outputs(inputs)

    def outputs(self, inputs: Tensor) -> Tensor:
        first, *trunk, last = self.layers()
        hidden = relu_layer(inputs[:, -first[0].shape[1] :], *first)
        for layer in trunk:
            hidden = residual_layer(hidden, *layer)
        return functional.linear(hidden, *last)


class TagScores(nn.Module):
    """From a score for each tag to one for each action."""

    key_weights: Tensor
    key_bases: Tensor
    by_depth: Tensor
    bids: Tensor

    def __init__(self, view: View) -> None:
        super().__init__()
        tags = tags_of(view)
        self.cards, self.any_bid = view.cards, tags.any_bid
        for name in ("key_weights", "key_bases", "by_depth", "bids"):  # Integers keep their values in bfloat16.
            self.register_buffer(name, torch.tensor(getattr(tags, name), dtype=torch.int64), persistent=False)

    def forward(self, observation: Tensor, outputs: Tensor) -> Tensor:
        outputs = outputs.float()
        keys = torch.addmm(self.key_bases.float(), observation[:, :MARK_COLUMNS].float(), self.key_weights.float())
        places, roles = outputs.gather(1, functional.embedding(keys.long(), self.by_depth).flatten(1)).chunk(2, 1)
        side, spades = (places + roles).unflatten(1, (SUIT_COUNT, -1)).split([SPADES, 1], 1)
        cards = outputs[:, : self.cards] + torch.cat([side[:, :, :SUIT_SIZE].flatten(1), spades.flatten(1)], 1)
        return torch.cat([cards, outputs.index_select(1, self.bids) + 2 * outputs[:, self.any_bid, None]], 1)


class ResidualPolicy(Residual):
    def __init__(self, view: View, width: int, layers: int) -> None:
        super().__init__(ARCHITECTURES["residual"].shapes(view, width, layers))
        self.tags = TagScores(view) if isinstance(view, LadderView) else None

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self.outputs(inputs)
        return self.tags(inputs, outputs) if self.tags else outputs


class SuitsPolicy(Stack):
    """One small network reads every suit, and one scores every suit's cards. A residual trunk lies between them."""

    table_columns: Tensor
    slot_columns: Tensor

    def __init__(self, view: View, width: int, layers: int) -> None:
        super().__init__(ARCHITECTURES["suits"].shapes(view, width, layers))
        self.weight[-2].data *= 0.01
        for name, columns in zip(("table_columns", "slot_columns"), suit_columns(view), strict=True):
            self.register_buffer(name, torch.tensor(np.ravel(columns)), persistent=False)
        self.tags = TagScores(view)
        self.sizes = [view.cards - SIDE_CARDS, len(PLACES), len(ROLES)]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.tags(inputs, self.outputs(inputs))

    def outputs(self, inputs: Tensor) -> Tensor:
        read_table, read_suit, mix, *trunk, advise, bid, play = self.layers()
        suits = relu_layer(
            inputs.index_select(1, self.slot_columns).unflatten(1, (SUIT_COUNT, -1)), *read_suit
        ).flatten(1)
        table = functional.linear(inputs.index_select(1, self.table_columns), *read_table)
        hidden = (table + functional.linear(suits, *mix)).relu()
        for layer in trunk:
            hidden = residual_layer(hidden, *layer)
        advised = (suits + functional.linear(hidden, *advise)).relu().unflatten(1, (SUIT_COUNT, -1))
        cards, places, roles = functional.linear(advised, *play).split(self.sizes, 2)
        parts = cards[:, :SPADES, :SUIT_SIZE], cards[:, SPADES], places, roles, functional.linear(hidden, *bid)
        return torch.cat([part.flatten(1) for part in parts], 1)


POLICIES = {"residual": ResidualPolicy, "suits": SuitsPolicy}


def policy_module(policy: Policy) -> Stack:
    """A stored policy as the module that was trained."""
    design = ARCHITECTURES[policy.architecture]
    with torch.random.fork_rng([]):
        module = POLICIES[policy.architecture](
            policy.view, len(policy.layers[0][1]), len(policy.layers) - design.other_layers
        )
    module.load_layers(policy.layers, design.scale)
    return module


class Outlook(Stack):
    """Each team's chance of winning the game, as log-odds. Its twin is `spades_agents.neural.outlook.win_chances`."""

    def __init__(self, rules: Rules) -> None:
        super().__init__(residual_shapes(outlook_size(rules), OUTLOOK_WIDTH, 2, 1))

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = inputs
        for layer in self.layers()[:-1]:
            hidden = functional.linear(hidden, *layer).tanh()
        return functional.linear(hidden, *self.layers()[-1]).squeeze(-1) + PRIOR_SLOPE * inputs[..., 0]
