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
    """One game of a `SpadesVecEnv`, which stands in for the separate environment that Stable-Baselines3 expects.

    It is what `get_attr`, `set_attr` and `env_method` reach.
    """

    def __init__(self, owner: "SpadesVecEnv", row: int) -> None:
        self._owner = owner
        self._row = row
        envs = owner.envs
        self.observation_space = envs.single_observation_space
        self.action_space = envs.single_action_space
        self.rules = envs.rules
        self.view = envs.view
        self.action_names = envs.action_names
        self.feature_names = envs.feature_names
        self.render_mode = envs.render_mode
        self.metadata = envs.metadata

    @property
    def game(self) -> Game:
        """A copy of the game."""
        return self._owner.envs.game(self._row)

    @property
    def scores(self) -> list[int]:
        """Each team's score."""
        return self.game.scores

    @property
    def bags(self) -> list[int]:
        """The bags that each team carries."""
        return self.game.bags

    def action_masks(self) -> np.ndarray:
        """Returns a boolean for each action, which says whether the learner may take it now."""
        return np.asarray(self._owner.action_masks()[self._row])

    def set_bots(self, partner: Any = None, opponents: Any = None) -> None:
        """Replaces this game's bots, or lists of bots, from its next episode on."""
        self._owner.envs.set_bots(partner, opponents, [self._row])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Restarts this game alone, and returns its observation and info. The options are `scores` and `bags`."""
        observations = self._owner.restart({self._row: options}, seed)
        return observations[self._row], self._owner.reset_infos[self._row]

    def render(self) -> Any:
        """Returns a text or a picture of the game, as `render_mode` says."""
        return Renderer(self._owner.envs.render_mode, 0).render(self.game)


class SpadesVecEnv(VecEnv):
    """A `SpadesVectorEnv` as a `VecEnv`, which reports each episode as a `Monitor` would. `sb3_vec_env` makes one.

    Args:
        envs: It must have flat observations, and restart a finished game in the same step.
        seed: The seed of the first `reset`.
    """

    def __init__(self, envs: SpadesVectorEnv, seed: int | None) -> None:
        self.envs = envs
        self._games = [OneGame(self, row) for row in range(envs.num_envs)]  # The base class reads their attributes.
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata["render_fps"] = envs.metadata["render_fps"]
        self.action_names = envs.action_names
        self.feature_names = envs.feature_names
        self._episode_returns = np.zeros(self.num_envs)
        self._episode_lengths = np.zeros(self.num_envs, int)
        self._start_time = time.time()
        self._seeds[0] = seed  # The first game's seed serves them all.

    def restart(self, options: Mapping[int, Any], seed: int | None) -> np.ndarray:
        """Resets some games, and returns the observations of all.

        Args:
            options: For the index of each game to reset, its `scores` and `bags` in a dict, or None.
            seed: As for `SpadesVectorEnv.reset`.
        """
        rules = self.envs.rules
        scores = np.zeros((self.num_envs, rules.teams), np.int64)
        bags = np.zeros((self.num_envs, rules.teams), np.int64)
        reset_mask = np.zeros(self.num_envs, bool)
        for row, game_options in options.items():
            given = known_options(game_options, ("scores", "bags"))
            given_scores = self._for_game(given.get("scores"), row)
            given_bags = self._for_game(given.get("bags"), row)
            scores[row], bags[row] = check_standing(rules, 1, given_scores, given_bags)
            reset_mask[row] = True
        start = {"scores": scores, "bags": bags, "reset_mask": reset_mask}
        observation, info = self.envs.reset(seed=seed, options=start)
        self._begin_episodes(list(options), info)
        return np.asarray(observation)

    def _for_game(self, value: Any, row: int) -> Any:
        """One game's scores or bags. A value with a row for every game gives each its own."""
        has_row_for_every_game = np.shape(value) == (self.num_envs, self.envs.rules.teams)
        return value[row] if has_row_for_every_game else value

    def _begin_episodes(self, rows: Any, info: dict[str, Any]) -> None:
        self._episode_returns[rows] = 0
        self._episode_lengths[rows] = 0
        for row in rows:
            self.reset_infos[row] = {"illegal": False, "action_mask": info["action_mask"][row]}

    def reset(self) -> Any:
        """Restarts every game with the seed and the options that were last set, and returns the observations."""
        if len(self._options) != self.num_envs:
            raise SpadesError(f"set_options takes one dict, or a list of {self.num_envs}")
        observation = self.restart(dict(enumerate(self._options)), self._seeds[0])
        self._reset_seeds()
        self._reset_options()
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        """Keeps an action for each game until `step_wait`."""
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        """Makes the actions, and returns the observations, the rewards, which games ended, and an info for each."""
        observation, rewards, terminated, truncated, info = self.envs.step(self._actions)
        self._episode_returns += rewards
        self._episode_lengths += 1
        infos = [
            {"illegal": was_illegal, "TimeLimit.truncated": was_truncated}
            for was_illegal, was_truncated in zip(info["illegal"].tolist(), truncated.tolist(), strict=True)
        ]

        done = terminated | truncated
        done_rows = np.flatnonzero(done)
        seconds = round(time.time() - self._start_time, 6)
        for row in done_rows:
            for name in ("is_success", "scores", "illegal_moves"):
                infos[row][name] = info["final_info"][name][row].tolist()
            infos[row]["terminal_observation"] = info["final_obs"][row]
            infos[row]["episode"] = {
                "r": float(self._episode_returns[row]),
                "l": int(self._episode_lengths[row]),
                "t": seconds,
            }
        self._begin_episodes(done_rows, info)
        return observation, rewards.astype(np.float32), done, infos

    def action_masks(self) -> np.ndarray:
        """Returns (games, actions) booleans, which say what the learner may do now."""
        return self.envs.action_masks()

    def set_bots(self, partner: Any = None, opponents: Any = None) -> None:
        """Replaces the bots, from each game's next episode on.

        Args:
            partner: A bot or a list of bots. None keeps the present ones.
            opponents: A bot or a list of bots. None keeps the present ones.
        """
        self.envs.set_bots(partner, opponents)

    def get_images(self) -> Sequence[np.ndarray | None]:
        """Returns a picture of each game, or None for each unless `render_mode` is `"rgb_array"`."""
        if self.render_mode != "rgb_array":
            return [None] * self.num_envs
        return list(self.envs.render())

    def close(self) -> None:
        """Releases any process that a bot holds."""
        self.envs.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """Returns an attribute of each of these games, or of all."""
        return [getattr(self._games[row], attr_name) for row in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        """Sets an attribute of each of these games, or of all."""
        for row in self._get_indices(indices):
            setattr(self._games[row], attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> Any:
        """Calls a method of each of these games, or of all. Masks are read, and bots are loaded, only once."""
        rows = list(self._get_indices(indices))
        if method_name == "action_masks":
            return self.action_masks()[rows]
        if method_name == "set_bots":
            method_kwargs["games"] = rows
            self.envs.set_bots(*method_args, **method_kwargs)
            return [None] * len(rows)
        return [method(*method_args, **method_kwargs) for method in self.get_attr(method_name, rows)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        """Says that each game is wrapped in a `Monitor` and nothing else, since episodes are reported as by one."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]
