"""A file of records that the page has sent, from which any game can be watched."""

import io

from spades_app.table.viewing import MAX_WATCHED_HANDS
from spades_env import GameRecord
from spades_env.errors import NotARecordError, SpadesError, whole_number
from spades_env.records.file import parse_records
from spades_env.records.lines import numbered_lines, parse_line

NOT_A_RECORD = "That file is not a record of a Spades game, such as Download record and spades arena --record save."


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
        try:
            record = next(parse_records(self._from_line(self._openings[number - 1]), name))
        except NotARecordError as error:
            if number > 1 or error.line != self._openings[0]:
                raise
            raise SpadesError(f"{NOT_A_RECORD} {error}") from None
        if len(record.hands) > MAX_WATCHED_HANDS:
            raise SpadesError(f"{name} has {len(record.hands)} hands, and the table shows at most {MAX_WATCHED_HANDS}.")
        return record

    def _from_line(self, first: int) -> io.BytesIO:
        """The file with all lines before this one left blank, so that the others keep their numbers."""
        kept = {number: line for number, line in self._lines.items() if number >= first}
        numbers = range(1, max(kept, default=0) + 1)
        text = "".join(kept.get(number, "\n") for number in numbers)
        return io.BytesIO(text.encode())
