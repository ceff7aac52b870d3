"""Playing one hand of every game, and keeping each real decision of the learner's seats."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from spades_agents.base import Bot
from spades_agents.neural.architectures import ladder_view
from spades_agents.scripted.bot import play_scripted
from spades_agents.seating import make_moves
from spades_env.compiled.bits import lowest
from spades_env.compiled.jit import helper, kernel
from spades_env.compiled.rng import draw_fraction
from spades_env.core.engine import allows, hand_of, make_move, moves_open, random_move
from spades_env.core.moves import BLIND_NIL, NIL, move_of
from spades_env.core.rules import MAX_PASS
from spades_env.core.scoring import team_of
from spades_env.core.state import BIDDING, NOBODY, SCORED, Record, take_games
from spades_env.views.canonical.choices import offered
from spades_env.views.canonical.features import Ramps, workspace
from spades_env.views.view import Seen, View
from spades_train.networks.replica import Replica
from spades_train.rollout.rows import Rows
from spades_train.rollout.secrets import SECRETS, secret_features, write_secrets

DECISION = np.dtype(
    [
        ("game", "i4"),
        ("team", "i4"),
        ("clock", "i4"),  # bids and cards so far
        ("plays", "i4"),  # cards alone
        ("action", "i4"),
        ("log_prob", "f4"),
        ("is_bid", "?"),
        ("practice", "?"),  # a forced bid, which the policy did not choose
    ],
    align=True,
)
HAND_OVER = -2


class Seating(NamedTuple):
    games: np.ndarray
    seats: np.ndarray  # indices of bots, and NOBODY where the learner sits
    levels: np.ndarray
    streams: np.ndarray


class Practice(NamedTuple):
    """The shares of bids that are forced to nil, and to any legal bid at random."""

    nil: float
    wild: float


@kernel
def _reach_decisions(seating: Seating, runs: int, asked: np.ndarray) -> None:
    """Plays scripted seats and the learner's forced moves, and writes who must be asked next in each game."""
    for row in range(len(asked)):
        game = seating.games[row]
        while True:
            play_scripted(game, seating.levels[row], seating.streams[row])
            asked[row] = HAND_OVER if game.table.phase == SCORED else seating.seats[row, game.table.turn]
            if asked[row] != NOBODY:
                break
            first, choices = offered(game.table, hand_of(game, game.table.turn), runs)
            if choices & (choices - 1):
                break
            make_move(game, first + lowest(choices))


@helper
def _sample(scores: np.ndarray, mask: np.ndarray, stream: Record, decision: Record) -> None:
    best, total = -np.inf, 0.0
    for action in range(len(mask)):
        if mask[action] and not scores[action] < best:  # The move is legal even if every score is NaN.
            best, decision.action = scores[action], action
    for action in range(len(mask)):
        if mask[action]:
            odds = np.exp(scores[action] - best)
            total += odds
            if draw_fraction(stream) * total < odds:
                decision.action = action
    decision.log_prob = scores[decision.action] - best - np.log(total)


@kernel
def _act(
    seating: Seating, rows: np.ndarray, scores: np.ndarray, seen: Seen, practice: Practice, out: np.ndarray
) -> None:
    """Samples a move in each of these games, makes it, and writes the decision."""
    for index in range(len(rows)):
        game, stream, decision = seating.games[rows[index]], seating.streams[rows[index]], out[index]
        table = game.table
        decision.game, decision.team = rows[index], team_of(table.rules, table.turn)
        decision.is_bid, decision.clock, decision.plays = table.phase <= BIDDING, table.plays, table.plays
        for seat in range(table.rules.players):
            decision.clock += (table.bid[seat] >= 0) + table.passed[seat]
        _sample(scores[index], seen.action_mask[index], stream, decision)
        move = move_of(table.rules, seen.raw_action[index, decision.action])
        decision.practice = False
        if decision.is_bid:
            nil, (first, bits), luck = (
                NIL if table.phase == BIDDING else BLIND_NIL,
                moves_open(game),
                draw_fraction(stream),
            )
            nils = practice.nil if allows(first, bits, nil) else 0.0
            decision.practice = luck < nils + practice.wild
            if decision.practice:
                move = nil if luck < nils else random_move(table, hand_of(game, table.turn), stream)
        make_move(game, move)


def finish_hands(seating: Seating, bots: Sequence[Bot], runs: int, decide: Callable[[np.ndarray], None]) -> None:
    """Plays every hand out. `decide` makes a move in each of the games in which the learner has a choice."""
    asked = np.empty(len(seating.games), np.int64)
    while True:
        _reach_decisions(seating, runs, asked)
        if (last := asked.max(initial=HAND_OVER)) == HAND_OVER:
            return
        for index in range(last + 1):
            if len(rows := np.flatnonzero(asked == index)):
                make_moves(bots[index], seating.games, rows)
        if len(rows := np.flatnonzero(asked == NOBODY)):
            decide(rows)


def certain(actions: np.ndarray, size: int) -> np.ndarray:
    """Scores from which only these actions can be sampled."""
    return np.where(actions[:, None] == np.arange(size), np.float32(0), -np.inf)


Chooser = Callable[[Seating, np.ndarray, Seen, int], np.ndarray]
"""The scores to sample from, in some rows of the games, as they are `Seen`, and stored from some row on."""


class Collector:
    """Owns the rows of one update, which the next overwrites. `critic_inputs` is features, then secrets."""

    def __init__(self, view: View, games: int, practice: Practice) -> None:
        rules, ladder, secrets = view.rules, ladder_view(view), secret_features(view)
        rows = games * rules.players * (rules.tricks + 1 + MAX_PASS)
        stored = np.zeros((rows, ladder.size + len(secrets)), np.uint16)
        self.critic_inputs, self.features = Rows(stored, stored.shape[1]), Rows(stored, ladder.size)
        self.observations = (
            self.features if view is ladder else Rows(np.zeros((rows, view.size), np.float32), view.size)
        )
        self.masks, self.decisions, self.size = np.zeros((rows, view.actions), np.int8), np.zeros(rows, DECISION), 0
        self._view, self._ladder, self._games, self._practice = view, ladder, games, practice
        self._seen, self._ladder_seen = view.empty(games), ladder.empty(games)
        self._ramps = Ramps.over(SECRETS, secrets)
        self._work = workspace(SECRETS)
        self._secrets = np.empty((games, len(secrets)), np.float32)

    @torch.no_grad()
    def play(self, seating: Seating, bots: Sequence[Bot], choose: Chooser) -> None:
        """Plays every game's hand out."""

        def decide(rows: np.ndarray) -> None:
            kept = slice(self.size, self.size + len(rows))
            seen = self._store(seating, rows, kept)
            _act(seating, rows, choose(seating, rows, seen, kept.start), seen, self._practice, self.decisions[kept])
            self.size = kept.stop

        self.size = 0
        finish_hands(seating, bots, self._view.runs, decide)

    def sampling(self, policy: Replica) -> Chooser:
        return lambda _seating, _rows, seen, first: policy.scores(
            self._view, seen.observation, self.observations, first
        )

    def copying(self, teacher: Bot) -> Chooser:
        def choose(seating: Seating, rows: np.ndarray, seen: Seen, _first: int) -> np.ndarray:
            moves = make_moves(teacher, take_games(seating.games, rows), np.arange(len(rows)))
            return certain(self._view.from_raw(take_games(seating.games, rows), seen, moves), self._view.actions)

        return choose

    def _store(self, seating: Seating, rows: np.ndarray, kept: slice) -> Seen:
        games, part = seating.games, slice(len(rows))
        out = self._seen.rows(part)._replace(action_mask=self.masks[kept])
        seen = ladder = self._view.observe(games, rows=rows, out=out)
        self.observations.put(kept.start, 0, seen.observation)
        if self._view is not self._ladder:
            ladder = self._ladder.observe(games, rows=rows, out=self._ladder_seen.rows(part))
            self.features.put(kept.start, 0, ladder.observation)
        write_secrets(games, rows, ladder.slots, *seating[1:3], self._ramps, *self._work, self._secrets)
        self.critic_inputs.put(kept.start, self.features.columns, self._secrets[part])
        return seen

    def for_critic(self, seating: Seating, rows: np.ndarray) -> Rows:
        """The critic's inputs in some other games, which are not stored."""
        ladder, secrets = (
            self._ladder.observe(seating.games, rows=rows),
            np.empty((len(rows), self._secrets.shape[1]), np.float32),
        )
        write_secrets(seating.games, rows, ladder.slots, *seating[1:3], self._ramps, *self._work, secrets)
        return Rows(np.hstack([ladder.observation, secrets]), self.critic_inputs.columns)

    def split(self, parts: int) -> list[np.ndarray]:
        """The rows in groups of whole hands, each hand in order of play."""
        games = self.decisions["game"][: self.size].astype(np.int16)
        order = np.argsort(games, kind="stable")
        return np.split(order, np.searchsorted(games[order], np.arange(1, parts) * self._games // parts))
