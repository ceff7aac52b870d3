"""Those who play Spades: bots, the arena and the Gymnasium environment. Nothing here imports torch."""

import gymnasium

from spades_agents.advice.coach import advise, review
from spades_agents.advice.position import typed_position
from spades_agents.arena.contest import Tournament, play_match, play_tournament
from spades_agents.arena.results import MatchResult
from spades_agents.base import Bot, BotError
from spades_agents.envs.vector import SpadesVectorEnv
from spades_agents.registry import BOTS, load

# No vector entry point: make_vec would prefer it, and then refuse wrappers.
gymnasium.register("Spades-v0", "spades_agents.gym_env:SpadesGymEnv")

__all__ = [
    "BOTS",
    "Bot",
    "BotError",
    "MatchResult",
    "SpadesVectorEnv",
    "Tournament",
    "advise",
    "load",
    "play_match",
    "play_tournament",
    "review",
    "typed_position",
]
