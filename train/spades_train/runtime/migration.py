"""Checkpoints of version 1, whose optimizer state was numbered, in the names of version 2."""

import itertools
import re

import numpy as np

from spades_agents.neural.tensor_file import Tensors, section
from spades_env.views.canonical.features import STEPS

_ADAM = ("step", "exp_avg", "exp_avg_sq")


def _optimizer_names(state: Tensors, *networks: str) -> list[str]:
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


def from_version_1(state: Tensors) -> Tensors:
    outlook = [f"optimizer.outlook.{'.'.join(name)}" for name in itertools.product(("weight", "bias"), "012", _ADAM)]
    numbered = {
        "optimizer": _optimizer_names(state, "policy", "critic"),
        "belief_optimizer": _optimizer_names(state, "belief"),
        "outlook_learner": ["memory.standings", "memory.winners", "memory.stored", *outlook],
    }
    new = {name: state[f"{part}.{index}"] for part, names in numbered.items() for index, name in enumerate(names)}
    for name, array in state.items():
        if past := re.fullmatch(r"(league\.\d+)\.policy\.(\d+)\.(\w+)", name):  # These were exported policies.
            new[f"{past[1]}.{past[3]}.{past[2]}"] = array * (STEPS if name.endswith(".0.weight") else 1)
        elif name.startswith("model.") or name in ("standing", "counts"):
            new[name] = array
    return new | {"hands_played": np.zeros(len(state["standing"]), np.int64)}
