"""Those who learn Spades. torch is imported only when one of the names that need it is first used."""

import importlib
from typing import TYPE_CHECKING, Any

from spades_train.callbacks import Outcome, Progress
from spades_train.config import Config, load_config

if TYPE_CHECKING:
    from spades_train.export.modules import export_module
    from spades_train.networks.checks import Spec
    from spades_train.trainer import resume, train

_NEED_TORCH = {"train": "trainer", "resume": "trainer", "export_module": "export.modules", "Spec": "networks.checks"}

__all__ = ["Config", "Outcome", "Progress", "Spec", "export_module", "load_config", "resume", "train"]


def __getattr__(name: str) -> Any:
    if name not in _NEED_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_NEED_TORCH[name]}"), name)
