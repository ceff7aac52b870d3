"""Which policy `hard` is: the user's own, or the one that ships."""

import hashlib
import json
import os
from pathlib import Path

import platformdirs

from spades_agents.neural.policy import Policy
from spades_env.core.rules import Rules
from spades_env.errors import SpadesError

SHIPPED = Path(__file__).parent / "policies"


def _file_name(rules: Rules) -> str:
    if rules.name != "house":
        return f"{rules.name}.safetensors"
    return f"house-{hashlib.sha256(json.dumps(rules.to_dict()).encode()).hexdigest()[:12]}.safetensors"


def installed_path(rules: Rules) -> Path:
    """Each set of rules has its own `hard`."""
    return platformdirs.user_data_path("spades-env", appauthor=False) / "hard" / _file_name(rules)


def find_hard(rules: Rules) -> Path | None:
    return next((path for path in (installed_path(rules), SHIPPED / _file_name(rules)) if path.exists()), None)


def policy_path(name: str, rules: Rules) -> Path:
    """The file behind `hard`, a run's folder, or a file."""
    if name.strip().lower() != "hard":
        return Path(name, "policy.safetensors") if os.path.isdir(name) else Path(name)
    if (path := find_hard(rules)) is None:
        raise SpadesError(f"no hard policy exists for the {rules.name} rules: train one with spades train --rules")
    return path


def install(policy: Policy) -> Path:
    """Makes the policy this user's `hard`. The one that it replaces is kept beside it."""
    path = installed_path(policy.rules)
    if path.exists():
        _set_aside(path)
    policy.save(path)
    return path


def uninstall(rules: Rules) -> Path | None:
    """Goes back to the shipped `hard`. Returns where the user's policy now lies, if there was one."""
    path = installed_path(rules)
    return _set_aside(path) if path.exists() else None


def _set_aside(path: Path) -> Path:
    try:
        mark = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
        return path.replace(path.with_name(f"{path.stem}.earlier-{mark}{path.suffix}"))
    except OSError as error:
        raise SpadesError(f"cannot move {path}: {error.strerror}") from None
