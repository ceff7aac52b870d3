"""A game that is being watched, with every hand open."""

import threading
import time
from collections.abc import Iterator
from dataclasses import asdict

from spades_agents.advice.coach import advise
from spades_agents.base import Bot
from spades_app.table.frames import Frame, frame_of
from spades_app.table.sessions import Lineup, coach_for, told
from spades_env import Game, Rules
from spades_env.errors import SpadesError

MAX_WATCHED_HANDS = 100
WATCH_DEALS = 48

Positions = Iterator[tuple[Game, int | None]]


def bots_play(lineup: Lineup, seed: int | None) -> Positions:
    """As `GameRecord.positions`, with each move made only when it is wanted."""
    game = Game(lineup.rules, seed)
    while True:
        while game.turn is not None:
            yield game, (action := lineup.move(game))
            game.step(action)
        yield game, None
        if game.winner is not None or game.hands_played == MAX_WATCHED_HANDS:
            return
        game.next_hand()


class Viewing:
    def __init__(
        self, rules: Rules, title: str, positions: Positions, players: list[str] | None, bot: Bot | None = None
    ) -> None:
        self.players, self.complete, self._title = players, False, title
        self.steps: list[tuple[Game, int | None]] = []
        self._positions, self._coach, self._lock = positions, coach_for(rules, bot), threading.Lock()

    def play_on(self, steps: int, seconds: float = 0.0) -> None:
        """Until there are this many steps, and this long has passed."""
        with self._lock:
            end = time.monotonic() + seconds
            while not self.complete and (len(self.steps) < steps or time.monotonic() < end):
                position = next(self._positions, None)
                self.steps += [(position[0].copy(), position[1])] if position else []
                self.complete = position is None

    def frame(self, step: int) -> Frame:
        if step <= len(self.steps):
            self.play_on(step + 2)
        if step >= len(self.steps):
            raise SpadesError(f"the game has {len(self.steps)} steps" + ("" if self.complete else " so far"))
        game, action = self.steps[step]
        advice = asdict(advise(game, self._coach, WATCH_DEALS)) if self._coach and game.turn is not None else None
        return frame_of(game, self._title, open_hands=True) | {
            "next": None if action is None else told(game, action),
            "advice": advice,
            "steps": len(self.steps),
            "complete": self.complete,
        }
