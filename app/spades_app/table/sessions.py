"""The games that the server holds: those being played."""

import secrets
import threading
from collections import OrderedDict
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Generic, TypeVar

from spades_agents.advice.coach import advise, adviser
from spades_agents.base import Bot, OtherRulesError, bot_action
from spades_agents.bots.expert import ExpertBot
from spades_agents.bots.names import load
from spades_agents.bots.neural import NeuralBot
from spades_app.table.frames import PERSON, Frame, frame_of
from spades_app.table.saved import SavedGames
from spades_env import Game, GameRecord, Rules
from spades_env.errors import SpadesError, brief
from spades_env.packed import HandRecord

MAX_HELD = 32
NO_POLICY = "No policy is trained for these rules, so this comes from trying each move with a scripted bot."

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


def coach_for(rules: Rules, bot: Bot | None = None) -> NeuralBot | None:
    if isinstance(bot, NeuralBot | ExpertBot):
        return adviser(bot, rules)
    with suppress(OtherRulesError):
        return adviser("hard", rules)
    return None


def told(game: Game, action: int) -> dict[str, Any]:
    return {"seat": game.turn, "action": game.rules.action_names[action]}


class Sitting:
    """A person in seat 0, and one bot in all the others. Each move returns the frames that follow from it."""

    def __init__(self, bot: Bot, level: str, seed: int | None) -> None:
        self._bot, self._level = bot, level
        self._game = Game(bot.rules, seed)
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
            game, rules = self._game, self._game.rules
            hands = self._hands + [HandRecord.of(game)] * (game.turn is not None)
            summary = f"{rules.name}, {self._level}, {' to '.join(map(str, game.scores))}"
            about = {"level": self._bot.name, "summary": summary, "over": game.winner is not None}
            saved.save(key, about, GameRecord(rules, [0] * rules.teams, [0] * rules.teams, hands))

    def _frame(self, last: dict[str, Any] | None = None) -> Frame:
        return frame_of(self._game, open_hands=False) | {"version": self._version, "level": self._level, "last": last}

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
            frames.append(self._step(bot_action(self._bot, self._game)))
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
        if coach := coach_for(game.rules, self._bot):
            return asdict(advise(game, coach))
        return {
            "best": game.rules.action_names[load("rollout", game.rules, 0).act(game.observe(PERSON))],
            "moves": [],
            "summary": NO_POLICY,
        }

    def record(self) -> GameRecord:
        """Finished hands only, since a record shows every card."""
        rules = self._game.rules
        if not self._hands:
            raise SpadesError("no hand is finished yet")
        players = ["you", *[self._level] * (rules.players - 1)]
        return GameRecord(rules, [0] * rules.teams, [0] * rules.teams, self._hands[:], players)
