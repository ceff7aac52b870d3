"""The Gymnasium environment for many games at once, with scripted bots stepped inside compiled code.

A step makes the learner's move in every game, lets the bots answer, pays for the hands that ended, restarts the
episodes that are due, and lets the bots play on to the learner's next turn.

As in all of Gymnasium's vector environments, each key of an info has a twin with a leading underscore, which says for
each game whether the key holds anything.
"""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from spades_agents.envs.seats import OtherSeats, final_infos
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

MAX_ENVS = MAX_GAMES // 10
AUTORESET_MODES = {name: mode for mode in AutoresetMode for name in (mode.value.lower(), mode.name.lower())}
"""Each mode under both of its spellings, such as `samestep` and `same_step`."""


@kernel
def _start_games(games: np.ndarray, rows: np.ndarray, scores: np.ndarray, bags: np.ndarray) -> None:
    for row in rows:
        start_game(games[row], scores[row], bags[row], NOBODY)


@kernel
def _make_learner_moves(games: np.ndarray, actions: np.ndarray, illegal: np.ndarray) -> None:
    """Makes a raw action in each game that is in play. An illegal one is flagged, and replaced at random."""
    for row in range(len(games)):
        game = games[row]
        if game.table.phase == SCORED:
            continue
        move = move_of(game.table.rules, actions[row])
        first_move, open_moves = moves_open(game)
        illegal[row] = not allows(first_move, open_moves, move)
        if illegal[row]:
            move = random_move(game.table, hand_of(game, 0), game.chance)
        make_move(game, move)


@kernel
def _settle_hands(
    games: np.ndarray,
    awaiting_reset: np.ndarray,
    episodes: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
) -> None:
    """Pays for the hands just scored, and deals again where the episode goes on."""
    for row in range(len(games)):
        if games[row].table.phase == SCORED and not awaiting_reset[row]:
            terminated[row], truncated[row] = settle_hand(games[row].table, episodes[0], rewards[row])
            if not (terminated[row] or truncated[row]):
                next_hand(games[row])


def _is_boolean_mask(mask: Any, size: int) -> bool:
    if not isinstance(mask, np.ndarray) or mask.shape != (size,):
        return False
    return set(map(type, mask)) <= {bool, np.bool_}


class SpadesVectorEnv(VectorEnv[Any, Any, Any]):
    """Many games of `Spades-v0`, in each of which seat 0 learns. An illegal action is replaced by a random legal one.

    Args:
        num_envs: How many games are played at once, up to 100,000.
        partner: The bot in the learner's partner's seat, or a list from which each episode draws one. A bot is a name,
            or anything else that `play_match` takes as one.
        opponents: The bot in the opposing seats, or a list from which each episode draws one.
        rules: A preset's name, a rules file or a `Rules`.
        episode: `"game"` for a whole game, or `"hand"` for a single hand.
        reward: `"margin"`, `"points"`, `"win"` or `"win-chance"`.
        max_hands: A game is truncated after this many hands. By default it is 100 beyond any `hand_limit`.
        flat: Whether the observation is the array alone, and not a dict with the action mask. The mask is always in
            `action_masks()` and in the info.
        view: `"raw"`, `"canonical"` or `"history"`: how observations and actions are laid out.
        autoreset_mode: What a finished game does. With `"SameStep"` it restarts at once, and its end is in
            `info["final_obs"]` and `info["final_info"]`. With `"NextStep"` it shows its end and ignores the next
            action. With `"Disabled"` it waits for `reset` with the option `reset_mask`.
        render_mode: None, `"ansi"` or `"rgb_array"`.
        dtype: The type of the observations: `"float32"`, or `"uint8"` where the view allows it.
    """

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
        self.num_envs = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        self.rules = Rules.load(rules)
        self.view = get_view(view, self.rules)
        self.dtype = self.view.dtype(dtype)
        self.action_names = list(self.view.action_names)
        self.feature_names = list(self.view.feature_names)

        mode_name = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        self.autoreset_mode = AUTORESET_MODES[one_of("autoreset_mode", mode_name, AUTORESET_MODES)]
        render_modes = ["ansi", "rgb_array"]
        self.render_mode = None if render_mode is None else one_of("render_mode", render_mode, render_modes)
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": render_modes, "render_fps": 2}
        self._episode = pack_episode(episode, reward, max_hands, self.rules.hand_limit)
        self._flat = flag("flat", flat)

        self.single_observation_space = spaces.observation_space(self.view, self._flat, self.dtype)
        self.single_action_space = spaces.action_space(self.view)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        self._others = OtherSeats(self.rules, self.num_envs, partner, opponents)
        self._games = empty_games(self.rules, self.num_envs)
        self._bot_streams = new_streams(0, self.num_envs)
        self._start_scores, self._start_bags = check_standing(self.rules, self.num_envs, None, None)
        self._awaiting_reset = np.zeros(self.num_envs, bool)
        self._illegal_moves = np.zeros(self.num_envs, np.int64)
        self._seen: Encoded | None = None

    def set_bots(self, partner: Any = None, opponents: Any = None, games: Any = None) -> None:
        """Replaces the bots, from each game's next episode on.

        Args:
            partner: A bot or a list of bots. None keeps the present ones.
            opponents: A bot or a list of bots. None keeps the present ones.
            games: The indices of the games that get them. By default all do.
        """
        if games is None:
            self._others.offer(partner, opponents)
        else:
            rows = [whole_number("each game", row, 0, self.num_envs - 1) for row in listed("games", games)]
            self._others.offer(partner, opponents, rows)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Starts new episodes, and lets the bots play up to the learner's first turn.

        Args:
            seed: The seed of the deals, of the draw of the bots, and of their own random choices.
            options: `scores` and `bags` are what this and each later episode starts from, as for `BatchEnv.reset`.
                `reset_mask` has a boolean for each game, and only those that it marks are reset.

        Returns:
            The observations and the info, for all the games.
        """
        options = known_options(options, ("scores", "bags", "reset_mask"))
        scores, bags = check_standing(self.rules, self.num_envs, options.get("scores"), options.get("bags"))
        rows = self._masked_rows(options.get("reset_mask"))

        if seed is not None:
            self.np_random = np.random.default_rng(seed_sequence(seed))
        deal_seed, play_seed = self.np_random.integers(2**63, size=2).tolist()
        self._games["games"][rows] = new_streams(deal_seed, len(rows))
        self._bot_streams[rows] = new_streams(play_seed, len(rows))
        if len(rows) == self.num_envs:
            self._others.reseed(self.np_random)

        self._start_scores[rows] = scores[rows]
        self._start_bags[rows] = bags[rows]
        self._awaiting_reset[rows] = False
        self._start_episodes(rows)
        return self._play_to_learner(illegal=np.zeros(self.num_envs, bool))

    def _masked_rows(self, mask: Any) -> np.ndarray:
        if mask is None:
            return np.arange(self.num_envs)
        if isinstance(mask, list):
            mask = np.fromiter(mask, object)  # As objects, its items keep their own types for the check.
        if not _is_boolean_mask(mask, self.num_envs):
            raise SpadesError(f"reset_mask must be {self.num_envs} booleans, not {brief(mask)}")
        if not np.all(mask):
            self._last_seen()  # The games that are left alone must have been started.
        return np.flatnonzero(mask)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Makes the learner's move in every game, and lets the bots play up to its next turn.

        Args:
            actions: For each game, the number of an action in the view, or the name of a card or a bid.

        Returns:
            The observations, the rewards, `terminated`, `truncated` and the info, each with a row for every game.
        """
        seen = self._last_seen()
        actions, given_by_name = check_actions(actions, self.rules, self.num_envs)
        if self.autoreset_mode == AutoresetMode.DISABLED and self._awaiting_reset.any():
            raise SpadesError(f"game {self._awaiting_reset.argmax()} has ended: reset it with the option reset_mask")

        raw_actions = actions if given_by_name else seen.to_raw(actions)
        illegal = np.zeros(self.num_envs, bool)
        _make_learner_moves(self._games, raw_actions, illegal)
        if illegal.any():
            self._illegal_moves += illegal
            self._others.warn_of_illegal_move()

        # Seat 0 bids in every hand, so at most one hand ends between two of its turns.
        self._play_bots()
        self._others.end_hands(self._games, among=~self._awaiting_reset)
        rewards = np.zeros((self.num_envs, self.rules.players))
        terminated = np.zeros(self.num_envs, bool)
        truncated = np.zeros(self.num_envs, bool)
        _settle_hands(self._games, self._awaiting_reset, self._episode, rewards, terminated, truncated)

        ended = terminated | truncated
        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            info_of_ends = self._same_step_info(ended, illegal) if ended.any() else {}
            restarting = ended
        else:
            info_of_ends = self._final_infos(ended) if ended.any() else {}
            restarting = self._awaiting_reset
            self._awaiting_reset = ended.copy()  # The info holds `ended` itself, which `reset` must not change.
        self._start_episodes(np.flatnonzero(restarting))
        observation, info = self._play_to_learner(illegal)
        return observation, rewards[:, 0].copy(), terminated, truncated, info | info_of_ends

    def _final_infos(self, ended: np.ndarray) -> dict[str, Any]:
        """What the last info says of each episode that has ended, with zeros for the others."""
        single_hand = self._episode["single_hand"][0]
        info = final_infos(self._games, self.rules.teams, single_hand, self._illegal_moves)
        for values in info.values():
            values[~ended] = 0
        return info | {f"_{name}": ended for name in info}

    def _same_step_info(self, ended: np.ndarray, illegal: np.ndarray) -> dict[str, Any]:
        """The last observation and info of the episodes that are about to be restarted."""
        rows = np.flatnonzero(ended)
        seen = self._observe(rows)
        final_observations = np.full(self.num_envs, None)
        for row, features, mask in zip(rows, seen.observation, seen.action_mask, strict=True):
            final_observations[row] = self._as_observation(features, mask)
        final_info = {
            "illegal": illegal & ended,
            "_illegal": ended,
            "action_mask": np.zeros((self.num_envs, self.view.actions), np.int8),
            "_action_mask": ended,
            **self._final_infos(ended),
        }
        return {"final_obs": final_observations, "_final_obs": ended, "final_info": final_info, "_final_info": ended}

    def _start_episodes(self, rows: np.ndarray) -> None:
        if len(rows):
            self._others.draw(rows, self.np_random)
            self._illegal_moves[rows] = 0
            _start_games(self._games, rows, self._start_scores, self._start_bags)

    def _play_bots(self) -> None:
        play_bots(self._games, self._others.bots, self._others.seats, self._bot_streams, self._others.referee)

    def _play_to_learner(self, illegal: np.ndarray) -> tuple[Any, dict[str, Any]]:
        """Plays all games on to the learner's turn, and returns the observations and the info there."""
        self._play_bots()
        seen = self._observe(np.arange(self.num_envs))
        self._seen = seen
        every_game = np.ones(self.num_envs, bool)
        info = {
            "illegal": illegal,
            "_illegal": every_game,
            "action_mask": seen.action_mask.copy(),
            "_action_mask": every_game,
        }
        return self._as_observation(seen.observation, seen.action_mask.copy()), info

    def _observe(self, rows: np.ndarray) -> Encoded:
        return self.view.observe(self._games, 0, rows, self.view.empty(len(rows), self.dtype))

    def _as_observation(self, features: np.ndarray, masks: np.ndarray) -> Any:
        return features if self._flat else {"observation": features, "action_mask": masks}

    def _last_seen(self) -> Encoded:
        """What the learner was last shown. Asking before the first reset is refused."""
        if self._seen is None:
            raise SpadesError("call reset() first")
        return self._seen

    def action_masks(self) -> np.ndarray:
        """Returns (games, actions) booleans, which say what the learner may do now."""
        return self._last_seen().action_mask.astype(bool)

    def game(self, index: int) -> Game:
        """Returns a copy of one game, with every hand in it.

        Args:
            index: The number of the game, from 0.
        """
        self._last_seen()
        row = whole_number("game", index, 0, self.num_envs - 1)
        return Game.unpack(self.rules, self._games[row].tobytes())

    def render(self) -> Any:
        """Returns a tuple with a text or a picture of each game, as `render_mode` says."""
        return tuple(Renderer(self.render_mode, 0).render(self.game(row)) for row in range(self.num_envs))

    def close_extras(self, **_: Any) -> None:
        """Releases any process that a bot holds. Gymnasium's `close` calls it."""
        self._others.close()


def sb3_vec_env(num_envs: int, *, seed: int | None = None, **options: Any) -> Any:
    """Makes a `SpadesVectorEnv` in the form of a Stable-Baselines3 `VecEnv`. It needs the `sb3` extra.

    Args:
        num_envs: How many games are played at once.
        seed: The seed of the first `reset`.
        **options: Any other arguments of `SpadesVectorEnv`, except `flat` and `autoreset_mode`.

    Returns:
        A `VecEnv` with flat observations, action masks, terminal observations, episode statistics and `set_bots`.
    """
    check_options(options, SpadesVectorEnv, but=("num_envs", "flat", "autoreset_mode"))
    seed_sequence(seed)  # A bad seed is refused now, and not at the first reset.
    sb3 = import_extra("spades_agents.envs.sb3", "sb3")
    return sb3.SpadesVecEnv(SpadesVectorEnv(num_envs, flat=True, **options), seed)
