"""Which policy `hard` is: the user's own, or the one that ships.

A user's policy is installed in their data folder, for exactly one set of rules. Its file is named after the preset, or
after a hash of the options. A shipped policy serves one *table*, which is a number of players, teams and decks.
"""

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
from spades_env.core.rules import FULL_SIZE_PRESETS, TABLE_OPTIONS, options_up_to
from spades_env.errors import SpadesError
from spades_env.files import FilePath, replacing, user_folder

SHIPPED = Path(__file__).parent.parent / "policies"
HARD_NAMES = ("hard", "hard-shipped")
HOW_TO_TRAIN = "train one with spades train --rules RULES --out RUN, then spades export RUN --as-hard"
_ALWAYS_IN_THE_NAME = options_up_to("floor")
"""The first release's options, of which `floor` is the last. A later option is hashed only where the rules use it."""


def _installed_paths(rules: Rules) -> list[Path]:
    """The files in which a `hard` for exactly these rules may be installed, the preferred first."""
    options = {key: value for key, value in rules.to_dict().items() if key in _ALWAYS_IN_THE_NAME or rules.uses(key)}
    house = f"house-{hashlib.sha256(json.dumps(options).encode()).hexdigest()[:12]}"
    folder = user_folder("data") / "hard"
    stems = [house] if rules.name == "house" else [rules.name, house]
    return [folder / (stem + suffix) for stem in stems for suffix in SUFFIXES]


@functools.cache
def _shipped(name: str) -> Policy:
    return open_policy(SHIPPED / f"{name}.safetensors")


def shipped_for_table(rules: Rules) -> Policy | None:
    """The shipped policy for as many players, teams and decks."""
    table_of = operator.attrgetter(*TABLE_OPTIONS)
    for name in FULL_SIZE_PRESETS:
        if table_of(Rules.preset(name)) == table_of(rules):
            return _shipped("partnership" if name == "standard" else name)
    return None


@functools.lru_cache(maxsize=64)
def shipped_belief(rules: Rules) -> Belief | None:
    """The belief of the shipped policy for this table, if there is one."""
    policy = shipped_for_table(rules)
    return policy.belief.under(rules) if policy and policy.belief else None


def _installed_file(rules: Rules) -> Path | None:
    with suppress(SpadesError):  # A user with no home folder has installed nothing.
        return next(filter(os.path.exists, _installed_paths(rules)), None)
    return None


def hard_policy(rules: Rules, shipped: bool = False) -> Policy:
    """The policy that is installed for these rules, unless there is none or the `shipped` one is wanted."""
    installed = None if shipped else _installed_file(rules)
    if installed is not None:
        return replace(open_policy(installed), installed=True).under(rules)

    def refusal(why: str) -> str:
        return f"no hard policy covers the {rules.name} rules ({why}): {HOW_TO_TRAIN}"

    policy = shipped_for_table(rules)
    if policy is None:
        table = f"players = {rules.players}, teams = {rules.teams} and decks = {rules.decks}"
        raise OtherRulesError(refusal(f"none ships for {table}"))
    gap = gap_in(policy.covers, policy.rules, rules)
    if gap is not None:
        raise gap.error(refusal(f"one ships, but {gap}"))
    return policy.under(rules)


def named_policy(name: FilePath, rules: Rules) -> Policy:
    """`hard` or `hard-shipped` for these rules, or else the policy in a file or a run, which keeps its own rules."""
    word = name.strip().lower() if isinstance(name, str) else None
    return hard_policy(rules, word == "hard-shipped") if word in HARD_NAMES else open_policy(name)


def install(policy: Policy) -> Path:
    """Makes the policy this user's `hard`, and returns its file.

    The old policy stays in use until the new one is fully written, and is kept beside it as `NAME.earlier-HASH`.
    """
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
    new_paths = [_set_aside(path) for path in _installed_paths(rules) if os.path.exists(path)]
    return new_paths[0] if new_paths else None


def _earlier_name(path: Path) -> Path:
    try:
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise SpadesError(f"cannot read {path}: {error.strerror}") from None
    return path.with_name(f"{path.stem}.earlier-{digest[:8]}{path.suffix}")


def _set_aside(path: Path) -> Path:
    try:
        return path.replace(_earlier_name(path))
    except OSError as error:
        raise SpadesError(f"cannot move {path}: {error.strerror}") from None
