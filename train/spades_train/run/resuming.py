"""The settings that each stage is given, and which of them may change when a run is resumed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spades_env.errors import SpadesError
from spades_train.config import (
    CODE_KEYS,
    PLAY_KEYS,
    Config,
    flat_settings,
    is_own_code,
    is_size,
    parse_config,
    with_values,
)
from spades_train.overlay import (
    Assignment,
    FlatSettings,
    NestedSettings,
    flattened,
    laid_over,
    listed_stages,
    nested,
    stage_settings,
    with_assignments,
)

_FIXED_AT_THE_START = ("seed", "init", "init_sha256", "prune", "variety.inherits", "rules")


@dataclass(frozen=True)
class Given:
    """The settings that one call of `train` or `resume` gives to one stage."""

    settings: NestedSettings
    own_keys: frozenset[str]
    """The keys that the stage lists itself. The others stand above the stages."""

    def own_settings(self) -> FlatSettings:
        """The settings that the stage lists itself."""
        return {key: value for key, value in flattened(self.settings).items() if key in self.own_keys}


@dataclass(frozen=True)
class Changes:
    """All that a resume is given."""

    recipe: NestedSettings
    """Laid out as a recipe is, so it may have `stages`."""
    assignments: Sequence[Assignment] = ()
    """The assignments of `--set`, which come after the recipe."""

    def for_each_stage(self, stored: Sequence[Config], folder: Path) -> list[Given]:
        """The changes as each stage of the run in `folder` receives them. `stored` has the stages' configs."""
        bot_shares = [assignment for assignment in self.assignments if assignment.bot is not None]
        whole_values = [assignment for assignment in self.assignments if assignment.bot is None]
        recipe = with_assignments(self.recipe, whole_values)
        listed = listed_stages(recipe) or [{}] * len(stored)
        if len(listed) != len(stored):
            count = "no stages" if len(stored) == 1 else f"{len(stored)} stages"
            raise SpadesError(f"{folder} was started with {count}, which cannot change")

        given = []
        for index, config in enumerate(stored):
            settings = stage_settings(recipe, listed[index], index)
            for share in bot_shares:
                # The bot joins those that the changes name, or else those that the stage has.
                stored_bots = nested({share.key: flat_settings(config)[share.key]})
                settings = share.applied_to(laid_over(stored_bots, settings))
            own_keys = flattened(listed[index]).keys() - {share.key for share in bot_shares}
            given.append(Given(settings, frozenset(own_keys)))
        return given


def keeping_restated(stored: Config, changed: Config) -> Config:
    """`changed`, with the values of `stored` wherever it only says the same in another way."""
    before = flat_settings(stored)
    values = {}
    if changed.resolved_rules() == stored.resolved_rules():
        values["rules"] = before["rules"]
    if stored.init:
        # The size that was asked for grew to that of `init`.
        values |= {key: max(size, before[key]) for key, size in flat_settings(changed).items() if is_size(key)}
    return with_values(changed, values)


def restates(stored: Config, key: str, value: Any) -> bool:
    """Whether this one setting would leave the config as it is."""
    before = flat_settings(stored)
    if key in before and before[key] == value:
        return True
    try:
        changed = parse_config(laid_over(stored.model_dump(), nested({key: value})))
        return flat_settings(keeping_restated(stored, changed)) == before
    except SpadesError:
        return False


def code_has_moved(key: str, stored_name: Any, name: Any) -> bool:
    """Whether a key that named a user's own code still does. It may be the same code under a new name."""
    return key in CODE_KEYS.values() and is_own_code(stored_name) and is_own_code(name)


def check_can_go_on(stored: Config, changed: Config, folder: Path) -> None:
    """Refuses the changes from `stored` that a stage cannot take once it has begun."""
    before = flat_settings(stored)
    for key, value in flat_settings(changed).items():
        if value == before.get(key):
            continue
        if key in _FIXED_AT_THE_START:
            raise SpadesError(f"{folder} was started with other {key} settings, which cannot change")
        shapes_the_weights = key.startswith("network.") and key not in PLAY_KEYS
        if shapes_the_weights and not code_has_moved(key, before[key], value):
            raise SpadesError(
                f"{folder} was started with other network settings, which cannot change: {key} is {before[key]}"
            )
