"""Many games stepped by one compiled call."""

import functools
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from spades_env.core import kernels
from spades_env.core.engine import allows, make_move, next_hand, start_game
from spades_env.core.episode import pack_episode, settle_hand
from spades_env.core.moves import move_of
from spades_env.core.rules import Rules, RulesLike
from spades_env.core.start import check_standing
from spades_env.core.state import GAME, NOBODY, SCORED, empty_games, take_games
from spades_env.envs import spaces
from spades_env.errors import IllegalActionError, SpadesError, brief, check_options, instance, listed, whole_number
from spades_env.game import Game
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.rng import new_streams
from spades_env.views.canonical.features import STEPS
from spades_env.views.raw import write_mask, write_observation
from spades_env.views.view import NOT_OFFERED, get_view, whole_states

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


class BatchState(NamedTuple):
    """What a batch keeps for each game."""

    games: np.ndarray
    ended: np.ndarray  # the last position of the episode before
    scores: np.ndarray  # where each episode starts
    bags: np.ndarray


def new_batch_state(rules: Rules, size: int, seed: int | None) -> BatchState:
    games = empty_games(rules, size)
    games["games"] = new_streams(seed, size)
    return BatchState(games, np.zeros(size, GAME), *check_standing(rules, size, None, None))


@helper
def finish_hand(state: BatchState, row: int, episode: Record, rewards: np.ndarray) -> tuple[bool, bool]:
    """Pays for a scored hand, and deals the next hand or the next episode. Returns (terminated, truncated)."""
    game = state.games[row]
    terminated, truncated = settle_hand(game.table, episode, rewards)
    if terminated or truncated:
        state.ended[row] = game
        start_game(game, state.scores[row], state.bags[row], NOBODY)
    else:
        next_hand(game)
    return terminated, truncated


@kernel
def _first_illegal(games: np.ndarray, legal: np.ndarray, actions: np.ndarray) -> int:
    """Reads the short list that the last step left, so that each game stays in its own thread's cache."""
    rules = games[0].table.rules
    for row in range(len(legal)):
        if not allows(legal[row, 0], legal[row, 1], move_of(rules, actions[row])):
            return row
    return -1


@helper
def _move_group(state: BatchState, episode: Record, actions: np.ndarray, out: Step, start: int, stop: int) -> None:
    """With no `actions`, it only tells where the games stand."""
    paid = out.rewards.flat
    for index in range(np.uint64(start * out.rewards.shape[1]), np.uint64(stop * out.rewards.shape[1])):
        paid[index] = 0
    for row in range(np.uint64(start), np.uint64(stop)):
        game = state.games[row]
        if len(actions):
            make_move(game, move_of(game.table.rules, actions[row]))
        out.terminated[row] = out.truncated[row] = False
        if game.table.phase == SCORED:
            out.terminated[row], out.truncated[row] = finish_hand(state, row, episode, out.rewards[row])
        out.seat[row] = game.table.turn


@kernel
def _move_games(state: BatchState, episodes: np.ndarray, actions: np.ndarray, out: Step, start: int, stop: int) -> None:
    _move_group(state, episodes[0], actions, out, start, stop)


@kernel
def _step_raw(
    state: BatchState,
    episodes: np.ndarray,
    actions: np.ndarray,
    out: Step,
    legal: np.ndarray,
    start: int,
    stop: int,
    down: bool,
) -> None:
    """Moving a few games before showing them lets the processor overlap their loads and stores."""
    last = start + (stop - start - 1) // GROUP * GROUP
    for offset in range(0, stop - start, GROUP):
        first = last - offset if down else start + offset
        _move_group(state, episodes[0], actions, out, first, min(first + GROUP, stop))
        for row in range(np.uint64(first), np.uint64(min(first + GROUP, stop))):
            game = state.games[row]
            write_observation(game, game.table.turn, out.observation[row])
            legal[row, 0], legal[row, 1] = write_mask(game, game.table.turn & 7, out.action_mask[row])


@functools.cache
def _workers(count: int, _process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(count, "spades")


def check_actions(actions: Any, rules: Rules, size: int) -> tuple[np.ndarray, bool]:
    """One int64 a game, and whether they were given by name. A name is a real card or bid in any view."""
    if type(actions) is np.ndarray and actions.dtype == np.int64 and actions.shape == (size,) and actions.flags.carray:
        return actions, False
    try:
        given = np.asarray(actions)
    except (TypeError, ValueError, RuntimeError):
        raise IllegalActionError(f"actions must be {size} integers, one a game") from None
    if given.shape != (size,):
        raise IllegalActionError(f"actions must have shape ({size},), one a game, not {given.shape}")
    if given.dtype.kind == "U":
        numbers = [rules.find_action(name) for name in given.tolist()]
        if None in numbers:
            game = numbers.index(None)
            raise IllegalActionError(f"game {game}: {brief(str(given[game]))} is not the name of a card or a bid")
        return np.array(numbers), True
    if given.dtype.kind not in "iu":
        game = int(np.argmax(given != np.floor(given))) if given.dtype.kind == "f" else 0
        raise IllegalActionError(f"game {game}: actions must be integers, not {given.dtype}")
    return np.require(given, np.int64, ("C", "W")), False


class BatchEnv:
    """Games that advance together, one move each a step. A finished game restarts in the same step."""

    def __init__(
        self,
        num_games: int,
        rules: RulesLike = "standard",
        seed: int | None = None,
        episode: str = "game",
        reward: str = "margin",
        max_hands: int | None = None,
        threads: int = 1,
        view: str = "raw",
        dtype: Any = "float32",
    ) -> None:
        self.num_games = size = whole_number("num_games", num_games, 1, MAX_GAMES)
        self.rules = Rules.load(rules)
        self.view = get_view(view, self.rules)
        self.dtype = self.view.dtype(dtype)
        self.threads = min(whole_number("threads", threads, 1, MAX_THREADS), size)
        self.action_names, self.feature_names = list(self.view.action_names), list(self.view.feature_names)
        self.single_observation_space = spaces.observation_space(self.view, dtype=self.dtype)
        self.single_action_space = spaces.action_space(self.view)
        self._episode = pack_episode(episode, reward, max_hands, self.rules.hand_limit)
        self._state = new_batch_state(self.rules, size, seed)
        self._started = self._down = False
        self._raw = self.view.name == "raw"
        self._legal = np.zeros((size if self._raw else 0, 2), np.int64)
        self._seen = self.view.empty(size, self.dtype)
        rewards, (terminated, truncated) = np.zeros((size, self.rules.players), np.float32), np.zeros((2, size), bool)
        # Actions are checked against a mask that the caller never holds.
        self._out = Step(
            self._seen.observation,
            self._seen.action_mask.copy(),
            np.zeros(size, np.int64),
            rewards,
            terminated,
            truncated,
        )

    @classmethod
    def from_games(cls, games: Iterable[Game], **settings: Any) -> "BatchEnv":
        """Copies of positions, ready to step: `observe()` shows them. `settings` are those of a new batch.

        Each plays on as its Game would, later deals included, and its later episodes start from no score.
        """
        check_options(settings, cls, but=("num_games", "rules"))
        given = [instance("each game", game, Game) for game in listed("games", games)]
        if len({game.rules for game in given}) != 1:
            raise SpadesError("from_games needs one game or more, all under the same rules")
        if over := [row for row, game in enumerate(given) if game.turn is None]:
            raise SpadesError(f"game {over[0]}: the hand is over, so there is no move to make")
        batch = cls(len(given), given[0].rules, **settings)
        packed = np.frombuffer(bytearray().join(game.packed.tobytes() for game in given), GAME)
        if settings.get("seed") is not None:
            packed["games"] = batch._state.games["games"]
        batch._state = batch._state._replace(games=packed)
        batch._begin()
        return batch

    def reset(self, seed: int | None = None, *, scores: Any = None, bags: Any = None) -> Step:
        """Starts every game. Each of its episodes starts from `scores` and `bags`: (teams,) or (games, teams)."""
        standing = check_standing(self.rules, self.num_games, scores, bags)
        games = self._state.games
        if seed is not None:
            games["games"] = new_streams(seed, self.num_games)
        self._state = BatchState(games, np.zeros(self.num_games, GAME), *standing)
        kernels.start_games(games, *standing, NOBODY)
        return self._begin()

    def _begin(self) -> Step:
        self._started = True
        return self._advance(np.zeros(0, np.int64))

    def observe(self) -> Step:
        """The step that the batch stands at."""
        self._games()
        return self._out

    def step(self, actions: Any) -> Step:
        """Makes one move in every game, or in none if any is illegal."""
        games = self._games()
        checked, named = check_actions(actions, self.rules, self.num_games)
        if self._raw:
            raw, row = checked, _first_illegal(games, self._legal, checked)
        else:
            raw = (get_view("raw", self.rules).observe(games) if named else self._seen).to_raw(checked)
            row = int(raw.argmin()) if raw.min() == NOT_OFFERED else -1
        if row >= 0:
            why = self.game(row).refusal(checked[row], "raw" if named else self.view.name)
            raise IllegalActionError(f"game {row}: {why}")
        return self._advance(raw)

    def _advance(self, actions: np.ndarray) -> Step:
        self._down = not self._down  # Starting where the last step ended finds those games still in the cache.
        if self.threads == 1:
            self._advance_part(actions, 0, self.num_games)
            return self._out
        cuts = [self.num_games * part // self.threads for part in range(self.threads + 1)]
        others = [
            _workers(self.threads - 1, os.getpid()).submit(self._advance_part, actions, *cuts[part : part + 2])
            for part in range(1, self.threads)
        ]
        self._advance_part(actions, 0, cuts[1])
        for other in others:
            other.result()
        return self._out

    def _advance_part(self, actions: np.ndarray, start: int, stop: int) -> None:
        if self._raw:
            _step_raw(self._state, self._episode, actions, self._out, self._legal, start, stop, self._down)
        else:
            _move_games(self._state, self._episode, actions, self._out, start, stop)
            self.view.observe(self._state.games, rows=np.arange(start, stop), out=self._seen.rows(slice(start, stop)))
            self._out.action_mask[start:stop] = self._seen.action_mask[start:stop]

    def _games(self) -> np.ndarray:
        if not self._started:
            raise SpadesError("call reset() first")
        return self._state.games

    def _row(self, games: np.ndarray, index: int) -> Game:
        row = whole_number("game", index, 0, self.num_games - 1)
        return Game.unpack(self.rules, take_games(games, [row]).tobytes())

    def state(self) -> np.ndarray:
        """Every game's whole state, for central critics."""
        return whole_states(self.rules, self._games())

    def mover_state(self) -> np.ndarray:
        """The same told from the seat to act, in this batch's view: its observation, then each other seat's cards."""
        hands = self.view.other_hands(self._games(), self._seen)
        hands = (hands * STEPS).astype(np.uint8) if self.dtype == np.uint8 else hands
        return np.hstack([self._seen.observation, hands])

    def game(self, index: int) -> Game:
        """A copy of one game."""
        return self._row(self._games(), index)

    def final_game(self, index: int) -> Game:
        """One game as its last episode ended: its winner, scores and last observations."""
        game = self._row(self._state.ended, index)
        if game.phase != "scored":
            raise SpadesError(f"game {index} has not finished an episode yet")
        return game

    def final_observation(self, index: int) -> np.ndarray:
        """Each seat's last observation of the episode that ended, to bootstrap from after a truncation."""
        game, seen = self.final_game(index), self.view.empty(self.rules.players, self.dtype)
        for seat in range(self.rules.players):
            self.view.observe(game.packed, seat, out=seen.rows(slice(seat, seat + 1)))
        return seen.observation

    @property
    def scores(self) -> np.ndarray:
        return np.array(self._games()["table"]["scores"][:, : self.rules.teams])

    @property
    def bags(self) -> np.ndarray:
        return np.array(self._games()["table"]["bags"][:, : self.rules.teams])
