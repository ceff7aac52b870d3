"""Records as JSON Lines: a line to open each game, one for each hand, and one to close it."""

import io
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
from pydantic import BeforeValidator, Field

from spades_env.checked import Checked, choice
from spades_env.core.cards import split_words
from spades_env.core.episode import EPISODES, MAX_HANDS, REWARDS
from spades_env.core.rules import Rules
from spades_env.core.start import check_standing
from spades_env.errors import SpadesError, brief, check_version, flag, instance, one_of
from spades_env.files import FilePath, as_path, open_file
from spades_env.game import Game
from spades_env.records.record import GameRecord, HandRecord, Transition, play_hand, with_looks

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
    rules: Any = "standard"
    episode: Annotated[str, choice(*EPISODES)] = "game"
    players: list[str] | None = None
    scores: list[int] | None = None
    bags: list[int] | None = None


class _Hand(Checked, extra="ignore"):
    hand: int | None = Field(default=None, ge=1, le=MAX_HANDS)
    dealer: int | None = None
    hands: list[Any]
    moves: Annotated[list[Any], BeforeValidator(lambda moves: split_words(moves) if isinstance(moves, str) else moves)]
    scores: list[int] | None = None
    bags: list[int] | None = None


def _open_record(line: dict[str, Any]) -> GameRecord:
    if line.get("format") != FORMAT:
        raise SpadesError(f'expected a game to start here, with "format": "{FORMAT}"')
    check_version("the record", line.get("version"), FORMAT_VERSION)
    rules = Rules.written((given := _Opening(**line)).rules)
    scores, bags = check_standing(rules, 1, given.scores, given.bags)
    if given.players is not None and len(given.players) != rules.players:
        raise SpadesError(f"'players' must be {rules.players} names")
    return GameRecord(rules, scores[0].tolist(), bags[0].tolist(), [], given.players, given.episode == "hand")


def _add_hand(record: GameRecord, before: Game | None, line: dict[str, Any]) -> Game:
    rules, given = record.rules, _Hand(**line)
    if given.hand not in (None, len(record.hands) + 1):
        raise SpadesError(f"expected hand {len(record.hands) + 1}, not hand {given.hand}")
    moves = [rules.action_names[rules.parse_move(move)] for move in given.moves]
    dealers = (
        [given.dealer]
        if given.dealer is not None
        else [(before.dealer + 1) % rules.players]
        if before
        else range(rules.players)
    )
    played, refusals = [], []
    for dealer in dealers:
        try:
            hand = HandRecord(dealer, given.hands, moves, given.scores, given.bags)
            game = record.open(hand, before and before.copy())
            for _ in play_hand(game, replace(hand, moves=with_looks(game, moves))):
                pass
            played.append(game)
        except SpadesError as refusal:
            refusals.append(refusal)
    if len(played) != 1:
        raise refusals[0] if len(dealers) == 1 else SpadesError("the moves fit no one dealer: give 'dealer'")
    record.hands.append(HandRecord.of(played[0]))
    return played[0]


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


def _is_over(record: GameRecord, game: Game | None) -> bool:
    """Such a game needs no line to close it."""
    return game is not None and (game.winner is not None or (record.single_hand and game.turn is None))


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
            if record is None or "format" in line:
                if record and not _is_over(record, game):
                    raise SpadesError("a game starts before the last one has ended")
                unclosed, record, game = record, None, None
                yield from filter(None, [unclosed])
                record = _open_record(line)
            elif "end" not in line:
                game = _add_hand(record, game, line)
            elif line["end"] != len(record.hands) or not record.hands:
                raise SpadesError(f"the game should have {brief(line['end'])} hands, and has {len(record.hands)}")
        except SpadesError as error:
            raise SpadesError(f"{name}, line {number}: {error}") from None
        if "end" in line and record and record.hands:
            yield record
            record, found = None, True
    if record and _is_over(record, game):
        yield record
    elif record or not found:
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
            moves += len(split_words(str(line.get("moves", "")))) * (line.get("scores", ()) is not None)
            if moves > most:
                break
    return moves
