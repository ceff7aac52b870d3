"""Spades for reinforcement learning: the rules, and the PettingZoo and batch environments over them."""

from importlib.metadata import version

import pettingzoo

from spades_env import observation
from spades_env.core.rules import Rules
from spades_env.envs.aec import SpadesEnv
from spades_env.envs.batch import BatchEnv, Step
from spades_env.envs.credit import credit_turns, turn_advantages
from spades_env.envs.parallel import SpadesParallelEnv
from spades_env.errors import IllegalActionError, SpadesError
from spades_env.game import Game
from spades_env.records.dataset import read_dataset
from spades_env.records.file import read_records, read_transitions, write_records
from spades_env.records.record import GameRecord
from spades_env.views.view import get_view

__version__ = version("spades-env")
env = raw_env = SpadesEnv
parallel_env = SpadesParallelEnv

if hasattr(pettingzoo, "register"):  # PettingZoo 1.26 has no registry.
    pettingzoo.register("aec", "spades_env/spades-v0", entry_point="spades_env:env")
    pettingzoo.register("parallel", "spades_env/spades-v0", entry_point="spades_env:parallel_env")

__all__ = [
    "BatchEnv",
    "Game",
    "GameRecord",
    "IllegalActionError",
    "Rules",
    "SpadesError",
    "Step",
    "__version__",
    "credit_turns",
    "env",
    "get_view",
    "observation",
    "parallel_env",
    "raw_env",
    "read_dataset",
    "read_records",
    "read_transitions",
    "turn_advantages",
    "write_records",
]
