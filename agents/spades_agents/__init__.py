"""Bots, the arena, the benchmark, advice and the Gymnasium environments. Nothing here imports torch."""

import gymnasium

from spades_agents.advice.coach import advise, playouts, review
from spades_agents.advice.position import typed_position
from spades_agents.arena.match import play_match
from spades_agents.arena.results import MatchResult
from spades_agents.arena.tournament import Tournament, play_tournament
from spades_agents.base import Bot, BotError
from spades_agents.bots.names import load, policy_bot
from spades_agents.bots.spelling import BOTS
from spades_agents.envs.demonstrations import demonstrations
from spades_agents.envs.vector import SpadesVectorEnv, sb3_vec_env
from spades_agents.equilibrium.distance import NashConv, nash_conv
from spades_agents.evaluation.suite import Evaluation, evaluate

# It has no vector entry point, since `gymnasium.make_vec` would prefer that and then refuse wrappers.
gymnasium.register("Spades-v0", "spades_agents.envs.single:SpadesGymEnv")

__all__ = [
    "BOTS",
    "Bot",
    "BotError",
    "Evaluation",
    "MatchResult",
    "NashConv",
    "SpadesVectorEnv",
    "Tournament",
    "advise",
    "demonstrations",
    "evaluate",
    "load",
    "nash_conv",
    "play_match",
    "play_tournament",
    "playouts",
    "policy_bot",
    "review",
    "sb3_vec_env",
    "typed_position",
]
