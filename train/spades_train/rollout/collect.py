"""Playing one hand of every game, and keeping each real decision of the learner's seats.

Compiled code plays the scripted bots and the forced moves, until each game waits for another bot or for the learner.
Each of those is then asked about all its games at once, and so it goes on until every hand is over. The threads share
the compiled code. A bot or the learner is asked from several threads only if it is known to have no state.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from spades_agents.base import ASKED, Bot, make_moves
from spades_agents.habits import AS_OFFERED
from spades_agents.referee import Referee
from spades_agents.seating import HAND_OVER, advance, tiers_of
from spades_env import Rules
from spades_env.core import kernels
from spades_env.core.rules import MAX_PASS
from spades_env.core.start import new_games
from spades_env.core.state import NOBODY, take_games
from spades_env.errors import SpadesError
from spades_env.jit.rng import new_streams
from spades_env.views.canonical.encoding import FREE_CHOICE
from spades_env.views.canonical.ramps import ramp_blocks, workspace
from spades_env.views.view import Encoded, View
from spades_train.rollout.decisions import NO_PRACTICE, Practice, make_sampled_moves
from spades_train.rollout.league import has_state
from spades_train.rollout.privileged import APPRAISAL, PRIVILEGED, privileged_features, write_privileged
from spades_train.rollout.rows import BLOCK, Rows
from spades_train.rollout.stored import NO_ROW, Stored
from spades_train.rollout.threads import ONE_THREAD, Threads


class Seating(NamedTuple):
    """Some games and their players. `seats`, `tiers` and `habits` are (games, players)."""

    games: np.ndarray
    seats: np.ndarray  # indices of bots, and NOBODY where the learner sits
    tiers: np.ndarray  # which scripted bot compiled code plays in each seat, or ASKED where it plays none
    habits: np.ndarray  # how the learner chooses in each seat among touching cards, which are equally strong
    streams: np.ndarray  # of random numbers, one for each game's moves
    hands: np.ndarray  # each game's number in the update. A play-out has that of the hand which it plays again.

    @classmethod
    def for_self_play(cls, rules: Rules, count: int) -> "Seating":
        """`count` new games, always the same, in which the learner holds every seat."""
        games = new_games(rules, new_streams(0, count))
        seats = np.full((count, rules.players), NOBODY)
        habits = np.full_like(seats, AS_OFFERED)
        return cls(games, seats, tiers_of([], seats), habits, new_streams(1, count), np.arange(count))


class Chooser(NamedTuple):
    """What moves for the learner's seats."""

    chances: Callable[[Seating, np.ndarray, Encoded], np.ndarray]
    """Gives the chance of each action, from some rows of the games and their encoding, which may be quantised."""
    takes_parts: bool
    """Whether several threads may ask it at once, each about a part of the rows."""


def finish_hands(
    seating: Seating,
    bots: Sequence[Bot],
    view: View,
    decide: Callable[[np.ndarray], None],
    threads: Threads,
    referee: Referee | None = None,
) -> None:
    """Plays every hand out. `decide` makes a move in each of the games in which the view gives the learner a choice.

    The `referee` tells the bots which game each position belongs to. Play-outs have none.
    """
    games, seats, tiers, habits, streams, _ = seating
    asked = np.empty(len(games), np.int64)  # For each game: a bot's index, NOBODY or HAND_OVER.

    def advance_part(part: slice) -> None:
        advance(games[part], seats[part], tiers[part], habits[part], streams[part], view.touching_cards, asked[part])

    while True:
        threads.over(len(games), advance_part)
        last_asked = asked.max(initial=HAND_OVER)
        if last_asked == HAND_OVER:
            return
        for index in range(last_asked + 1):
            bot_rows = np.flatnonzero(asked == index)
            if len(bot_rows):
                _ask_bot(bots[index], games, bot_rows, threads, referee)
        learner_rows = np.flatnonzero(asked == NOBODY)
        if len(learner_rows):
            decide(learner_rows)


def _ask_bot(bot: Bot, games: np.ndarray, rows: np.ndarray, threads: Threads, referee: Referee | None) -> None:
    move = make_moves if referee is None else referee.make_moves
    if has_state(bot):
        threads = ONE_THREAD
    threads.over(len(rows), lambda part: move(bot, games, rows[part]))


def sample_moves(
    seating: Seating, rows: np.ndarray, seen: Encoded, chances: np.ndarray, practice: Practice, out: np.ndarray
) -> None:
    """Makes a move by these chances in each of these games, and writes the decisions to `out`."""
    if not make_sampled_moves(seating.games, seating.habits, seating.streams, rows, chances, seen, practice, out):
        raise SpadesError(
            "act and behaviour must give chances from 0 to 1, which add up to 1 over the legal moves, and no NaN"
        )


def _one_hot(view: View, games: np.ndarray, seen: Encoded, raw_actions: np.ndarray) -> np.ndarray:
    """Chances that are certain of the view's action for each raw action."""
    actions = view.from_raw(games, seen, raw_actions)
    return np.asarray(actions[:, None] == np.arange(view.actions), np.float32)


def copying(teacher: Bot, view: View) -> Chooser:
    """A chooser that makes the teacher's moves."""

    def chances(seating: Seating, rows: np.ndarray, seen: Encoded) -> np.ndarray:
        teachers_copies = take_games(seating.games, rows)
        raw_actions = make_moves(teacher, teachers_copies, np.arange(len(rows)))
        return _one_hot(view, take_games(seating.games, rows), seen, raw_actions)

    return Chooser(chances, takes_parts=not has_state(teacher))


class Collector:
    """Plays the hands of `games` games, and holds a row for each of the learner's decisions until the next update.

    Attributes:
        stored: The decisions, in the order in which they were made. Only the first `size` rows are this update's.
        dealt: The games as they were dealt.
        seating: The games as they ended, and their players, who are among the `bots`.
    """

    def __init__(self, view: View, games: int, practice: Practice, threads: Threads = ONE_THREAD) -> None:
        self.view = view
        self.threads = threads
        self._practice = practice
        most_moves_a_seat = 1 + MAX_PASS + view.rules.tricks
        most_moves = view.rules.players * most_moves_a_seat

        self.size = 0
        self.stored = Stored.with_room_for(view, games * most_moves)
        self._rows_by_game = np.empty((games, most_moves), np.int32)
        """The rows of each game's decisions, in order of play, and then NO_ROW."""
        self._counts_by_game = np.empty(games, np.int64)

        # Scratch arrays for the encoders.
        self._appraisals = np.zeros((games, view.rules.players), APPRAISAL)
        self._seen = view.empty(games)
        self._seen_canonically = view.canonical.empty(games)
        self._privileged_ramps = ramp_blocks(PRIVILEGED, privileged_features(view))

    @property
    def played_decisions(self) -> np.ndarray:
        """A view of this update's decisions, in the order in which they were made."""
        return self.stored.decisions[: self.size]

    @property
    def bots_have_state(self) -> bool:
        """Whether any bot at these tables may be asked by only one thread. Scripted seats are not asked."""
        return any(bot.tier == ASKED and has_state(bot) for bot in self.bots)

    def rows_of(self, games: slice) -> np.ndarray:
        """The rows of all the decisions in these games. Each game's are together, and in order of play."""
        rows = self._rows_by_game[games]
        return rows[rows != NO_ROW].astype(np.int64)

    def play(self, seating: Seating, bots: Sequence[Bot], chooser: Chooser, referee: Referee | None = None) -> None:
        """Plays every game's hand out."""
        self._begin(seating, bots)
        decide = partial(self._decide, seating, chooser, self._practice)
        finish_hands(seating, bots, self.view, decide, self.threads, referee)

    def follow(self, seating: Seating, moves: np.ndarray) -> None:
        """Plays the hands by these (games, steps) raw actions. A game's row is filled up with -1 after its last."""

        def recorded_chances(actions: np.ndarray, copies: Seating, rows: np.ndarray, seen: Encoded) -> np.ndarray:
            return _one_hot(self.view, take_games(copies.games, rows), seen, actions[rows])

        self._begin(seating, [])
        for actions in moves.T:
            moving_rows = np.flatnonzero(actions >= 0)
            is_learner = seating.seats[moving_rows, seating.games["table"]["turn"][moving_rows]] == NOBODY
            has_choice = self.view.forced(seating.games, moving_rows) == FREE_CHOICE
            choosing_rows = moving_rows[is_learner & has_choice]
            if len(choosing_rows):
                # The view may offer a card that touches the recorded one, so its move is made on copies.
                copies = seating._replace(games=take_games(seating.games, seating.hands))
                chooser = Chooser(partial(recorded_chances, actions), takes_parts=True)
                self._decide(copies, chooser, NO_PRACTICE, choosing_rows)
            kernels.try_actions(seating.games, moving_rows, actions[moving_rows])

    def _begin(self, seating: Seating, bots: Sequence[Bot]) -> None:
        self.size = 0
        self._rows_by_game[:] = NO_ROW
        self._counts_by_game[:] = 0
        self._appraisals["is_known"] = False
        self.seating = seating
        self.bots = bots
        self.dealt = take_games(seating.games, seating.hands)

    def _decide(self, seating: Seating, chooser: Chooser, practice: Practice, game_rows: np.ndarray) -> None:
        """Makes a move in each of these games, and stores its decision."""
        count = len(game_rows)
        new_rows = slice(self.size, self.size + count)
        seen, seen_by_critic = self._room_for(new_rows)
        decisions = self.stored.decisions[new_rows]

        def encode(part: slice) -> None:
            if seen is not seen_by_critic:
                self.view.observe(seating.games, rows=game_rows[part], out=seen.rows(part))
            self._encode_for_critic(seating, game_rows[part], self._appraisals, seen_by_critic.rows(part))

        def move(part: slice, chances: np.ndarray) -> None:
            sample_moves(seating, game_rows[part], seen.rows(part), chances, practice, decisions[part])

        def encode_choose_and_move(part: slice) -> None:
            encode(part)
            move(part, chooser.chances(seating, game_rows[part], seen.rows(part)))

        if chooser.takes_parts:
            self.threads.over(count, encode_choose_and_move, BLOCK)
        else:
            self.threads.over(count, encode)
            all_chances = chooser.chances(seating, game_rows, seen)
            self.threads.over(count, lambda part: move(part, all_chances[part]))

        self._rows_by_game[game_rows, self._counts_by_game[game_rows]] = np.arange(new_rows.start, new_rows.stop)
        self._counts_by_game[game_rows] += 1
        self.size = new_rows.stop

    def _room_for(self, new_rows: slice) -> tuple[Encoded, Encoded]:
        """The arrays in which positions are encoded straight into the stored rows: the policy's, and the critic's."""
        stored = self.stored
        scratch_rows = slice(new_rows.stop - new_rows.start)
        seen = self._seen.rows(scratch_rows)._replace(
            observation=stored.observations.stored[new_rows], action_mask=stored.masks[new_rows]
        )
        if stored.other_observations is None:
            return seen, seen  # The policy's features are the first of the critic's.
        critic_inputs = stored.critic_inputs.stored[new_rows]
        return seen, self._seen_canonically.rows(scratch_rows)._replace(observation=critic_inputs)

    def _encode_for_critic(self, seating: Seating, game_rows: np.ndarray, appraisals: np.ndarray, out: Encoded) -> None:
        self.view.canonical.observe(seating.games, rows=game_rows, out=out)
        privileged_columns = self.stored.critic_inputs.columns - self.view.canonical.size
        write_privileged(
            seating.games,
            game_rows,
            out.slots,
            seating.seats,
            seating.tiers,
            appraisals,
            self._privileged_ramps,
            *workspace(PRIVILEGED, privileged_columns),
            out.observation,
        )

    def critic_inputs_of(self, seating: Seating, game_rows: np.ndarray) -> Rows:
        """The critic's inputs in some other games, which are not stored."""
        feature_bytes = np.empty((len(game_rows), self.stored.critic_inputs.columns), np.uint8)
        out = self.view.canonical.empty(len(game_rows))._replace(observation=feature_bytes)
        self._encode_for_critic(seating, game_rows, np.zeros(seating.seats.shape, APPRAISAL), out)
        return Rows.whole(feature_bytes)
