"""The vector environment in the form that Stable-Baselines3 asks for."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from spades_agents.envs.vector import SpadesVectorEnv
from spades_env import Game
from spades_env.core.start import check_standing
from spades_env.envs.aec import known_options
from spades_env.errors import SpadesError
from spades_env.render import Renderer


class OneGame:
    """What `get_attr`, `set_attr` and `env_method` reach."""

    def __init__(self, owner: "SpadesVecEnv", row: int) -> None:
        self._owner, self._row, envs = owner, row, owner.envs
        self.observation_space, self.action_space = envs.single_observation_space, envs.single_action_space
        for name in ("rules", "view", "action_names", "feature_names", "render_mode", "metadata"):
            setattr(self, name, getattr(envs, name))

    @property
    def game(self) -> Game:
        return self._owner.envs.game(self._row)

    @property
    def scores(self) -> list[int]:
        return self.game.scores

    @property
    def bags(self) -> list[int]:
        return self.game.bags

    def action_masks(self) -> np.ndarray:
        return np.asarray(self._owner.action_masks()[self._row])

    def set_bots(self, partner: Any = None, opponents: Any = None) -> None:
        self._owner.envs.set_bots(partner, opponents, [self._row])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self._owner.restart({self._row: options}, seed)[self._row], self._owner.reset_infos[self._row]

    def render(self) -> Any:
        return Renderer(self._owner.envs.render_mode, 0).render(self.game)


class SpadesVecEnv(VecEnv):
    """It reports each episode as a `Monitor` would."""

    def __init__(self, envs: SpadesVectorEnv, seed: int | None) -> None:
        self.envs = envs
        self._games = [OneGame(self, row) for row in range(envs.num_envs)]
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata["render_fps"] = envs.metadata["render_fps"]
        self.action_names, self.feature_names = envs.action_names, envs.feature_names
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        self._began = time.time()
        self._seeds[0] = seed

    def restart(self, options: Mapping[int, Any], seed: int | None) -> np.ndarray:
        """Resets some games, each by its own options. A value with a row for every game gives each its own."""
        rows, rules = list(options), self.envs.rules
        start = {name: np.zeros((self.num_envs, rules.teams), np.int64) for name in ("scores", "bags")}
        for row in rows:
            given: Any = known_options(options[row], tuple(start))
            own = (value[row] if np.shape(value) == start["bags"].shape else value for value in map(given.get, start))
            start["scores"][row], start["bags"][row] = check_standing(rules, 1, *own)
        observation, info = self.envs.reset(
            seed=seed, options=start | {"reset_mask": np.isin(np.arange(self.num_envs), rows)}
        )
        self._restarted(rows, info)
        return np.asarray(observation)

    def _restarted(self, rows: Any, info: dict[str, Any]) -> None:
        self._returns[rows] = self._lengths[rows] = 0
        for row in rows:
            self.reset_infos[row] = {"illegal": False, "action_mask": info["action_mask"][row]}

    def reset(self) -> Any:
        if len(self._options) != self.num_envs:
            raise SpadesError(f"set_options takes one dict, or a list of {self.num_envs}")
        observation = self.restart(dict(enumerate(self._options)), self._seeds[0])
        self._reset_seeds()
        self._reset_options()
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
        for row in (rows := np.flatnonzero(done)):
            episode = {"r": float(self._returns[row]), "l": int(self._lengths[row]), "t": seconds}
            infos[row] |= {
                name: info["final_info"][name][row].tolist() for name in ("is_success", "scores", "illegal_moves")
            }
            infos[row] |= {"terminal_observation": info["final_obs"][row], "episode": episode}
        self._restarted(rows, info)
        return observation, rewards.astype(np.float32), done, infos

    def action_masks(self) -> np.ndarray:
        return self.envs.action_masks()

    def set_bots(self, partner: Any = None, opponents: Any = None) -> None:
        self.envs.set_bots(partner, opponents)

    def get_images(self) -> Sequence[np.ndarray | None]:
        return list(self.envs.render()) if self.render_mode == "rgb_array" else [None] * self.num_envs

    def close(self) -> None:
        self.envs.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._games[row], attr_name) for row in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        for row in self._get_indices(indices):
            setattr(self._games[row], attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> Any:
        """Masks are read, and bots are loaded, once for all the games."""
        rows = list(self._get_indices(indices))
        if method_name == "action_masks":
            return self.action_masks()[rows]
        if method_name == "set_bots":
            self.envs.set_bots(*method_args, **method_kwargs | {"games": rows})
            return [None] * len(rows)
        return [method(*method_args, **method_kwargs) for method in self.get_attr(method_name, rows)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [wrapper_class is Monitor] * len(list(self._get_indices(indices)))
