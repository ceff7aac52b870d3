"""The Gymnasium environment for many games at once, with scripted bots stepped inside compiled code."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from spades_agents.envs.seats import OtherSeats, endings
from spades_agents.seating import play_bots
from spades_env import Game, Rules, get_view
from spades_env.core.engine import allows, hand_of, make_move, moves_open, next_hand, random_move, start_game
from spades_env.core.episode import pack_episode, settle_hand
from spades_env.core.moves import move_of
from spades_env.core.rules import RulesLike
from spades_env.core.start import check_standing
from spades_env.core.state import NOBODY, SCORED, empty_games
from spades_env.envs import spaces
from spades_env.envs.aec import known_options
from spades_env.envs.batch import MAX_GAMES, check_actions
from spades_env.errors import SpadesError, brief, check_options, flag, import_extra, listed, one_of, whole_number
from spades_env.jit.compiler import kernel
from spades_env.jit.rng import new_streams, seed_sequence
from spades_env.render import Renderer
from spades_env.views.view import Encoded

MODES = {name: mode for mode in AutoresetMode for name in (mode.value.lower(), mode.name.lower())}


@kernel
def _start(games: np.ndarray, rows: np.ndarray, scores: np.ndarray, bags: np.ndarray) -> None:
    for row in rows:
        start_game(games[row], scores[row], bags[row], NOBODY)


@kernel
def _move(games: np.ndarray, actions: np.ndarray, illegal: np.ndarray) -> None:
    for row in range(len(games)):
        game = games[row]
        if game.table.phase != SCORED:
            move, (first, bits) = move_of(game.table.rules, actions[row]), moves_open(game)
            illegal[row] = not allows(first, bits, move)
            make_move(game, random_move(game.table, hand_of(game, 0), game.chance) if illegal[row] else move)


@kernel
def _settle(games: np.ndarray, ended: np.ndarray, episodes: np.ndarray, rewards: np.ndarray, ends: np.ndarray) -> None:
    """Pays for the hands just scored, and deals again where the episode goes on."""
    for row in range(len(games)):
        if games[row].table.phase == SCORED and not ended[row]:
            ends[0, row], ends[1, row] = settle_hand(games[row].table, episodes[0], rewards[row])
            if not (ends[0, row] or ends[1, row]):
                next_hand(games[row])


class SpadesVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` of `Spades-v0`. By default a finished game restarts in the same step, with its end in the info."""

    metadata: dict[str, Any] = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012
    autoreset_mode = AutoresetMode.SAME_STEP  # TorchRL looks for it here.

    def __init__(
        self,
        num_envs: int,
        partner: Any = "hard-scripted",
        opponents: Any = "hard-scripted",
        rules: RulesLike = "standard",
        episode: str = "game",
        reward: str = "margin",
        max_hands: int | None = None,
        flat: bool = False,
        view: str = "raw",
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        render_mode: str | None = None,
        dtype: Any = "float32",
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_GAMES // 10)
        self.rules = Rules.load(rules)
        self.view = get_view(view, self.rules)
        self.dtype = self.view.dtype(dtype)
        self.action_names, self.feature_names = list(self.view.action_names), list(self.view.feature_names)
        mode = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        self.autoreset_mode = MODES[one_of("autoreset_mode", mode, MODES)]
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": ["ansi", "rgb_array"], "render_fps": 2}
        self.render_mode = (
            None if render_mode is None else one_of("render_mode", render_mode, self.metadata["render_modes"])
        )
        self._episode = pack_episode(episode, reward, max_hands, self.rules.hand_limit)
        self._flat = flag("flat", flat)
        self.single_observation_space = spaces.observation_space(self.view, self._flat, self.dtype)
        self.single_action_space = spaces.action_space(self.view)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._others = OtherSeats(self.rules, self.num_envs, partner, opponents)
        self._games, self._streams = empty_games(self.rules, self.num_envs), new_streams(0, self.num_envs)
        self._scores, self._bags = check_standing(self.rules, self.num_envs, None, None)
        self._ended, self._illegal_moves = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, np.int64)
        self._seen: Encoded | None = None

    def set_bots(self, partner: Any = None, opponents: Any = None, games: Any = None) -> None:
        """Replaces the bots, or lists of bots, of these games or of all, from each one's next episode on."""
        rows = (
            slice(None)
            if games is None
            else [whole_number("each game", row, 0, self.num_envs - 1) for row in listed("games", games)]
        )
        self._others.offer(partner, opponents, rows)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """The options are `scores` and `bags`, as for `BatchEnv.reset`, and `reset_mask`."""
        start = known_options(options, ("scores", "bags", "reset_mask"))
        scores, bags = check_standing(self.rules, self.num_envs, start.get("scores"), start.get("bags"))
        rows = self._masked_rows(start.get("reset_mask"))
        if seed is not None:
            self.np_random = np.random.default_rng(seed_sequence(seed))
        deal_seed, play_seed = self.np_random.integers(2**63, size=2).tolist()
        self._games["games"][rows], self._streams[rows] = (new_streams(s, len(rows)) for s in (deal_seed, play_seed))
        self._scores[rows], self._bags[rows], self._ended[rows] = scores[rows], bags[rows], False
        if len(rows) == self.num_envs:
            self._others.reseed(self.np_random)
        return self._restart(rows, np.zeros(self.num_envs, bool))

    def _masked_rows(self, mask: Any) -> np.ndarray:
        if mask is None:
            return np.arange(self.num_envs)
        mask = np.fromiter(mask, object) if isinstance(mask, list) else mask
        if not isinstance(mask, np.ndarray) or mask.shape != (self.num_envs,) or {*map(type, mask)} - {bool, np.bool_}:
            raise SpadesError(f"reset_mask must be {self.num_envs} booleans, not {brief(mask)}")
        if not np.all(mask):
            self._last_seen()
        return np.flatnonzero(mask)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        seen, (checked, named) = self._last_seen(), check_actions(actions, self.rules, self.num_envs)
        if self.autoreset_mode == AutoresetMode.DISABLED and self._ended.any():
            raise SpadesError(f"game {self._ended.argmax()} has ended: reset it with the option reset_mask")
        illegal = np.zeros(self.num_envs, bool)
        _move(self._games, checked if named else seen.to_raw(checked), illegal)
        if illegal.any():
            self._illegal_moves += illegal
            self._others.warn_of_illegal_move()
        # Seat 0 bids in every hand, so at most one hand ends between two of its turns.
        play_bots(self._games, self._others.bots, self._others.seats, self._streams)
        rewards, ends = np.zeros((self.num_envs, self.rules.players)), np.zeros((2, self.num_envs), bool)
        _settle(self._games, self._ended, self._episode, rewards, ends)
        over = ends[0] | ends[1]
        final = self._endings(over) if over.any() else {}
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            over, self._ended = self._ended, over
        elif over.any():
            final = self._final_info(over, illegal, final)
        observation, info = self._restart(np.flatnonzero(over), illegal)
        return observation, rewards[:, 0].copy(), ends[0], ends[1], info | final

    def _endings(self, over: np.ndarray) -> dict[str, Any]:
        found = endings(self._games, self.rules.teams, self._episode["single_hand"][0], self._illegal_moves)
        return {name: (values.T * over).T for name, values in found.items()} | {f"_{name}": over for name in found}

    def _final_info(self, over: np.ndarray, illegal: np.ndarray, ended: dict[str, Any]) -> dict[str, Any]:
        rows, final = np.flatnonzero(over), np.full(self.num_envs, None)
        for row, numbers, mask in zip(rows, *self._observe(rows)[:2], strict=True):
            final[row] = self._shaped(numbers, mask)
        masks = np.zeros((self.num_envs, self.view.actions), np.int8)
        info = {"illegal": illegal & over, "_illegal": over, "action_mask": masks, "_action_mask": over}
        return {"final_obs": final, "_final_obs": over, "final_info": info | ended, "_final_info": over}

    def _restart(self, rows: np.ndarray, illegal: np.ndarray) -> tuple[Any, dict[str, Any]]:
        """Starts an episode in these games, and plays all games on to the learner's turn."""
        if len(rows):
            self._others.draw(rows, self.np_random)
            self._illegal_moves[rows] = 0
            _start(self._games, rows, self._scores, self._bags)
        play_bots(self._games, self._others.bots, self._others.seats, self._streams)
        self._seen = seen = self._observe(np.arange(self.num_envs))
        present = np.ones(self.num_envs, bool)
        info = {
            "illegal": illegal,
            "_illegal": present,
            "action_mask": seen.action_mask.copy(),
            "_action_mask": present,
        }
        return self._shaped(seen.observation, seen.action_mask.copy()), info

    def _observe(self, rows: np.ndarray) -> Encoded:
        return self.view.observe(self._games, 0, rows, self.view.empty(len(rows), self.dtype))

    def _shaped(self, numbers: np.ndarray, masks: np.ndarray) -> Any:
        return numbers if self._flat else {"observation": numbers, "action_mask": masks}

    def _last_seen(self) -> Encoded:
        if self._seen is None:
            raise SpadesError("call reset() first")
        return self._seen

    def action_masks(self) -> np.ndarray:
        return self._last_seen().action_mask.astype(bool)

    def game(self, index: int) -> Game:
        """A copy of one game."""
        self._last_seen()
        return Game.unpack(self.rules, self._games[whole_number("game", index, 0, self.num_envs - 1)].tobytes())

    def render(self) -> Any:
        return tuple(Renderer(self.render_mode, 0).render(self.game(row)) for row in range(self.num_envs))

    def close_extras(self, **_: Any) -> None:
        self._others.close()


def sb3_vec_env(num_envs: int, *, seed: int | None = None, **options: Any) -> Any:
    """The same as a Stable-Baselines3 `VecEnv`, with flat observations. `options` are those of `SpadesVectorEnv`."""
    check_options(options, SpadesVectorEnv, but=("num_envs", "flat", "autoreset_mode"))
    seed_sequence(seed)
    return import_extra("spades_agents.envs.sb3", "sb3").SpadesVecEnv(
        SpadesVectorEnv(num_envs, flat=True, **options), seed
    )
