"""Opening any stored policy, and writing one of a built-in architecture. A checkpoint is one with more in it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spades_agents.formats.legacy import upgraded
from spades_agents.formats.tensor_file import (
    VERSIONS,
    Stored,
    Tensors,
    as_layers,
    as_tensors,
    checksum,
    damage_to,
    read_tensors,
    section,
    write_tensors,
)
from spades_agents.policy.beliefs import make_belief
from spades_agents.policy.networks import ARCHITECTURES, Network, check_residual
from spades_agents.policy.policy import PLAY_SETTINGS, Policy
from spades_env import Rules, get_view
from spades_env.errors import LaterVersionError, SpadesError, brief, import_extra
from spades_env.files import FilePath, as_path, read_file, write_file
from spades_env.views.view import VIEWS

MAX_BYTES = 512 << 20
SUFFIXES = (".safetensors", ".onnx")


def read_stored(path: FilePath, kinds: Sequence[str] = tuple(VERSIONS), max_bytes: int = MAX_BYTES) -> Stored:
    stored = read_tensors(path, kinds, max_bytes)
    with damage_to(path):
        return upgraded(stored)


def policy_in(path: FilePath) -> Path:
    """The file itself, or the policy in a run's folder."""
    inside = [as_path(path) / f"policy{suffix}" for suffix in SUFFIXES]
    return next(filter(os.path.exists, inside), inside[0]) if os.path.isdir(path) else as_path(path)


def open_policy(path: FilePath) -> Policy:
    """From a safetensors file, an ONNX file, a checkpoint or a run's folder."""
    path = policy_in(path)
    stored = None if path.suffix.lower() == ".onnx" else read_stored(path)
    # A checkpoint of a user's network plays from the ONNX file beside it.
    if stored is None or stored.details.get("architecture", "") is None:
        path = path if stored is None else path.with_suffix(".onnx")
        policy = onnx_format().read_onnx(read_file(path, MAX_BYTES), str(path))
    else:
        with damage_to(path):
            policy = _built_in(path, stored.tensors, stored.details)
    return replace(policy, source=os.path.abspath(path))


def onnx_format() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return import_extra("spades_agents.formats.onnx_file", "onnx")


def _built_in(path: Path, tensors: Tensors, details: dict[str, Any]) -> Policy:
    name, architecture = details["view"], details["architecture"]
    if name not in tuple(VIEWS) or architecture not in tuple(ARCHITECTURES):
        raise LaterVersionError(f"{path} has the view {brief(name)} and the network {brief(architecture)}")
    view = get_view(name, Rules.from_dict(details["rules"]))
    layers = {network: as_layers(section(tensors, f"{network}.")) for network in details["networks"]}
    if critic := layers.get("critic", []):  # Only the trainer knows how many inputs it should have.
        check_residual("critic", critic, critic[0][0].shape[1], view.rules.teams)
    policy = Policy(
        view,
        Network(view, architecture, layers["policy"]),
        view.rules,
        belief=make_belief(details.get("belief_view", view.slotted.name), view.rules, layers["belief"])
        if "belief" in layers
        else None,
        critic=critic,
        provenance=dict(details["provenance"]),
        **{key: details[key] for key in ("covers", *PLAY_SETTINGS) if key in details},
    )
    if policy.covers and not view.reads_rules:
        raise SpadesError(f"no policy on the {name} view covers other rules")
    return hashed(policy)


def hashed(policy: Policy) -> Policy:
    """With the hash of the weights that play. A checkpoint and the policy exported from it have the same."""
    return replace(policy, sha256=checksum(as_stored(replace(policy, critic=[]))[0]))


def as_stored(policy: Policy) -> tuple[Tensors, dict[str, Any]]:
    """The tensors of its built-in networks, and its details."""
    network = policy.scores if isinstance(policy.scores, Network) else None
    layers = {
        "policy": network and network.layers,
        "belief": policy.belief and policy.belief.layers,
        "critic": policy.critic,
    }
    networks = {name: as_tensors(own) for name, own in layers.items() if own}
    details = {key: getattr(policy, key) for key in ("covers", *PLAY_SETTINGS, "provenance")}
    details |= {"rules": policy.rules.to_dict(), "view": policy.view.name, "networks": list(networks)}
    details |= {"belief_view": policy.belief.reads} if policy.belief else {}
    tensors = {f"{network}.{name}": tensor for network, own in networks.items() for name, tensor in own.items()}
    return tensors, details | {"architecture": network and network.architecture}


def suffix_of(policy: Policy) -> str:
    return ".safetensors" if isinstance(policy.scores, Network) else ".onnx"


def save_policy(policy: Policy, path: FilePath) -> None:
    """In the format that `suffix_of` names."""
    if isinstance(policy.scores, Network):
        write_tensors(path, "policy", *as_stored(policy))
    else:
        write_file(path, onnx_format().onnx_bytes(policy))
