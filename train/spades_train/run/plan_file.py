"""A run's plan, and the recipe.json that stores it.

| version | release | holds |
|---|---|---|
| none | up to 0.2.0 | A run with no stages had no recipe.json, and kept its config only in its checkpoints. |
| 1 | 0.2.0 | The recipe as it was given, with no `format` key. |
| 2 | 0.3.0 | The plan, laid out as `_StoredPlan`. |
"""

import json
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from spades_env.checked import Checked
from spades_env.errors import LaterVersionError, SpadesError, check_version, fault
from spades_env.files import read_file, write_file
from spades_train.config import AFTER_INIT, MAX_STAGES, AutomaticDefaults, Config, flat_settings
from spades_train.overlay import (
    FlatSettings,
    NestedSettings,
    flattened,
    laid_over,
    listed_stages,
    nested,
    stage_settings,
)
from spades_train.run.earlier_releases import (
    STORED_AUTOMATIC_DEFAULTS,
    STORED_DEFAULTS,
    STORED_DEFAULTS_AFTER_INIT,
    stored_config,
)
from spades_train.run.run_folder import RunFolder, stage_name

PLAN_FORMAT = "spades-plan"
PLAN_VERSION = 2
MAX_PLAN_BYTES = 16 << 20


@dataclass(frozen=True)
class Defaults:
    """The values for the keys that a recipe leaves out. A run keeps those that it was started with."""

    of_each_key: NestedSettings
    after_init: FlatSettings
    automatic: AutomaticDefaults

    @classmethod
    def of_today(cls) -> "Defaults":
        """The defaults of a new run."""
        return cls(Config().model_dump(), AFTER_INIT, AutomaticDefaults())

    @classmethod
    def of_earlier_releases(cls) -> "Defaults":
        """The defaults of a run that stored none."""
        return cls(STORED_DEFAULTS, STORED_DEFAULTS_AFTER_INIT, AutomaticDefaults(**STORED_AUTOMATIC_DEFAULTS))


@dataclass(frozen=True)
class Stage:
    """One stage of a plan."""

    config: Config
    """Every key is set, and the rules list every option. After the first stage, `init` is the folder of the one before.

    `network.layers` is the least number. From a stage that prunes onwards, the true one is known only once the stage
    before has trained, and then stands in the stage's config.json and checkpoints.
    """
    asked: frozenset[str]
    """The keys that the user gave. If a resume changes a stage that has not begun, the rest are worked out again."""
    changed_midway: frozenset[str] = frozenset()
    """The keys that a resume changed when the stage had made some updates already."""

    def asked_settings(self) -> NestedSettings:
        """The settings that the user gave."""
        return nested({key: value for key, value in flat_settings(self.config).items() if key in self.asked})


def asked_keys(settings: NestedSettings) -> frozenset[str]:
    """The keys that the settings decide. None leaves a key to the trainer."""
    return frozenset(key for key, value in flattened(settings).items() if value is not None)


@dataclass(frozen=True)
class Plan:
    """All that a run will do. A recipe with no stages has a plan of one stage."""

    stages: tuple[Stage, ...]
    defaults: Defaults
    is_resolved: bool = True
    """False for a recipe of 0.2.0, whose later stages have yet to be worked out."""


class _StoredStage(Checked):
    asked: list[str]
    changed_midway: list[str] = Field(default_factory=list)
    config: NestedSettings

    @classmethod
    def of(cls, stage: Stage) -> "_StoredStage":
        return cls(
            asked=sorted(stage.asked), changed_midway=sorted(stage.changed_midway), config=stage.config.model_dump()
        )

    def as_stage(self) -> Stage:
        return Stage(stored_config(self.config), frozenset(self.asked), frozenset(self.changed_midway))


class _StoredPlan(Checked):
    format: str
    version: int
    stages: list[_StoredStage] = Field(min_length=1, max_length=MAX_STAGES)
    defaults: NestedSettings
    defaults_after_init: FlatSettings
    automatic_defaults: dict[str, Any] = Field(default_factory=dict)


def write_plan(folder: RunFolder, plan: Plan) -> None:
    """Stores the plan, whole or not at all."""
    stored = _StoredPlan(
        format=PLAN_FORMAT,
        version=PLAN_VERSION,
        stages=[_StoredStage.of(stage) for stage in plan.stages],
        defaults=plan.defaults.of_each_key,
        defaults_after_init=plan.defaults.after_init,
        automatic_defaults=plan.defaults.automatic.model_dump(),
    )
    write_file(folder.recipe, json.dumps(stored.model_dump(), indent=1).encode())


def parse_plan(contents: dict[str, Any]) -> Plan:
    """The plan in the contents of a recipe.json of version 2. Keys that were added since get their first values."""
    check_version("the plan", contents.get("version"), PLAN_VERSION)
    stored = _StoredPlan(**contents)
    stages = [stage.as_stage() for stage in stored.stages]
    defaults = Defaults(
        of_each_key=laid_over(STORED_DEFAULTS, stored.defaults),
        after_init=stored.defaults_after_init,
        automatic=AutomaticDefaults(**STORED_AUTOMATIC_DEFAULTS | stored.automatic_defaults),
    )
    return Plan(tuple(stages), defaults)


def read_plan(folder: RunFolder) -> Plan:
    """The plan of a run of any release."""
    if not folder.has_recipe():
        return _plan_of_checkpoint(folder.latest().config)
    data = read_file(folder.recipe, MAX_PLAN_BYTES)
    try:
        contents = dict(json.loads(data))
        return parse_plan(contents) if "format" in contents else _plan_of_version_1(contents, folder)
    except LaterVersionError:
        raise
    except SpadesError as error:
        raise SpadesError(f"{folder.recipe}: {error}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise SpadesError(f"{folder.recipe} is damaged: {fault(error)}") from None


def _plan_of_checkpoint(config: Config) -> Plan:
    """A checkpoint does not say which keys were given, so those that are not at their defaults count as such."""
    defaults = flattened(STORED_DEFAULTS)
    asked = frozenset(key for key, value in flat_settings(config).items() if value != defaults.get(key))
    return Plan((Stage(config, asked),), Defaults.of_earlier_releases())


def _plan_of_version_1(recipe: NestedSettings, folder: RunFolder) -> Plan:
    """Such a recipe holds only the keys that were given. A stage that has begun has the rest in its checkpoints."""
    recipe = {"seed": STORED_DEFAULTS["seed"]} | recipe
    listed = listed_stages(recipe) or [{}]
    stages = []
    rules_as_read: dict[str, Any] = {}
    for index, stage_folder in enumerate(folder.stages(len(listed))):
        settings = stage_settings(recipe, listed[index], index)
        if index > 0:
            settings["init"] = stage_name(index - 1)
        stage = Stage(stored_config(settings), asked_keys(settings))
        rules_as_named = json.dumps(settings.get("rules"))
        if stage_folder.checkpoints():
            config = stage_folder.latest().config.changed(init=settings.get("init"))
            rules_as_read[rules_as_named] = config.rules
            stage = replace(stage, config=config)
        elif "rules" in settings:
            # A rules file may have been edited or moved since an earlier stage read it.
            stage = replace(stage, config=stage.config.changed(rules=rules_as_read.get(rules_as_named)))
        stages.append(stage)
    return Plan(tuple(stages), Defaults.of_earlier_releases(), is_resolved=False)
