"""A trained policy: its weights, its forward pass in NumPy, and its file."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spades_agents.neural.choices import output_size
from spades_agents.neural.features import FEATURES, input_size
from spades_agents.neural.outlook import Layers, outlook_size
from spades_agents.neural.tensor_file import Tensors, read_tensors, write_tensors
from spades_env.core.cards import CARDS
from spades_env.core.rules import Rules
from spades_env.errors import SpadesError, brief
from spades_env.files import FilePath

FORMAT_VERSION = 1
MAX_BYTES = 512 << 20


def forward(layers: Layers, inputs: np.ndarray) -> np.ndarray:
    hidden = inputs.astype(np.float32)
    for index, (weight, bias) in enumerate(layers):
        change = hidden @ weight.T
        change += bias
        if index < len(layers) - 1:
            np.maximum(change, 0, out=change)
            if index > 0:
                change += hidden
        hidden = change
    return hidden


def belief_size(rules: Rules) -> int:
    return (rules.players - 1) * CARDS


@dataclass(eq=False)
class Policy:
    """`layers` is a residual network from the features to the tags' scores. Each weight is (out, in)."""

    rules: Rules
    layers: Layers
    outlook: Layers
    belief: Layers
    """A like network that scores each other seat as the holder of each card. Empty if none was trained."""
    provenance: dict[str, Any] = field(default_factory=dict)
    critic: Layers = field(default_factory=list)
    """The trainer's judge of positions, kept for fine-tuning. No bot uses it, and it may be empty."""

    def __post_init__(self) -> None:
        # Products are quickest with the transpose contiguous.
        self.layers = [(np.asfortranarray(weight), bias) for weight, bias in self.layers]

    def tensors(self) -> Tensors:
        networks = {"policy": self.layers, "outlook": self.outlook, "belief": self.belief, "critic": self.critic}
        return {
            f"{network}.{index}.{part}": tensor
            for network, layers in networks.items()
            for index, layer in enumerate(layers)
            for part, tensor in zip(("weight", "bias"), layer, strict=True)
        }

    @classmethod
    def from_tensors(cls, rules: Rules, tensors: Tensors, provenance: dict[str, Any]) -> "Policy":
        layers = _layers(tensors, "policy", input_size(rules), output_size(rules))
        believes = "belief.0.weight" in tensors
        belief = _layers(tensors, "belief", input_size(rules), belief_size(rules)) if believes else []
        first = tensors.get("critic.0.weight")  # Only the trainer knows how many inputs a critic should have.
        critic = [] if first is None else _layers(tensors, "critic", max(first.shape[1:], default=0), rules.teams)
        return cls(rules, layers, _layers(tensors, "outlook", outlook_size(rules), 1), belief, provenance, critic)

    def save(self, path: FilePath) -> None:
        details = {"rules": self.rules.to_dict(), "features": FEATURES, "provenance": self.provenance}
        write_tensors(path, "policy", FORMAT_VERSION, self.tensors(), details)

    @classmethod
    def load(cls, path: FilePath) -> "Policy":
        tensors, details = read_tensors(path, "policy", FORMAT_VERSION, MAX_BYTES)
        if details.get("features") != FEATURES:
            raise SpadesError(f"{path} needs the features {brief(details.get('features'))}, which this release lacks")
        try:
            return cls.from_tensors(Rules.from_dict(details["rules"]), tensors, dict(details["provenance"]))
        except (KeyError, TypeError, ValueError) as error:
            raise SpadesError(f"{path} is damaged: {'no ' if isinstance(error, KeyError) else ''}{error}") from None


def _layers(tensors: Tensors, network: str, inputs: int, outputs: int) -> Layers:
    """One network's layers, checked to be finite and to chain from `inputs` through one width to `outputs`."""
    count = max(sum(name.startswith(f"{network}.") for name in tensors) // 2, 2)
    layers = [(tensors[f"{network}.{i}.weight"], tensors[f"{network}.{i}.bias"]) for i in range(count)]
    sizes = [inputs, *[layers[0][1].size] * (count - 1), outputs]
    for index, (weight, bias) in enumerate(layers):
        if weight.shape != (sizes[index + 1], sizes[index]) or bias.shape != weight.shape[:1]:
            raise SpadesError(f"layer {index} of the {network} has the wrong shape")
        if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            raise SpadesError(f"layer {index} of the {network} holds a NaN or an infinity")
    return [(weight.astype(np.float32), bias.astype(np.float32)) for weight, bias in layers]
