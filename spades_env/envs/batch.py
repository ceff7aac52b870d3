"""Many games stepped by one compiled call.

A step first checks every action, so that an illegal one leaves all the games as they were. Each thread then moves its
own range of games, restarts those that ended, and writes their observations into arrays that are made only once.
"""

import functools
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from spades_env.core import kernels
from spades_env.core.bidding import SEAT_MASK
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
"""This many games are moved before any is observed, which lets the processor overlap their loads and stores."""


class Step(NamedTuple):
    """What a batch returns, with one row for each game. The next step overwrites these arrays.

    Attributes:
        observation: What the seat to act knows.
        action_mask: Its legal actions.
        seat: The seat to act.
        rewards: What the last move paid to every seat, shaped (games, seats).
        terminated: Whether the last move ended the episode. The observation is then the first of the next.
        truncated: Whether `max_hands` cut the episode short. The observation is then the first of the next.
    """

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
    """Returns the state of `size` games that are yet to be dealt, and that start from no score."""
    games = empty_games(rules, size)
    games["games"] = new_streams(seed, size)
    scores, bags = check_standing(rules, size, None, None)
    return BatchState(games, np.zeros(size, GAME), scores, bags)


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
    """Returns the first game whose action is illegal, or -1.

    It reads the `legal_moves` that the last step noted, and not the games, so that each stays in its thread's cache.
    """
    rules = games[0].table.rules
    for row in range(len(legal)):
        if not allows(legal[row, 0], legal[row, 1], move_of(rules, actions[row])):
            return row
    return -1


@helper
def _move_group(state: BatchState, episode: Record, actions: np.ndarray, out: Step, start: int, stop: int) -> None:
    """Moves a range of games, and writes all but their observations and masks. With no `actions`, none moves."""
    players = out.rewards.shape[1]
    flat_rewards = out.rewards.flat
    for index in range(np.uint64(start * players), np.uint64(stop * players)):
        flat_rewards[index] = 0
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
    backwards: bool,
) -> None:
    """Moves and observes a range of games, group by group, and notes their `legal` moves for the next step."""
    last_group_start = start + (stop - start - 1) // GROUP * GROUP
    for offset in range(0, stop - start, GROUP):
        group_start = last_group_start - offset if backwards else start + offset
        group_stop = min(group_start + GROUP, stop)
        _move_group(state, episodes[0], actions, out, group_start, group_stop)
        for row in range(np.uint64(group_start), np.uint64(group_stop)):
            game = state.games[row]
            write_observation(game, game.table.turn, out.observation[row])
            legal[row, 0], legal[row, 1] = write_mask(game, game.table.turn & SEAT_MASK, out.action_mask[row])


@functools.cache
def _workers(count: int, _process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(count, "spades")


def check_actions(actions: Any, rules: Rules, size: int) -> tuple[np.ndarray, bool]:
    """Returns one int64 for each game, and whether they were given by name. A name is a raw action in any view."""
    # An array that compiled code can read as it is needs no further check.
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
        game = 0
        if given.dtype.kind == "f":
            game = int(np.argmax(given != np.floor(given)))  # the first that is not whole, if any
        raise IllegalActionError(f"game {game}: actions must be integers, not {given.dtype}")
    return np.require(given, np.int64, ("C_CONTIGUOUS", "WRITEABLE")), False


class BatchEnv:
    """Games that advance together, one move each a step. A finished game restarts in the same step.

    Args:
        num_games: How many games there are, up to 1,000,000.
        rules: A preset's name, the path of a rules file, or a `Rules`.
        seed: The seed of the deals. With None, they are not repeatable.
        episode: `"game"` for whole games, or `"hand"` for single hands.
        reward: What each seat is paid when a hand ends: `"margin"`, `"points"`, `"win"` or `"win-chance"`.
        max_hands: A game is truncated after this many hands. By default, that is 100 beyond any `hand_limit`.
        threads: How many threads share the games. It changes no result.
        view: How observations and actions are laid out: `"raw"`, `"canonical"` or `"history"`.
        dtype: The type of the observations. Outside the raw view it may be `"uint8"`, for 64 times each feature.
    """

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
        self.action_names = list(self.view.action_names)
        self.feature_names = list(self.view.feature_names)
        self.single_observation_space = spaces.observation_space(self.view, dtype=self.dtype)
        self.single_action_space = spaces.action_space(self.view)
        self._episode = pack_episode(episode, reward, max_hands, self.rules.hand_limit)
        self._state = new_batch_state(self.rules, size, seed)
        self._started = False
        self._backwards = False
        self._is_raw = self.view.name == "raw"
        # Actions are checked against `_legal` in the raw view, and `_encoded` in the others. The caller holds neither.
        self._legal = np.zeros((size if self._is_raw else 0, 2), np.int64)
        self._encoded = self.view.empty(size, self.dtype)
        self._out = Step(
            observation=self._encoded.observation,
            action_mask=self._encoded.action_mask.copy(),
            seat=np.zeros(size, np.int64),
            rewards=np.zeros((size, self.rules.players), np.float32),
            terminated=np.zeros(size, bool),
            truncated=np.zeros(size, bool),
        )

    @classmethod
    def from_games(cls, games: Iterable[Game], **settings: Any) -> "BatchEnv":
        """Makes a batch of copies of some positions. It needs no `reset`, and `observe()` shows them.

        Each plays on as its Game would, later deals included, and its later episodes start from no score.

        Args:
            games: The positions, all under the same rules and each with a seat to act.
            **settings: Any arguments of a new batch but `num_games` and `rules`.
        """
        check_options(settings, cls, but=("num_games", "rules"))
        positions = [instance("each game", game, Game) for game in listed("games", games)]
        if len({game.rules for game in positions}) != 1:
            raise SpadesError("from_games needs one game or more, all under the same rules")
        for row, game in enumerate(positions):
            if game.turn is None:
                raise SpadesError(f"game {row}: the hand is over, so there is no move to make")
        batch = cls(len(positions), positions[0].rules, **settings)
        packed = np.frombuffer(bytearray().join(game.packed.tobytes() for game in positions), GAME)
        if settings.get("seed") is not None:
            packed["games"] = batch._state.games["games"]  # The seed then decides the later episodes.
        batch._state = batch._state._replace(games=packed)
        batch._begin()
        return batch

    def reset(self, seed: int | None = None, *, scores: Any = None, bags: Any = None) -> Step:
        """Starts every game, and returns the first step.

        Args:
            seed: A new seed for the deals. With None, each game goes on to the next of its own.
            scores: The scores that every episode starts from, shaped (teams,) or (games, teams). By default, 0.
            bags: The bags that every episode starts from, shaped like `scores`. By default, 0.
        """
        scores, bags = check_standing(self.rules, self.num_games, scores, bags)
        games = self._state.games
        if seed is not None:
            games["games"] = new_streams(seed, self.num_games)
        self._state = BatchState(games, np.zeros(self.num_games, GAME), scores, bags)
        kernels.start_games(games, scores, bags, NOBODY)
        return self._begin()

    def _begin(self) -> Step:
        self._started = True
        no_actions = np.zeros(0, np.int64)
        return self._advance(no_actions)

    def observe(self) -> Step:
        """Returns the step that the batch stands at."""
        self._started_games()
        return self._out

    def step(self, actions: Any) -> Step:
        """Makes one move in every game, or in none if any is illegal.

        Args:
            actions: One for each game: all actions of the view, or all names of moves.

        Returns:
            The new step, in the same arrays as the last.
        """
        games = self._started_games()
        numbers, were_named = check_actions(actions, self.rules, self.num_games)
        if self._is_raw:
            raw_actions = numbers
            illegal_row = _first_illegal(games, self._legal, numbers)
        else:
            offered = get_view("raw", self.rules).observe(games) if were_named else self._encoded
            raw_actions = offered.to_raw(numbers)
            illegal_row = int(raw_actions.argmin()) if raw_actions.min() == NOT_OFFERED else -1
        if illegal_row >= 0:
            view = "raw" if were_named else self.view.name
            refusal = self.game(illegal_row).refusal(numbers[illegal_row], view)
            raise IllegalActionError(f"game {illegal_row}: {refusal}")
        return self._advance(raw_actions)

    def _advance(self, actions: np.ndarray) -> Step:
        # Starting where the last step ended finds those games still in the cache.
        self._backwards = not self._backwards
        if self.threads == 1:
            self._advance_part(actions, 0, self.num_games)
            return self._out
        cuts = [self.num_games * part // self.threads for part in range(self.threads + 1)]
        workers = _workers(self.threads - 1, os.getpid())
        other_parts = [
            workers.submit(self._advance_part, actions, cuts[part], cuts[part + 1]) for part in range(1, self.threads)
        ]
        self._advance_part(actions, 0, cuts[1])
        for other_part in other_parts:
            other_part.result()
        return self._out

    def _advance_part(self, actions: np.ndarray, start: int, stop: int) -> None:
        if self._is_raw:
            _step_raw(self._state, self._episode, actions, self._out, self._legal, start, stop, self._backwards)
        else:
            _move_games(self._state, self._episode, actions, self._out, start, stop)
            encoded = self._encoded.rows(slice(start, stop))
            self.view.observe(self._state.games, rows=np.arange(start, stop), out=encoded)
            self._out.action_mask[start:stop] = encoded.action_mask

    def _started_games(self) -> np.ndarray:
        if not self._started:
            raise SpadesError("call reset() first")
        return self._state.games

    def _copy_of(self, games: np.ndarray, index: int) -> Game:
        row = whole_number("game", index, 0, self.num_games - 1)
        return Game.unpack(self.rules, take_games(games, [row]).tobytes())

    def state(self) -> np.ndarray:
        """Returns each game's whole state, for a central critic: seat 0's raw observation, and every seat's cards."""
        return whole_states(self.rules, self._started_games())

    def mover_state(self) -> np.ndarray:
        """Returns each game's state as told from the seat to act, in this batch's view.

        That is the seat's observation, and then the cards of each other seat, going round.
        """
        hands = self.view.other_hands(self._started_games(), self._encoded)
        if self.dtype == np.uint8:
            hands = (hands * STEPS).astype(np.uint8)
        return np.hstack([self._encoded.observation, hands])

    def game(self, index: int) -> Game:
        """Returns a copy of one game as it stands.

        Args:
            index: The game's row, from 0.
        """
        return self._copy_of(self._started_games(), index)

    def final_game(self, index: int) -> Game:
        """Returns one game as its last episode ended, with its winner and scores.

        Args:
            index: The game's row, from 0.
        """
        game = self._copy_of(self._state.ended, index)
        if game.phase != "scored":
            raise SpadesError(f"game {index} has not finished an episode yet")
        return game

    def final_observation(self, index: int) -> np.ndarray:
        """Returns each seat's observation as a game's last episode ended, to bootstrap from after a truncation.

        Args:
            index: The game's row, from 0.
        """
        game = self.final_game(index)
        encoded = self.view.empty(self.rules.players, self.dtype)
        for seat in range(self.rules.players):
            self.view.observe(game.packed, seat, out=encoded.rows(slice(seat, seat + 1)))
        return encoded.observation

    @property
    def scores(self) -> np.ndarray:
        """A copy of the scores, shaped (games, teams)."""
        return np.array(self._started_games()["table"]["scores"][:, : self.rules.teams])

    @property
    def bags(self) -> np.ndarray:
        """A copy of the bags, shaped (games, teams)."""
        return np.array(self._started_games()["table"]["bags"][:, : self.rules.teams])
