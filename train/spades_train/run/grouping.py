"""Grouping runs: those that differ only in their seed are one recipe, named by the settings that set it apart."""

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from spades_agents.bots.settings import read_settings, write_settings
from spades_agents.bots.spelling import split_name
from spades_agents.formats.policy_file import open_policy
from spades_env.errors import SpadesError
from spades_train.config import PLAY_KEYS, Config, flat_settings
from spades_train.networks.checks import is_nameless
from spades_train.overlay import BUDGETS
from spades_train.run.effects import why_solver_is_idle
from spades_train.run.plan_file import Plan, read_plan
from spades_train.run.run_folder import RunFolder, budget_spent, stage_name

ALL_RUNS = "all runs"
"""The name of a recipe that nothing sets apart."""

_NOT_THE_RECIPE = ("seed", "checkpoint_", "keep_", "evaluation_")
"""The beginnings of the keys in which the runs of one recipe may differ."""
_NO_CHANGE_OF_COURSE = (*BUDGETS, *PLAY_KEYS, "threads", "device")
"""A run is still a seed of its recipe if a resume changed one of these keys."""
_SHOWN_HASH_DIGITS = 12


class Run(NamedTuple):
    """A run as its newest checkpoint shows it."""

    folder: RunFolder
    config: Config
    updates: int
    hands: int
    seconds: float
    earlier_hands: int
    earlier_seconds: float
    """These two are of the stages before the last, as far as their folders have been kept."""

    @property
    def stopped(self) -> bool:
        """Whether it ended before its budget did."""
        return budget_spent(self.config, self.updates, self.seconds) < 1


class Entrant(NamedTuple):
    """A bot that is to be compared."""

    name: str
    """As it was given. A run's may have a bot's settings, as in `runs/a@temperature=1`."""
    run: Run | None
    """None for a bot that is not a run."""


class _Recipe(NamedTuple):
    """All that decides what a run learns, but for its seed."""

    values: dict[str, str]
    """Each setting as a group's name shows it. The keys of an earlier stage begin with the name of its folder."""
    implied_keys: set[str]
    """The keys whose values follow from the other settings, and so set no run apart."""


def group_runs(names: Sequence[str]) -> dict[str, list[Entrant]]:
    """Each recipe's finished runs, under its name. A stopped run stands alone, and so does a bot that is not a run."""
    identities = {(os.path.realpath(split_name(name)[0]), _bot_settings(name)) for name in names}
    if len(identities) < len(names):
        raise SpadesError("a run is named twice, which would hide the spread over seeds")
    entrants = [Entrant(name, _run_named(name)) for name in names]
    recipes = {name: _recipe_of(run.folder) for name, run in entrants if run}

    groups: dict[str, list[Entrant]] = {}
    for entrant in entrants:
        if entrant.run is None:
            group = entrant.name
        elif entrant.run.stopped:
            group = f"{entrant.name}, stopped early"
        else:
            group = _name_of(recipes[entrant.name], list(recipes.values()))
            if bot_settings := _bot_settings(entrant.name):
                group += f" @{bot_settings}"
        groups.setdefault(group, []).append(entrant)
    return groups


def _run_named(name: str) -> Run | None:
    path, _ = split_name(name)
    if not os.path.isdir(path):
        return None
    folder = RunFolder(path)
    if folder.has_begun() and not folder.checkpoints():
        return None  # It holds only a policy.
    checkpoint = folder.latest()
    *earlier_folders, _ = folder.stages(len(read_plan(folder).stages))
    earlier = [stage.latest() for stage in earlier_folders if stage.checkpoints()]
    return Run(
        folder=folder,
        config=checkpoint.config,
        updates=checkpoint.updates,
        hands=checkpoint.hands,
        seconds=checkpoint.seconds,
        earlier_hands=sum(stage.hands for stage in earlier),
        earlier_seconds=sum(stage.seconds for stage in earlier),
    )


def _bot_settings(name: str) -> str:
    """The settings after the `@` of a name, spelt in one way."""
    _, written_settings = split_name(name)
    if written_settings is None:
        return ""
    return write_settings(dict(sorted(read_settings(written_settings).items())))


def _recipe_of(folder: RunFolder) -> _Recipe:
    plan = read_plan(folder)
    recipe = _Recipe(values={"stages": str(len(plan.stages))}, implied_keys=set())
    for index, stage in enumerate(plan.stages):
        is_last = index == len(plan.stages) - 1
        prefix = "" if is_last else f"{stage_name(index)}."
        for key, value in _single_values(stage.config).items():
            if key != "stages" and not key.startswith(_NOT_THE_RECIPE):
                recipe.values[prefix + key] = json.dumps(value, sort_keys=True)
        changed_keys = [
            key for key in stage.changed_midway if not key.startswith(_NOT_THE_RECIPE + _NO_CHANGE_OF_COURSE)
        ]
        if changed_keys:
            recipe.values[prefix + "changed on a resume"] = f"{'+'.join(sorted(changed_keys))} in {folder.path}"
        if why_solver_is_idle(stage.config):
            recipe.implied_keys.add(prefix + "ppo.solved_tricks")
    # Each process plays its own hands, so their number sets the size of a batch.
    recipe.values["processes"] = str(open_policy(folder.path).provenance.get("processes", 1))
    recipe.values.update(_identity_of_code(plan, folder))
    return recipe


def _single_values(config: Config) -> dict[str, Any]:
    """The config's settings, with a key for each option of the rules and for each named bot."""
    settings = flat_settings(config) | {"rules": config.resolved_rules().to_dict()}
    values: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            values |= {f"{key}.{name}": inner for name, inner in value.items()}
        else:
            values[key] = value
    return values


def _identity_of_code(plan: Plan, folder: RunFolder) -> dict[str, str]:
    """What tells the user's networks, method and reward from another run's, where their names do not."""
    names = [name for stage in plan.stages for name in stage.config.code_names()]
    like_no_other_run = {"run": str(folder.path)}
    if any(is_nameless(name) for name in names):
        return like_no_other_run
    if any(name.startswith("__main__:") for name in names):
        script_hash = open_policy(folder.path).provenance.get("script_sha256")
        return {"script": script_hash[:_SHOWN_HASH_DIGITS]} if script_hash else like_no_other_run
    return {}


def _name_of(recipe: _Recipe, recipes: Sequence[_Recipe]) -> str:
    """The recipe's values of the keys in which the runs differ. Runs of one recipe get one name."""
    all_keys = dict.fromkeys(key for other in recipes for key in other.values)
    settings = []
    for key in all_keys:
        values = {other.values.get(key) for other in _peers(recipe, recipes, key) if key not in other.implied_keys}
        if len(values) > 1:
            settings.append(f"{key}={recipe.values.get(key, 'none')}")
    return ", ".join(settings) or ALL_RUNS


def _peers(recipe: _Recipe, recipes: Sequence[_Recipe], key: str) -> Sequence[_Recipe]:
    """The recipes that this key can set it apart from. A method's own settings mean nothing to another method.

    Nor do an earlier stage's keys to a recipe with another number of stages.
    """
    if key.startswith("stage-"):
        recipes = [other for other in recipes if other.values["stages"] == recipe.values["stages"]]
    stage_prefix, is_of_a_method, _ = key.partition("settings.")
    if not is_of_a_method:
        return recipes
    method_key = f"{stage_prefix}method"
    return [other for other in recipes if other.values.get(method_key) == recipe.values.get(method_key)]
