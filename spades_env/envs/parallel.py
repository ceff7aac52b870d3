"""The PettingZoo Parallel form, for tools that have no AEC support."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Space
from pettingzoo import ParallelEnv

from spades_env.envs.aec import NO_GAME, SpadesEnv
from spades_env.errors import IllegalActionError, flag
from spades_env.game import Observation

Infos = dict[str, dict[str, Any]]
WAITING_ACTION = 0
"""In lockstep, the one action that is offered to an agent whose turn it is not."""


class SpadesParallelEnv(ParallelEnv):
    """Spades as a PettingZoo Parallel environment. `spades_env.parallel_env` is this class.

    Each step takes the action of `active_agent`, and ignores the others'.

    Args:
        *arguments: Those of `spades_env.env`.
        lockstep: For libraries that draw an action for every agent at every step and keep infos as tensors, such as
            TorchRL and AgileRL. A waiting agent's mask then allows action 0, which is ignored, where it would be
            empty. The mask is in one place: the observation, or with `flat` the info. An info says whether its agent
            is `active`, in place of the name of the `active_agent`.
        **options: Those of `spades_env.env`.
    """

    metadata: ClassVar[dict[str, Any]] = SpadesEnv.metadata

    def __init__(self, *arguments: Any, lockstep: bool = False, **options: Any) -> None:
        self._lockstep = flag("lockstep", lockstep)
        self.aec = SpadesEnv(*arguments, **options)
        self.observation_spaces = self.aec.observation_spaces
        self.action_spaces = self.aec.action_spaces
        self.possible_agents = self.aec.possible_agents
        self.state_space = self.aec.state_space
        self.render_mode = self.aec.render_mode
        self.action_names = self.aec.action_names
        self.feature_names = self.aec.feature_names
        self.agents: list[str] = []

    @property
    def active_agent(self) -> str:
        """The agent whose action the next step takes."""
        self.aec.game  # noqa: B018  It refuses before a reset.
        return self.aec.agent_selection

    def observation_space(self, agent: str) -> Space:
        """Returns the agent's observation space."""
        return self.aec.observation_space(agent)

    def action_space(self, agent: str) -> Space:
        """Returns the agent's action space."""
        return self.aec.action_space(agent)

    def _observe(self) -> tuple[dict[str, Observation], Infos]:
        observations = {}
        infos = {}
        for agent in self.possible_agents:
            observation = self.aec.observe(agent)
            info = dict(self.aec.infos[agent])
            mask_holder = observation if isinstance(observation, dict) else info
            mask = mask_holder["action_mask"].copy()
            if self._lockstep:
                info["active"] = bool(mask.any())
                if not info["active"]:
                    mask[WAITING_ACTION] = 1
                mask_holder["action_mask"] = mask
            else:
                info |= {"action_mask": mask, "active_agent": self.active_agent}
            observations[agent] = observation
            infos[agent] = info
        return observations, infos

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Observation], Infos]:
        """Starts an episode, and returns every agent's observation and info.

        Args:
            seed: The seed of the deals. With None, the last seed's next game is played.
            options: The position to start from: any of `hands`, `dealer`, `scores` and `bags`.
        """
        self.aec.reset(seed, options)
        self.agents = list(self.possible_agents)
        return self._observe()

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Observation], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Makes one move.

        Args:
            actions: An action for `active_agent`, under its name. Those of other agents are ignored.

        Returns:
            The observations, rewards, terminations, truncations and infos, each by agent.
        """
        if not self.agents:
            raise IllegalActionError(NO_GAME)
        if not isinstance(actions, Mapping) or self.active_agent not in actions:
            raise IllegalActionError(f"no action was given for {self.active_agent}, who is to act")
        aec = self.aec
        aec.step(actions[self.active_agent])
        if aec.terminations[self.active_agent] or aec.truncations[self.active_agent]:
            self.agents = []
        observations, infos = self._observe()
        return observations, dict(aec.rewards), dict(aec.terminations), dict(aec.truncations), infos

    def state(self) -> np.ndarray:
        """Returns the whole state, for a central critic: seat 0's raw observation, and then every seat's cards."""
        return self.aec.state()

    def render(self) -> str | np.ndarray | None:
        """Shows the table, as the AEC environment does."""
        return self.aec.render()

    def close(self) -> None:
        """Closes the window, if there is one."""
        self.aec.close()
