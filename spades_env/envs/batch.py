"""Many games stepped by one compiled call."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from spades_env.compiled.jit import helper, kernel
from spades_env.compiled.rng import new_streams
from spades_env.core import kernels
from spades_env.core.engine import allows, apply_action, next_hand, start_game
from spades_env.core.episode import pack_episode, settle_hand
from spades_env.core.rules import Rules, RulesLike
from spades_env.core.start import check_standing
from spades_env.core.state import GAME, NOBODY, SCORED, Record, empty_games, take_games
from spades_env.envs import spaces
from spades_env.errors import IllegalActionError, SpadesError, whole_number
from spades_env.game import Game
from spades_env.views.raw import (
    observation_size,
    state_size,
    write_mask,
    write_observation,
    write_states,
)

MAX_GAMES = 1_000_000
MAX_THREADS = 256
GROUP = 32


class Step(NamedTuple):
    """One row a game. The next step overwrites these arrays."""

    observation: np.ndarray
    action_mask: np.ndarray
    seat: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class Lanes(NamedTuple):
    """What a batch keeps for each game."""

    games: np.ndarray
    ended: np.ndarray  # the last position of the episode before
    scores: np.ndarray  # where each episode starts
    bags: np.ndarray


def new_lanes(rules: Rules, size: int, seed: int | None) -> Lanes:
    games = empty_games(rules, size)
    games["games"] = new_streams(seed, size)
    return Lanes(games, np.zeros(size, GAME), *check_standing(rules, size, None, None))


@helper
def finish_hand(lanes: Lanes, row: int, episode: Record, rewards: np.ndarray) -> tuple[bool, bool]:
    """Pays for a scored hand, and deals the next hand or the next episode. Returns (terminated, truncated)."""
    game = lanes.games[row]
    terminated, truncated = settle_hand(game.table, episode, rewards)
    if terminated or truncated:
        lanes.ended[row] = game
        start_game(game, lanes.scores[row], lanes.bags[row], NOBODY)
    else:
        next_hand(game)
    return terminated, truncated


@helper
def _show(game: Record, row: int, out: Step, legal: np.ndarray) -> None:
    out.seat[row] = game.table.turn
    write_observation(game, game.table.turn, out.observation[row])
    legal[row, 0], legal[row, 1] = write_mask(game, game.table.turn, out.action_mask[row])


@kernel
def _show_games(games: np.ndarray, out: Step, legal: np.ndarray) -> None:
    for row in range(len(games)):
        _show(games[row], row, out, legal)


@kernel
def _first_illegal(legal: np.ndarray, actions: np.ndarray) -> int:
    """Reads the short list that the last step left, so that each game stays in its own thread's cache."""
    for row in range(len(legal)):
        if not allows(legal[row, 0], legal[row, 1], actions[row]):
            return row
    return -1


@kernel
def _step_games(
    lanes: Lanes, episodes: np.ndarray, actions: np.ndarray, out: Step, legal: np.ndarray, start: int, stop: int
) -> None:
    # Moving a few games before showing them lets the processor overlap their loads and stores.
    for first in range(start, stop, GROUP):
        for row in range(first, min(first + GROUP, stop)):
            game = lanes.games[row]
            apply_action(game, actions[row])
            for seat in range(game.table.rules.players):
                out.rewards[row, seat] = 0
            out.terminated[row] = out.truncated[row] = False
            if game.table.phase == SCORED:
                out.terminated[row], out.truncated[row] = finish_hand(lanes, row, episodes[0], out.rewards[row])
        for row in range(first, min(first + GROUP, stop)):
            _show(lanes.games[row], row, out, legal)


@functools.cache
def _workers(count: int, _process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(count, "spades")


def check_actions(actions: Any, size: int) -> np.ndarray:
    """One int64 a game."""
    try:
        given = np.asarray(actions)
    except ValueError:
        raise IllegalActionError(f"actions must be {size} integers, one a game") from None
    if given.shape != (size,):
        raise IllegalActionError(f"actions must have shape ({size},), one a game, not {given.shape}")
    if given.dtype.kind not in "iu":
        game = np.argmax(given != np.floor(given)) if given.dtype.kind == "f" else 0
        raise IllegalActionError(f"game {game}: actions must be integers, not {given.dtype}")
    return np.ascontiguousarray(given, np.int64)


class BatchEnv:
    """Games that advance together, one move each a step. A finished game restarts in the same step."""

    def __init__(
        self,
        num_games: int,
        rules: RulesLike = "standard",
        seed: int | None = None,
        episode: str = "game",
        reward: str = "margin",
        max_hands: int = 100,
        threads: int = 1,
    ) -> None:
        self.num_games = size = whole_number("num_games", num_games, 1, MAX_GAMES)
        self.rules = Rules.load(rules)
        self.threads = min(whole_number("threads", threads, 1, MAX_THREADS), size)
        self.action_names = list(self.rules.action_names)
        self.single_observation_space = spaces.observation_space(self.rules)
        self.single_action_space = spaces.action_space(self.rules)
        self._episode = pack_episode(episode, reward, max_hands)
        self._lanes = new_lanes(self.rules, size, seed)
        self._started = False
        self._legal = np.zeros((size, 2), np.int64)
        self._out = Step(
            np.zeros((size, observation_size(self.rules)), np.float32),
            np.zeros((size, len(self.action_names)), np.int8),
            np.zeros(size, np.int64),
            np.zeros((size, self.rules.players), np.float32),
            np.zeros(size, np.bool_),
            np.zeros(size, np.bool_),
        )

    def reset(self, seed: int | None = None, *, scores: Any = None, bags: Any = None) -> Step:
        """Starts every game. Each of its episodes starts from `scores` and `bags`: (teams,) or (games, teams)."""
        standing = check_standing(self.rules, self.num_games, scores, bags)
        games = self._lanes.games
        if seed is not None:
            games["games"] = new_streams(seed, self.num_games)
        self._lanes = Lanes(games, np.zeros(self.num_games, GAME), *standing)
        kernels.start_games(games, *standing, NOBODY)
        self._started = True
        out = self._out
        out.rewards[:] = out.terminated[:] = out.truncated[:] = 0
        _show_games(games, out, self._legal)
        return out

    def step(self, actions: Any) -> Step:
        """Makes one move in every game, or in none if any is illegal."""
        self._games()
        checked = check_actions(actions, self.num_games)
        if (row := _first_illegal(self._legal, checked)) >= 0:
            raise IllegalActionError(f"game {row}: {self.game(row).refusal(checked[row])}")
        work = (self._lanes, self._episode, checked, self._out, self._legal)
        cuts = [self.num_games * part // self.threads for part in range(self.threads + 1)]
        others = [
            _workers(self.threads - 1, os.getpid()).submit(_step_games, *work, *cuts[part : part + 2])
            for part in range(1, self.threads)
        ]
        _step_games(*work, 0, cuts[1])
        for other in others:
            other.result()
        return self._out

    def _games(self) -> np.ndarray:
        if not self._started:
            raise SpadesError("call reset() first")
        return self._lanes.games

    def _row(self, games: np.ndarray, index: int) -> Game:
        row = whole_number("game", index, 0, self.num_games - 1)
        return Game._wrap(self.rules, take_games(games, [row]).tobytes())

    def state(self) -> np.ndarray:
        """Every game's whole state, for central critics."""
        states = np.empty((self.num_games, state_size(self.rules)), np.float32)
        write_states(self._games(), states)
        return states

    def game(self, index: int) -> Game:
        """A copy of one game."""
        return self._row(self._games(), index)

    def final_game(self, index: int) -> Game:
        """One game as its last episode ended: its winner, scores and last observations."""
        game = self._row(self._lanes.ended, index)
        if game.phase != "scored":
            raise SpadesError(f"game {index} has not finished an episode yet")
        return game

    def final_observation(self, index: int) -> np.ndarray:
        """Each seat's last observation of the episode that ended, to bootstrap from after a truncation."""
        game = self.final_game(index)
        return np.stack([game.observe(seat)["observation"] for seat in range(self.rules.players)])

    @property
    def scores(self) -> np.ndarray:
        return np.array(self._games()["table"]["scores"][:, : self.rules.teams])

    @property
    def bags(self) -> np.ndarray:
        return np.array(self._games()["table"]["bags"][:, : self.rules.teams])
