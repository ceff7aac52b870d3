"""A policy of a built-in architecture: its weights and its file."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spades_agents.neural.architectures import (
    ARCHITECTURES,
    Layers,
    Shapes,
    ladder_view,
    residual_columns,
    residual_shapes,
    shown_columns,
)
from spades_agents.neural.coverage import Coverage, check_coverage, gap_in
from spades_agents.neural.layouts import belief_names, moved, policy_names
from spades_agents.neural.outlook import outlook_size
from spades_agents.neural.tensor_file import Tensors, read_tensors, write_tensors
from spades_agents.search.solver import MOST_TRICKS, SEATS
from spades_env.core.rules import Rules
from spades_env.errors import LaterVersionError, SpadesError, brief, whole_number
from spades_env.files import FilePath
from spades_env.views.canonical.features import STEPS
from spades_env.views.view import VIEWS, View, get_view

FORMAT_VERSION = 2
"""Version 1 is the residual architecture on the features `ladder-1`. Version 2 names both, and what it covers."""
CHECKPOINT_VERSION = 2
MAX_BYTES = 512 << 20


class OwnNetworkError(SpadesError):
    """A checkpoint holds a user's network, which only its own code or its ONNX file can run."""


def belief_size(view: View) -> int:
    return (view.rules.players - 1) * ladder_view(view).cards


def checked_belief(view: View, tensors: Tensors) -> Layers:
    if belief := _layers(tensors, "belief"):
        inputs = len(residual_columns(ladder_view(view)))
        _check("belief", belief, residual_shapes(inputs, belief[0][1].size, len(belief) - 1, belief_size(view)))
    return belief


def check_endgame(tricks: Any, rules: Rules) -> int:
    if whole_number("endgame", tricks, 0, MOST_TRICKS) and (rules.players, rules.teams, rules.decks) != (SEATS, 2, 1):
        raise SpadesError("endgame needs four players in two teams, and one deck")
    return int(tricks)


@dataclass(eq=False)
class Policy:
    """`layers` are those of the `architecture`, which reads the view named by `features`."""

    rules: Rules
    layers: Layers
    outlook: Layers
    belief: Layers
    """A residual network that scores each other seat as the holder of each card. Empty if none was trained."""
    provenance: dict[str, Any] = field(default_factory=dict)
    critic: Layers = field(default_factory=list)
    """The trainer's judge of positions, kept for fine-tuning. No bot uses it, and it may be empty."""
    features: str = "ladder-1"
    architecture: str = "residual"
    covers: Coverage = field(default_factory=dict)
    """The other rules that it plays, through `under`."""
    sound_bids: bool = False
    """Whether a bid that is wrong whatever the other hands hold is ruled out."""
    endgame: int = 0
    """In so many last tricks, a bot checks the network's cards by solving deals that the belief draws."""

    def __post_init__(self) -> None:
        # Products are quickest with the transpose contiguous.
        self.layers = [(np.asfortranarray(weight), bias) for weight, bias in self.layers]
        self.view = self.belief_view = get_view(self.features, self.rules)
        self.runs = self.view.runs

    def scores(self, observation: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return ARCHITECTURES[self.architecture].scores(self.view, self.layers, observation)

    def under(self, rules: Rules) -> "Policy":
        """The policy for some rules that it covers. Its outlook is of its own rules, and is left behind."""
        if rules == self.rules:
            return self
        if gap := gap_in(self.covers, self.rules, rules):
            raise SpadesError(f"the policy does not cover these rules: {gap}")
        view = get_view(self.features, rules)
        return replace(
            self,
            rules=rules,
            layers=moved(self.layers, policy_names(self.view), policy_names(view)),
            belief=moved(self.belief, belief_names(self.view), belief_names(view)),
            critic=self.critic if view.feature_names == self.view.feature_names else [],
            outlook=[],
        )

    def extras(self) -> dict[str, Any]:
        """What its file or checkpoint says of how it plays, beside the weights."""
        return {"covers": self.covers, "sound_bids": self.sound_bids, "endgame": self.endgame}

    def tensors(self) -> Tensors:
        networks = {"policy": self.layers, "outlook": self.outlook, "belief": self.belief, "critic": self.critic}
        return {
            f"{network}.{index}.{part}": tensor
            for network, layers in networks.items()
            for index, layer in enumerate(layers)
            for part, tensor in zip(("weight", "bias"), layer, strict=True)
        }

    @classmethod
    def from_tensors(
        cls,
        rules: Rules,
        tensors: Tensors,
        provenance: dict[str, Any],
        features: str = "ladder-1",
        architecture: str = "residual",
    ) -> "Policy":
        view, design = get_view(features, rules), ARCHITECTURES[architecture]
        layers, outlook, critic = (_layers(tensors, name) for name in ("policy", "outlook", "critic"))
        if not layers or (not outlook and features == "ladder-1"):
            raise KeyError("outlook.0.weight" if layers else "policy.0.weight")
        _check("policy", layers, design.shapes(view, layers[0][1].size, max(len(layers) - design.other_layers, 1)))
        for name, network, inputs, outputs in (
            ("outlook", outlook, outlook_size(rules), 1),
            # Only the trainer knows how many inputs a critic should have.
            ("critic", critic, max(critic[0][0].shape[1:], default=0) if critic else 0, rules.teams),
        ):
            if network:
                _check(name, network, residual_shapes(inputs, network[0][1].size, len(network) - 1, outputs))
        return cls(rules, layers, outlook, checked_belief(view, tensors), provenance, critic, features, architecture)

    @classmethod
    def from_training(cls, view: View, architecture: str, see_score: bool, model: Tensors) -> "Policy":
        """From the state of the trainer's model, in which the networks read features from 0 to 1."""
        design = ARCHITECTURES[architecture]
        shown = (shown_columns(view) | see_score)[design.columns(view)]
        gains = {"policy": shown / np.float32(design.scale), "outlook": 1}
        gains |= dict.fromkeys(("critic", "belief")[: 1 + bool(model.get("believes"))], 1 / STEPS)
        tensors = {}
        for name, tensor in model.items():
            network, part, index = (*name.split("."), "", "")[:3]
            if network in gains:
                tensors[f"{network}.{index}.{part}"] = tensor * (gains[network] if name.endswith("weight.0") else 1)
        return cls.from_tensors(view.rules, tensors, {}, view.name, architecture)

    def save(self, path: FilePath) -> None:
        """In the earliest format that can hold it."""
        details: dict[str, Any] = {
            "rules": self.rules.to_dict(),
            "features": self.features,
            "provenance": self.provenance,
        }
        if (self.features, self.architecture) == ("ladder-1", "residual") and not any(self.extras().values()):
            write_tensors(path, "policy", 1, self.tensors(), details)
        else:
            details |= {"architecture": self.architecture, **self.extras()}
            write_tensors(path, "policy", 2, self.tensors(), details)

    @classmethod
    def load(cls, path: FilePath) -> "Policy":
        """From a policy file or a checkpoint."""
        stored = read_tensors(path, {"policy": FORMAT_VERSION, "checkpoint": CHECKPOINT_VERSION}, MAX_BYTES)
        tensors, details = stored.tensors, stored.details
        features, architecture = details.get("features"), details.get("architecture", "residual")
        if stored.kind == "checkpoint" and architecture is None:
            raise OwnNetworkError(f"{path} holds a network of your own, which plays from the ONNX file beside it")
        if features not in VIEWS or architecture not in tuple(ARCHITECTURES):
            raise LaterVersionError(f"{path} has the features {brief(features)} and the network {brief(architecture)}")
        try:
            if stored.kind == "policy":
                rules = Rules.from_dict(details["rules"])
                policy = cls.from_tensors(rules, tensors, dict(details["provenance"]), features, architecture)
            else:
                policy = cls._from_checkpoint(tensors, details["config"], features, architecture)
            policy.covers = check_coverage(details.get("covers", {}))
            policy.sound_bids = details.get("sound_bids") is True
            policy.endgame = check_endgame(details.get("endgame", 0), policy.rules)
            if policy.covers and (features, architecture) != ("canonical", "residual"):
                raise ValueError("only a residual network on the canonical view covers other rules")
            return policy
        except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
            raise SpadesError(f"{path} is damaged: {'no ' if isinstance(error, KeyError) else ''}{error}") from None

    @classmethod
    def _from_checkpoint(cls, tensors: Tensors, config: Any, features: str, architecture: str) -> "Policy":
        own_critic = ("model.critic.",) if config["network"].get("critic", "residual") != "residual" else ()
        model = {name.removeprefix("model."): t for name, t in tensors.items() if not name.startswith(own_critic)}
        view = get_view(features, Rules.from_dict(config["rules"]))
        policy = cls.from_training(view, architecture, bool(config["reward"]["see_score"]), model)
        policy.provenance = {"config": config, "updates": int(tensors["counts"][0])}
        return policy


def _layers(tensors: Tensors, network: str) -> Layers:
    count = (sum(name.startswith(f"{network}.") for name in tensors) + 1) // 2
    return [
        (tensors[f"{network}.{i}.weight"].astype(np.float32), tensors[f"{network}.{i}.bias"].astype(np.float32))
        for i in range(count)
    ]


def _check(network: str, layers: Layers, shapes: Shapes) -> None:
    if len(layers) != len(shapes):
        raise SpadesError(f"the {network} has too few layers")
    for index, ((weight, bias), shape) in enumerate(zip(layers, shapes, strict=True)):
        if weight.shape != shape or bias.shape != shape[:1]:
            raise SpadesError(f"layer {index} of the {network} has the wrong shape")
        if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            raise SpadesError(f"layer {index} of the {network} holds a NaN or an infinity")
