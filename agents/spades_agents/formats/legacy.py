"""Files of earlier releases, made new as they are read. No other module knows that they were old."""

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
    """A policy or a checkpoint of any version, as one of the newest."""
    # Version 4 added `card_conventions` and the names of features. Both have a meaning where they are absent.
    if stored.version >= 3:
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
    details = {key: json.loads(text) for key, text in metadata.items() if key in ("rules", "view", "endgame")}
    belief_view = details.get("view", "ladder-1")
    belief = {}
    if "belief" in metadata:
        belief = section(_plain_weights(decode(metadata["belief"]), None), "belief.")
    return details | {"view": "raw", "belief_view": belief_view}, belief


def stood_in_for(tier: str) -> str:
    """The bot that played a saved game as `hard` or `expert`, under rules that no policy covers."""
    return {"hard": "hard-scripted", "expert": "rollout"}.get(tier, tier)


def _plain_weights(tensors: Tensors, architecture: str | None) -> Tensors:
    """A policy's tensors, with today's names and no scale. The `outlook`, which guessed who would win, is dropped."""
    scaled = ["belief.0.weight", "critic.0.weight"]
    if architecture == "residual":
        scaled.append("policy.0.weight")
    plain = {}
    for name, array in tensors.items():
        if not name.startswith("outlook."):
            scale = _SCALE if name in scaled else 1
            plain[name.replace(".", ".layers.", 1)] = array * np.float32(scale)
    return plain


def _checkpoint(state: Tensors, details: dict[str, Any]) -> tuple[Tensors, dict[str, Any]]:
    """The tensors and details of a checkpoint of version 2, as they are from version 3 on."""
    config = details["config"]
    architecture = details["architecture"]  # None for a user's network
    networks = ["policy"] if architecture else []
    if config["network"].get("critic", "residual") == "residual":
        networks.append("critic")

    # In a built-in network, `policy.weight.0` is now `policy.layers.0.weight`.
    built_in = [*networks, "belief"]
    if architecture:
        built_in.append(r"league\.\d+")
    old_name = re.compile(rf"^((?:optimizer\.)?(?:{'|'.join(built_in)}))\.(weight|bias)\.(\d+)")
    dropped = ("model.outlook.", "optimizer.outlook.", "memory.", "model.believes")
    tensors = {}
    for name, array in state.items():
        if not name.startswith(dropped):
            tensors[old_name.sub(r"\1.layers.\3.\2", name.removeprefix("model."))] = array

    if architecture and not config["reward"]["see_score"]:
        view = get_view(details["view"], Rules.from_dict(config["rules"]))
        shown = shown_columns(view)[ARCHITECTURES[architecture].columns(view)]
        tensors["policy.layers.0.weight"] = tensors["policy.layers.0.weight"] * shown

    if state["model.believes"]:
        networks.append("belief")
    return tensors, details | {
        "config": config | {"network": config["network"] | {"view": details["view"]}},
        "rules": config["rules"],
        "networks": networks,
        "provenance": {"config": config, "updates": int(state["counts"][0])},
    }


def _optimizer_names(state: Tensors, *networks: str) -> list[str]:
    """The names of what version 1 numbered: Muon's momenta first, and then Adam's state, layer by layer."""
    muon = []
    adam = []
    for network in networks:
        last = len(section(state, f"model.{network}.weight.")) - 1
        muon += [f"{network}.weight.{layer}.momentum" for layer in range(last)]
        parameters = [f"bias.{layer}" for layer in range(last)] + [f"weight.{last}", f"bias.{last}"]
        adam += [f"{network}.{parameter}.{part}" for parameter in parameters for part in _ADAM]
    return [f"optimizer.{name}" for name in muon + adam]


def _named_state(state: Tensors) -> Tensors:
    """The tensors of a checkpoint of version 1, as version 2 has them.

    Version 1 numbered the optimizers' state, and kept exported policies as the league.
    """
    tensors = {}
    for optimizer, networks in (("optimizer", ("policy", "critic")), ("belief_optimizer", ("belief",))):
        for index, name in enumerate(_optimizer_names(state, *networks)):
            tensors[name] = state[f"{optimizer}.{index}"]
    for name, array in state.items():
        in_league = re.fullmatch(r"(league\.\d+)\.policy\.(\d+)\.(\w+)", name)
        if in_league:
            member, layer, part = in_league.groups()
            scale = _SCALE if name.endswith(".0.weight") else 1
            tensors[f"{member}.{part}.{layer}"] = array * scale
        elif name.startswith("model.") or name in ("standing", "counts"):
            tensors[name] = array
    tensors["hands_played"] = np.zeros(len(state["standing"]), np.int64)
    return tensors
