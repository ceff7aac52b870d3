"""A game that is being watched, with every hand open."""

import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from spades_agents.advice.coach import advise
from spades_agents.bots.expert import ExpertBot
from spades_agents.bots.neural import NeuralBot
from spades_app.table.frames import Frame, describe_move, frame_of
from spades_app.table.hints import coach_for
from spades_app.table.menu import Menu, Player
from spades_app.table.sessions import Lineup
from spades_env import Game, GameRecord
from spades_env.errors import SpadesError
from spades_env.records.record import HandRecord

MAX_WATCHED_HANDS = 100
WATCH_DEALS = 48
"""The deals behind the advice that is shown with each position."""

Positions = Iterator[tuple[Game, int | None]]
"""Each position with the action made in it, which is None at the end of a hand."""


class Commentator(NamedTuple):
    """Whose numbers are shown beside one seat's moves."""

    coach: NeuralBot | None
    """It is None if no policy plays the rules."""
    caveat: str = ""
    """Why the seat may not make the move that the coach prefers."""


def _caveat(player: Player) -> str:
    bot = player.bot
    if isinstance(bot, ExpertBot):
        return f"{player.title} tries the likeliest of these moves before it chooses, and may overrule the favourite."
    if not isinstance(bot, NeuralBot):
        return f"{player.title} follows written rules, and does not use these numbers."
    if bot.skill < 1:
        return f"{player.title} makes a weaker move now and then."
    if bot.temperature > 0:
        return f"{player.title} draws its move at random, and so does not always make the favourite."
    return ""


def _bots_play(lineup: Lineup, seed: int | None) -> Positions:
    """The positions of a new game between the bots. Each move is made only when it is wanted."""
    game = Game(lineup.rules, seed)
    while True:
        while game.turn is not None:
            action = lineup.move(game)
            yield game, action
            game.step(action)
        yield game, None
        if game.winner is not None or game.hands_played == MAX_WATCHED_HANDS:
            return
        game.next_hand()


class Viewing:
    """The positions of a watched game, which are kept as `steps` so that the page can go back and forth.

    Args:
        opening: The game's rules, players and starting scores. Its hands are not read.
        title: The name of the rules, as the page shows it.
        positions: The game's positions, which are taken only as they are wanted.
        commentators: One for each seat.
    """

    def __init__(self, opening: GameRecord, title: str, positions: Positions, commentators: list[Commentator]) -> None:
        self.players = opening.players
        self.steps: list[tuple[Game, int | None]] = []
        self.complete = False
        """Whether `steps` has the whole game."""
        self._opening = opening
        self._title = title
        self._positions = positions
        self._failure: Exception | None = None
        self._commentators = commentators
        self._lock = threading.Lock()

    @classmethod
    def of_bots(cls, lineup: Lineup, seed: int | None) -> "Viewing":
        """A new game between the bots. A seat with no policy is shown with `hard`'s numbers, or else its rivals'."""
        rules = lineup.rules
        players = [lineup.at(seat) for seat in range(rules.players)]
        coaches = [coach_for(rules, player.bot) for player in players]
        any_coach = next(filter(None, coaches), None)
        commentators = [
            Commentator(coach or any_coach, _caveat(player)) for coach, player in zip(coaches, players, strict=True)
        ]
        opening = GameRecord(rules, [0] * rules.teams, [0] * rules.teams, players=[player.title for player in players])
        return cls(opening, lineup.title, _bots_play(lineup, seed), commentators)

    @classmethod
    def of_record(cls, record: GameRecord, menu: Menu) -> "Viewing":
        """A recorded game. A seat is shown with the numbers of its own policy if the menu has it, or else `hard`'s."""
        rules = record.rules
        names = record.players or [""] * rules.players
        commentators = [Commentator(coach_for(rules, menu.recorded_policy(name, rules))) for name in names]
        return cls(record, menu.title_of(rules), record.positions(), commentators)

    def play_on(self, steps: int, seconds: float = 0.0) -> None:
        """Adds steps until there are this many and this long has passed, or the game is complete."""
        with self._lock:
            deadline = time.monotonic() + seconds
            while not self.complete and (len(self.steps) < steps or time.monotonic() < deadline):
                position = self._next_position()
                if position is None:
                    self.complete = True
                else:
                    game, action = position
                    self.steps.append((game.copy(), action))

    def _next_position(self) -> tuple[Game, int | None] | None:
        """A generator that has raised seems to have ended, so its error is raised again at each later call."""
        if self._failure is not None:
            raise self._failure
        try:
            return next(self._positions, None)
        except Exception as error:
            self._failure = error
            raise

    def frame(self, step: int) -> Frame:
        """The position at this step, counting from 0, with the move that comes next and the advice."""
        if len(self.steps) - 1 <= step <= len(self.steps):
            self.play_on(step + 2)  # One step past this one tells the page whether there are more.
        if step >= len(self.steps):
            so_far = "" if self.complete else " so far"
            raise SpadesError(f"the game has {len(self.steps)} steps{so_far}")
        game, action = self.steps[step]
        return frame_of(game, self._title, open_hands=True) | {
            "next": None if action is None else describe_move(game, action),
            "advice": self._advice(game),
            "steps": len(self.steps),
            "complete": self.complete,
        }

    def _advice(self, game: Game) -> dict[str, Any] | None:
        if game.turn is None:
            return None
        coach, caveat = self._commentators[game.turn]
        if coach is None:
            return None
        return asdict(advise(game, coach, WATCH_DEALS)) | {"caveat": caveat}

    def record(self) -> GameRecord:
        """The whole game. Bots that are still playing finish it first, a step at a time so that watching goes on."""
        while not self.complete:
            self.play_on(len(self.steps) + 1)
        hands = [HandRecord.of(game) for game, action in self.steps if action is None]
        return replace(self._opening, hands=hands)
