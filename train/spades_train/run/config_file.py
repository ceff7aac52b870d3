"""Reading a config from a file: a recipe in TOML, or a run's own config.json or recipe.json."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from spades_env import Rules
from spades_env.core.rules import PRESETS
from spades_env.errors import SpadesError
from spades_env.files import FilePath, as_path, read_file, read_settings
from spades_train.config import CODE_KEYS, SOLVED_TRICKS, Config, flat_settings, naming_stage, parse_config
from spades_train.overlay import NAMED_BOTS, NestedSettings, flattened, listed_stages, nested, without
from spades_train.run.effects import unread_keys
from spades_train.run.plan_file import MAX_PLAN_BYTES, PLAN_FORMAT, Plan, parse_plan


def load_config(path: FilePath) -> Config:
    """Reads a training config from a file.

    Args:
        path: A config in TOML or JSON of at most 64 KB, or a run's own config.json or recipe.json. A rules file
            that the config names is looked for beside it first.

    Returns:
        The config, to be given to `train`.
    """
    contents = _read(path)
    try:
        recipe = _as_recipe(contents)
        for settings in (recipe, *listed_stages(recipe)):
            _find_rules_file(settings, Path(path).parent)
        if isinstance(recipe.get("rules"), str):
            Rules.load(recipe["rules"])  # A fault here is not that of the stage which builds on them.
        config = parse_config(recipe)
        for index, stage in enumerate(config.each_stage()):
            with naming_stage(index, len(config.stages)):
                stage.resolved_rules()
    except SpadesError as error:
        raise SpadesError(f"{path}: {error}") from None
    return config


def _read(path: FilePath) -> dict[str, Any]:
    """A plan lists every key of every stage, so it may be larger than a file that somebody writes."""
    if os.path.isfile(as_path(path)):  # A pipe can be read only once.
        with suppress(ValueError, RecursionError):
            contents = json.loads(read_file(path, MAX_PLAN_BYTES))
            if isinstance(contents, dict) and _is_plan(contents):
                return contents
    return read_settings(path, NAMED_BOTS)


def _is_plan(contents: dict[str, Any]) -> bool:
    return contents.get("format") == PLAN_FORMAT


def _as_recipe(contents: dict[str, Any]) -> NestedSettings:
    if _is_plan(contents):
        return _recipe_of_plan(parse_plan(contents))
    is_config_of_a_run = flattened(contents).keys() >= flat_settings(Config()).keys()
    return _with_automatic_solver(contents) if is_config_of_a_run else contents


def _with_automatic_solver(stored: NestedSettings) -> NestedSettings:
    """A run stores the number of solved tricks that it worked out. Read back, that must not count as asked for."""
    if flattened(stored).get("ppo.solved_tricks") in (SOLVED_TRICKS, None):
        return without(stored, ["ppo.solved_tricks"])
    return stored


def _recipe_of_plan(plan: Plan) -> NestedSettings:
    """The recipe that trains a plan again. Each stage has only the settings that it reads."""
    stages = []
    for stage in plan.stages:
        read_settings = without(stage.config.model_dump(), unread_keys(stage.config))
        stages.append(_with_automatic_solver(read_settings))
    if len(stages) == 1:
        return stages[0]

    first, *later = map(flattened, stages)
    shared = {key: first.get(key) for key in ("init", "init_sha256")}
    # Code that all the stages have is no stage's own choice, so an argument of `train` may replace it.
    for key in CODE_KEYS.values():
        if key in first and all(key in stage and stage[key] == first[key] for stage in later):
            shared[key] = first[key]
    return nested(shared) | {"stages": [without(stage, [*shared, "stages"]) for stage in stages]}


def _find_rules_file(settings: NestedSettings, folder: Path) -> None:
    """Puts the path of a rules file in `folder` in place of its name."""
    rules = settings.get("rules")
    if isinstance(rules, str) and rules.lower() not in PRESETS and os.path.isfile(folder / rules):
        settings["rules"] = str(folder / rules)
