"""Refusing each setting, of a new run or of a resume, that would have no effect.

A setting can fail to have one in a stage for three reasons: the stage is over, the trainer overrules the value, or the
stage never reads the key. If it is the stage's own setting, it is then refused. A setting above the stages reaches
them all, so it is enough that one of them uses it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from spades_env.errors import SpadesError, suggest
from spades_train.config import Config, flat_settings, is_size, naming_stage
from spades_train.overlay import FlatSettings, flattened
from spades_train.run.effects import Work, is_default, why_solver_is_idle, why_unread
from spades_train.run.resuming import Given, code_has_moved, restates


@dataclass(frozen=True)
class StageEffects:
    """What becomes of the settings that one stage is given."""

    given: Given
    config: Config
    """The stage's config in the new plan."""
    work: Work | None
    """None if the stage is over."""
    stored: Config | None
    """On a resume, the stage's config in the stored plan."""

    @cached_property
    def given_values(self) -> FlatSettings:
        """Each setting that the stage is given."""
        return flattened(self.given.settings)

    @cached_property
    def _planned_values(self) -> FlatSettings:
        return flat_settings(self.config)

    @cached_property
    def _stored_values(self) -> FlatSettings:
        return flat_settings(self.stored) if self.stored else {}

    def takes_from_above(self, key: str) -> bool:
        """Whether the stage is given this key by a setting above the stages."""
        return key in self.given_values and key not in self.given.own_keys

    def uses(self, key: str) -> bool:
        """Whether the stage will still read the value that it is given."""
        return self.work is not None and not self.why_overruled(key) and not why_unread(key, self.work)

    def has_given_value(self, key: str) -> bool:
        """Whether the plan holds the very value that the stage is given."""
        return key in self._planned_values and bool(self._planned_values[key] == self.given_values[key])

    def why_overruled(self, key: str) -> str | None:
        """The sentence that says why the plan holds another value than the given one, or None."""
        value = self.given_values[key]
        if key.startswith("settings.") and key not in self._planned_values:
            return self._why_not_a_setting(key)
        if self.has_given_value(key) or is_default(key, value, self.config):
            return None
        if is_size(key) and value < self._planned_values[key]:
            size = self._planned_values[key]
            return f"{key} = {value} has no effect: the network that this goes on from has {size}, and cannot shrink"
        if key == "ppo.solved_tricks":
            return f"{key} needs {why_solver_is_idle(self.config)}: leave it out, or set it to 0"
        return None

    def _why_not_a_setting(self, key: str) -> str:
        names = self.config.settings
        advice = suggest(key.removeprefix("settings."), names) if names else "it has none of its own"
        return f"{key} is not a setting of the method {self.config.method}: {advice}"

    def is_a_choice(self, key: str) -> bool:
        """Whether the setting says anything. A default does not, and nor does what the run has already."""
        value = self._planned_values[key]
        if self.given_values[key] is None or is_default(key, value, self.config):
            return False
        if self.stored is None:
            return True
        stored_value = self._stored_values.get(key)
        return value != stored_value and not code_has_moved(key, stored_value, value)


def check_settings_have_effect(stages: Sequence[StageEffects]) -> None:
    """Refuses the first setting that would have no effect, and says why."""
    for index, stage in enumerate(stages):
        with naming_stage(index, len(stages)):
            for key in stage.given_values:
                _check_setting(key, stage, stages)


def _check_setting(key: str, stage: StageEffects, stages: Sequence[StageEffects]) -> None:
    sharing_stages = []
    if stage.takes_from_above(key):
        sharing_stages = [other for other in stages if other.takes_from_above(key)]

    if stage.work is None:
        reaches_a_later_stage = any(other.work for other in sharing_stages)
        if not (reaches_a_later_stage or restates(stage.config, key, stage.given_values[key])):
            raise SpadesError(f"{key} cannot change, as that stage is over")
        return

    overruled = stage.why_overruled(key)
    if overruled:
        if not any(other.has_given_value(key) for other in sharing_stages):
            raise SpadesError(overruled)
        return

    unread = why_unread(key, stage.work)
    if unread and stage.is_a_choice(key) and not any(other.uses(key) for other in sharing_stages):
        raise SpadesError(unread)
