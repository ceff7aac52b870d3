"""Playing one hand at every table, and keeping each real decision of the learner's seats."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from spades_agents.base import ASKED, Bot
from spades_agents.neural.choices import choice_score, offered, stand_in
from spades_agents.neural.features import Encoded, Encoder, drain_facts, encode, new_encoded, new_encoder, policy_ramps
from spades_agents.scripted.bot import HARD, move_at_level, play_scripted
from spades_agents.seating import levels_of, play_bots
from spades_env.compiled.bits import lowest
from spades_env.compiled.jit import helper, inlined, kernel
from spades_env.compiled.rng import draw_below, draw_fraction
from spades_env.core.engine import apply_action, hand_of
from spades_env.core.rules import Rules
from spades_env.core.state import NIL, NOBODY, PLAYING, SCORED, Record
from spades_train.rollout.secrets import SECRETS, critic_ramps, note_secrets

DECISION = np.dtype(
    [
        ("table", "i4"),
        ("team", "i4"),
        ("clock", "i4"),  # bids and cards so far
        ("choice", "i4"),
        ("log_chance", "f4"),
        ("is_bid", "?"),
        ("practice", "?"),  # a forced bid, which the policy did not choose
    ],
    align=True,
)


class Tables(NamedTuple):
    games: np.ndarray
    seats: np.ndarray  # NOBODY where the learner sits
    levels: np.ndarray
    streams: np.ndarray


class Practice(NamedTuple):
    """The shares of bids that are forced to nil, and to any legal bid at random."""

    nil: float
    wild: float


class Work(NamedTuple):
    policy: Encoder
    critic: Encoder


@inlined
def _reach_decision(tables: Tables, row: int) -> bool:
    """Plays scripted seats and forced moves. True if that ends at a choice for the learner."""
    game = tables.games[row]
    while True:
        play_scripted(game, tables.levels[row], tables.streams[row])
        if game.table.phase == SCORED or tables.seats[row, game.table.turn] != NOBODY:
            return False
        first, choices = offered(game.table, hand_of(game, game.table.turn))
        if choices & (choices - 1):
            return True
        apply_action(game, first + lowest(choices))


@kernel
def _gather(tables: Tables, work: Work, encoded: Encoded, decisions: np.ndarray, size: int) -> int:
    """Appends the next decision of each table that has one, and returns the new number of rows."""
    for row in range(len(tables.games)):
        if _reach_decision(tables, row):
            game, decision, secrets = tables.games[row], decisions[size], work.critic.facts[0]
            table = game.table
            encode(game, work.policy, encoded, size)
            note_secrets(game, work.policy.slots, tables.seats[row], tables.levels[row], secrets)
            drain_facts(work.critic, encoded.inputs[size, len(work.policy.ramps.source) :])
            decision.table = row
            decision.team = table.turn % table.rules.teams
            decision.is_bid = table.phase != PLAYING
            decision.clock = table.plays
            for seat in range(table.rules.players):
                decision.clock += table.bid[seat] >= 0
            size += 1
    return size


@helper
def _sample(outputs: np.ndarray, tags: np.ndarray, stream: Record, decision: Record) -> None:
    best = -np.inf
    for choice in range(len(tags)):
        best = max(best, choice_score(outputs, tags[choice]))
    total = 0.0
    decision.choice = 0
    for choice in range(len(tags)):
        odds = np.exp(choice_score(outputs, tags[choice]) - best)
        total += odds
        if draw_fraction(stream) * total < odds:
            decision.choice = choice
    decision.log_chance = choice_score(outputs, tags[decision.choice]) - best - np.log(total)


@inlined
def _ask_teacher(game: Record, actions: np.ndarray, decision: Record) -> None:
    action = stand_in(game.table, hand_of(game, game.table.turn), move_at_level(HARD, game, game.chance))
    for choice in range(len(actions)):
        if actions[choice] == action:
            decision.choice = choice
    decision.log_chance = 0


@kernel
def _act(
    tables: Tables,
    encoded: Encoded,
    decisions: np.ndarray,
    start: int,
    stop: int,
    outputs: np.ndarray,
    practice: Practice,
) -> None:
    """Makes each pending decision: by sampling from `outputs`, or as the teacher would if there are none."""
    for index in range(start, stop):
        decision, size = decisions[index], encoded.sizes[index]
        game, stream = tables.games[decision.table], tables.streams[decision.table]
        if len(outputs):
            _sample(outputs[index - start], encoded.tags[index, :size], stream, decision)
        else:
            _ask_teacher(game, encoded.actions[index, :size], decision)
        action = int(encoded.actions[index, decision.choice])
        luck = draw_fraction(stream) if decision.is_bid else np.inf
        nil = practice.nil if game.table.rules.nil else 0.0
        decision.practice = luck < nil + practice.wild
        if luck < nil:
            action = NIL if game.table.seen[game.table.turn] else game.table.rules.look + 1
        elif decision.practice:
            action = int(encoded.actions[index, draw_below(stream, size)])
        apply_action(game, action)


class Collector:
    """Owns the rows of one update, which the next update overwrites."""

    def __init__(self, rules: Rules, tables: int, practice: Practice) -> None:
        secrets = critic_ramps(rules)
        rows = tables * rules.players * (rules.tricks + 1)
        self.encoded = new_encoded(rules, rows, len(secrets.source))
        self.decisions = np.zeros(rows, DECISION)
        self.size = 0
        self._tables, self._practice = tables, practice
        self._work = Work(new_encoder(policy_ramps(rules)[0]), new_encoder(secrets, SECRETS))

    def play(
        self,
        games: np.ndarray,
        bots: Sequence[Bot],
        seats: np.ndarray,
        streams: np.ndarray,
        policy: Callable[[np.ndarray], np.ndarray] | None,
    ) -> None:
        """Plays every game's hand out. With no `policy`, the teacher plays."""
        tables = Tables(games, seats, levels_of(bots, seats), streams)
        asking = any(bot.level == ASKED for bot in bots)
        outputs = np.zeros((0, 0), np.float32)
        size = 0
        while (games["table"]["phase"] != SCORED).any():
            if asking:
                play_bots(games, bots, seats, streams)
            start, size = size, _gather(tables, self._work, self.encoded, self.decisions, size)
            if policy and size > start:
                outputs = policy(self.encoded.inputs[start:size])
            _act(tables, self.encoded, self.decisions, start, size, outputs, self._practice)
        self.size = size

    def split(self, parts: int) -> list[np.ndarray]:
        """The rows in groups of whole hands, each hand in order of play."""
        tables = self.decisions["table"][: self.size].astype(np.int16)
        order = np.argsort(tables, kind="stable")
        return np.split(order, np.searchsorted(tables[order], np.arange(1, parts) * self._tables // parts))
