"""What the calling program supplies to a run in Python, and the names that stand for it in the config."""

import hashlib
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spades_env.errors import SpadesError, flag, function
from spades_train.callbacks import Callback
from spades_train.config import CODE_KEYS
from spades_train.networks.checks import factory_name
from spades_train.overlay import FlatSettings


@dataclass(frozen=True)
class Hooks:
    """The arguments of `train` and `resume` that are not settings. None leaves each to the config."""

    policy: Any = None
    critic: Any = None
    method: Any = None
    reward: Any = None
    callback: Callback | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        flag("progress", self.progress)
        if self.callback is not None:
            function("callback", self.callback)

    def names(self) -> FlatSettings:
        """The settings that name the hooks which were given."""
        names = {}
        for argument, key in CODE_KEYS.items():
            hook = getattr(self, argument)
            if isinstance(hook, str):
                names[key] = hook
            elif hook is not None:
                names[key] = factory_name(function(argument, hook))
        return names

    def check_replaces_none_of(self, choices: FlatSettings) -> None:
        """Refuses a hook that would take the place of one of a stage's own `choices`."""
        names = self.names()
        for argument, key in CODE_KEYS.items():
            if key in names and key in choices and choices[key] != names[key]:
                raise SpadesError(
                    f"the argument {argument}= would replace this stage's own {key} ({choices[key]}): "
                    f"leave it out, and give {key} in the stages that are to use it"
                )

    def without_names(self) -> "Hooks":
        """These hooks with only the objects left. A hook that is a name has done its work once it is in the config."""
        cleared: dict[str, Any] = {argument: None for argument in CODE_KEYS if isinstance(getattr(self, argument), str)}
        return replace(self, **cleared)


def script_hash() -> str | None:
    """The hash of the program that is running, which tells one `__main__:reward` from another. A notebook has none."""
    try:
        source = Path(sys.modules["__main__"].__file__ or "").read_bytes()
    except (AttributeError, OSError):
        return None
    return hashlib.sha256(source).hexdigest()
