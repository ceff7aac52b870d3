"""The PettingZoo Parallel form, for tools that have no AEC support."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Space
from pettingzoo import ParallelEnv

from spades_env.envs.aec import SpadesEnv
from spades_env.errors import IllegalActionError
from spades_env.game import Observation

Infos = dict[str, dict[str, Any]]


class SpadesParallelEnv(ParallelEnv):
    """Each step takes the action of `active_agent`, and ignores the others'. The arguments are those of `env`."""

    metadata: ClassVar[dict[str, Any]] = SpadesEnv.metadata

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.aec = SpadesEnv(*arguments, **options)
        self.observation_spaces, self.action_spaces = self.aec.observation_spaces, self.aec.action_spaces
        self.possible_agents = self.aec.possible_agents
        self.state_space = self.aec.state_space
        self.render_mode = self.aec.render_mode
        self.action_names, self.feature_names = self.aec.action_names, self.aec.feature_names
        self.agents: list[str] = []

    @property
    def active_agent(self) -> str:
        self.aec.game  # noqa: B018  It refuses before a reset.
        return self.aec.agent_selection

    def observation_space(self, agent: str) -> Space:
        return self.aec.observation_space(agent)

    def action_space(self, agent: str) -> Space:
        return self.aec.action_space(agent)

    def _observe(self) -> tuple[dict[str, Observation], Infos]:
        seen = {agent: self.aec.observe(agent) for agent in self.possible_agents}
        masks = {
            agent: {"action_mask": own["action_mask"].copy()} if isinstance(own, dict) else {}
            for agent, own in seen.items()
        }
        return seen, {
            agent: self.aec.infos[agent] | masks[agent] | {"active_agent": self.active_agent} for agent in seen
        }

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Observation], Infos]:
        self.aec.reset(seed, options)
        self.agents = list(self.possible_agents)
        return self._observe()

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Observation], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        if not self.agents:
            raise IllegalActionError("no game is in progress: call reset() first")
        if not isinstance(actions, Mapping) or self.active_agent not in actions:
            raise IllegalActionError(f"no action was given for {self.active_agent}, who is to act")
        aec = self.aec
        aec.step(actions[self.active_agent])
        if aec.terminations[self.active_agent] or aec.truncations[self.active_agent]:
            self.agents = []
        seen, infos = self._observe()
        return seen, dict(aec.rewards), dict(aec.terminations), dict(aec.truncations), infos

    def state(self) -> np.ndarray:
        return self.aec.state()

    def render(self) -> str | np.ndarray | None:
        return self.aec.render()

    def close(self) -> None:
        self.aec.close()
