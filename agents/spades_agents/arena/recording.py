"""From the games of a match to the user's `record` function."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from spades_env import Game, GameRecord, Rules
from spades_env.core.state import NOBODY, SCORED
from spades_env.records.record import HandRecord


class Recorder:
    """Passes games on to the user's function. It counts them, and those that are the same as the one before."""

    def __init__(self, record: Callable[[GameRecord], None]) -> None:
        self.games = 0
        self.repeats = 0
        self._record = record
        self._last_hands: list[HandRecord] = []

    def __call__(self, game: GameRecord) -> None:
        """Records one game."""
        if game.hands == self._last_hands:
            self.repeats += 1
        self._last_hands = list(game.hands)
        self._record(game)
        self.games += 1


class ScoreSheets:
    """The hands of some games that are played in step, by the number of the game.

    Args:
        rules: The rules of the games.
        max_hands: The hands after which a game is over, if it has no winner by then.
    """

    def __init__(self, rules: Rules, max_hands: int) -> None:
        self.hands: defaultdict[int, list[HandRecord]] = defaultdict(list)
        self.finished: set[int] = set()
        self._rules = rules
        self._max_hands = max_hands

    def note(self, games: np.ndarray, numbers: np.ndarray, is_forfeited: np.ndarray) -> None:
        """Notes each hand that has been scored or forfeited. It may be called at any point of play, and again."""
        tables = games["table"]
        is_scored = tables["phase"] == SCORED
        is_last_hand = (tables["winner"] != NOBODY) | (tables["hands_played"] == self._max_hands)
        is_finished = is_forfeited | (is_scored & is_last_hand)
        hands_begun = tables["hands_played"] + is_forfeited
        for row in np.flatnonzero(is_scored | is_forfeited):
            number = int(numbers[row])
            if len(self.hands[number]) < hands_begun[row]:
                self.hands[number].append(HandRecord.of(Game.unpack(self._rules, games[row].tobytes())))
            if is_finished[row]:
                self.finished.add(number)
