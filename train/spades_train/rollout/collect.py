"""Playing one hand of every game, and keeping each real decision of the learner's seats."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from spades_agents.base import Bot, make_moves
from spades_agents.habits import by_habit
from spades_agents.policy.policy import MOST_TRICKS
from spades_agents.seating import HAND_OVER, advance
from spades_env.core import kernels
from spades_env.core.engine import allows, hand_of, make_move, moves_open, random_move
from spades_env.core.moves import BLIND_NIL, NIL, move_of
from spades_env.core.rules import MAX_PASS
from spades_env.core.scoring import team_of
from spades_env.core.state import BIDDING, NOBODY, PLAYING, take_games
from spades_env.errors import SpadesError
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.rng import draw_fraction
from spades_env.views.canonical.encoding import FREE_CHOICE
from spades_env.views.canonical.features import STEPS
from spades_env.views.canonical.ramps import ramp_runs, workspace
from spades_env.views.view import Encoded, View
from spades_train.rollout.privileged import PRIVILEGED, privileged_features, write_privileged
from spades_train.rollout.rows import Rows

DECISION = np.dtype(
    [
        ("game", "i4"),
        ("seat", "i4"),
        ("team", "i4"),
        ("step", "i4"),  # the moves before it in its hand, looks included
        ("clock", "i4"),  # the same without the looks
        ("plays", "i4"),  # cards alone
        ("tricks_left", "i4"),
        ("action", "i4"),
        ("log_prob", "f4"),
        ("is_bid", "?"),
        ("practice", "?"),  # a forced bid, which the policy did not choose
        # The cards on offer, in the tricks that can be solved.
        ("solved", "?"),
        ("offers", "u1"),
        ("offered_action", "u1", MOST_TRICKS),
        ("offered_card", "u1", MOST_TRICKS),
        ("offered_chance", "f4", MOST_TRICKS),
        ("offered_value", "f4", MOST_TRICKS),
    ],
    align=True,
)
TOLERANCE = 0.02


class Seating(NamedTuple):
    games: np.ndarray
    seats: np.ndarray  # indices of bots, and NOBODY where the learner sits
    levels: np.ndarray
    habits: np.ndarray  # how the learner chooses among touching cards in each seat
    streams: np.ndarray


class Practice(NamedTuple):
    """The shares of bids that are forced to nil, and to any legal bid at random."""

    nil: float
    wild: float


@helper
def _sample(chances: np.ndarray, mask: np.ndarray, stream: Record, decision: Record) -> bool:
    """False unless the chances of the legal moves add up to 1."""
    total, sound = 0.0, True
    for action in range(len(mask)):
        if mask[action] and chances[action] != 0:
            total += chances[action]
            sound &= chances[action] > 0
            if draw_fraction(stream) * total < chances[action]:
                decision.action = action
    if sound and abs(total - 1) < TOLERANCE:
        decision.log_prob = np.log(chances[decision.action] / total)
        return True
    return False


@helper
def _note_position(game: Record, decision: Record) -> None:
    table = game.table
    decision.seat, decision.team = table.turn, team_of(table.rules, table.turn)
    decision.is_bid, decision.tricks_left = table.phase <= BIDDING, table.tricks_left
    decision.step = decision.clock = decision.plays = table.plays
    for seat in range(table.rules.players):
        decision.clock += (table.bid[seat] >= 0) + table.passed[seat]
        decision.step += table.passed[seat]
    for call in game.calls:
        decision.step += call != 0


@helper
def _note_offers(
    table: Record, chances: np.ndarray, mask: np.ndarray, raw_actions: np.ndarray, decision: Record
) -> None:
    decision.solved, decision.offers = False, 0
    for offer in range(MOST_TRICKS):
        decision.offered_chance[offer] = decision.offered_value[offer] = 0
    if table.phase != PLAYING or table.tricks_left > MOST_TRICKS:
        return
    for action in range(len(mask)):
        if mask[action]:
            decision.offered_action[decision.offers] = action
            decision.offered_card[decision.offers] = move_of(table.rules, raw_actions[action])
            decision.offered_chance[decision.offers] = chances[action]
            decision.offers += 1


@kernel
def _act(
    seating: Seating, rows: np.ndarray, chances: np.ndarray, seen: Encoded, practice: Practice, out: np.ndarray
) -> bool:
    """Samples a move in each of these games, makes it, and writes the decision. False if some chances are unsound."""
    for index in range(len(rows)):
        game, stream, decision = seating.games[rows[index]], seating.streams[rows[index]], out[index]
        table = game.table
        decision.game, decision.practice = rows[index], False
        _note_position(game, decision)
        if not _sample(chances[index], seen.action_mask[index], stream, decision):
            return False
        _note_offers(table, chances[index], seen.action_mask[index], seen.raw_action[index], decision)
        move = move_of(table.rules, seen.raw_action[index, decision.action])
        move = by_habit(game, move, seating.habits[rows[index], table.turn], stream)
        if decision.is_bid:
            nil, luck = NIL if table.phase == BIDDING else BLIND_NIL, draw_fraction(stream)
            first, bits = moves_open(game)
            nils = practice.nil if allows(first, bits, nil) else 0.0
            decision.practice = luck < nils + practice.wild
            if decision.practice:
                move = nil if luck < nils else random_move(table, hand_of(game, table.turn), stream)
        make_move(game, move)
    return True


def finish_hands(seating: Seating, bots: Sequence[Bot], runs: int, decide: Callable[[np.ndarray], None]) -> None:
    """Plays every hand out. `decide` makes a move in each of the games in which the learner has a choice."""
    asked = np.empty(len(seating.games), np.int64)
    while True:
        advance(*seating, runs, asked)
        if (last := asked.max(initial=HAND_OVER)) == HAND_OVER:
            return
        for index in range(last + 1):
            if len(rows := np.flatnonzero(asked == index)):
                make_moves(bots[index], seating.games, rows)
        if len(rows := np.flatnonzero(asked == NOBODY)):
            decide(rows)


Chooser = Callable[[Seating, np.ndarray, Encoded], np.ndarray]
"""The chance of each action, in some rows of the games as they are encoded."""


def sample_moves(
    seating: Seating, rows: np.ndarray, seen: Encoded, choose: Chooser, practice: Practice, out: np.ndarray
) -> None:
    if not _act(seating, rows, choose(seating, rows, seen), seen, practice, out):
        raise SpadesError("behaviour must give chances from 0 to 1, which add up to 1 over the legal moves, and no NaN")


def _certain(view: View, games: np.ndarray, seen: Encoded, moves: np.ndarray) -> np.ndarray:
    return np.asarray(view.from_raw(games, seen, moves)[:, None] == np.arange(view.actions), np.float32)


def copying(teacher: Bot, view: View) -> Chooser:
    def choose(seating: Seating, rows: np.ndarray, seen: Encoded) -> np.ndarray:
        moves = make_moves(teacher, take_games(seating.games, rows), np.arange(len(rows)))
        return _certain(view, take_games(seating.games, rows), seen, moves)

    return choose


class Collector:
    """Owns the rows of one update, which the next overwrites. `critic_inputs` is features, then privileged facts."""

    def __init__(self, view: View, games: int, practice: Practice, as_bfloat16: bool) -> None:
        """With `as_bfloat16`, the chooser is given stored bytes as `Rows.take_bfloat16` gives them."""
        rules, slotted, privileged = view.rules, view.slotted, privileged_features(view)
        rows = games * rules.players * (rules.tricks + 1 + MAX_PASS)
        stored = np.zeros((rows, slotted.size + len(privileged)), np.uint8)
        self.critic_inputs, self.features = Rows(stored, stored.shape[1]), Rows(stored, slotted.size)
        kind = view.dtypes[-1]
        self.observations = (
            self.features if view.name == slotted.name else Rows(np.zeros((rows, view.size), kind), view.size)
        )
        self.masks, self.decisions, self.size = np.zeros((rows, view.actions), np.int8), np.zeros(rows, DECISION), 0
        self.view, self._games, self._practice = view, games, practice
        takes_halves = as_bfloat16 and self.observations.stored.dtype == np.uint8
        self._for_chooser = self.observations.take_bfloat16 if takes_halves else self.observations.take
        self._seen, self._slotted = view.empty(games), slotted.empty(games)
        self._ramps, self._work = ramp_runs(PRIVILEGED, privileged), workspace(PRIVILEGED, len(privileged))

    def _begin(self, seating: Seating, bots: Sequence[Bot]) -> None:
        self.size, self.seating, self.bots = 0, seating, bots
        self.dealt = take_games(seating.games, np.arange(self._games))

    def _decide(self, seating: Seating, choose: Chooser, practice: Practice, rows: np.ndarray) -> None:
        kept = slice(self.size, self.size + len(rows))
        sample_moves(seating, rows, self._store(seating, rows, kept), choose, practice, self.decisions[kept])
        self.size = kept.stop

    def play(self, seating: Seating, bots: Sequence[Bot], choose: Chooser) -> None:
        """Plays every game's hand out."""
        self._begin(seating, bots)
        finish_hands(seating, bots, self.view.runs, partial(self._decide, seating, choose, self._practice))

    def follow(self, seating: Seating, moves: np.ndarray) -> None:
        """Plays the hands by these (games, steps) raw actions, which end in -1."""

        def recorded(actions: np.ndarray, copies: Seating, rows: np.ndarray, seen: Encoded) -> np.ndarray:
            return _certain(self.view, take_games(copies.games, rows), seen, actions[rows])

        self._begin(seating, [])
        for actions in moves.T:
            rows = np.flatnonzero(actions >= 0)
            # The view may offer another card of the same run, so its move is made on copies.
            if len(free := rows[self.view.forced(seating.games, rows) == FREE_CHOICE]):
                copies = seating._replace(games=take_games(seating.games, np.arange(self._games)))
                self._decide(copies, partial(recorded, actions), Practice(0.0, 0.0), free)
            kernels.try_actions(seating.games, rows, actions[rows])

    def _store(self, seating: Seating, rows: np.ndarray, kept: slice) -> Encoded:
        seen = self._seen.rows(slice(len(rows)))._replace(
            observation=self.observations.stored[kept], action_mask=self.masks[kept]
        )
        if self.observations is self.features:
            self._show_critic(seating, rows, seen)
        else:
            self.view.observe(seating.games, rows=rows, out=seen)
            slotted = self._slotted.rows(slice(len(rows)))
            self._show_critic(seating, rows, slotted._replace(observation=self.features.stored[kept]))
        return seen._replace(observation=self._for_chooser(np.arange(kept.start, kept.stop)))

    def _show_critic(self, seating: Seating, rows: np.ndarray, out: Encoded) -> None:
        games, seats, levels, _, _ = seating
        self.view.slotted.observe(games, rows=rows, out=out)
        write_privileged(games, rows, out.slots, seats, levels, self._ramps, *self._work, out.observation)

    def for_critic(self, seating: Seating, rows: np.ndarray) -> np.ndarray:
        """The critic's inputs in some other games, which are not stored."""
        levels = np.empty((len(rows), self.critic_inputs.columns), np.uint8)
        self._show_critic(seating, rows, self.view.slotted.empty(len(rows))._replace(observation=levels))
        return levels * np.float32(1 / STEPS)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Quicker than `decisions[rows]`, which copies field by field."""
        return self.decisions.view(f"V{DECISION.itemsize}")[rows].view(DECISION)

    def hidden(self, rows: np.ndarray) -> np.ndarray:
        """(rows, other seats, cards): the share of each card's copies that each seat holds."""
        shape = len(rows), self.view.rules.players - 1, self.view.slotted.cards
        held = self.critic_inputs.stored[rows, self.features.columns :][:, : shape[1] * shape[2]]
        return np.asarray(held * np.float32(1 / STEPS)).reshape(shape)

    def split(self, parts: int, by_seat: bool) -> list[np.ndarray]:
        """The rows in groups of whole hands. Each hand, or each seat's part of it, is in order of play."""
        games = self.decisions["game"][: self.size].astype(np.int16)
        order = (
            np.lexsort((self.decisions["seat"][: self.size], games)) if by_seat else np.argsort(games, kind="stable")
        )
        return np.split(order, np.searchsorted(games[order], np.arange(1, parts) * self._games // parts))
