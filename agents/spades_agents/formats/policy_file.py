"""Opening any stored policy, and writing one of a built-in architecture. A checkpoint is one with more in it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spades_agents.formats.feature_names import belief_inputs, matched, matched_belief, policy_inputs, view_with
from spades_agents.formats.legacy import upgraded
from spades_agents.formats.tensor_file import (
    VERSIONS,
    Stored,
    Tensors,
    as_layers,
    as_tensors,
    checksum,
    damage_to,
    prefixed,
    read_tensors,
    section,
    write_tensors,
)
from spades_agents.policy.networks import ARCHITECTURES, Network, check_residual
from spades_agents.policy.policy import PLAY_SETTINGS, Policy
from spades_env import Rules
from spades_env.errors import LaterVersionError, SpadesError, brief, import_extra
from spades_env.files import FilePath, as_path, read_file, write_file
from spades_env.views.view import VIEWS

MAX_BYTES = 512 << 20
SUFFIXES = (".safetensors", ".onnx")
STORED_FIELDS = ("covers", *PLAY_SETTINGS)
"""The fields of a policy that every format stores as they are."""


def read_stored(path: FilePath, kinds: Sequence[str] = tuple(VERSIONS), max_bytes: int = MAX_BYTES) -> Stored:
    """A safetensors file of one of these kinds, brought up to the newest version."""
    stored = read_tensors(path, kinds, max_bytes)
    with damage_to(path):
        return upgraded(stored)


def policy_in(path: FilePath) -> Path:
    """The file itself, or the policy in a run's folder."""
    path = as_path(path)
    if not os.path.isdir(path):
        return path
    candidates = [path / f"policy{suffix}" for suffix in SUFFIXES]
    return next(filter(os.path.exists, candidates), candidates[0])


def open_policy(path: FilePath) -> Policy:
    """The policy in a safetensors file, an ONNX file, a checkpoint or a run's folder."""
    path = policy_in(path)
    if path.suffix.lower() == ".onnx":
        return _open_onnx(path)
    stored = read_stored(path)
    is_users_network = stored.details.get("architecture", "") is None
    if is_users_network:  # Its checkpoint plays from the ONNX file beside it.
        return _open_onnx(path.with_suffix(".onnx"))
    with damage_to(path):
        policy = _built_in(path, stored.tensors, stored.details)
    return replace(policy, source=os.path.abspath(path))


def _open_onnx(path: Path) -> Policy:
    policy: Policy = onnx_format().read_onnx(read_file(path, MAX_BYTES), str(path))
    return replace(policy, source=os.path.abspath(path))


def onnx_format() -> Any:
    """The module `onnx_file`, which is imported only now because it needs the `onnx` extra."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return import_extra("spades_agents.formats.onnx_file", "onnx")


def _built_in(path: Path, tensors: Tensors, details: dict[str, Any]) -> Policy:
    view_name = details["view"]
    architecture = details["architecture"]
    if view_name not in tuple(VIEWS) or architecture not in tuple(ARCHITECTURES):
        raise LaterVersionError(f"{path} has the view {brief(view_name)} and the network {brief(architecture)}")
    rules = Rules.from_dict(details["rules"])
    layers = {network: as_layers(section(tensors, f"{network}.")) for network in details["networks"]}

    stored_inputs = details.get("feature_names")
    view = view_with(view_name, rules, stored_inputs)
    inputs = policy_inputs(view, architecture)
    network = Network(view, architecture, matched(layers["policy"], stored_inputs, inputs))

    belief = None
    if "belief" in layers:
        reads = details.get("belief_view", view.canonical.name)
        belief = matched_belief(reads, rules, layers["belief"], details.get("belief_feature_names"))

    # Only the trainer knows a critic's inputs, so one that was trained beside other columns cannot be matched.
    critic = layers.get("critic", []) if stored_inputs in (None, inputs) else []
    if critic:
        first_weight, _ = critic[0]
        check_residual("critic", critic, first_weight.shape[1], rules.teams)

    fields = {key: details[key] for key in STORED_FIELDS if key in details}
    policy = Policy(
        view, network, rules, belief=belief, critic=critic, provenance=dict(details["provenance"]), **fields
    )
    if policy.covers and not view.reads_rules:
        raise SpadesError(f"no policy on the {view_name} view covers other rules")
    return hashed(policy)


def hashed(policy: Policy) -> Policy:
    """The policy with the hash of the weights that play. A checkpoint and the policy exported from it have the same."""
    tensors, _ = as_stored(replace(policy, critic=[]))
    return replace(policy, sha256=checksum(tensors))


def as_stored(policy: Policy) -> tuple[Tensors, dict[str, Any]]:
    """The tensors of a policy's built-in networks, and its details."""
    details = {key: getattr(policy, key) for key in (*STORED_FIELDS, "provenance")}
    details |= {"rules": policy.rules.to_dict(), "view": policy.view.name, "architecture": None}
    networks = {}
    if isinstance(policy.scores, Network):
        networks["policy"] = policy.scores.layers
        details["architecture"] = policy.scores.architecture
        details["feature_names"] = policy_inputs(policy.scores.view, policy.scores.architecture)
    if policy.belief:
        networks["belief"] = policy.belief.layers
        details["belief_view"] = policy.belief.reads
        details["belief_feature_names"] = belief_inputs(policy.belief)
    if policy.critic:
        networks["critic"] = policy.critic
    details["networks"] = list(networks)

    tensors: Tensors = {}
    for name, layers in networks.items():
        tensors |= prefixed(as_tensors(layers), f"{name}.")
    return tensors, details


def suffix_of(policy: Policy) -> str:
    """The suffix of the format that holds this policy: safetensors for a built-in network, and otherwise ONNX."""
    return ".safetensors" if isinstance(policy.scores, Network) else ".onnx"


def save_policy(policy: Policy, path: FilePath) -> None:
    """Writes a policy in the format that `suffix_of` names."""
    if isinstance(policy.scores, Network):
        write_tensors(path, "policy", *as_stored(policy))
    else:
        write_file(path, onnx_format().onnx_bytes(policy))
