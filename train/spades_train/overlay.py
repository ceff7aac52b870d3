"""Laying one table of settings over another: a stage over its recipe, a flag over a file, a change over a run."""

import contextlib
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from spades_env import Rules
from spades_env.core.rules import BASE_OPTIONS, PRESETS
from spades_env.errors import SpadesError, as_integer, brief

Table = dict[str, Any]
"""Settings as a config file holds them: only those that were given, with a table for each section."""

BUDGETS = ("minutes", "updates")
NAMED_BOTS = ("partners", "opponents")
FIRST_STAGE_ONLY = ("init", "init_sha256", "prune")
_WORDS = {"true": True, "false": False, "none": None, "null": None}


def flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """Each setting under its whole key, such as `ppo.hands`. The rules count as one setting."""
    settings: dict[str, Any] = {}
    for name, value in table.items():
        if isinstance(value, dict) and name != "rules":
            settings |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            settings[name] = value
    return settings


def nested(settings: Mapping[str, Any]) -> Table:
    """The reverse of `flattened`."""
    table: Table = {}
    for key, value in settings.items():
        section, dot, name = key.partition(".")
        if dot:
            table.setdefault(section, {})[name] = value
        else:
            table[key] = value
    return table


def without(table: Table, keys: Iterable[str]) -> Table:
    """The table less these top-level keys. Either budget takes the other with it."""
    gone = set(keys)
    if gone.intersection(BUDGETS):
        gone.update(BUDGETS)
    return {key: value for key, value in table.items() if key not in gone}


def laid_over(base: Table, changes: Table) -> Table:
    """`base` with the changes. A section, and the rules, change only in the keys that are given."""
    table = without(base, changes)
    for key, value in changes.items():
        if key == "rules" and isinstance(value, dict) and key in base:
            table[key] = _rules_with(base[key], value)
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            table[key] = base[key] | value
        else:
            table[key] = value
    return table


def _rules_with(rules: Any, options: Table) -> Table:
    if options.keys() >= set(BASE_OPTIONS):
        return options
    if isinstance(rules, str) and rules.strip().lower() in PRESETS:
        rules = {"preset": rules}
    elif not isinstance(rules, dict):
        rules = Rules.load(rules).to_dict()
    hides_the_preset = "preset" in options and rules.keys() >= set(BASE_OPTIONS)
    return options if hides_the_preset else rules | options


def stage_table(shared: Table, own: Table, index: int) -> Table:
    """The settings of the stage at `index`: its `own` keys over those above the stages, with the next seed."""
    if misplaced := own.keys() & {"stages", "init", "init_sha256"}:
        raise SpadesError(f"{min(misplaced)} belongs above the stages")
    shared = without(shared, ["stages"])
    if index > 0:
        shared = without(shared, FIRST_STAGE_ONLY)
    if (seed := as_integer(shared.get("seed"))) is not None:
        shared["seed"] = seed + index
    return laid_over(shared, own)


def with_flags(table: Table, flags: Mapping[str, Any]) -> Table:
    """The table with top-level settings replaced, in every stage. None changes nothing."""
    given = {name: value for name, value in flags.items() if value is not None}
    changed = without(table, given)
    if changed.get("stages"):
        changed["stages"] = [without(stage, given) for stage in changed["stages"]]
    return changed | given


def with_settings(table: Table, settings: Iterable[str]) -> Table:
    """The table with each `KEY=VALUE` applied, in every stage."""
    for setting in settings:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not (key and equals):
            raise SpadesError(f"a setting is KEY=VALUE, as in ppo.entropy=0.1, not {brief(setting)}")
        value, name = _typed_value(text), key.lower().partition(".")[0]
        if name == "stages":
            table = _with_setting(table, key, value)
            continue
        stages = [
            _with_setting(stage, key, value) if name in stage or name in BUDGETS else stage
            for stage in listed_stages(table)
        ]
        table = _with_setting(table, key, value)
        if stages:
            table["stages"] = stages
    return table


def listed_stages(table: Table) -> list[Table]:
    """The table of each stage's own keys."""
    stages = table.get("stages", [])
    if not isinstance(stages, list) or not all(isinstance(stage, dict) for stage in stages):
        raise SpadesError(f"stages must be a list of tables, not {brief(stages)}")
    return stages


def _with_setting(table: Table, key: str, value: Any) -> Table:
    section, name, entry = (*key.split(".", 2), "", "")[:3]
    section, name = section.lower(), name.lower()
    if "." not in key:
        return without(table, [section]) | {section: value}
    if entry and name in NAMED_BOTS:  # A bot's name may be a path, whose letter case counts.
        others = flattened(table).get(f"{section}.{name}")
        value = (others if isinstance(others, dict) else {}) | {entry: value}
    elif entry:
        value = {entry.lower(): value}
    return laid_over(table, {section: {name: value}})


def _typed_value(text: str) -> Any:
    """As TOML would read it, though text needs no quotes."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    with contextlib.suppress(ValueError, RecursionError):
        return tomllib.loads(f"value = {text}")["value"]
    with contextlib.suppress(ValueError):
        return float(text)
    return text
