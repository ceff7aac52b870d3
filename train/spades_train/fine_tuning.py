"""Starting a stage from a trained policy, without undoing what that policy knows.

`open_start` finds the policy that `init` names, and `check_start` refuses one that the stage cannot take over. The
`inherited_*` functions give the settings that follow from it. `start_from` then copies its weights into the stage's new
networks, which may be wider, deeper or on another view, so that they begin by computing what the policy did.
"""

import hashlib
import math
import re
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import torch

from spades_agents.base import OtherRulesError
from spades_agents.bots.description import Description
from spades_agents.formats.hard_tier import HARD_NAMES, shipped_for_table
from spades_agents.formats.policy_file import MAX_BYTES, open_policy
from spades_agents.formats.tensor_file import as_layers, as_tensors, section
from spades_agents.policy.beliefs import CLUES, Reader, Summary
from spades_agents.policy.clues import INPUTS
from spades_agents.policy.coverage import Coverage, widened
from spades_agents.policy.layouts import Layers, Names, belief_names, moved, policy_names
from spades_agents.policy.networks import ARCHITECTURES, Network
from spades_agents.policy.policy import PLAY_SETTINGS, Policy
from spades_env import Rules, get_view
from spades_env.errors import SpadesError
from spades_env.files import read_file
from spades_env.views.view import VIEWS, View
from spades_train.config import Config, is_own_code
from spades_train.networks.built_in import Stack, as_module, load_arrays
from spades_train.networks.checks import sample_games
from spades_train.networks.model import Model, training_view
from spades_train.overlay import FlatSettings
from spades_train.rollout.privileged import judged_features
from spades_train.rollout.recorded import is_record, read_teacher
from spades_train.run.run_folder import Checkpoint, read_checkpoint

PRUNING_POSITIONS = 4000
"""The positions on which `prune` measures how often each layer fires."""
LEAST_FIRING = 0.001
"""`prune` drops a layer whose units fire less than this share of the time."""
ADDED_LAYER_SCALE = 0.01
"""An added residual layer starts with its random weights scaled by this, so that it adds next to nothing."""

_IN_GIT_HISTORY = re.compile(r"git:(?P<commit>[0-9a-f]{7,40}):(?P<path>.+)")


class Start(NamedTuple):
    """The trained policy that a stage starts from: what `init` names, or the result of the stage before."""

    policy: Policy
    checkpoint: Checkpoint | None
    """Where the policy is a user's network, whose ONNX gives no weights back: that of the run which trained it."""
    name: str = "init"
    """What a refusal calls it."""


def open_start(config: Config) -> Start:
    """The start that the config's `init` names, checked against `init_sha256`, and pruned if `prune` says so."""
    name = str(config.init)
    in_history = _IN_GIT_HISTORY.fullmatch(name)
    if in_history:
        policy = _policy_from_history(in_history["commit"], in_history["path"], config.init_sha256)
    else:
        policy = _named_policy(name, config.resolved_rules())
        _check_hash(name, read_file(str(policy.source), MAX_BYTES), config.init_sha256)

    checkpoint = None
    if not isinstance(policy.scores, Network):
        checkpoint = _checkpoint_beside(policy, name)
        if checkpoint.config.network.critic == "residual":
            policy = replace(policy, critic=as_layers(section(checkpoint.state, "critic.")))
    if config.prune:
        policy = pruned(policy)
    return Start(policy, checkpoint)


def _named_policy(name: str, rules: Rules) -> Policy:
    """The policy of the bot of this name, with the settings in the name. Its rules may be others than `rules`."""
    bot = Description.parse(name)
    if not (isinstance(bot.player, Policy) or bot.player in HARD_NAMES):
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


def _policy_from_history(commit: str, path: str, sha256: str | None) -> Policy:
    """From the repository of the working folder, or else from the one that this code lies in."""
    command = ["git", "cat-file", "blob", f"{commit}:{path}"]
    for clone in (".", Path(__file__).parent):
        with suppress(OSError, subprocess.CalledProcessError), tempfile.TemporaryDirectory() as folder:
            data = subprocess.run(command, cwd=clone, capture_output=True, check=True).stdout
            _check_hash(path, data, sha256)
            file = Path(folder, Path(path).name)
            file.write_bytes(data)
            return open_policy(file)
    raise SpadesError(f"git cannot show {path} at {commit}: run this in a clone that has its whole history")


def _check_hash(name: str, data: bytes, expected: str | None) -> None:
    if expected is None:
        return
    actual = hashlib.sha256(data).hexdigest()
    if actual != expected:
        raise SpadesError(f"{name} has the hash {actual}, which is not init_sha256")


def _checkpoint_beside(policy: Policy, name: str) -> Checkpoint:
    try:
        return read_checkpoint(str(policy.source))
    except SpadesError:
        raise SpadesError(
            f"init cannot take weights from ONNX, which {name} is: name its run, or imitate it with ppo.teacher"
        ) from None


def check_start(config: Config, start: Start) -> None:
    """Refuses a start that the stage's rules or network cannot take over."""
    policy = start.policy
    rules = config.resolved_rules()
    for option in ("players", "teams", "decks"):
        if getattr(policy.rules, option) != getattr(rules, option):
            raise SpadesError(f"{start.name} is a policy for rules with a different number of {option}")

    network = config.network
    supports_other_rules = policy.covers or policy.rules != rules
    if config.variety.inherits and supports_other_rules and not VIEWS[network.view].reads_rules:
        raise SpadesError(f"variety.inherits needs a view that shows the rules, which {network.view} does not")
    architecture = _architecture(start)
    if start.checkpoint and not is_own_code(architecture):
        raise SpadesError(
            f"{start.name} is a module that its method exported, which no network can take over: "
            "a new run can imitate it with ppo.teacher"
        )
    # A user's factory may have moved, so any will do here. Its weights must still fit when they are loaded.
    same_architecture = is_own_code(network.policy) if start.checkpoint else network.policy == architecture
    # Weights move between any two views by the names of their features, except to or from the raw one.
    same_inputs = (network.view == "raw") == (policy.view.name == "raw")
    if not (same_architecture and same_inputs):
        setting = f"network.view = {network.view}" if same_architecture else f"network.policy = {network.policy}"
        raise SpadesError(
            f"{start.name} is a {architecture} network on {policy.view.name}, which {setting} cannot take over: "
            "a new run can imitate it with ppo.teacher"
        )
    if start.checkpoint and network.view == policy.view.name:
        _check_same_features(start, training_view(config))


def _check_same_features(start: Start, view: View) -> None:
    """Nothing says which weights of a user's network read which feature, so none can be added or left out."""
    differing = set(view.feature_names) ^ set(start.policy.view.feature_names)
    if differing:
        raise SpadesError(
            f"{start.name} is your own network, whose inputs cannot change, and these rules differ in the feature "
            f"{min(differing)}: train a new one, or start from a built-in network"
        )


def _architecture(start: Start) -> str:
    """The value of `network.policy` that made the start's network."""
    if start.checkpoint:
        return start.checkpoint.config.network.policy
    return cast(Network, start.policy.scores).architecture


def inherited_settings(config: Config, start: Start) -> FlatSettings:
    """What a stage takes over from `start` unless it says otherwise, apart from the sizes."""
    policy = start.policy
    settings: FlatSettings = {
        "network.policy": _architecture(start),
        "network.view": _starting_view(config, policy.view),
        "network.belief": CLUES if isinstance(policy.belief, Reader) else "summary",
    }
    settings |= {f"network.{name}": getattr(policy, name) for name in PLAY_SETTINGS}
    if not config.reward.see_score:
        settings["network.endgame"] = 0  # Search needs a policy that sees the score.
    if start.checkpoint:
        settings["network.critic"] = start.checkpoint.config.network.critic
    return settings


def _starting_view(config: Config, view: View) -> str:
    """The name of the start's view if that can show all that the stage needs, and otherwise the canonical one's."""
    try:
        view_of_rules = get_view(view.name, config.resolved_rules())
    except SpadesError:
        return "canonical"
    if _meets_other_rules(config) and not view_of_rules.reads_rules:
        return "canonical"
    return view.name


def _meets_other_rules(config: Config) -> bool:
    """Whether the stage learns from games under rules that are not its own."""
    if config.variety.house_rules:
        return True
    return is_record(config.ppo.teacher) and list(read_teacher(config.ppo).all_rules) != [config.resolved_rules()]


def inherited_coverage(policy: Policy, rules: Rules) -> Coverage:
    """What a policy for `rules` must cover to support all that `policy` does, as far as its network can."""
    covers = widened(policy.covers, rules, [policy.rules])
    if isinstance(covers.get("tricks"), list):
        # A network has an output for each bid of its own rules, and none for a higher one.
        least, _ = covers["tricks"]
        covers["tricks"] = [min(least, rules.tricks), rules.tricks]
    return covers


def inherited_sizes(config: Config, start: Start) -> dict[str, int]:
    """The width and the depth of each built-in network of `start` that the stage takes over."""
    policy = start.policy
    sizes: dict[str, int] = {}
    if isinstance(policy.scores, Network):
        sizes |= {"network.width": policy.scores.width, "network.layers": policy.scores.depth}
    if policy.critic and config.network.critic == "residual":
        sizes |= _sizes_of("critic", policy.critic)
    if policy.belief and _has_belief(policy, config.network.belief):
        sizes |= _sizes_of("belief", policy.belief.layers)
    return sizes


def _sizes_of(network: str, layers: Layers) -> dict[str, int]:
    _, first_bias = layers[0]
    hidden_layers = len(layers) - 1
    return {f"network.{network}_width": len(first_bias), f"network.{network}_layers": hidden_layers}


def _has_belief(policy: Policy, kind: str) -> bool:
    """Whether the policy has a belief of the kind that `network.belief` names."""
    return isinstance(policy.belief, Reader if kind == CLUES else Summary)


def inherits_critic(config: Config, start: Start) -> bool:
    """Whether `start` has a critic of the kind that the stage uses."""
    if config.network.critic == "residual":
        return bool(start.policy.critic)
    return start.checkpoint is not None and is_own_code(start.checkpoint.config.network.critic)


@torch.no_grad()
def start_from(model: Model, start: Start) -> None:
    """Gives a new model, whose networks are at least as large, all that `start` has."""
    _take_policy(model, start)
    _take_critic(model, start)
    _take_belief(model, start.policy)


def _take_policy(model: Model, start: Start) -> None:
    if start.checkpoint:
        load_arrays(model.policy, section(start.checkpoint.state, "policy."), "network than that of init")
        return
    network = cast(Network, start.policy.scores)
    if network.architecture == "residual":
        _grow_into(model.policy, network.layers, policy_names(start.policy.view), policy_names(model.view))
    else:
        load_arrays(model.policy, as_tensors(network.on(model.view).layers), "size of network than that of init")
    _make_up_for_hidden_scores(model, network.architecture)


def _make_up_for_hidden_scores(model: Model, architecture: str) -> None:
    """A policy that may not see the score is fed zeros for it. Its bias makes it act as at a game's opening instead."""
    if model.shown is None:
        return
    opening = model.view.observe(sample_games(model.rules, 1)).observation[0]
    hidden_features = opening * ~model.shown
    hidden_inputs = hidden_features[ARCHITECTURES[architecture].columns(model.view)]
    first_layer = cast(Stack, model.policy).layers[0]
    first_layer.bias.add_(first_layer.weight @ torch.from_numpy(hidden_inputs))


def _take_critic(model: Model, start: Start) -> None:
    policy = start.policy
    checkpoint = start.checkpoint
    if model.settings.critic == "residual":
        if policy.critic:
            _grow_into(model.critic, policy.critic, _critic_names(policy.view), _critic_names(model.view))
    elif checkpoint and is_own_code(checkpoint.config.network.critic):
        load_arrays(model.critic, section(checkpoint.state, "critic."), "critic than that of init")


def _critic_names(view: View) -> Names:
    """The names of the critic's inputs, and of its outputs, which are the teams."""
    return list(judged_features(view)), [str(team) for team in range(view.rules.teams)]


def _take_belief(model: Model, policy: Policy) -> None:
    belief = policy.belief
    model.believes = _has_belief(policy, model.settings.belief)
    if belief is None or not model.believes:
        return
    if isinstance(belief, Summary):
        _grow_into(model.belief, belief.layers, belief_names(belief.view), belief_names(model.view))
    else:
        # The clues are the same in every view, so no input moves.
        unnamed: Names = ([""] * INPUTS, [])
        _grow_into(model.belief, belief.layers, unnamed, unnamed)


def _grow_into(network: Any, layers: Layers, old_names: Names, new_names: Names) -> None:
    """Makes a residual `network` compute what `layers` do, though they may be narrower, fewer or on another view.

    Inputs and outputs are matched by their names. Added units keep their random inputs, and nothing reads them yet.
    Added layers come last before the output, and start near zero.
    """
    old_inputs, _ = old_names
    first_weight, _ = layers[0]
    if first_weight.shape[1] != len(old_inputs):
        raise SpadesError("init is damaged: its critic has the wrong number of inputs")

    *hidden_layers, output_layer = network.layers
    old_depth = len(layers) - 1
    for added_layer in hidden_layers[old_depth:]:
        added_layer.weight.mul_(ADDED_LAYER_SCALE)
    targets = [*hidden_layers[:old_depth], output_layer]
    for target, (weight, bias) in zip(targets, moved(layers, old_names, new_names), strict=True):
        rows, columns = weight.shape
        target.weight[:rows] = 0
        target.weight[:rows, :columns] = torch.tensor(weight)
        target.bias[:rows] = torch.tensor(bias)


@torch.no_grad()
def pruned(policy: Policy, least_firing: float = LEAST_FIRING) -> Policy:
    """The policy without the residual layers whose units fire less than this share of the time."""
    network = policy.scores
    if not (isinstance(network, Network) and network.architecture == "residual"):
        raise SpadesError("prune needs a residual network as init")
    games = sample_games(policy.rules, PRUNING_POSITIONS)
    observation = torch.from_numpy(policy.view.observe(games).observation)

    input_module, *residual_modules, _ = as_module(network).layers
    input_layer, *residual_layers, output_layer = network.layers
    hidden = input_module(observation[:, -input_module.in_features :]).relu()
    firing_layers = []
    for module, layer in zip(residual_modules, residual_layers, strict=True):
        change = module(hidden).relu()
        if (change > 0).float().mean() >= least_firing:
            hidden = hidden + change
            firing_layers.append(layer)
    return replace(policy, scores=Network(policy.view, "residual", [input_layer, *firing_layers, output_layer]))


def pruned_to_one_layer(policy: Policy) -> Policy:
    """The least that `pruned` can leave of the policy. A plan counts on no more, since training decides the rest."""
    return pruned(policy, least_firing=math.inf)
