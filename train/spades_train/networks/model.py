"""The networks: the policy, a critic that sees every hand, the outlook on the game, and the belief."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spades_agents.neural.choices import output_size
from spades_agents.neural.features import FINE_DETAIL, FULL, STANDING, encode, new_encoded, new_encoder, policy_ramps
from spades_agents.neural.outlook import PRIOR_SLOPE, Layers, outlook_size
from spades_agents.neural.policy import Policy, belief_size
from spades_env.compiled.rng import new_streams
from spades_env.core import kernels
from spades_env.core.rules import Rules
from spades_env.core.state import NOBODY, empty_games
from spades_env.errors import SpadesError
from spades_train.config import Config
from spades_train.networks.inputs import gather_inputs
from spades_train.networks.residual import Weights, fused_inference
from spades_train.rollout.secrets import critic_ramps

OUTLOOK_WIDTH = 48


class Stack(nn.Module):
    """Linear layers, the last of which starts near zero."""

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        self.weight = nn.ParameterList(torch.randn(wide, narrow) / narrow**0.5 for narrow, wide in pairwise(sizes))
        self.bias = nn.ParameterList(torch.zeros(size) for size in sizes[1:])
        self.weight[-1].data *= 0.01

    def layers(self) -> Weights:
        return list(zip(self.weight, self.bias, strict=True))

    def load_layers(self, layers: Layers) -> None:
        for own, given in zip(self.layers(), layers, strict=True):
            for parameter, array in zip(own, given, strict=True):
                parameter.data.copy_(torch.from_numpy(array))


class Residual(Stack):
    """Reads some `columns` of a row of bytes from 0 to FULL. `gain` scales each, and a gain of 0 hides one."""

    gain: Tensor

    def __init__(self, columns: range, width: int, layers: int, outputs: int) -> None:
        super().__init__([len(columns), *[width] * layers, outputs])
        self.columns = columns
        self.register_buffer("gain", torch.full((len(columns),), 1 / FULL), persistent=False)
        self.requires_grad_(False)

    def cast(self, dtype: torch.dtype) -> Weights:
        """The weights as the products use them, with the gain folded into the first."""
        (first, bias), *rest = self.layers()
        return [(weight.to(dtype), bias.to(dtype)) for weight, bias in [(first * self.gain, bias), *rest]]

    def load_exported(self, layers: Layers) -> None:
        """Takes the weights of a network that may be narrower or shallower, and then computes what that one does.

        Added units keep their random inputs, and nothing reads them yet. Added layers start near zero.
        """
        (first, first_bias), *hidden, last = layers
        own = self.layers()
        for weight, _ in own[len(layers) - 1 : -1]:
            weight.mul_(0.01)
        pairs = zip([*own[: len(layers) - 1], own[-1]], [(first * FULL, first_bias), *hidden, last], strict=True)
        for (weight, bias), (given_weight, given_bias) in pairs:
            rows, columns = given_weight.shape
            weight[:rows] = 0
            weight[:rows, :columns], bias[:rows] = torch.from_numpy(given_weight), torch.from_numpy(given_bias)

    def hold_hidden(self, inputs: np.ndarray) -> None:
        """Makes the network act as if each hidden input always had its value in `inputs`, and not zero."""
        self.bias[0].add_(self.weight[0] @ (torch.from_numpy(inputs).to(self.gain) / FULL * (self.gain == 0)))

    def uncast(self, gradients: Weights) -> list[Tensor]:
        """From the gradients of `cast` to those of each layer's weight and bias."""
        flat = [gradient.float() for layer in gradients for gradient in layer]
        flat[0] *= self.gain
        return flat


class Outlook(Stack):
    """The twin of `win_chances`, as log-odds."""

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = inputs
        for weight, bias in self.layers()[:-1]:
            hidden = functional.linear(hidden, weight, bias).tanh()
        return functional.linear(hidden, *self.layers()[-1]).squeeze(-1) + PRIOR_SLOPE * inputs[..., 0]


def as_arrays(weights: Weights) -> Layers:
    return [(weight.detach().cpu().numpy().copy(), bias.detach().cpu().numpy().copy()) for weight, bias in weights]


def _opening_inputs(rules: Rules) -> np.ndarray:
    """The policy's inputs at the first decision of a game."""
    games, encoded = empty_games(rules, 1), new_encoded(rules, 1)
    games["games"] = new_streams(0)
    scores, bags = np.zeros((2, 1, rules.teams), np.int64)
    kernels.start_games(games, scores, bags, NOBODY)
    encode(games[0], new_encoder(policy_ramps(rules)[0]), encoded, 0)
    return np.asarray(encoded.inputs[0])


class Model(nn.Module):
    """A row of inputs is the policy's features and then the secrets. The critic skips the fine detail at its start."""

    believes: Tensor

    def __init__(self, rules: Rules, config: Config) -> None:
        super().__init__()
        self.rules = rules
        shape, names = config.network, policy_ramps(rules)[1]
        shown = torch.tensor([config.reward.see_score or name not in STANDING for name in names])
        detail = sum(name in FINE_DETAIL for name in names) // 16 * 16
        features, everything = range(len(names)), range(detail, len(names) + len(critic_ramps(rules).source))
        self.policy = Residual(features, shape.width, shape.layers, output_size(rules))
        self.policy.gain *= shown
        self.critic = Residual(everything, shape.critic_width, shape.critic_layers, rules.teams)
        self.outlook = Outlook([outlook_size(rules), OUTLOOK_WIDTH, OUTLOOK_WIDTH, 1])
        self.belief = Residual(features, shape.belief_width, shape.belief_layers, belief_size(rules))
        self.register_buffer("believes", torch.tensor(False))

    def actor(self, dtype: torch.dtype) -> Callable[[np.ndarray], np.ndarray]:
        """The present policy as a function from rows of inputs to the tags' scores."""
        weights = self.policy.cast(dtype)

        def act(rows: np.ndarray) -> np.ndarray:
            inputs = gather_inputs(rows, np.arange(len(rows)), self.policy.columns, weights[0][0])
            return fused_inference(weights, inputs).float().cpu().numpy()

        return act

    def export(self, provenance: dict[str, Any] | None = None) -> Policy:
        layers = as_arrays(self.policy.cast(torch.float32))
        belief = as_arrays(self.belief.cast(torch.float32)) if self.believes else []
        critic = as_arrays(self.critic.cast(torch.float32))
        return Policy(self.rules, layers, as_arrays(self.outlook.layers()), belief, provenance or {}, critic)

    def start_from(self, policy: Policy) -> None:
        """Takes an exported policy's weights. Its rules may differ, if the table and the deal are of the same size."""
        for name in ("players", "teams", "decks", "tricks"):
            if getattr(policy.rules, name) != getattr(self.rules, name):
                raise SpadesError(f"init is a policy for rules with a different number of {name}")
        self.policy.load_exported(policy.layers)
        if not self.policy.gain.all():
            self.policy.hold_hidden(_opening_inputs(self.rules))
        self.outlook.load_layers(policy.outlook)
        if policy.critic:
            if policy.critic[0][0].shape[1] != len(self.critic.columns):
                raise SpadesError("init is damaged: its critic has the wrong number of inputs")
            self.critic.load_exported(policy.critic)
        if policy.belief:
            self.belief.load_exported(policy.belief)
            self.believes.fill_(True)
