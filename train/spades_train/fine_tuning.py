"""Starting a run from a trained policy, without undoing what that policy knows."""

import hashlib
import re
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import torch

from spades_agents.base import OtherRulesError
from spades_agents.formats.hard_tier import named_policy, shipped_for_table
from spades_agents.formats.policy_file import MAX_BYTES, open_policy
from spades_agents.formats.tensor_file import as_layers, as_tensors, section
from spades_agents.policy.beliefs import CLUES, Reader, Summary
from spades_agents.policy.clues import INPUTS
from spades_agents.policy.layouts import Layers, Names, belief_names, moved, policy_names
from spades_agents.policy.networks import ARCHITECTURES, Network
from spades_agents.policy.policy import Policy
from spades_env import get_view
from spades_env.errors import SpadesError
from spades_env.files import read_file
from spades_env.packed import View
from spades_train.config import Config
from spades_train.networks.built_in import Stack, as_module, load_arrays
from spades_train.networks.checks import sample_games
from spades_train.networks.model import Model
from spades_train.rollout.privileged import judged_features
from spades_train.run.run_folder import Checkpoint, read_checkpoint

_COMMITTED = re.compile(r"git:([0-9a-f]{7,40}):(.+)")
PRUNING_SAMPLE, IDLE = 4000, 0.001
GENTLE = {"learning_rate": 5e-4, "entropy": 0.02, "final_entropy": 0.01}
"""The usual values suit a policy that has everything to learn, and would blur a trained one."""
WHOLE_RETURNS = {"trace_decay": 1.0}
"""A new critic sees only that higher bids score more. A policy that trusted it would bid up without end."""


class Start(NamedTuple):
    policy: Policy
    own: Checkpoint | None
    """Where the policy is a user's network, the run that trained it."""


def _check_hash(name: str, data: bytes, wanted: str | None) -> None:
    if wanted and (found := hashlib.sha256(data).hexdigest()) != wanted:
        raise SpadesError(f"{name} has the hash {found}, which is not init_sha256")


def _from_history(name: re.Match[str], sha256: str | None) -> Policy:
    """From the repository of the working folder, or else the one that this code lies in."""
    commit, path = name.groups()
    for clone in (".", Path(__file__).parent):
        with suppress(OSError, subprocess.CalledProcessError), tempfile.TemporaryDirectory() as folder:
            show = ["git", "cat-file", "blob", f"{commit}:{path}"]
            data = subprocess.run(show, cwd=clone, capture_output=True, check=True).stdout
            _check_hash(path, data, sha256)
            (file := Path(folder, Path(path).name)).write_bytes(data)
            return open_policy(file)
    raise SpadesError(f"git cannot show {path} at {commit}: run this in a clone that has its whole history")


def open_start(config: Config) -> Start:
    """Where the rules have no `hard`, the one for the same table is the start."""
    rules, name, own = config.resolved_rules(), str(config.init), None
    committed = _COMMITTED.fullmatch(name)
    try:
        policy = _from_history(committed, config.init_sha256) if committed else named_policy(name, rules)
    except OtherRulesError:
        if (nearest := shipped_for_table(rules)) is None:
            raise
        policy = nearest
    if not committed:
        _check_hash(name, read_file(str(policy.source), MAX_BYTES), config.init_sha256)
    for option in ("players", "teams", "decks"):
        if getattr(policy.rules, option) != getattr(rules, option):
            raise SpadesError(f"init is a policy for rules with a different number of {option}")
    if not isinstance(policy.scores, Network):
        try:
            own = read_checkpoint(str(policy.source))
        except SpadesError:
            raise SpadesError(
                f"init cannot take weights from ONNX, which {name} is: name its run, or imitate it with ppo.teacher"
            ) from None
        if own.config.network.critic == "residual":
            policy = replace(policy, critic=as_layers(section(own.state, "critic.")))
    if config.variety.inherits and policy.rules != rules:
        raise SpadesError(f"variety.inherits needs the rules that init was trained for ({policy.rules.name})")
    if config.prune:
        policy = pruned(policy)
    return Start(policy, own)


def _starting_view(config: Config, view: View) -> str:
    """The policy's own, if it can show all that the run needs."""
    with suppress(SpadesError):
        if get_view(view.name, config.resolved_rules()).reads_rules or not config.variety.house_rules:
            return view.name
    return "canonical"


def _same_belief(kind: str, policy: Policy) -> bool:
    return isinstance(policy.belief, Reader if kind == CLUES else Summary)


def fine_tuning(config: Config, start: Start) -> Config:
    """With networks at least as large as those of `start`, and careful values for the keys that were left out."""
    policy, asked = start.policy, config.network.model_dump(exclude_unset=True)
    kept: dict[str, Any] = {"view": _starting_view(config, policy.view), "sound_bids": policy.sound_bids}
    kept["endgame"] = policy.endgame * config.reward.see_score
    sizes: dict[str, int] = {}
    kept["belief"] = asked.get("belief", CLUES if isinstance(policy.belief, Reader) else "summary")
    belief = policy.belief.layers if policy.belief and _same_belief(kept["belief"], policy) else []
    for name, layers in (("belief", belief), ("critic", policy.critic)):
        sizes |= {f"{name}_width": len(layers[0][1]), f"{name}_layers": len(layers) - 1} if layers else {}
    if start.own:
        kept |= {role: getattr(start.own.config.network, role) for role in ("policy", "critic")}
    elif isinstance(policy.scores, Network):
        kept["policy"] = policy.scores.architecture
        sizes |= {"width": policy.scores.width, "layers": policy.scores.depth}
    floors = config.network.model_dump() if kept["policy"] == "residual" else asked
    if kept["belief"] == CLUES:
        floors |= {name: asked.get(name, 0) for name in ("belief_width", "belief_layers")}
    network: dict[str, Any] = kept | asked | {name: max(size, floors.get(name, 0)) for name, size in sizes.items()}
    same_kind = ":" in network["policy"] if start.own else network["policy"] == kept["policy"]
    if not same_kind or (network["view"] == "raw") != (policy.view.name == "raw"):
        raise SpadesError(
            f"init is a {kept['policy']} network on {policy.view.name}; another can imitate it with ppo.teacher"
        )

    critic = network.get("critic", "residual")
    has_critic = bool(policy.critic) if critic == "residual" else ":" in kept.get("critic", "")
    careful: dict[str, Any] = GENTLE | ({} if has_critic else WHOLE_RETURNS)
    if config.updates and config.fits_critic_first:
        careful["imitation_updates"] = min(config.ppo.imitation_updates, config.updates // 2)
    return config.changed(network=network, ppo=careful | config.ppo.model_dump(exclude_unset=True))


def _critic_names(view: View) -> Names:
    return list(judged_features(view)), list(map(str, range(view.rules.teams)))


def _grow_into(network: Any, layers: Layers, names: Callable[[View], Names], old: View, new: View) -> None:
    """Takes a residual network that may be narrower, shallower or on another view, and then computes what it does.

    Added units keep their random inputs, and nothing reads them yet. Added layers start near zero.
    """
    if layers[0][0].shape[1] != len(names(old)[0]):
        raise SpadesError("init is damaged: its critic has the wrong number of inputs")
    own = list(network.layers)
    for layer in own[len(layers) - 1 : -1]:
        layer.weight.mul_(0.01)
    for layer, (weight, bias) in zip(
        [*own[: len(layers) - 1], own[-1]], moved(layers, names(old), names(new)), strict=True
    ):
        rows, columns = weight.shape
        layer.weight[:rows] = 0
        layer.weight[:rows, :columns], layer.bias[:rows] = torch.tensor(weight), torch.tensor(bias)


@torch.no_grad()
def start_from(model: Model, start: Start) -> None:
    """Gives a new model, made from the `fine_tuning` config, all that `start` has."""
    policy, network = start.policy, start.policy.scores
    if start.own:
        load_arrays(model.policy, section(start.own.state, "policy."), "network than that of init")
        if ":" in model.settings.critic and ":" in start.own.config.network.critic:
            load_arrays(model.critic, section(start.own.state, "critic."), "critic than that of init")
    elif isinstance(network, Network):
        if network.architecture == "residual":
            _grow_into(model.policy, network.layers, policy_names, policy.view, model.view)
        else:
            load_arrays(model.policy, as_tensors(network.on(model.view).layers), "size of network than that of init")
        if model.shown is not None:  # It acts as if the scores were always those of the opening, and not zeros.
            opening = model.view.observe(sample_games(model.rules, 1)).observation[0] * ~model.shown
            first = cast(Stack, model.policy).layers[0]
            first.bias.add_(
                first.weight @ torch.from_numpy(opening[ARCHITECTURES[network.architecture].columns(model.view)])
            )
    if policy.critic and model.settings.critic == "residual":
        _grow_into(model.critic, policy.critic, _critic_names, policy.view, model.view)
    model.believes = _same_belief(model.settings.belief, policy)
    if model.believes and isinstance(policy.belief, Summary):
        _grow_into(model.belief, policy.belief.layers, belief_names, policy.belief.view, model.view)
    elif model.believes and policy.belief:
        _grow_into(model.belief, policy.belief.layers, lambda _: ([""] * INPUTS, []), model.view, model.view)


@torch.no_grad()
def pruned(start: Policy) -> Policy:
    """Without the layers in which next to no unit ever fires."""
    if not (isinstance(network := start.scores, Network) and network.architecture == "residual"):
        raise SpadesError("prune needs a residual network as init")
    observation = torch.from_numpy(start.view.observe(sample_games(start.rules, PRUNING_SAMPLE)).observation)
    first, *trunk, _ = as_module(network).layers
    hidden, kept = first(observation[:, -first.in_features :]).relu(), []
    for layer, stored in zip(trunk, network.layers[1:-1], strict=True):
        change = layer(hidden).relu()
        if (change > 0).float().mean() >= IDLE:
            hidden = hidden + change
            kept.append(stored)
    return replace(start, scores=Network(start.view, "residual", [network.layers[0], *kept, network.layers[-1]]))
