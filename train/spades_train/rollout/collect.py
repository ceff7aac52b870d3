"""Playing one hand of every game, and keeping each real decision of the learner's seats.

Compiled code plays the scripted bots and the forced moves, until each game waits for another bot or for the learner.
Each of those is then asked about all its games at once, and so it goes on until every hand is over.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from spades_agents.base import Bot, make_moves
from spades_agents.habits import AS_OFFERED
from spades_agents.seating import HAND_OVER, advance, tiers_of
from spades_env import Rules
from spades_env.core import kernels
from spades_env.core.rules import MAX_PASS
from spades_env.core.start import new_games
from spades_env.core.state import NOBODY, take_games
from spades_env.errors import SpadesError
from spades_env.jit.rng import new_streams
from spades_env.views.canonical.encoding import FREE_CHOICE
from spades_env.views.canonical.features import STEPS
from spades_env.views.canonical.ramps import ramp_blocks, workspace
from spades_env.views.view import Encoded, View
from spades_train.rollout.decisions import DECISION, NO_PRACTICE, Practice, make_sampled_moves
from spades_train.rollout.privileged import PRIVILEGED, privileged_features, write_privileged
from spades_train.rollout.rows import Rows


class Seating(NamedTuple):
    """Some games and their players. `seats`, `tiers` and `habits` are (games, players)."""

    games: np.ndarray
    seats: np.ndarray  # indices of bots, and NOBODY where the learner sits
    tiers: np.ndarray  # of the scripted bots, and ASKED for the other seats
    habits: np.ndarray  # how the learner chooses among touching cards in each seat
    streams: np.ndarray  # of random numbers, one for each game's moves

    @classmethod
    def for_self_play(cls, rules: Rules, count: int) -> "Seating":
        """`count` new games, always the same, in which the learner holds every seat."""
        games = new_games(rules, new_streams(0, count))
        seats = np.full((count, rules.players), NOBODY)
        return cls(games, seats, tiers_of([], seats), np.full_like(seats, AS_OFFERED), new_streams(1, count))

    def part(self, games: slice) -> "Seating":
        """A view of some of the games, through which they can be played."""
        return Seating(*(array[games] for array in self))


Chooser = Callable[[Seating, np.ndarray, Encoded], np.ndarray]
"""Gives the chance of each action, from some rows of the games and their encoding. Its features may be quantised."""


def finish_hands(seating: Seating, bots: Sequence[Bot], view: View, decide: Callable[[np.ndarray], None]) -> None:
    """Plays every hand out. `decide` makes a move in each of the games in which the view gives the learner a choice."""
    asked = np.empty(len(seating.games), np.int64)  # For each game: a bot's index, NOBODY or HAND_OVER.
    while True:
        advance(*seating, view.touching_cards, asked)
        last_asked = asked.max(initial=HAND_OVER)
        if last_asked == HAND_OVER:
            return
        for index in range(last_asked + 1):
            bot_rows = np.flatnonzero(asked == index)
            if len(bot_rows):
                make_moves(bots[index], seating.games, bot_rows)
        learner_rows = np.flatnonzero(asked == NOBODY)
        if len(learner_rows):
            decide(learner_rows)


def sample_moves(
    seating: Seating, rows: np.ndarray, seen: Encoded, choose: Chooser, practice: Practice, out: np.ndarray
) -> None:
    """Makes a move by the chooser's chances in each of these games, and writes the decisions to `out`."""
    chances = choose(seating, rows, seen)
    if not make_sampled_moves(seating.games, seating.habits, seating.streams, rows, chances, seen, practice, out):
        raise SpadesError("behaviour must give chances from 0 to 1, which add up to 1 over the legal moves, and no NaN")


def _one_hot(view: View, games: np.ndarray, seen: Encoded, raw_actions: np.ndarray) -> np.ndarray:
    """Chances that are certain of the view's action for each raw action."""
    actions = view.from_raw(games, seen, raw_actions)
    return np.asarray(actions[:, None] == np.arange(view.actions), np.float32)


def copying(teacher: Bot, view: View) -> Chooser:
    """A chooser that makes the teacher's moves."""

    def choose(seating: Seating, rows: np.ndarray, seen: Encoded) -> np.ndarray:
        teachers_copies = take_games(seating.games, rows)
        raw_actions = make_moves(teacher, teachers_copies, np.arange(len(rows)))
        return _one_hot(view, take_games(seating.games, rows), seen, raw_actions)

    return choose


class Collector:
    """Plays the hands of `games` games, and holds a row for each of the learner's decisions until the next update.

    Attributes:
        decisions: The DECISION record of each row. Only the first `size` rows are this update's.
        observations: What the policy read, in the run's view.
        masks: The legal actions, in that view.
        features: The canonical features, which the belief reads. In the canonical view they are the `observations`.
        critic_inputs: The same features, followed by the privileged ones.
        dealt: The games as they were dealt.
        seating: The games as they ended, and their players, who are among the `bots`.
    """

    def __init__(self, view: View, games: int, practice: Practice) -> None:
        self.view = view
        self._game_count = games
        self._practice = practice
        canonical = view.canonical
        privileged = privileged_features(view)
        most_moves_a_seat = 1 + MAX_PASS + view.rules.tricks
        capacity = games * view.rules.players * most_moves_a_seat

        self.size = 0
        self.decisions = np.zeros(capacity, DECISION)
        self.masks = np.zeros((capacity, view.actions), np.int8)
        self.critic_inputs = Rows.whole(np.zeros((capacity, canonical.size + len(privileged)), np.uint8))
        self.features = Rows(self.critic_inputs.stored, canonical.size)
        if view.name == canonical.name:
            self.observations = self.features
        else:
            self.observations = Rows.whole(np.zeros((capacity, view.size), smallest_dtype(view)))

        # Scratch arrays for the encoders.
        self._seen = view.empty(games)
        self._seen_canonically = canonical.empty(games)
        self._privileged_ramps = ramp_blocks(PRIVILEGED, privileged)
        self._privileged_workspace = workspace(PRIVILEGED, len(privileged))

    @property
    def played_decisions(self) -> np.ndarray:
        """A view of this update's decisions, in the order in which they were made."""
        return self.decisions[: self.size]

    def play(self, seating: Seating, bots: Sequence[Bot], choose: Chooser) -> None:
        """Plays every game's hand out."""
        self._begin(seating, bots)
        finish_hands(seating, bots, self.view, partial(self._decide, seating, choose, self._practice))

    def follow(self, seating: Seating, moves: np.ndarray) -> None:
        """Plays the hands by these (games, steps) raw actions. A game's row is filled up with -1 after its last."""

        def choose_recorded(actions: np.ndarray, copies: Seating, rows: np.ndarray, seen: Encoded) -> np.ndarray:
            return _one_hot(self.view, take_games(copies.games, rows), seen, actions[rows])

        self._begin(seating, [])
        for actions in moves.T:
            moving_rows = np.flatnonzero(actions >= 0)
            choosing_rows = moving_rows[self.view.forced(seating.games, moving_rows) == FREE_CHOICE]
            if len(choosing_rows):
                # The view may offer a card that touches the recorded one, so its move is made on copies.
                copies = seating._replace(games=take_games(seating.games, np.arange(self._game_count)))
                self._decide(copies, partial(choose_recorded, actions), NO_PRACTICE, choosing_rows)
            kernels.try_actions(seating.games, moving_rows, actions[moving_rows])

    def _begin(self, seating: Seating, bots: Sequence[Bot]) -> None:
        self.size = 0
        self.seating = seating
        self.bots = bots
        self.dealt = take_games(seating.games, np.arange(self._game_count))

    def _decide(self, seating: Seating, choose: Chooser, practice: Practice, game_rows: np.ndarray) -> None:
        """Makes a move in each of these games, and stores its decision."""
        new_rows = slice(self.size, self.size + len(game_rows))
        seen = self._store_inputs(seating, game_rows, new_rows)
        sample_moves(seating, game_rows, seen, choose, practice, self.decisions[new_rows])
        self.size = new_rows.stop

    def _store_inputs(self, seating: Seating, game_rows: np.ndarray, new_rows: slice) -> Encoded:
        """Encodes the games straight into the stored rows. Returns the policy's encoding."""
        room = slice(len(game_rows))
        seen = self._seen.rows(room)._replace(
            observation=self.observations.stored[new_rows], action_mask=self.masks[new_rows]
        )
        if self.observations is self.features:
            self._encode_for_critic(seating, game_rows, seen)  # The policy's features are the first of the critic's.
        else:
            self.view.observe(seating.games, rows=game_rows, out=seen)
            for_critic = self._seen_canonically.rows(room)._replace(observation=self.critic_inputs.stored[new_rows])
            self._encode_for_critic(seating, game_rows, for_critic)
        return seen

    def _encode_for_critic(self, seating: Seating, game_rows: np.ndarray, out: Encoded) -> None:
        self.view.canonical.observe(seating.games, rows=game_rows, out=out)
        write_privileged(
            seating.games,
            game_rows,
            out.slots,
            seating.seats,
            seating.tiers,
            self._privileged_ramps,
            *self._privileged_workspace,
            out.observation,
        )

    def critic_inputs_of(self, seating: Seating, game_rows: np.ndarray) -> Rows:
        """The critic's inputs in some other games, which are not stored."""
        feature_bytes = np.empty((len(game_rows), self.critic_inputs.columns), np.uint8)
        out = self.view.canonical.empty(len(game_rows))._replace(observation=feature_bytes)
        self._encode_for_critic(seating, game_rows, out)
        return Rows.whole(feature_bytes)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """A copy of these decisions. It is quicker than `decisions[rows]`, which copies field by field."""
        return self.decisions.view(f"V{DECISION.itemsize}")[rows].view(DECISION)

    def hidden(self, rows: np.ndarray) -> np.ndarray:
        """(rows, other seats, cards): the share of each card's copies that each seat holds."""
        other_seats = self.view.rules.players - 1
        cards = self.view.canonical.cards
        start = self.features.columns  # The other seats' cards are the first of the privileged features.
        held = self.critic_inputs.stored[rows, start : start + other_seats * cards]
        return np.asarray(held * np.float32(1 / STEPS)).reshape(len(rows), other_seats, cards)

    def split(self, parts: int, by_seat: bool) -> list[np.ndarray]:
        """The rows in `parts` groups of whole hands. Each hand, or each seat's part of it, is in order of play."""
        decisions = self.played_decisions
        games = decisions["game"].astype(np.int16)  # NumPy sorts 16-bit numbers by radix, which is quicker.
        order = np.lexsort((decisions["seat"], games)) if by_seat else np.argsort(games, kind="stable")
        first_games = np.arange(1, parts) * self._game_count // parts
        return np.split(order, np.searchsorted(games[order], first_games))


def smallest_dtype(view: View) -> str:
    """The type to store the view's observations in: bytes if it has quantised features, and otherwise float32."""
    return "uint8" if "uint8" in view.dtypes else "float32"
