"""Finding and opening policies, and which of them `hard` is: the user's own, or the one that ships."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import platformdirs

from spades_agents.neural.foreign_policy import OnnxPolicy
from spades_agents.neural.policy import OwnNetworkError, Policy
from spades_env.core.rules import OPTIONS, Rules
from spades_env.errors import SpadesError
from spades_env.files import FilePath, as_path, replacing

SHIPPED = Path(__file__).parent / "policies"
SUFFIXES = (".safetensors", ".onnx")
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


def find_hard(rules: Rules) -> Path | None:
    return next(filter(os.path.exists, [*_installed_paths(rules), SHIPPED / f"{rules.name}.safetensors"]), None)


def policy_path(name: str, rules: Rules) -> Path:
    """The file behind `hard`, a run's folder, or a file."""
    if name.strip().lower() != "hard":
        inside = [as_path(name) / f"policy{suffix}" for suffix in SUFFIXES]
        return next(filter(os.path.exists, inside), inside[0]) if os.path.isdir(name) else Path(name)
    if (path := find_hard(rules)) is None:
        raise SpadesError(f"no hard policy exists for the {rules.name} rules: train one with spades train --rules")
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
