"""The Gymnasium environment for many games at once, with scripted bots stepped inside compiled code."""

from typing import Any, ClassVar

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from spades_agents.envs.single import Company
from spades_agents.seating import play_bots
from spades_env.compiled.jit import kernel
from spades_env.compiled.rng import new_streams, seed_sequence
from spades_env.core import kernels
from spades_env.core.engine import apply_action, is_legal, random_action
from spades_env.core.episode import pack_episode
from spades_env.core.rules import Rules, RulesLike
from spades_env.core.start import check_standing
from spades_env.core.state import NOBODY, SCORED, take_games
from spades_env.envs import spaces
from spades_env.envs.aec import known_options
from spades_env.envs.batch import MAX_GAMES, Lanes, check_actions, finish_hand, new_lanes
from spades_env.errors import SpadesError, whole_number
from spades_env.views.raw import observation_size, write_mask, write_observation


@kernel
def _move(games: np.ndarray, actions: np.ndarray, illegal: np.ndarray) -> None:
    for row in range(len(games)):
        game = games[row]
        illegal[row] = not is_legal(game, actions[row])
        apply_action(game, random_action(game.table, game.cards[0], game.chance) if illegal[row] else actions[row])


@kernel
def _finish(lanes: Lanes, episodes: np.ndarray, rewards: np.ndarray, ends: np.ndarray) -> None:
    for row in range(len(lanes.games)):
        if lanes.games[row].table.phase == SCORED:
            ends[0, row], ends[1, row] = finish_hand(lanes, row, episodes[0], rewards[row])


@kernel
def _observe_learner(games: np.ndarray, observations: np.ndarray, masks: np.ndarray) -> None:
    for row in range(len(games)):
        write_observation(games[row], 0, observations[row])
        write_mask(games[row], 0, masks[row])


class SpadesVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` of `Spades-v0`. A finished game restarts in the same step, and its end is in `info["final_obs"]`."""

    metadata: ClassVar[dict[str, Any]] = {"autoreset_mode": AutoresetMode.SAME_STEP}  # type: ignore[misc]
    autoreset_mode = AutoresetMode.SAME_STEP  # TorchRL looks for it here.

    def __init__(
        self,
        num_envs: int,
        partner: Any = "hard-scripted",
        opponents: Any = "hard-scripted",
        rules: RulesLike = "standard",
        episode: str = "game",
        reward: str = "margin",
        max_hands: int = 100,
        flat: bool = False,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_GAMES // 10)
        self.rules = Rules.load(rules)
        self._episode = pack_episode(episode, reward, max_hands)
        whole = spaces.observation_space(self.rules)
        self.single_observation_space = whole["observation"] if flat else whole
        self.single_action_space = spaces.action_space(self.rules)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._flat = flat
        self._company = Company(self.rules, partner, opponents)
        self._seats = np.tile(self._company.seats, (self.num_envs, 1))
        self._lanes: Lanes | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """The options are `scores` and `bags`, as for `BatchEnv.reset`."""
        start = known_options(options, ("scores", "bags"))
        scores, bags = check_standing(self.rules, self.num_envs, start.get("scores"), start.get("bags"))
        if seed is not None:
            self.np_random = np.random.default_rng(seed_sequence(seed))
        deal_seed, play_seed = self.np_random.integers(2**63, size=2).tolist()
        self._lanes = new_lanes(self.rules, self.num_envs, deal_seed)._replace(scores=scores, bags=bags)
        self._streams = new_streams(play_seed, self.num_envs)
        self._company.reseed(self.np_random)
        kernels.start_games(self._lanes.games, scores, bags, NOBODY)
        return self._reach_learner(self._lanes, np.zeros(self.num_envs, bool))

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if (lanes := self._lanes) is None:
            raise SpadesError("call reset() first")
        illegal = np.empty(self.num_envs, bool)
        _move(lanes.games, check_actions(actions, self.num_envs), illegal)
        if illegal.any():
            self._company.warn_of_illegal_move()
        # Seat 0 bids in every hand, so at most one hand ends between two of its turns.
        play_bots(lanes.games, self._company.bots, self._seats, self._streams)
        rewards, ends = np.zeros((self.num_envs, self.rules.players)), np.zeros((2, self.num_envs), bool)
        _finish(lanes, self._episode, rewards, ends)
        observation, info = self._reach_learner(lanes, illegal)
        if len(rows := np.flatnonzero(over := ends.any(axis=0))):
            final = np.full(self.num_envs, None)
            for row, floats, mask in zip(rows, *self._observe(take_games(lanes.ended, rows)), strict=True):
                final[row] = self._shaped(floats, mask)
            info |= {"final_obs": final, "_final_obs": over}
        return observation, rewards[:, 0].copy(), ends[0], ends[1], info

    def _reach_learner(self, lanes: Lanes, illegal: np.ndarray) -> tuple[Any, dict[str, Any]]:
        play_bots(lanes.games, self._company.bots, self._seats, self._streams)
        floats, self._masks = self._observe(lanes.games)
        present = np.ones(self.num_envs, bool)
        info = {"illegal": illegal, "_illegal": present, "action_mask": self._masks.copy(), "_action_mask": present}
        return self._shaped(floats, self._masks.copy()), info

    def _observe(self, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        floats = np.empty((len(games), observation_size(self.rules)), np.float32)
        masks = np.empty((len(games), len(self.rules.action_names)), np.int8)
        _observe_learner(games, floats, masks)
        return floats, masks

    def _shaped(self, floats: np.ndarray, masks: np.ndarray) -> Any:
        return floats if self._flat else {"observation": floats, "action_mask": masks}

    def action_masks(self) -> np.ndarray:
        if self._lanes is None:
            raise SpadesError("call reset() first")
        return self._masks.astype(bool)

    def close_extras(self, **_: Any) -> None:
        self._company.close()
