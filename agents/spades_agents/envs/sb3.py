"""The vector environment in the form that Stable-Baselines3 asks for."""

import time
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from spades_agents.envs.vector import SpadesVectorEnv


class SpadesVecEnv(VecEnv):
    """It reports each episode as a `Monitor` would."""

    def __init__(self, envs: SpadesVectorEnv, seed: int | None) -> None:
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.action_names, self.feature_names = envs.action_names, envs.feature_names
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        self._began = time.time()
        self._seeds[0] = seed

    def reset(self) -> Any:
        observation, _ = self.envs.reset(seed=self._seeds[0], options=self._options[0])
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observation, rewards, terminated, truncated, info = self.envs.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        done, seconds = terminated | truncated, round(time.time() - self._began, 6)
        infos = [
            {"illegal": illegal, "TimeLimit.truncated": cut}
            for illegal, cut in zip(info["illegal"].tolist(), truncated.tolist(), strict=True)
        ]
        for row in np.flatnonzero(done):
            episode = {"r": float(self._returns[row]), "l": int(self._lengths[row]), "t": seconds}
            infos[row] |= {"terminal_observation": info["final_obs"][row], "episode": episode}
        self._returns[done] = self._lengths[done] = 0
        return observation, rewards.astype(np.float32), done, infos

    def action_masks(self) -> np.ndarray:
        return self.envs.action_masks()

    def set_bots(self, partner: Any = None, opponents: Any = None) -> None:
        self.envs.set_bots(partner, opponents)

    def close(self) -> None:
        self.envs.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, attr_name)] * len(list(self._get_indices(indices)))

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.envs, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> Any:
        """The games are one environment, so the method is called once."""
        result, rows = getattr(self.envs, method_name)(*method_args, **method_kwargs), list(self._get_indices(indices))
        return result[rows] if method_name == "action_masks" else [result] * len(rows)

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [wrapper_class is Monitor] * len(list(self._get_indices(indices)))
