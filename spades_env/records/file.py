"""Records as JSON Lines: a line to open each game, one for each hand, and one to close it."""

import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
from pydantic import Field

from spades_env.checked import Checked, choice
from spades_env.core.episode import EPISODES, MAX_HANDS, REWARDS
from spades_env.core.rules import Rules
from spades_env.core.start import check_standing
from spades_env.errors import SpadesError, brief, check_version, flag, instance, one_of
from spades_env.files import FilePath, as_path, open_file
from spades_env.game import Game
from spades_env.records.record import GameRecord, HandRecord, Transition, play_hand

FORMAT = "spades-record"
FORMAT_VERSION = 1
MAX_LINE = 65_536


def record_text(record: GameRecord) -> str:
    opening = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "rules": record.rules.to_dict(),
        "episode": "hand" if record.single_hand else "game",
        "players": record.players,
        "scores": record.scores,
        "bags": record.bags,
    }
    hands = [
        {
            "hand": number,
            **vars(hand),
            "hands": [" ".join(cards) for cards in hand.hands],
            "moves": " ".join(hand.moves),
        }
        for number, hand in enumerate(record.hands, 1)
    ]
    return "".join(json.dumps(line) + "\n" for line in (opening, *hands, {"end": len(hands)}))


def _continuation(path: Path) -> tuple[str, str]:
    """The encoding in which to add to a file of records, and the line break that its end may lack."""
    with open_file(path) as file:
        start = file.read(4 * MAX_LINE)
        file.seek(max(file.seek(0, os.SEEK_END) - 4096, 0) // 4 * 4)
        end = file.read()
    encoding: str = json.detect_encoding(start)
    if encoding in ("utf-16", "utf-32"):  # Python would write another byte order mark, in this machine's order.
        encoding += "-le" if start[0] == 0xFF else "-be"
    encoding = encoding.removesuffix("-sig")
    head, tail = (part.decode(encoding, "replace").replace("\ufeff", "") for part in (start, end))
    if head.strip() and not re.search(r'"end"\s*:\s*\d+\s*}\s*$', tail, re.IGNORECASE):
        raise SpadesError(f"{path} does not end with a whole recorded game, so nothing was added to it")
    return encoding, "\n" if tail and not tail.endswith(("\n", "\r")) else ""


@contextmanager
def record_writer(path: FilePath, append: bool = False) -> Iterator[Callable[[GameRecord], None]]:
    """A function that adds a game to the file, whole or not at all. The file must be new unless `append` is set."""
    path = as_path(path)
    existed = os.path.lexists(path)
    if not flag("append", append) and existed:
        raise SpadesError(f"{path} exists, and records never overwrite a file")
    encoding, gap = _continuation(path) if os.path.isfile(path) else ("ascii", "")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = open(path, "ab" if existed else "xb", buffering=0)  # noqa: SIM115
    except OSError as error:
        raise SpadesError(f"cannot write {path}: {error.strerror}") from None

    def write(record: GameRecord) -> None:
        nonlocal gap
        data, size = (gap + record_text(instance("a record", record, GameRecord))).encode(encoding), path.stat().st_size
        try:
            while data:
                data = data[file.write(data) :]
        except BaseException as error:
            with suppress(OSError):
                file.truncate(size)
            if isinstance(error, OSError):
                raise SpadesError(f"cannot write {path}: {error.strerror}") from None
            raise
        gap = ""

    try:
        with file:
            yield write
    finally:
        if not existed and os.path.getsize(path) == 0:
            os.remove(path)


def write_records(path: FilePath, records: Iterable[GameRecord], append: bool = False) -> None:
    if not np.iterable(records):
        raise SpadesError(f"records must be a list of games, as in [env.record()], not {brief(records)}")
    with record_writer(path, append) as write:
        # Games that stream from the same file would otherwise never run out.
        for record in list(records) if append else records:
            write(record)


class _Opening(Checked, extra="ignore"):
    rules: dict[str, Any]
    episode: Annotated[str, choice(*EPISODES)]
    players: list[str] | None
    scores: list[int]
    bags: list[int]


class _Hand(Checked, extra="ignore"):
    hand: int = Field(ge=1, le=MAX_HANDS)
    dealer: int
    hands: list[Any]
    moves: str
    scores: list[int] | None
    bags: list[int] | None


def _open_record(line: dict[str, Any]) -> GameRecord:
    if line.get("format") != FORMAT:
        raise SpadesError(f'expected a game to start here, with "format": "{FORMAT}"')
    check_version("the record", line.get("version"), FORMAT_VERSION)
    rules = Rules.from_dict((given := _Opening(**line)).rules)
    scores, bags = check_standing(rules, 1, given.scores, given.bags)
    if given.players is not None and len(given.players) != rules.players:
        raise SpadesError(f"'players' must be {rules.players} names")
    return GameRecord(rules, scores[0].tolist(), bags[0].tolist(), [], given.players, given.episode == "hand")


def _add_hand(record: GameRecord, game: Game | None, line: dict[str, Any]) -> Game:
    if (given := _Hand(**line)).hand != len(record.hands) + 1:
        raise SpadesError(f"expected hand {len(record.hands) + 1}, not hand {given.hand}")
    hand = HandRecord(given.dealer, given.hands, given.moves.split(), given.scores, given.bags)
    game = record.open(hand, game)
    for _ in play_hand(game, hand):
        pass
    record.hands.append(HandRecord.of(game))
    return game


def _parse_line(text: str) -> dict[str, Any]:
    if len(text) > MAX_LINE:
        raise SpadesError(f"longer than the limit of {MAX_LINE:,} characters")
    try:
        line = json.loads(text)
    except (ValueError, RecursionError):
        line = None
    if not isinstance(line, dict):
        cut = text.lstrip().startswith("{") and not text.rstrip().endswith("}")
        raise SpadesError(
            "the line is cut short" if cut else "this is not a Spades record, which has a JSON object a line"
        )
    return {key.lower(): value for key, value in line.items()}


def _lines(file: BinaryIO) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    lines = io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)), errors="replace")
    for number, text in enumerate(iter(lambda: lines.readline(MAX_LINE + 1), ""), 1):
        if (text := text.lstrip("\ufeff")).strip():
            yield number, text


def parse_records(file: BinaryIO, name: str) -> Iterator[GameRecord]:
    """Each game of an open file, once all of its moves have been checked."""
    record, game, number, found = None, None, 0, False
    for number, text in _lines(file):
        try:
            line = _parse_line(text)
            if record is None:
                record, game = _open_record(line), None
            elif "format" in line:
                raise SpadesError("a game starts before the last one has ended")
            elif "end" not in line:
                game = _add_hand(record, game, line)
            elif line["end"] != len(record.hands) or not record.hands:
                raise SpadesError(f"the game should have {brief(line['end'])} hands, and has {len(record.hands)}")
        except SpadesError as error:
            raise SpadesError(f"{name}, line {number}: {error}") from None
        if "end" in line and record.hands:
            yield record
            record, found = None, True
    if record is not None or not found:
        cause = "the file is cut short: it ends inside a game" if record else "the file ends with no game"
        raise SpadesError(f"{name}, line {max(number, 1)}: {cause}")


def read_records(path: FilePath) -> Iterator[GameRecord]:
    """Streams a file's games. A damaged line raises only when it is reached, so the games before it are read."""
    with open_file(path) as file:
        yield from parse_records(file, str(path))


def read_transitions(
    path: FilePath, reward: str = "margin", seat: int | None = None, view: str = "raw"
) -> Iterator[Transition]:
    """Streams (observation, mask, action, reward) for every decision of a file, or for one seat's."""
    one_of("reward", reward, REWARDS)
    for record in read_records(path):
        yield from record.transitions(reward, seat, view)


def count_moves(path: FilePath, most: int) -> int:
    """The moves of a file's finished hands, without replaying any. It stops counting once past `most`."""
    moves = 0
    with open_file(path) as file, suppress(SpadesError):  # Reading names a damaged line.
        for _, text in _lines(file):
            line = _parse_line(text)
            moves += len(str(line.get("moves", "")).split()) * (line.get("scores", ()) is not None)
            if moves > most:
                break
    return moves
