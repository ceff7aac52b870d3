"""From a torch module to a policy file, and back."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch
from torch import nn

from spades_agents.formats.hard_tier import named_policy
from spades_agents.formats.policy_file import onnx_format, save_policy
from spades_agents.formats.tensor_file import section
from spades_agents.policy.networks import Network, shown_columns
from spades_agents.policy.policy import Policy
from spades_env import Rules, get_view
from spades_env.core.rules import RulesLike
from spades_env.errors import SpadesError, flag, function, import_extra, instance
from spades_env.files import FilePath, as_path
from spades_env.views.view import View
from spades_train.networks.built_in import as_module, load_arrays
from spades_train.networks.checks import Factory, Spec, check_outputs, frozen_copy, make_module, sample_games
from spades_train.networks.model import Masked, training_view
from spades_train.run.run_folder import read_checkpoint


def new_exporter() -> Any:
    """An `Exporter`, which is imported only now because it needs the `onnx` extra."""
    import_extra("onnxscript", "onnx")
    onnx_format()
    return import_extra("spades_train.export.onnx_file", "onnx").Exporter()


def export_module(
    module: nn.Module, path: FilePath, rules: RulesLike = "standard", view: str = "canonical", force: bool = False
) -> Path:
    """Writes a torch module as an ONNX policy, and returns the file's path.

    Args:
        module: From (batch, features) to (batch, actions) scores, on any device. It is left as it is.
        path: A file that ends in `.onnx`.
        rules: The rules that the policy plays.
        view: The view whose features the module reads, and whose actions it scores.
        force: Replace a file that is already at `path`. Without it, that is refused.
    """
    rules = Rules.load(rules)
    shown = get_view(view, rules)
    path = as_path(path)
    if path.suffix.lower() != ".onnx":
        raise SpadesError(f"a module is exported to a file that ends in .onnx, not {path.name}")
    if not flag("force", force) and os.path.lexists(path):
        raise SpadesError(f"{path} exists: choose another path, or replace it with force=True")
    network = Masked(frozen_copy(instance("module", module, nn.Module))).eval()
    spec = getattr(module, "spec", None)
    if isinstance(spec, Spec):
        trained_view = get_view(spec.view, spec.rules)
        if trained_view.shows(shown):  # It may have been trained across house rules, with all their actions.
            shown = trained_view
    sample = torch.from_numpy(shown.observe(sample_games(rules, 5)).observation)
    with torch.device("cpu"), torch.no_grad():
        check_outputs("policy", network.policy, sample, shown.actions)
    save_policy(new_exporter().export(network, Policy(shown, network.scores, rules)), path)
    return path


def as_onnx(policy: Policy) -> Policy:
    """The policy with an ONNX graph as its scoring function, for the rules that it is under."""
    if not isinstance(policy.scores, Network):
        return policy
    with torch.device("cpu"):
        network = frozen_copy(as_module(policy.scores))
    return cast(Policy, new_exporter().export(network, replace(policy, covers={})))


def load_module(name: FilePath, rules: RulesLike | None = None, policy: Factory | None = None) -> nn.Module:
    """A stored policy as an ordinary module in eval mode, with its `spec`.

    Args:
        name: `hard`, `hard-shipped`, a policy file or a run's folder.
        rules: The rules to lay the module out for. By default they are the policy's own, or `standard` for `hard`.
        policy: For a run that trained a network of your own, the factory that makes that network.
    """
    if rules is None:
        stored = named_policy(name, Rules())
    else:
        rules = Rules.load(rules)
        stored = named_policy(name, rules).under(rules)
    if policy is not None:
        function("policy", policy)

    module: Any
    if isinstance(stored.scores, Network):
        if policy is not None:
            raise SpadesError(f"{name} is a built-in network, which takes no policy=")
        view = get_view(stored.view.name, stored.rules)
        module = as_module(stored.scores.on(view))
    elif policy is None:
        needs = "needs the run that trained it, and its factory as policy="
        raise SpadesError(f"{name} is a network of your own, which {needs}")
    else:
        module, view = _users_module(name, policy)
    module.spec = Spec.of(view)
    return cast(nn.Module, module.eval())


def _users_module(run: FilePath, factory: Factory) -> tuple[nn.Module, View]:
    """A user's network with the weights of the run's newest checkpoint, and the view that it was trained on."""
    checkpoint = read_checkpoint(run)
    config = checkpoint.config
    view = training_view(config)
    with torch.random.fork_rng([]), torch.no_grad():
        module = make_module("policy", config.network.policy, factory, Spec.of(view)).eval()
        check_outputs("policy", module, torch.zeros(2, view.size), view.actions)  # Lazy layers take their sizes.
    load_arrays(module, section(checkpoint.state, "policy."), "network")
    if not config.reward.see_score:
        module = Masked(module, shown_columns(view))
    return module, view
