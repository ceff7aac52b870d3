"""A run's plan, and the recipe.json that stores it."""

import json
from dataclasses import dataclass, replace
from typing import Any

from spades_env.errors import LaterVersionError, SpadesError, fault
from spades_env.files import read_file, write_file
from spades_train.config import AFTER_INIT, PLAN_FORMAT, PLAN_VERSION, Config, StoredPlan
from spades_train.overlay import Table, flattened, laid_over, listed_stages, nested, stage_table
from spades_train.run.earlier_releases import STORED_DEFAULTS, STORED_DEFAULTS_AFTER_INIT, stored_config
from spades_train.run.run_folder import RunFolder, stage_name

MAX_PLAN_BYTES = 16 << 20


@dataclass(frozen=True)
class Defaults:
    """The values for the keys that a recipe leaves out. A run keeps those that it was started with."""

    usual: Table
    after_init: dict[str, Any]

    @classmethod
    def of_today(cls) -> "Defaults":
        return cls(Config().model_dump(), AFTER_INIT)


@dataclass(frozen=True)
class Stage:
    config: Config
    """Every key is set, and the rules are whole. After the first stage, `init` is the folder of the one before."""
    asked: frozenset[str]
    """The keys that the user gave. If a resume changes a stage that has not begun, the rest are worked out again."""

    def request(self) -> Table:
        """The settings that the user gave."""
        return nested({key: value for key, value in flattened(self.config.model_dump()).items() if key in self.asked})


@dataclass(frozen=True)
class Plan:
    """All that a run will do. A run with no stages has one."""

    stages: tuple[Stage, ...]
    defaults: Defaults
    is_resolved: bool = True
    """False for a recipe of 0.2.0, whose later stages have yet to be worked out."""


def write_plan(folder: RunFolder, plan: Plan) -> None:
    """Stores the plan, whole or not at all."""
    stored = {
        "format": PLAN_FORMAT,
        "version": PLAN_VERSION,
        "stages": [{"asked": sorted(stage.asked), "config": stage.config.model_dump()} for stage in plan.stages],
        "defaults": plan.defaults.usual,
        "defaults_after_init": plan.defaults.after_init,
    }
    write_file(folder.recipe, json.dumps(stored, indent=1).encode())


def read_plan(folder: RunFolder) -> Plan:
    """The plan of a run of any release. Up to 0.2.0, a run with no stages kept its config only in its checkpoints."""
    earlier_defaults = Defaults(STORED_DEFAULTS, STORED_DEFAULTS_AFTER_INIT)
    if not folder.has_recipe():
        config = folder.latest().config
        return Plan((Stage(config, frozenset(flattened(config.model_dump()))),), earlier_defaults)
    data = read_file(folder.recipe, MAX_PLAN_BYTES)
    try:
        table = dict(json.loads(data))
        if "format" not in table:
            return Plan(_stages_of_recipe(table, folder), earlier_defaults, is_resolved=False)
        stored = StoredPlan.parse(table)
        stages = tuple(Stage(stored_config(stage.config), frozenset(stage.asked)) for stage in stored.stages)
    except LaterVersionError:
        raise
    except SpadesError as error:
        raise SpadesError(f"{folder.recipe}: {error}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise SpadesError(f"{folder.recipe} is damaged: {fault(error)}") from None
    return Plan(stages, Defaults(laid_over(STORED_DEFAULTS, stored.defaults), stored.defaults_after_init))


def _stages_of_recipe(recipe: Table, folder: RunFolder) -> tuple[Stage, ...]:
    """From the recipe.json of 0.2.0, which held only the keys that were given. A stage that has begun knows better."""
    own_tables = listed_stages(recipe) or [{}]
    stages, rules_in_use = [], dict[str, Any]()
    for index, (own, stage_folder) in enumerate(zip(own_tables, folder.stages(len(own_tables)), strict=True)):
        table = stage_table({"seed": STORED_DEFAULTS["seed"]} | recipe, own, index)
        if index > 0:
            table["init"] = stage_name(index - 1)
        stage = Stage(stored_config(table), frozenset(flattened(table)))
        rules_name = json.dumps(table.get("rules"))
        if stage_folder.checkpoints():
            stage = replace(stage, config=stage_folder.latest().config.changed(init=table.get("init")))
            rules_in_use[rules_name] = stage.config.rules
        elif "rules" in table:  # A rules file may have been edited or moved since an earlier stage read it.
            stage = replace(stage, config=stage.config.changed(rules=rules_in_use.get(rules_name)))
        stages.append(stage)
    return tuple(stages)
