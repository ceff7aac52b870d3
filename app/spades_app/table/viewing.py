"""A game that is being watched, with every hand open."""

import threading
import time
from collections.abc import Iterator
from dataclasses import asdict

from spades_agents.advice.coach import advise
from spades_agents.base import Bot
from spades_app.table.frames import Frame, describe_move, frame_of
from spades_app.table.hints import coach_for
from spades_app.table.sessions import Lineup
from spades_env import Game, Rules
from spades_env.errors import SpadesError

MAX_WATCHED_HANDS = 100
WATCH_DEALS = 48
"""The deals behind the advice that is shown with each position."""

Positions = Iterator[tuple[Game, int | None]]
"""Each position with the action made in it, which is None at the end of a hand."""


def bots_play(lineup: Lineup, seed: int | None) -> Positions:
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

    The advice is that of `bot` if it has a policy, and otherwise that of `hard`.
    """

    def __init__(
        self, rules: Rules, title: str, positions: Positions, players: list[str] | None, bot: Bot | None = None
    ) -> None:
        self.players = players
        self.steps: list[tuple[Game, int | None]] = []
        self.complete = False
        """Whether `steps` has the whole game."""
        self._title = title
        self._positions = positions
        self._coach = coach_for(rules, bot)
        self._lock = threading.Lock()

    def play_on(self, steps: int, seconds: float = 0.0) -> None:
        """Adds steps until there are this many and this long has passed, or the game is complete."""
        with self._lock:
            deadline = time.monotonic() + seconds
            while not self.complete and (len(self.steps) < steps or time.monotonic() < deadline):
                position = next(self._positions, None)
                if position is None:
                    self.complete = True
                else:
                    game, action = position
                    self.steps.append((game.copy(), action))

    def frame(self, step: int) -> Frame:
        """The position at this step, counting from 0, with the move that comes next and the advice."""
        if step <= len(self.steps):
            self.play_on(step + 2)  # One step past this one tells the page whether there are more.
        if step >= len(self.steps):
            so_far = "" if self.complete else " so far"
            raise SpadesError(f"the game has {len(self.steps)} steps{so_far}")
        game, action = self.steps[step]
        advice = None
        if self._coach and game.turn is not None:
            advice = asdict(advise(game, self._coach, WATCH_DEALS))
        return frame_of(game, self._title, open_hands=True) | {
            "next": None if action is None else describe_move(game, action),
            "advice": advice,
            "steps": len(self.steps),
            "complete": self.complete,
        }
