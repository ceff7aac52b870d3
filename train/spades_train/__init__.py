"""Those who learn Spades. torch is imported by `spades_train.trainer`, and not by this package or its config."""

from spades_train.config import Config, load_config

__all__ = ["Config", "load_config"]
