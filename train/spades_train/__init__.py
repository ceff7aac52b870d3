"""Training Spades policies by self-play.

`train` starts a run from a `Config`, and `resume` continues one. torch is imported only when one of the names that
need it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from spades_train.callbacks import Outcome, Progress
from spades_train.config import Config

if TYPE_CHECKING:
    from spades_train.export.modules import export_module, load_module
    from spades_train.methods.base import Method
    from spades_train.methods.batch import Batch, Decisions
    from spades_train.methods.playouts import PlayoutMethod
    from spades_train.methods.ppo import PPO
    from spades_train.methods.settings import Settings
    from spades_train.networks.checks import Spec
    from spades_train.rollout.rewards import Hands
    from spades_train.run.config_file import load_config
    from spades_train.trainer import resume, train

_LAZY_NAMES = {
    "export.modules": ("export_module", "load_module"),
    "methods.base": ("Method",),
    "methods.batch": ("Batch", "Decisions"),
    "methods.playouts": ("PlayoutMethod",),
    "methods.ppo": ("PPO",),
    "methods.settings": ("Settings",),
    "networks.checks": ("Spec",),
    "rollout.rewards": ("Hands",),
    "run.config_file": ("load_config",),
    "trainer": ("resume", "train"),
}
"""The public names that each module supplies when they are first used."""

__all__ = [
    "PPO",
    "Batch",
    "Config",
    "Decisions",
    "Hands",
    "Method",
    "Outcome",
    "PlayoutMethod",
    "Progress",
    "Settings",
    "Spec",
    "export_module",
    "load_config",
    "load_module",
    "resume",
    "train",
]


def __getattr__(name: str) -> Any:
    for module, names in _LAZY_NAMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
