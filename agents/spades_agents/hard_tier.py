"""Finding and opening policies, and which of them `hard` is: the user's own, or the one that ships."""

import functools
import hashlib
import json
import operator
import os
import shutil
from pathlib import Path

import platformdirs

from spades_agents.neural.coverage import Coverage, gap_in
from spades_agents.neural.foreign_policy import OnnxPolicy
from spades_agents.neural.policy import OwnNetworkError, Policy
from spades_env.core.rules import OPTIONS, PRESETS, Rules
from spades_env.errors import SpadesError
from spades_env.files import FilePath, as_path, replacing

SHIPPED = Path(__file__).parent / "policies"
SUFFIXES = (".safetensors", ".onnx")
HOW_TO_TRAIN = "train one with spades train --rules RULES --out RUN, then spades export RUN --as-hard"
_FIRST_OPTIONS = OPTIONS[: OPTIONS.index("floor") + 1]

StoredPolicy = Policy | OnnxPolicy


def open_policy(path: FilePath) -> StoredPolicy:
    """The policy in a safetensors file, an ONNX file or a checkpoint."""
    path = as_path(path)
    try:
        return OnnxPolicy.load(path) if path.suffix.lower() == ".onnx" else Policy.load(path)
    except OwnNetworkError:
        return OnnxPolicy.load(path.with_suffix(".onnx"))


def _installed_paths(rules: Rules) -> list[Path]:
    """Each set of rules has its own `hard`. An option added later is part of the name only where it is used."""
    changed = rules.differences(Rules())
    options = {name: value for name, value in rules.to_dict().items() if name in _FIRST_OPTIONS or name in changed}
    house = f"house-{hashlib.sha256(json.dumps(options).encode()).hexdigest()[:12]}"
    folder = platformdirs.user_data_path("spades-env", appauthor=False) / "hard"
    stems = [house] if rules.name == "house" else [rules.name, house]
    return [folder / (stem + suffix) for stem in stems for suffix in SUFFIXES]


@functools.cache
def _shipped_coverage(path: Path) -> tuple[Coverage, Rules]:
    policy = Policy.load(path)
    return policy.covers, policy.rules


def shipped_for_table(rules: Rules) -> Path | None:
    """The shipped policy for as many players, teams and decks. The standard rules have a specialist."""
    if rules == Rules():
        return SHIPPED / "standard.safetensors"
    presets, table = map(Rules.preset, PRESETS), operator.attrgetter("players", "teams", "decks")
    name = next((one.name for one in presets if table(one) == table(rules)), None)
    return None if name is None else SHIPPED / f"{'partnership' if name == 'standard' else name}.safetensors"


def _why_not_shipped(rules: Rules) -> str | None:
    if (path := shipped_for_table(rules)) is None:
        return f"none ships for players = {rules.players}, teams = {rules.teams} and decks = {rules.decks}"
    gap = gap_in(*_shipped_coverage(path), rules)
    return gap and f"one ships, but {gap}"


def no_hard(rules: Rules) -> str:
    return f"no hard policy covers the {rules.name} rules ({_why_not_shipped(rules)})"


def find_hard(rules: Rules) -> Path | None:
    installed = next(filter(os.path.exists, _installed_paths(rules)), None)
    return installed or (None if _why_not_shipped(rules) else shipped_for_table(rules))


def open_for(path: FilePath, rules: Rules) -> StoredPolicy:
    """The policy in a file, ready to play these rules."""
    policy = open_policy(path)
    if gap := gap_in(policy.covers if isinstance(policy, Policy) else {}, policy.rules, rules):
        raise SpadesError(f"{path} was trained for other rules ({policy.rules.name}): {gap}")
    return policy.under(rules) if isinstance(policy, Policy) else policy


def policy_path(name: str, rules: Rules) -> Path:
    """The file behind `hard`, a run's folder, or a file."""
    if name.strip().lower() != "hard":
        inside = [as_path(name) / f"policy{suffix}" for suffix in SUFFIXES]
        return next(filter(os.path.exists, inside), inside[0]) if os.path.isdir(name) else Path(name)
    if (path := find_hard(rules)) is None:
        raise SpadesError(f"{no_hard(rules)}: {HOW_TO_TRAIN}")
    return path


def install(policy: StoredPolicy) -> Path:
    """Makes the policy this user's `hard`. The old one stays until the new one is whole, and is then kept beside it."""
    paths = _installed_paths(policy.rules)
    path = paths[isinstance(policy, OnnxPolicy)]
    if os.path.exists(path):
        with replacing(_earlier_name(path)) as copy, open(path, "rb") as old:
            shutil.copyfileobj(old, copy)
    policy.save(path)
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
