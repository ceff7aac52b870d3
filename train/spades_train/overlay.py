"""Laying settings over one another: a stage over its recipe, a flag over a file, a change over a run.

Everything here works on plain dicts that hold only the settings which were given. Nothing is validated until
`spades_train.config` makes a `Config` of them.
"""

import contextlib
import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from spades_env import Rules
from spades_env.core.rules import BASE_OPTIONS, PRESETS
from spades_env.errors import SpadesError, as_integer, brief

NestedSettings = dict[str, Any]
"""Settings as a config file holds them, with a dict for each section: `{"ppo": {"hands": 8}}`."""
FlatSettings = dict[str, Any]
"""Each setting under its whole key: `{"ppo.hands": 8}`. The rules count as one setting."""

BUDGETS = ("minutes", "updates")
NAMED_BOTS = ("partners", "opponents")
"""The keys of `league` that hold a share for each of some bots, by name."""
FIRST_STAGE_ONLY = ("init", "init_sha256", "prune")
"""Above the stages, these keys reach only the first."""
NEVER_IN_A_STAGE = ("stages", "init", "init_sha256")

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_SHARE_OF_ONE_BOT = re.compile(
    rf"\s*(?P<key>league\.(?:{'|'.join(NAMED_BOTS)}))\.(?P<bot>.+)=(?P<share>[^=]*)", re.IGNORECASE
)
"""A bot's name may hold `=` itself, as in `league.partners.hard@temperature=1=0.2`, so the share follows the last."""


def flattened(settings: Mapping[str, Any]) -> FlatSettings:
    """The settings, each under its whole key."""
    flat: FlatSettings = {}
    for name, value in settings.items():
        is_section = isinstance(value, dict) and name != "rules"
        if is_section:
            flat |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            flat[name] = value
    return flat


def nested(flat: Mapping[str, Any]) -> NestedSettings:
    """The reverse of `flattened`."""
    settings: NestedSettings = {}
    for key, value in flat.items():
        section, dot, name = key.partition(".")
        if dot:
            settings.setdefault(section, {})[name] = value
        else:
            settings[key] = value
    return settings


def without(settings: NestedSettings, keys: Iterable[str]) -> NestedSettings:
    """The settings less these keys, which may name a section or one key in it. Either budget takes the other too."""
    dropped = set(keys)
    if dropped.intersection(BUDGETS):
        dropped.update(BUDGETS)
    remaining = {}
    for name, value in settings.items():
        if name in dropped:
            continue
        if isinstance(value, dict):
            value = {key: inner for key, inner in value.items() if f"{name}.{key}" not in dropped}
        remaining[name] = value
    return remaining


def laid_over(base: NestedSettings, changes: NestedSettings) -> NestedSettings:
    """`base` with the changes. A section, and the rules, change only in the keys that are given."""
    settings = without(base, changes)
    for key, value in changes.items():
        if key == "rules" and isinstance(value, dict) and key in base:
            settings[key] = _rules_with(base[key], value)
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            settings[key] = base[key] | value
        else:
            settings[key] = value
    return settings


def _rules_with(rules: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Some rules, in any form that a config takes, with these options changed."""
    if _lists_every_option(options):
        return options
    base = _as_options(rules)
    if "preset" in options and _lists_every_option(base):
        # A preset only fills in the options that are not listed, so beside `base` it would have no effect.
        return options
    return base | options


def _as_options(rules: Any) -> dict[str, Any]:
    if isinstance(rules, dict):
        return rules
    if isinstance(rules, str) and rules.strip().lower() in PRESETS:
        return {"preset": rules}
    return Rules.load(rules).to_dict()


def _lists_every_option(options: dict[str, Any]) -> bool:
    return options.keys() >= set(BASE_OPTIONS)


def listed_stages(recipe: NestedSettings) -> list[NestedSettings]:
    """Each stage's own settings, as the recipe lists them."""
    stages = recipe.get("stages", [])
    if not isinstance(stages, list) or not all(isinstance(stage, dict) for stage in stages):
        raise SpadesError(f"stages must be a list of tables, not {brief(stages)}")
    return stages


def stage_settings(recipe: NestedSettings, stage: NestedSettings, index: int) -> NestedSettings:
    """All the settings of the stage at `index`: its own, over those above the stages, with the next seed."""
    misplaced = stage.keys() & NEVER_IN_A_STAGE
    if misplaced:
        raise SpadesError(f"{min(misplaced)} belongs above the stages")
    shared = without(recipe, ["stages"])
    if index > 0:
        shared = without(shared, FIRST_STAGE_ONLY)
    seed = as_integer(shared.get("seed"))
    if seed is not None:
        shared["seed"] = seed + index
    return laid_over(shared, stage)


def with_flags(recipe: NestedSettings, flags: Mapping[str, Any]) -> NestedSettings:
    """The recipe with top-level settings replaced, in every stage. A flag that is None changes nothing."""
    given = {name: value for name, value in flags.items() if value is not None}
    changed = without(recipe, given)
    if changed.get("stages"):
        changed["stages"] = [without(stage, given) for stage in changed["stages"]]
    return changed | given


class Assignment(NamedTuple):
    """One `KEY=VALUE`, as `--set` takes it."""

    key: str
    value: Any
    bot: str | None = None
    """In `league.partners.NAME=SHARE` and its like, the name. The other bots under the key stay."""

    @classmethod
    def parse(cls, text: str) -> "Assignment":
        """Keys may be in any letter case. A bot's name keeps its own, since it may be a path."""
        share = _SHARE_OF_ONE_BOT.fullmatch(text)
        if share:
            return cls(share["key"].lower(), _typed_value(share["share"]), share["bot"].strip())
        key, equals, value = text.partition("=")
        if not (key.strip() and equals):
            raise SpadesError(f"a setting is KEY=VALUE, as in ppo.entropy=0.1, not {brief(text)}")
        return cls(key.strip().lower(), _typed_value(value))

    @property
    def section(self) -> str:
        """The key up to its first dot."""
        return self.key.partition(".")[0]

    def applied_to(self, settings: NestedSettings) -> NestedSettings:
        """The settings with this one set. Any stages in them are left alone."""
        if self.key == self.section:
            return without(settings, [self.key]) | {self.key: self.value}
        value = self.value
        if self.bot is not None:
            shares = flattened(settings).get(self.key)
            other_bots = shares if isinstance(shares, dict) else {}
            value = other_bots | {self.bot: value}
        return laid_over(settings, nested({self.key: value}))


def with_assignments(recipe: NestedSettings, assignments: Iterable[Assignment]) -> NestedSettings:
    """The recipe with each assignment made above the stages, from where it reaches every one of them."""
    for assignment in assignments:
        stages = [] if assignment.section == "stages" else listed_stages(recipe)
        recipe = assignment.applied_to(recipe)
        if stages:
            recipe["stages"] = [_giving_way(stage, assignment) for stage in stages]
    return recipe


def _giving_way(stage: NestedSettings, assignment: Assignment) -> NestedSettings:
    """A stage's own settings, changed so that none of them hides the assignment above the stages."""
    # One bot's share, or one option of the rules, is only a part of the stage's own value, so it is written into that.
    if assignment.bot is not None:
        is_written_in = assignment.key in flattened(stage)
    elif assignment.key.startswith("rules.") or assignment.key in FIRST_STAGE_ONLY:
        is_written_in = assignment.section in stage
    else:
        return without(stage, [assignment.key])
    return assignment.applied_to(stage) if is_written_in else stage


def _typed_value(text: str) -> Any:
    """The value as TOML would read it, though text needs no quotes."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    with contextlib.suppress(ValueError, RecursionError):
        return tomllib.loads(f"value = {text}")["value"]
    with contextlib.suppress(ValueError):
        return float(text)  # TOML does not take `.1`.
    return text
