"""A file of records that the page has sent, from which any game can be watched."""

import contextlib
import io
from typing import NamedTuple

from spades_app.table.viewing import MAX_WATCHED_HANDS
from spades_env import GameRecord
from spades_env.errors import NotARecordError, SpadesError, whole_number
from spades_env.records.file import parse_records
from spades_env.records.lines import numbered_lines, parse_line

NOT_A_RECORD = "That file is not a record of a Spades game, such as Download record and spades arena --record save."
MOST_GAMES_TRIED = 32
"""A file is refused if none of its first so many games can be shown. Each try takes a pass over the file."""


class FirstGame(NamedTuple):
    """The first game of a file that can be shown."""

    number: int
    record: GameRecord
    passed_over: str | None
    """Why game 1 cannot be shown, if this is a later one."""


def _keys_on(line: str) -> set[str]:
    """A damaged line has none. It is refused when its game is read."""
    try:
        return set(parse_line(line))
    except SpadesError:
        return set()


def _opening_lines(lines: dict[int, str]) -> list[int]:
    """The number of each line at which a game starts, or should. An empty file should start one at its first."""
    openings = []
    is_between_games = True
    for number, line in lines.items():
        keys = _keys_on(line)
        if is_between_games or "format" in keys:
            openings.append(number)
        is_between_games = "end" in keys
    return openings or [1]


class Upload:
    """The games of a file. Reading a game replays all its moves, so only the one that is asked for is read."""

    def __init__(self, content: bytes) -> None:
        self._lines = dict(numbered_lines(io.BytesIO(content)))
        self._openings = _opening_lines(self._lines)

    @property
    def games(self) -> int:
        """How many games the file has, damaged ones included."""
        return len(self._openings)

    def record(self, number: object) -> GameRecord:
        """The game with this number, counting from 1. A refusal gives the line and the cause that the reader found."""
        number = whole_number("the game's number", number, 1, self.games)
        name = "The file" if self.games == 1 else f"Game {number} of the file"
        record = next(parse_records(self._from_line(self._openings[number - 1]), name))
        if len(record.hands) > MAX_WATCHED_HANDS:
            raise SpadesError(f"{name} has {len(record.hands)} hands, and the table shows at most {MAX_WATCHED_HANDS}.")
        return record

    def first_game(self) -> FirstGame:
        """The first game that can be shown. If there is none, the file is refused for the fault of game 1."""
        try:
            return FirstGame(1, self.record(1), passed_over=None)
        except SpadesError as error:
            refusal = error
        for number in range(2, min(self.games, MOST_GAMES_TRIED) + 1):
            with contextlib.suppress(SpadesError):
                return FirstGame(number, self.record(number), passed_over=str(refusal))
        if isinstance(refusal, NotARecordError) and refusal.line == self._openings[0]:
            raise SpadesError(f"{NOT_A_RECORD} {refusal}")
        raise refusal

    def _from_line(self, first: int) -> io.BytesIO:
        """The file with all lines before this one left blank, so that the others keep their numbers."""
        kept = {number: line for number, line in self._lines.items() if number >= first}
        numbers = range(1, max(kept, default=0) + 1)
        text = "".join(kept.get(number, "\n") for number in numbers)
        return io.BytesIO(text.encode())
