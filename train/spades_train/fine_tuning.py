"""Starting a run from a trained policy, without undoing what that policy knows."""

import numpy as np
import torch

from spades_agents.hard_tier import find_hard, open_policy, policy_path
from spades_agents.neural.architectures import ARCHITECTURES, Layers, ladder_view, residual_columns
from spades_agents.neural.policy import Policy
from spades_agents.neural.tags import tags_of
from spades_env.core.rules import Rules
from spades_env.errors import SpadesError
from spades_env.views.canonical.features import STEPS
from spades_env.views.view import LadderView, View, fits_ladder
from spades_train.config import Config
from spades_train.networks.built_in import Stack
from spades_train.networks.checks import sample_games
from spades_train.networks.model import Model
from spades_train.rollout.secrets import judged_features

Names = tuple[list[str], list[str]]
"""Of a network's inputs, and of its outputs."""

GENTLE = {"learning_rate": 5e-4, "entropy": 0.02, "final_entropy": 0.01}
"""The usual values suit a policy that has everything to learn, and would blur a trained one."""
WHOLE_RETURNS = {"trace_decay": 1.0}
"""A new critic sees only that higher bids score more. A policy that trusted it would bid up without end."""


def starting_policy(name: str, rules: Rules) -> Policy:
    """Where these rules have no `hard`, the standard one is the start."""
    path = policy_path(name, rules if find_hard(rules) else Rules())
    if path.suffix.lower() == ".onnx" or not isinstance(start := open_policy(path), Policy):
        raise SpadesError(f"init cannot take weights from ONNX, which {path} is: imitate it with ppo.teacher")
    for option in ("players", "teams", "decks", "tricks"):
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
    network = {"policy": start.architecture, "view": view} | asked | sizes
    if network["policy"] != start.architecture or (network["view"] == "raw") != (view == "raw"):
        raise SpadesError(
            f"init is a {start.architecture} network on the {view} view; another can imitate it with ppo.teacher"
        )
    careful = GENTLE if start.critic and network.get("critic", "residual") == "residual" else GENTLE | WHOLE_RETURNS
    return config.changed(network=network, ppo=careful | config.ppo.model_dump(exclude_unset=True))


def _names(view: View) -> dict[str, Names]:
    ladder, teams = ladder_view(view), range(view.rules.teams)
    outputs = tags_of(view).names if isinstance(view, LadderView) else view.action_names
    cards = [f"{seat}:{card}" for seat in range(1, view.rules.players) for card in ladder.action_names[: ladder.cards]]
    return {
        "policy": ([view.feature_names[column] for column in residual_columns(view)], list(outputs)),
        "belief": ([ladder.feature_names[column] for column in residual_columns(ladder)], cards),
        "critic": (list(judged_features(view)), list(map(str, teams))),
    }


def _moved(array: np.ndarray, old: list[str], new: list[str]) -> np.ndarray:
    """The rows under their new names. A row that is new is zero."""
    places = {name: index for index, name in enumerate(old)}
    return np.concatenate([array, np.zeros_like(array[:1])])[[places.get(name, -1) for name in new]]


def _grow_into(network: Stack, layers: Layers, old: Names, new: Names) -> None:
    """Takes a residual network that may be narrower, shallower or on another view, and then computes what it does.

    Added units keep their random inputs, and nothing reads them yet. Added layers start near zero.
    """
    (first, first_bias), *hidden, last = layers
    if first.shape[1] != len(old[0]):
        raise SpadesError("init is damaged: its critic has the wrong number of inputs")
    given = [(_moved(first.T, old[0], new[0]).T * STEPS, first_bias), *hidden]
    given.append((_moved(last[0], old[1], new[1]), _moved(last[1], old[1], new[1])))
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
    model.outlook.load_layers(start.outlook)
    for name, layers in (("critic", start.critic), ("belief", start.belief)):
        if layers and isinstance(network := getattr(model, name), Stack):
            _grow_into(network, layers, old[name], new[name])
    model.believes.fill_(bool(start.belief))
