"""Exporting a module that was trained elsewhere, and a stored policy."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from spades_agents.neural.foreign_policy import search_metadata
from spades_agents.neural.policy import Policy
from spades_env.core.rules import RulesLike
from spades_env.errors import SpadesError, import_extra, instance
from spades_env.files import FilePath, as_path
from spades_env.views.view import View, get_view
from spades_train.networks.built_in import policy_module
from spades_train.networks.checks import check_outputs, sample_games
from spades_train.networks.replica import Acting, frozen_copy


def new_exporter(view: View, sound_bids: bool = False, metadata: dict[str, str] | None = None) -> Any:
    import_extra("onnxscript", "onnx")
    return import_extra("spades_train.export.onnx_file", "onnx").Exporter(view, sound_bids, metadata or {})


def export_module(module: nn.Module, path: FilePath, rules: RulesLike = "standard", view: str = "canonical") -> Path:
    """Writes a module from (batch, features) to (batch, actions) as an ONNX policy. The module is left as it is."""
    shown, path = get_view(view, rules), as_path(path)
    if path.suffix.lower() != ".onnx":
        raise SpadesError(f"a module is exported to a file that ends in .onnx, not {path.name}")
    network = frozen_copy(instance("module", module, nn.Module))
    with torch.no_grad():
        check_outputs(
            "policy", network, torch.from_numpy(shown.observe(sample_games(shown.rules, 5)).observation), shown.actions
        )
    new_exporter(shown).export(Acting(network, None).eval()).save(path)
    return path


def export_onnx(policy: Policy, path: FilePath) -> None:
    network = Acting(frozen_copy(policy_module(policy)), None).eval()
    new_exporter(policy.view, policy.sound_bids, search_metadata(policy)).export(network).save(as_path(path))
