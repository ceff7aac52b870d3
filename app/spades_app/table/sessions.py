"""The games that the server holds: those being played."""

import secrets
import threading
from collections import OrderedDict
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from spades_agents.advice.coach import advise, adviser
from spades_agents.advice.reasons import reason_for
from spades_agents.base import Bot, OtherRulesError, bot_action
from spades_agents.bots.expert import ExpertBot
from spades_agents.bots.names import load
from spades_agents.bots.neural import NeuralBot
from spades_agents.policy.conventions import conventional_moves
from spades_app.table.frames import PERSON, Frame, frame_of
from spades_app.table.menu import INSTALLED, Player
from spades_app.table.saved import SavedGames
from spades_env import Game, GameRecord, Rules
from spades_env.core.hidden import infostates_of
from spades_env.errors import SpadesError, brief
from spades_env.records.record import HandRecord

MAX_HELD = 32
NO_POLICY = "No bot has learned these rules, so this comes from trying each move with a scripted bot."

Held = TypeVar("Held")


class UnknownGameError(SpadesError):
    """The server does not hold this game."""


class StaleMoveError(SpadesError):
    """The request was made for an earlier position, as by a double click."""


class RecentGames(Generic[Held]):
    """At most MAX_HELD things under unguessable keys. The one unused for longest is dropped."""

    def __init__(self) -> None:
        self._held: OrderedDict[str, Held] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, thing: Held, key: str | None = None) -> str:
        key = key or secrets.token_hex(16)
        with self._lock:
            self._held.setdefault(key, thing)
            if len(self._held) > MAX_HELD:
                self._held.popitem(last=False)
        return key

    def get(self, key: str) -> Held:
        with self._lock:
            if key not in self._held:
                raise UnknownGameError("the server no longer holds that game")
            self._held.move_to_end(key)
            return self._held[key]


class Lineup(NamedTuple):
    rules: Rules
    title: str
    """Of the rules."""
    ours: Player
    others: Player

    def at(self, seat: int) -> Player:
        return self.ours if seat % self.rules.teams == PERSON else self.others

    def move(self, game: Game) -> int:
        return bot_action(self.at(game.turn or 0).bot, game)

    @property
    def level(self) -> str:
        return self.others.title + f", with {self.ours.title} as partner" * (self.ours.level != self.others.level)


def coach_for(rules: Rules, bot: Bot | None = None) -> NeuralBot | None:
    with suppress(OtherRulesError):
        coach = adviser(bot if isinstance(bot, NeuralBot | ExpertBot) else "hard", rules)
        coach.name += INSTALLED * coach.policy.installed
        return coach
    return None


def told(game: Game, action: int) -> dict[str, Any]:
    return {"seat": game.turn, "action": game.rules.action_names[action]}


class Sitting:
    """A person in seat 0, and bots in the others. Each move returns the frames that follow from it."""

    def __init__(self, lineup: Lineup, seed: int | None) -> None:
        self._lineup, self._game = lineup, Game(lineup.rules, seed)
        self._hands: list[HandRecord] = []
        self._version = 0
        self._lock = threading.Lock()

    def take_up(self, record: GameRecord) -> None:
        """Goes on from where a record stops."""
        *_, (self._game, _) = record.positions()
        self._game.reseed(None)
        self._hands = [hand for hand in record.hands if hand.scores is not None]
        self._version = sum(len(hand.moves) + 1 for hand in record.hands) - 1

    def save(self, saved: SavedGames, key: str) -> None:
        with self._lock:
            game, rules, lineup = self._game, self._game.rules, self._lineup
            hands = self._hands + [HandRecord.of(game)] * (game.turn is not None)
            summary = f"{lineup.title}, {lineup.level}, {' to '.join(map(str, game.scores))}"
            about: dict[str, Any] = {"level": lineup.others.level, "partner": lineup.ours.level, "summary": summary}
            about["over"] = game.winner is not None
            saved.save(key, about, GameRecord(rules, [0] * rules.teams, [0] * rules.teams, hands))

    def _frame(self, last: dict[str, Any] | None = None) -> Frame:
        frame = frame_of(self._game, self._lineup.title, open_hands=False)
        return frame | {"version": self._version, "level": self._lineup.level, "last": last}

    def _step(self, action: int) -> Frame:
        game, last = self._game, told(self._game, action)
        if game.phase == "pass":
            known = (game.turn or 0) % game.rules.teams == PERSON
            last |= {"action": "pass", "card": last["action"] if known else None}
        game.step(action)
        self._version += 1
        if game.turn is None:
            self._hands.append(HandRecord.of(game))
        return self._frame(last)

    def _bots_move(self) -> list[Frame]:
        frames = []
        while self._game.turn not in (None, PERSON):
            frames.append(self._step(self._lineup.move(self._game)))
        return frames

    def _check_version(self, version: object) -> None:
        if version != self._version:
            raise StaleMoveError("the game has moved on since then")

    def resume(self) -> list[Frame]:
        with self._lock:
            return [self._frame(), *self._bots_move()]

    def move(self, version: object, name: object) -> list[Frame]:
        with self._lock:
            self._check_version(version)
            action = self._game.rules.parse_action(name)
            if action not in self._game.legal_actions():
                # The engine's own message would list the legal cards, which a blind bidder may not see.
                raise SpadesError(f"{brief(name)} is not a legal move now")
            return [self._step(action), *self._bots_move()]

    def deal(self, version: object) -> list[Frame]:
        with self._lock:
            self._check_version(version)
            self._game.next_hand()
            self._version += 1
            return [self._frame(), *self._bots_move()]

    def hint(self) -> dict[str, Any]:
        with self._lock:
            game = self._game.copy()
        if game.turn != PERSON:
            raise SpadesError("it is not your turn")
        if coach := coach_for(game.rules, self._lineup.others.bot):
            return asdict(advise(game, coach))
        found = load("rollout", game.rules, 0).act(game.observe(PERSON))
        best = int(conventional_moves(infostates_of(game.packed, [0]), np.array([found]))[0])
        return {
            "best": game.rules.action_names[best],
            "moves": [],
            "reason": reason_for(game, best),
            "summary": NO_POLICY,
        }

    def record(self) -> GameRecord:
        """Finished hands only, since a record shows every card."""
        rules = self._game.rules
        if not self._hands:
            raise SpadesError("no hand is finished yet")
        players = ["you", *(self._lineup.at(seat).title for seat in range(1, rules.players))]
        return GameRecord(rules, [0] * rules.teams, [0] * rules.teams, self._hands[:], players)
