"""Asking bots for their moves in games that last: which game each decision belongs to, and what a bad answer does.

Whoever plays an array of games keeps one `Referee` for it. The referee holds a `Sitting` for each game, and the sitting
holds the players that were made for that game's seats. So no bot has a memory that outlives a game or spans two.
"""

import copy
import secrets
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from spades_agents.base import Bot, as_actions, illegal_move_error, make_moves, one_for_each
from spades_env.core import kernels
from spades_env.core.hidden import infostates_of
from spades_env.core.state import SCORED

ILLEGAL_CHOICES = ("raise", "random", "forfeit")
NO_ACTION = -1
"""Stands in place of the action with which a game was forfeited."""
_NAME_BYTES = 8


class Sitting:
    """One game, from its first deal to its end.

    Attributes:
        number: Its place among the referee's games, from 0. It tells which games share a deal, so no player sees it.
        name: What players may know it by. It is drawn from no seed, so it says nothing about the deal or the match.
        players: For each seat of a `stateful` bot that has been asked, the object that plays it.
    """

    def __init__(self, number: int, seed: int) -> None:
        self.number = number
        self.name = secrets.token_hex(_NAME_BYTES)
        self.players: dict[int, Any] = {}
        self._seed = seed

    def seed_of(self, seat: int) -> int:
        """The seed of this seat's player."""
        sequence = np.random.SeedSequence(self._seed, spawn_key=(self.number, seat))
        return int(sequence.generate_state(1)[0])


class Origins(NamedTuple):
    """Where some positions come from: each is that of one row of a referee's games."""

    referee: "Referee"
    rows: np.ndarray

    def take(self, indices: np.ndarray) -> "Origins":
        """The origins of some of the positions."""
        return Origins(self.referee, self.rows[indices])

    def sitting(self, index: int) -> Sitting:
        """The game that one of the positions belongs to."""
        return self.referee.sitting(self.rows[index])


class GameFollower(Bot):
    """A bot that a referee tells which game each position belongs to."""

    stateful = False
    """Whether it has a player for each seat of each game, and so can play only under a referee."""

    def choose_in(self, infostates: np.ndarray, origins: Origins) -> np.ndarray:
        """As `choose`, for positions of these games."""
        raise NotImplementedError

    def hands_over(self, infostates: np.ndarray, origins: Origins, seat: int) -> None:
        """Tells a stateful bot that hands in which it held this seat are scored. It is shown what the seat saw."""

    def game_recorded(self, name: str, place: int) -> None:
        """Tells the bot that the sitting of this name, in which it held a seat, is a match's `place`th record, from 1.

        A tournament counts on from one match to the next, as its file of records does.
        """


def is_stateful(player: Any) -> bool:
    """Whether a bot, or a user's object, must be made anew for each seat of each game."""
    return bool(getattr(player, "stateful", False))


class Referee:
    """Asks the bots for their moves in one array of games.

    Args:
        numbers: A different number for each row's game.
        seed: With a game's number and a seat, it gives the seed of a stateful player.
        illegal: What a bad answer does: one of ILLEGAL_CHOICES.
        concurrency: The most games that a user's bot is asked about at once, or None if the user set no limit.

    Attributes:
        illegal_moves: How many bad answers there were, by the game's number and the seat.
        forfeits: The seat that forfeited, by the game's number.
    """

    def __init__(
        self, numbers: np.ndarray, seed: int = 0, illegal: str = "raise", concurrency: int | None = None
    ) -> None:
        self.numbers = numbers
        self.illegal = illegal
        self.concurrency = concurrency
        self.illegal_moves: Counter[tuple[int, int]] = Counter()
        self.forfeits: dict[int, int] = {}
        self._seed = seed
        self._sittings: dict[int, Sitting] = {}

    def sitting(self, row: int) -> Sitting:
        """The game in this row. It is made when it is first needed, which for most bots is never."""
        return self.sitting_numbered(int(self.numbers[row]))

    def sitting_numbered(self, number: int) -> Sitting:
        """The game of this number, even if it has left the array."""
        if number not in self._sittings:
            self._sittings[number] = Sitting(number, self._seed)
        return self._sittings[number]

    def start_games(self, rows: np.ndarray) -> None:
        """Notes that these rows now hold new games, and forgets the players of their last."""
        if self._sittings:
            for number in self.numbers[rows].tolist():
                self._sittings.pop(number, None)
        self.numbers[rows] += len(self.numbers)

    def keep_rows(self, rows: slice | np.ndarray) -> None:
        """Notes that the array now holds only the games that were in these rows."""
        self.numbers = self.numbers[rows]

    def part(self, rows: slice | np.ndarray) -> "Referee":
        """The same referee, for an array that holds only these rows of the games."""
        part = copy.copy(self)
        part.keep_rows(rows)
        return part

    def is_forfeited(self) -> np.ndarray:
        """Whether each row's game has been forfeited."""
        return np.isin(self.numbers, list(self.forfeits))

    def actions(self, bot: Bot, games: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The bot's legal action in each of these rows, or NO_ACTION where it forfeits. No move is made."""
        infostates = infostates_of(games, rows)
        if isinstance(bot, GameFollower):
            answers = bot.choose_in(infostates, Origins(self, rows))
        else:
            answers = bot.choose(infostates)
        answers = one_for_each(bot, answers, len(rows))
        actions = as_actions(bot.rules, answers)

        checked = 0
        while (offset := kernels.first_illegal(games, rows[checked:], actions[checked:])) != kernels.ALL_LEGAL:
            index = checked + offset
            if self.illegal == "raise":
                raise illegal_move_error(bot, games[rows[index]], answers[index])
            actions[index] = self._penalise(games, rows[index])
            checked = index + 1
        return actions

    def _penalise(self, games: np.ndarray, row: int) -> int:
        """Counts a bad answer in this row, and returns the action that takes its place."""
        number = int(self.numbers[row])
        seat = int(games["table"]["turn"][row])
        self.illegal_moves[number, seat] += 1
        if self.illegal == "random":
            return int(kernels.random_action(games[row : row + 1]))  # It draws from the game's own stream.
        self.forfeits[number] = seat
        return NO_ACTION

    def make_moves(self, bot: Bot, games: np.ndarray, rows: np.ndarray) -> None:
        """Has the bot move in these rows of the games."""
        if self.illegal == "raise" and not isinstance(bot, GameFollower):
            make_moves(bot, games, rows)
            return
        actions = self.actions(bot, games, rows)
        goes_on = actions != NO_ACTION
        kernels.try_actions(games, rows[goes_on], actions[goes_on])

    def end_hands(self, games: np.ndarray, bots: Sequence[Bot], seats: np.ndarray, among: Any = True) -> None:
        """Tells the stateful bots how each scored hand ended. Call it once for a hand, before the next is dealt.

        Args:
            games: The games, of which those that are still in play are passed over.
            bots: The bots that hold seats in them.
            seats: (games, players): the index of the bot in each seat, or NOBODY.
            among: Whether each game is to be looked at. By default all are.
        """
        for index, bot in enumerate(bots):
            if not (isinstance(bot, GameFollower) and bot.stateful):
                continue
            has_ended = (games["table"]["phase"] == SCORED) & among
            for seat in range(seats.shape[1]):
                rows = np.flatnonzero(has_ended & (seats[:, seat] == index))
                if len(rows):
                    bot.hands_over(infostates_of(games, rows, seat), Origins(self, rows), seat)
