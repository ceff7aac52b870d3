"""A game that a person is playing, and the bots that are seated at it."""

import threading
from typing import Any, NamedTuple

from spades_agents.base import bot_action
from spades_app.table.frames import PERSON, Frame, describe_move, frame_of
from spades_app.table.hints import hint_for
from spades_app.table.menu import Player
from spades_app.table.saved import SavedGames
from spades_env import Game, GameRecord, Rules
from spades_env.errors import SpadesError, brief
from spades_env.records.record import HandRecord


class StaleMoveError(SpadesError):
    """The page asked for a move in an earlier position, as by a double click."""


class Lineup(NamedTuple):
    """The rules of a game, and which bots play it."""

    rules: Rules
    title: str
    """The name of the rules, as the page shows it."""
    ours: Player
    """The bot on the person's team."""
    others: Player
    """The bot on every other team."""

    def at(self, seat: int) -> Player:
        """The bot of this seat's team."""
        return self.ours if seat % self.rules.teams == PERSON else self.others

    def move(self, game: Game) -> int:
        """The action that the bot in the seat to act chooses."""
        return bot_action(self.at(game.turn or 0).bot, game)

    @property
    def level(self) -> str:
        """The opponents' level as the page shows it, with the partner's if that differs."""
        if self.ours.level == self.others.level:
            return self.others.title
        return f"{self.others.title}, with {self.ours.title} as partner"


class Sitting:
    """A game with a person in seat 0 and bots in the others. Each move returns the positions that follow, as frames.

    Every move and every new deal raises the game's version by one. The page sends back the version that it was shown,
    so a move that was meant for an earlier position is refused.
    """

    def __init__(self, lineup: Lineup, seed: int | None) -> None:
        self._lineup = lineup
        self._game = Game(lineup.rules, seed)
        self._finished_hands: list[HandRecord] = []
        self._version = 0
        self._result_was_seen = False
        self._lock = threading.Lock()

    def take_up(self, record: GameRecord, result_was_seen: bool) -> None:
        """Goes on from where a record stops, with new random deals from there on."""
        self._result_was_seen = result_was_seen
        *_, last_position = record.positions()
        self._game, _ = last_position
        self._game.reseed(None)
        self._finished_hands = [hand for hand in record.hands if hand.scores is not None]
        moves = sum(len(hand.moves) for hand in record.hands)
        later_deals = len(record.hands) - 1
        self._version = moves + later_deals

    def save(self, saved: SavedGames, key: str) -> None:
        """Writes the game under this key, with the hand in play."""
        with self._lock:
            game, lineup = self._game, self._lineup
            hands = list(self._finished_hands)
            if game.turn is not None:
                hands.append(HandRecord.of(game))
            scores = " to ".join(map(str, game.scores))
            players = (lineup.others, lineup.ours)
            heading = {
                "level": lineup.others.level,
                "partner": lineup.ours.level,
                "policies": {player.level: player.origin._asdict() for player in players if player.origin},
                "summary": f"{lineup.title}, {lineup.level}, {scores}",
                "over": self._result_was_seen,
            }
            saved.save(key, heading, self._record_of(hands))

    def resume(self) -> list[Frame]:
        """The position as it stands, and then any moves that the bots have to make."""
        with self._lock:
            return [self._frame(), *self._let_bots_move()]

    def move(self, version: object, name: object) -> list[Frame]:
        """Makes the person's move of this name, and then those of the bots."""
        with self._lock:
            self._check_version(version)
            action = self._game.rules.parse_action(name)
            if action not in self._game.legal_actions():
                # The engine's own message would list the legal cards, which a blind bidder may not see.
                raise SpadesError(f"{brief(name)} is not a legal move now")
            return [self._step(action), *self._let_bots_move()]

    def deal(self, version: object) -> list[Frame]:
        """Deals the next hand, and makes any moves that the bots have before the person's."""
        with self._lock:
            self._check_version(version)
            self._game.next_hand()
            self._version += 1
            return [self._frame(), *self._let_bots_move()]

    def finish(self) -> None:
        """Notes that the person has seen the result. Until then the game is saved as unfinished.

        The server knows the winner a whole trick before the page shows it, and the person may leave in between.
        """
        with self._lock:
            if self._game.winner is None:
                raise SpadesError("the game is not over")
            self._result_was_seen = True

    def hint(self) -> dict[str, Any]:
        """Advice for the person. It is worked out on a copy, so the game is not held up."""
        with self._lock:
            game = self._game.copy()
        if game.turn != PERSON:
            raise SpadesError("it is not your turn")
        return hint_for(game, self._lineup.others.bot)

    def record(self) -> GameRecord:
        """The record for the person to keep. It has finished hands only, since a record shows every card."""
        if not self._finished_hands:
            raise SpadesError("no hand is finished yet")
        bots = [self._lineup.at(seat).title for seat in range(1, self._game.rules.players)]
        return self._record_of(list(self._finished_hands), players=["you", *bots])

    def _record_of(self, hands: list[HandRecord], players: list[str] | None = None) -> GameRecord:
        rules = self._game.rules
        return GameRecord(rules, [0] * rules.teams, [0] * rules.teams, hands, players)

    def _check_version(self, version: object) -> None:
        if version != self._version:
            raise StaleMoveError("the game has moved on since then")

    def _frame(self, last_move: dict[str, Any] | None = None) -> Frame:
        frame = frame_of(self._game, self._lineup.title, open_hands=False)
        return frame | {"version": self._version, "level": self._lineup.level, "last": last_move}

    def _step(self, action: int) -> Frame:
        game = self._game
        move = describe_move(game, action)
        if game.phase == "pass":  # The person may see only the cards that their own team passes.
            is_ours = (game.turn or 0) % game.rules.teams == PERSON
            move["card"] = move["action"] if is_ours else None
            move["action"] = "pass"
        game.step(action)
        self._version += 1
        if game.turn is None:
            self._finished_hands.append(HandRecord.of(game))
        return self._frame(move)

    def _let_bots_move(self) -> list[Frame]:
        """Plays on until it is the person's turn or the hand is over."""
        frames = []
        while self._game.turn not in (None, PERSON):
            frames.append(self._step(self._lineup.move(self._game)))
        return frames
