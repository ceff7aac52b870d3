"""Files of earlier releases, made new as they are read. No other module knows that they were old."""

import itertools
import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from spades_agents.formats.tensor_file import VERSIONS, Stored, Tensors, section
from spades_agents.policy.networks import ARCHITECTURES, shown_columns
from spades_env import Rules, get_view

_SCALE = 64
"""Before version 3, a stored residual network read its inputs multiplied by this."""
_ADAM = ("step", "exp_avg", "exp_avg_sq")


def upgraded(stored: Stored) -> Stored:
    if stored.version >= 3:  # Version 4 added `card_conventions`, which is off where it is absent.
        return stored._replace(version=VERSIONS[stored.kind])
    details = {"architecture": "residual"} | stored.details
    details["view"] = details.pop("features")
    if stored.kind == "policy":
        tensors = _plain_weights(stored.tensors, details["architecture"])
        details["networks"] = sorted({name.partition(".")[0] for name in tensors})
    else:
        tensors = _named_state(stored.tensors) if stored.version == 1 else stored.tensors
        tensors, details = _checkpoint(tensors, details)
    return Stored(stored.kind, VERSIONS[stored.kind], tensors, details)


def upgraded_onnx(metadata: dict[str, str], decode: Callable[[str], Tensors]) -> tuple[dict[str, Any], Tensors]:
    """The details and the belief. A graph of version 1 can only be run whole, so it is a network on the raw view."""
    details = {"view": "ladder-1"} | {
        key: json.loads(text) for key, text in metadata.items() if key in ("rules", "view", "endgame")
    }
    belief = section(_plain_weights(decode(metadata["belief"]), None), "belief.") if "belief" in metadata else {}
    return details | {"view": "raw", "belief_view": details["view"]}, belief


def stood_in_for(level: str) -> str:
    """The bot that played a saved game as `hard` or `expert`, under rules that no policy covers."""
    return {"hard": "hard-scripted", "expert": "rollout"}.get(level, level)


def _plain_weights(tensors: Tensors, architecture: str | None) -> Tensors:
    """Also drops the network that estimated the chance of winning."""
    scaled = ("belief.0.weight", "critic.0.weight", *["policy.0.weight"] * (architecture == "residual"))
    return {
        name.replace(".", ".layers.", 1): array * np.float32(_SCALE if name in scaled else 1)
        for name, array in tensors.items()
        if not name.startswith("outlook.")
    }


def _checkpoint(state: Tensors, details: dict[str, Any]) -> tuple[Tensors, dict[str, Any]]:
    config, architecture = details["config"], details["architecture"]
    built_in = ["policy"] * bool(architecture) + ["critic"] * (
        config["network"].get("critic", "residual") == "residual"
    )
    owners = "|".join([*built_in, "belief", *[r"league\.\d+"] * bool(architecture)])
    new = {
        re.sub(
            rf"^((?:optimizer\.)?(?:{owners}))\.(weight|bias)\.(\d+)", r"\1.layers.\3.\2", name.removeprefix("model.")
        ): array
        for name, array in state.items()
        if not name.startswith(("model.outlook.", "optimizer.outlook.", "memory.", "model.believes"))
    }
    if architecture and not config["reward"]["see_score"]:
        view = get_view(details["view"], Rules.from_dict(config["rules"]))
        new["policy.layers.0.weight"] = (
            new["policy.layers.0.weight"] * shown_columns(view)[ARCHITECTURES[architecture].columns(view)]
        )
    return new, details | {
        "config": config | {"network": config["network"] | {"view": details["view"]}},
        "rules": config["rules"],
        "networks": built_in + ["belief"] * bool(state["model.believes"]),
        "provenance": {"config": config, "updates": int(state["counts"][0])},
    }


def _named_state(state: Tensors) -> Tensors:
    """Checkpoints of version 1 numbered the optimizers' state, and kept exported policies as the league."""

    def names(*networks: str) -> list[str]:
        """Muon's momenta came first, and then Adam's state, layer by layer."""
        muon, adam = [], []
        for network in networks:
            last = len(section(state, f"model.{network}.weight.")) - 1
            muon += [f"{network}.weight.{layer}.momentum" for layer in range(last)]
            adam += [
                *(f"{network}.bias.{layer}" for layer in range(last)),
                f"{network}.weight.{last}",
                f"{network}.bias.{last}",
            ]
        return [f"optimizer.{name}" for name in (*muon, *map(".".join, itertools.product(adam, _ADAM)))]

    numbered = {"optimizer": names("policy", "critic"), "belief_optimizer": names("belief")}
    new = {name: state[f"{part}.{index}"] for part, own in numbered.items() for index, name in enumerate(own)}
    for name, array in state.items():
        if past := re.fullmatch(r"(league\.\d+)\.policy\.(\d+)\.(\w+)", name):
            new[f"{past[1]}.{past[3]}.{past[2]}"] = array * (_SCALE if name.endswith(".0.weight") else 1)
        elif name.startswith("model.") or name in ("standing", "counts"):
            new[name] = array
    return new | {"hands_played": np.zeros(len(state["standing"]), np.int64)}
