"""Spades for reinforcement learning: the rules, and the PettingZoo and batch environments over them."""

from spades_env.aec import SpadesEnv
from spades_env.batch import BatchEnv, Step
from spades_env.errors import IllegalActionError, SpadesError
from spades_env.game import Game
from spades_env.rules import Rules

env = raw_env = SpadesEnv

__all__ = ["BatchEnv", "Game", "IllegalActionError", "Rules", "SpadesError", "Step", "env", "raw_env"]
