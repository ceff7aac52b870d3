"""Starting a run from a trained policy, without undoing what that policy knows."""

import hashlib
import math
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
from spades_agents.bots.description import Description
from spades_agents.formats.hard_tier import shipped_for_table
from spades_agents.formats.policy_file import MAX_BYTES, open_policy
from spades_agents.formats.tensor_file import as_layers, as_tensors, section
from spades_agents.policy.beliefs import CLUES, Reader, Summary
from spades_agents.policy.clues import INPUTS
from spades_agents.policy.layouts import Layers, Names, belief_names, moved, policy_names
from spades_agents.policy.networks import ARCHITECTURES, Network
from spades_agents.policy.policy import PLAY_SETTINGS, Policy
from spades_env import Rules, get_view
from spades_env.errors import SpadesError
from spades_env.files import read_file
from spades_env.views.view import View
from spades_train.config import Config
from spades_train.networks.built_in import Stack, as_module, load_arrays
from spades_train.networks.checks import sample_games
from spades_train.networks.model import Model
from spades_train.rollout.privileged import judged_features
from spades_train.run.run_folder import Checkpoint, read_checkpoint

_COMMITTED = re.compile(r"git:([0-9a-f]{7,40}):(.+)")
PRUNING_SAMPLE, IDLE = 4000, 0.001


class Start(NamedTuple):
    """What `init` names."""

    policy: Policy
    own: Checkpoint | None
    """Where the policy is a user's network, the run that trained it."""
    name: str = "init"
    """What a refusal calls it."""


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


def _named_policy(name: str, rules: Rules) -> Policy:
    """The policy of the bot of this name, with the settings in the name. Its rules may be others than `rules`."""
    bot = Description.parse(name)
    if not bot.is_policy:
        raise SpadesError(f"init needs a policy, and {name} is not one: imitate it with ppo.teacher")
    settings = bot.settings.given()
    for key in settings:
        if key not in PLAY_SETTINGS:
            raise SpadesError(f"init takes no {key}, but only what a policy stores: {', '.join(PLAY_SETTINGS)}")
    try:
        policy = bot.stored_policy(rules)
    except OtherRulesError:
        # Where the rules have no `hard`, the one for the same table is the start.
        nearest = shipped_for_table(rules)
        if nearest is None:
            raise
        policy = nearest
    return replace(policy, **settings)


def open_start(config: Config) -> Start:
    rules, name, own = config.resolved_rules(), str(config.init), None
    committed = _COMMITTED.fullmatch(name)
    policy = _from_history(committed, config.init_sha256) if committed else _named_policy(name, rules)
    if not committed:
        _check_hash(name, read_file(str(policy.source), MAX_BYTES), config.init_sha256)
    if not isinstance(policy.scores, Network):
        try:
            own = read_checkpoint(str(policy.source))
        except SpadesError:
            raise SpadesError(
                f"init cannot take weights from ONNX, which {name} is: name its run, or imitate it with ppo.teacher"
            ) from None
        if own.config.network.critic == "residual":
            policy = replace(policy, critic=as_layers(section(own.state, "critic.")))
    return Start(pruned(policy) if config.prune else policy, own)


def check_start(config: Config, start: Start) -> None:
    """Refuses a start that the run's rules or network cannot take over."""
    policy, rules, network = start.policy, config.resolved_rules(), config.network
    for option in ("players", "teams", "decks"):
        if getattr(policy.rules, option) != getattr(rules, option):
            raise SpadesError(f"{start.name} is a policy for rules with a different number of {option}")
    if config.variety.inherits and policy.rules != rules:
        raise SpadesError(f"variety.inherits needs the rules that {start.name} was trained for ({policy.rules.name})")
    kind = _architecture(start)
    same_kind = ":" in network.policy if start.own else network.policy == kind
    same_inputs = (network.view == "raw") == (policy.view.name == "raw")
    if not (same_kind and same_inputs):
        setting = f"network.view = {network.view}" if same_kind else f"network.policy = {network.policy}"
        raise SpadesError(
            f"{start.name} is a {kind} network on {policy.view.name}, which {setting} cannot take over: "
            "a new run can imitate it with ppo.teacher"
        )


def _architecture(start: Start) -> str:
    return start.own.config.network.policy if start.own else cast(Network, start.policy.scores).architecture


def _starting_view(config: Config, view: View) -> str:
    """The policy's own, if it can show all that the run needs."""
    with suppress(SpadesError):
        if get_view(view.name, config.resolved_rules()).reads_rules or not config.variety.house_rules:
            return view.name
    return "canonical"


def _same_belief(kind: str, policy: Policy) -> bool:
    return isinstance(policy.belief, Reader if kind == CLUES else Summary)


def inherited_settings(config: Config, start: Start) -> dict[str, Any]:
    """What a run takes over from `start` unless it says otherwise, apart from the sizes."""
    policy = start.policy
    settings: dict[str, Any] = {
        "network.policy": _architecture(start),
        "network.view": _starting_view(config, policy.view),
        "network.belief": CLUES if isinstance(policy.belief, Reader) else "summary",
    }
    settings |= {f"network.{name}": getattr(policy, name) for name in PLAY_SETTINGS}
    if not config.reward.see_score:
        settings["network.endgame"] = 0
    if start.own:
        settings["network.critic"] = start.own.config.network.critic
    return settings


def inherited_sizes(config: Config, start: Start) -> dict[str, int]:
    """The size of each built-in network of `start` that the run takes over."""
    policy = start.policy
    sizes: dict[str, int] = {}
    if isinstance(policy.scores, Network):
        sizes |= {"network.width": policy.scores.width, "network.layers": policy.scores.depth}
    stacks = {}
    if policy.critic and config.network.critic == "residual":
        stacks["critic"] = policy.critic
    if policy.belief and _same_belief(config.network.belief, policy):
        stacks["belief"] = policy.belief.layers
    for name, layers in stacks.items():
        _, first_bias = layers[0]
        sizes |= {f"network.{name}_width": len(first_bias), f"network.{name}_layers": len(layers) - 1}
    return sizes


def inherits_critic(config: Config, start: Start) -> bool:
    """Whether `start` has a critic of the kind that the run uses."""
    if config.network.critic == "residual":
        return bool(start.policy.critic)
    return start.own is not None and ":" in start.own.config.network.critic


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
    """Gives a new model, whose networks are at least as large, all that `start` has."""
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
def pruned(start: Policy, least_firing: float = IDLE) -> Policy:
    """Without the layers whose units fire less than this share of the time."""
    if not (isinstance(network := start.scores, Network) and network.architecture == "residual"):
        raise SpadesError("prune needs a residual network as init")
    observation = torch.from_numpy(start.view.observe(sample_games(start.rules, PRUNING_SAMPLE)).observation)
    first, *trunk, _ = as_module(network).layers
    hidden, kept = first(observation[:, -first.in_features :]).relu(), []
    for layer, stored in zip(trunk, network.layers[1:-1], strict=True):
        change = layer(hidden).relu()
        if (change > 0).float().mean() >= least_firing:
            hidden = hidden + change
            kept.append(stored)
    return replace(start, scores=Network(start.view, "residual", [network.layers[0], *kept, network.layers[-1]]))


def pruned_to_one_layer(policy: Policy) -> Policy:
    """The least that `pruned` can leave of the policy. A plan counts on no more, since training decides the rest."""
    return pruned(policy, least_firing=math.inf)
