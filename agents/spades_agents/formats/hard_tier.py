"""Which policy `hard` is: the user's own, or the one that ships."""

import functools
import hashlib
import json
import operator
import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from spades_agents.base import OtherRulesError
from spades_agents.formats.policy_file import SUFFIXES, open_policy, save_policy, suffix_of
from spades_agents.policy.beliefs import Belief
from spades_agents.policy.coverage import gap_in
from spades_agents.policy.policy import Policy
from spades_env import Rules
from spades_env.core.rules import OPTIONS, PRESETS
from spades_env.errors import SpadesError
from spades_env.files import FilePath, replacing, user_folder

SHIPPED = Path(__file__).parent.parent / "policies"
HARD_NAMES = ("hard", "hard-shipped")
HOW_TO_TRAIN = "train one with spades train --rules RULES --out RUN, then spades export RUN --as-hard"
_FIRST_OPTIONS = OPTIONS[: OPTIONS.index("floor") + 1]


def _installed_paths(rules: Rules) -> list[Path]:
    """Each set of rules has its own `hard`. An option added later is part of the name only where it is used."""
    changed = rules.differences(Rules())
    options = {name: value for name, value in rules.to_dict().items() if name in _FIRST_OPTIONS or name in changed}
    house = f"house-{hashlib.sha256(json.dumps(options).encode()).hexdigest()[:12]}"
    folder = user_folder("data") / "hard"
    stems = [house] if rules.name == "house" else [rules.name, house]
    return [folder / (stem + suffix) for stem in stems for suffix in SUFFIXES]


@functools.cache
def _shipped(name: str) -> Policy:
    return open_policy(SHIPPED / f"{name}.safetensors")


def shipped_for_table(rules: Rules) -> Policy | None:
    """The shipped policy for as many players, teams and decks."""
    presets, table = map(Rules.preset, PRESETS), operator.attrgetter("players", "teams", "decks")
    name = next((one.name for one in presets if table(one) == table(rules)), None)
    return None if name is None else _shipped("partnership" if name == "standard" else name)


@functools.lru_cache(maxsize=64)
def shipped_belief(rules: Rules) -> Belief | None:
    policy = shipped_for_table(rules)
    return policy.belief.under(rules) if policy and policy.belief else None


def hard_policy(rules: Rules, shipped: bool = False) -> Policy:
    """The one that is installed for these rules, unless there is none or the `shipped` one is wanted."""
    paths = []
    with suppress(SpadesError):  # A user with no home folder has installed nothing.
        paths = [] if shipped else list(filter(os.path.exists, _installed_paths(rules)))
    if paths:
        return replace(open_policy(paths[0]), installed=True).under(rules)
    if (policy := shipped_for_table(rules)) is None:
        why = f"none ships for players = {rules.players}, teams = {rules.teams} and decks = {rules.decks}"
    elif gap := gap_in(policy.covers, policy.rules, rules):
        why = f"one ships, but {gap}"
    else:
        return policy.under(rules)
    raise OtherRulesError(f"no hard policy covers the {rules.name} rules ({why}): {HOW_TO_TRAIN}")


def named_policy(name: FilePath, rules: Rules) -> Policy:
    """`hard` or `hard-shipped` for these rules, or else the policy in a file or a run, under its own."""
    word = name.strip().lower() if isinstance(name, str) else None
    return hard_policy(rules, word == "hard-shipped") if word in HARD_NAMES else open_policy(name)


def install(policy: Policy) -> Path:
    """Makes the policy this user's `hard`. The old one stays until the new one is whole, and is then kept beside it."""
    paths = _installed_paths(policy.rules)
    path = paths[SUFFIXES.index(suffix_of(policy))]
    if os.path.exists(path):
        with replacing(_earlier_name(path)) as copy, open(path, "rb") as old:
            shutil.copyfileobj(old, copy)
    save_policy(policy, path)
    for other in paths:
        if other != path and os.path.exists(other):
            _set_aside(other)
    return path


def uninstall(rules: Rules) -> Path | None:
    """Goes back to the shipped `hard`. Returns where the user's policy now lies, if there was one."""
    kept = [_set_aside(path) for path in _installed_paths(rules) if os.path.exists(path)]
    return kept[0] if kept else None


def _earlier_name(path: Path) -> Path:
    try:
        return path.with_name(f"{path.stem}.earlier-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}{path.suffix}")
    except OSError as error:
        raise SpadesError(f"cannot read {path}: {error.strerror}") from None


def _set_aside(path: Path) -> Path:
    try:
        return path.replace(_earlier_name(path))
    except OSError as error:
        raise SpadesError(f"cannot move {path}: {error.strerror}") from None
