"""Starting a run from a trained policy, without undoing what that policy knows."""

import dataclasses

import torch

from spades_agents.hard_tier import find_hard, open_policy, policy_path, shipped_for_table
from spades_agents.neural.architectures import ARCHITECTURES, Layers
from spades_agents.neural.layouts import Names, belief_names, moved, policy_names
from spades_agents.neural.policy import Policy
from spades_env.core.rules import Rules
from spades_env.errors import SpadesError
from spades_env.views.canonical.features import STEPS
from spades_env.views.view import View, fits_ladder
from spades_train.config import Config
from spades_train.networks.built_in import Stack, policy_module, relu_layer
from spades_train.networks.checks import sample_games
from spades_train.networks.model import Model
from spades_train.rollout.secrets import judged_features

PRUNING_SAMPLE, IDLE = 4000, 0.001
GENTLE = {"learning_rate": 5e-4, "entropy": 0.02, "final_entropy": 0.01}
"""The usual values suit a policy that has everything to learn, and would blur a trained one."""
WHOLE_RETURNS = {"trace_decay": 1.0}
"""A new critic sees only that higher bids score more. A policy that trusted it would bid up without end."""


def starting_policy(name: str, rules: Rules) -> Policy:
    """Where these rules have no `hard`, the one for the same table is the start."""
    nearest = shipped_for_table(rules) if name.strip().lower() == "hard" and not find_hard(rules) else None
    path = nearest or policy_path(name, rules)
    if path.suffix.lower() == ".onnx" or not isinstance(start := open_policy(path), Policy):
        raise SpadesError(f"init cannot take weights from ONNX, which {path} is: imitate it with ppo.teacher")
    for option in ("players", "teams", "decks", *["tricks"] * (start.architecture != "residual")):
        if getattr(start.rules, option) != getattr(rules, option):
            raise SpadesError(f"init is a policy for rules with a different number of {option}")
    return start


def fine_tuning(config: Config, start: Policy) -> Config:
    """The config with networks at least as large as those of `start`, and careful values for the keys it left out."""
    given = {"": start.layers, "belief_": start.belief, "critic_": start.critic}
    sizes = {f"{name}width": len(layers[0][1]) for name, layers in given.items() if layers}
    sizes |= {f"{name}layers": len(layers) - 1 for name, layers in given.items() if layers}
    sizes["layers"] = len(start.layers) - ARCHITECTURES[start.architecture].other_layers
    asked = config.network.model_dump(exclude_unset=True)
    if start.architecture == "residual":
        sizes = {name: max(size, getattr(config.network, name)) for name, size in sizes.items()}
    else:
        sizes = {name: max(size, asked.get(name, 0)) for name, size in sizes.items()}
    view = start.features if start.features != "ladder-1" or fits_ladder(config.resolved_rules()) else "canonical"
    view = "canonical" if config.variety.house_rules else view
    kept = {"sound_bids": start.sound_bids, "endgame": start.endgame * config.reward.see_score}
    network = {"policy": start.architecture, "view": view} | kept | asked | sizes
    if network["policy"] != start.architecture or (network["view"] == "raw") != (view == "raw"):
        raise SpadesError(
            f"init is a {start.architecture} network on the {view} view; another can imitate it with ppo.teacher"
        )
    careful = GENTLE if start.critic and network.get("critic", "residual") == "residual" else GENTLE | WHOLE_RETURNS
    return config.changed(network=network, ppo=careful | config.ppo.model_dump(exclude_unset=True))


def _names(view: View) -> dict[str, Names]:
    critic = list(judged_features(view)), list(map(str, range(view.rules.teams)))
    return {"policy": policy_names(view), "belief": belief_names(view), "critic": critic}


def _grow_into(network: Stack, layers: Layers, old: Names, new: Names) -> None:
    """Takes a residual network that may be narrower, shallower or on another view, and then computes what it does.

    Added units keep their random inputs, and nothing reads them yet. Added layers start near zero.
    """
    if layers[0][0].shape[1] != len(old[0]):
        raise SpadesError("init is damaged: its critic has the wrong number of inputs")
    (first, first_bias), *rest = moved(layers, old, new)
    given = [(first * STEPS, first_bias), *rest]
    own = network.layers()
    for weight, _ in own[len(layers) - 1 : -1]:
        weight.mul_(0.01)
    for (weight, bias), (given_weight, given_bias) in zip([*own[: len(layers) - 1], own[-1]], given, strict=True):
        rows, columns = given_weight.shape
        weight[:rows] = 0
        weight[:rows, :columns], bias[:rows] = torch.tensor(given_weight), torch.tensor(given_bias)


@torch.no_grad()
def start_from(model: Model, start: Policy) -> None:
    """Gives a new model, made from the `fine_tuning` config, all that `start` has."""
    old, new, design = _names(start.view), _names(model.view), ARCHITECTURES[start.architecture]
    policy = model.policy
    assert isinstance(policy, Stack)
    if start.architecture == "residual":
        _grow_into(policy, start.layers, old["policy"], new["policy"])
    elif [weight.shape for weight, _ in start.layers] == [weight.shape for weight, _ in policy.layers()]:
        policy.load_layers(start.layers, design.scale)
    else:
        raise SpadesError(f"init is a {start.architecture} network, whose size and number of spades cannot change")
    if model.shown is not None:  # It acts as if the scores were always those of the opening, and not zeros.
        opening = torch.from_numpy(model.view.observe(sample_games(model.rules, 1)).observation[0]) * ~model.shown
        policy.bias[0].add_(policy.weight[0] @ opening[design.columns(model.view)])
    if start.outlook:
        model.outlook.load_layers(start.outlook)
    for name, layers in (("critic", start.critic), ("belief", start.belief)):
        if layers and isinstance(network := getattr(model, name), Stack):
            _grow_into(network, layers, old[name], new[name])
    model.believes.fill_(bool(start.belief))


def pruned(start: Policy) -> Policy:
    """A residual policy without the layers in which next to no unit ever fires."""
    if start.architecture != "residual":
        return start
    observation = torch.from_numpy(start.view.observe(sample_games(start.rules, PRUNING_SAMPLE)).observation)
    first, *trunk, _ = policy_module(start).requires_grad_(False).layers()
    hidden, kept = relu_layer(observation[:, -first[0].shape[1] :], *first), []
    for layer, stored in zip(trunk, start.layers[1:-1], strict=True):
        change = relu_layer(hidden, *layer)
        if (change > 0).float().mean() >= IDLE:
            hidden = hidden + change
            kept.append(stored)
    return dataclasses.replace(start, layers=[start.layers[0], *kept, start.layers[-1]])
