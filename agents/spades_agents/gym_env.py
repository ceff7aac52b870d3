"""The entry point of `Spades-v0`."""

from spades_agents.envs.single import SpadesGymEnv

__all__ = ["SpadesGymEnv"]
