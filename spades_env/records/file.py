"""Records as JSON Lines: a line to open each game, one for each hand, and one to close it.

Reading replays every move through the engine. That checks the record, and fills in what another program's log may
leave out: the looks, the scores, and the first dealer, who is found by trying each seat.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from spades_env.checked import Checked, choice, without_unused_keys
from spades_env.core.cards import split_words
from spades_env.core.episode import EPISODES, MAX_HANDS, REWARDS
from spades_env.core.rules import OPTIONS, Rules, options_up_to
from spades_env.core.start import check_not_over, check_standing
from spades_env.errors import (
    NotARecordError,
    SpadesError,
    VersionError,
    brief,
    check_version,
    flag,
    instance,
    one_of,
    suggest,
)
from spades_env.files import FilePath, as_path, open_file
from spades_env.game import Game
from spades_env.records.lines import BYTE_ORDER_MARK, MAX_LINE, next_object, numbered_lines, parse_line
from spades_env.records.record import GameRecord, HandRecord, Transition, play_hand, with_looks

FORMAT = "spades-record"
FORMAT_VERSION = 1
_TAIL_BYTES = 4096
_WIDEST_CHARACTER = 4
"""The most bytes that a character takes in any Unicode encoding."""


def record_text(record: GameRecord) -> str:
    """Returns a game's lines, as they are written to a file."""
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
            "dealer": hand.dealer,
            "hands": [" ".join(cards) for cards in hand.hands],
            "moves": " ".join(hand.moves),
            "scores": hand.scores,
            "bags": hand.bags,
        }
        for number, hand in enumerate(record.hands, 1)
    ]
    closing = {"end": len(hands)}
    return "".join(json.dumps(line) + "\n" for line in (opening, *hands, closing))


def _ends_with_closing_line(text: str) -> bool:
    lines = text.strip().splitlines()
    try:
        last_line = parse_line(lines[-1]) if lines else {}
    except SpadesError:
        return False
    return list(last_line) == ["end"] and isinstance(last_line["end"], int)


def _reads_to_its_end(path: Path) -> bool:
    """A game that is over needs no closing line, and only replaying it shows that it is over."""
    try:
        for _ in read_records(path):
            pass
    except SpadesError:
        return False
    return True


def _continuation(path: Path) -> tuple[str, str]:
    """The encoding in which to add to a file of records, and the line break that its end may lack."""
    with open_file(path) as file:
        start = file.read(_WIDEST_CHARACTER * MAX_LINE)
        size = file.seek(0, os.SEEK_END)
        tail_start = max(size - _TAIL_BYTES, 0)
        file.seek(tail_start - tail_start % _WIDEST_CHARACTER)  # so as not to cut a unit of UTF-16 or UTF-32
        end = file.read()
    encoding: str = json.detect_encoding(start)
    if encoding in ("utf-16", "utf-32"):  # Python would write another byte order mark, in this machine's order.
        encoding += "-le" if start[0] == 0xFF else "-be"
    encoding = encoding.removesuffix("-sig")
    head = start.decode(encoding, "replace").replace(BYTE_ORDER_MARK, "")
    tail = end.decode(encoding, "replace").replace(BYTE_ORDER_MARK, "")
    if head.strip() and not _ends_with_closing_line(tail) and not _reads_to_its_end(path):
        raise SpadesError(f"{path} does not end with a whole recorded game, so nothing was added to it")
    last_line_is_open = tail and not tail.endswith(("\n", "\r"))
    return encoding, "\n" if last_line_is_open else ""


@contextmanager
def record_writer(path: FilePath, append: bool = False) -> Iterator[Callable[[GameRecord], None]]:
    """Gives a function that adds a game to the file, whole or not at all. The file must be new, unless `append`."""
    path = as_path(path)
    existed = os.path.lexists(path)
    if not flag("append", append) and existed:
        raise SpadesError(f"{path} exists, and records never overwrite a file")
    encoding, line_break = _continuation(path) if os.path.isfile(path) else ("ascii", "")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = open(path, "ab" if existed else "xb", buffering=0)  # noqa: SIM115
    except OSError as error:
        raise SpadesError(f"cannot write {path}: {error.strerror}") from None

    def write(record: GameRecord) -> None:
        nonlocal line_break
        text = line_break + record_text(instance("a record", record, GameRecord))
        unwritten = text.encode(encoding)
        size_before = path.stat().st_size
        try:
            while unwritten:
                bytes_written = file.write(unwritten)
                unwritten = unwritten[bytes_written:]
        except BaseException as error:
            with suppress(OSError):
                file.truncate(size_before)
            if isinstance(error, OSError):
                raise SpadesError(f"cannot write {path}: {error.strerror}") from None
            raise
        line_break = ""

    try:
        with file:
            yield write
    finally:
        if not existed and os.path.getsize(path) == 0:
            os.remove(path)


def write_records(path: FilePath, records: Iterable[GameRecord], append: bool = False) -> None:
    """Writes games to a file of records. It never overwrites one.

    Args:
        path: The file, which must be new unless `append` is set.
        records: The games, such as `[env.record()]`.
        append: Whether to add to the file if it exists, in the encoding that it has.
    """
    if not np.iterable(records):
        raise SpadesError(f"records must be a list of games, as in [env.record()], not {brief(records)}")
    with record_writer(path, append) as write:
        if append:
            records = list(records)  # Games that stream from the same file would otherwise never run out.
        for record in records:
            write(record)


def _split_if_text(moves: Any) -> Any:
    return split_words(moves) if isinstance(moves, str) else moves


class _Opening(Checked):
    """The line that opens a game."""

    format: str
    version: Any
    rules: Any = "standard"
    episode: Annotated[str, choice(*EPISODES)] = "game"
    players: list[str | None] | None = None
    scores: list[int] | None = None
    bags: list[int] | None = None
    notes: Any = None


class _Hand(Checked):
    """The line for one hand."""

    hand: int | None = Field(default=None, ge=1, le=MAX_HANDS)
    dealer: int | None = None
    hands: Any
    moves: Annotated[list[Any], BeforeValidator(_split_if_text)]
    scores: list[int] | None = None
    bags: list[int] | None = None
    notes: Any = None


def _check_keys(line: dict[str, Any], kind: type[Checked]) -> None:
    """Refuses a key that this kind of line does not have, and says where it belongs."""
    for key in line:
        if key in kind.model_fields:
            continue
        if key in _Hand.model_fields and kind is _Opening:
            raise SpadesError(f"{key!r} belongs to a hand, which goes on a line of its own after this one")
        if key in _Opening.model_fields:
            raise SpadesError(f"{key!r} belongs on the line that opens the game")
        if key in ("preset", *OPTIONS):
            raise SpadesError(f"{key!r} belongs inside 'rules', on the line that opens the game")
        raise SpadesError(
            f"unknown key {brief(key)}, and your own data goes in 'notes': {suggest(key, kind.model_fields)}"
        )


def _is_written_in_full(opening: _Opening) -> bool:
    """Whether the line spells out every option, as each release of `record_text` has done."""
    options_of_every_release = options_up_to("floor")  # Options that were added since follow `floor`.
    return isinstance(opening.rules, dict) and all(option in opening.rules for option in options_of_every_release)


def _open_record(line: dict[str, Any]) -> GameRecord:
    if line.get("format") != FORMAT:
        raise NotARecordError(f'expected a game to start here, with "format": "{FORMAT}"')
    if line.get("version") is None:
        raise VersionError(f'the version is missing: add "version": {FORMAT_VERSION}')
    check_version("the record", line["version"], FORMAT_VERSION)
    _check_keys(line, _Opening)
    given = _Opening(**without_unused_keys(line, _Opening))
    rules = Rules.written(given.rules)
    scores, bags = check_standing(rules, 1, given.scores, given.bags)
    # An environment may be reset to any scores, and its record then starts there. In another program's log, such a
    # start means that the log's rules lack the game's real target or floor.
    if not _is_written_in_full(given):
        check_not_over(rules, scores)
    if given.players is not None and len(given.players) != rules.players:
        raise SpadesError(f"'players' must be {rules.players} names")
    players = None if given.players is None else [name or "" for name in given.players]
    single_hand = given.episode == "hand"
    return GameRecord(rules, scores[0].tolist(), bags[0].tolist(), players=players, single_hand=single_hand)


class _Replay(NamedTuple):
    """How far a hand's moves went with one dealer, and why they stopped if they did."""

    game: Game
    refusal: SpadesError | None


def _replay(record: GameRecord, before: Game | None, hand: HandRecord) -> _Replay:
    """Plays a hand as far as it goes. A fault in the deal is raised, since it is the same whoever dealt."""
    game = record.open(hand, before)
    hand.moves = with_looks(game, hand.moves)
    try:
        for _ in play_hand(game, hand):
            pass
    except SpadesError as refusal:
        return _Replay(game, refusal)
    return _Replay(game, None)


def _only_fit(replays: list[_Replay]) -> Game:
    """The game of the one dealer whom the moves fit. If there is none, the fault is where they fit the longest."""
    fitting = [replay.game for replay in replays if replay.refusal is None]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise SpadesError("the moves fit more than one dealer: give 'dealer'")
    longest = max(replays, key=lambda replay: len(replay.game.moves))
    assumed = f" (taking seat {longest.game.dealer} as the dealer)" if len(replays) > 1 else ""
    raise SpadesError(f"{longest.refusal}{assumed}")


def _add_hand(record: GameRecord, before: Game | None, line: dict[str, Any]) -> Game:
    """Adds a line's hand to the record, and returns the position after it. `before` is that after the last hand."""
    _check_keys(line, _Hand)
    rules = record.rules
    given = _Hand(**line)
    if given.hand not in (None, len(record.hands) + 1):
        raise SpadesError(f"expected hand {len(record.hands) + 1}, not hand {given.hand}")
    moves = [rules.action_names[rules.parse_move(move)] for move in given.moves]
    if given.dealer is not None:
        dealers = [given.dealer]
    elif before is not None:
        dealers = [(before.dealer + 1) % rules.players]
    else:
        dealers = list(range(rules.players))
    candidates = [HandRecord(dealer, given.hands, moves, given.scores, given.bags) for dealer in dealers]
    game = _only_fit([_replay(record, before, hand) for hand in candidates])
    record.hands.append(HandRecord.of(game))
    return game


def _check_closing(record: GameRecord, line: dict[str, Any]) -> None:
    if len(line) > 1:
        raise SpadesError("'end' goes on a line of its own, with no other key")
    if line["end"] != len(record.hands) or not record.hands:
        raise SpadesError(f"the game should have {brief(line['end'])} hands, and has {len(record.hands)}")


def _is_over(record: GameRecord, game: Game | None) -> bool:
    """Whether play has come to its end. Such a game needs no line to close it."""
    if game is None:
        return False
    return game.winner is not None or (record.single_hand and game.turn is None)


def parse_records(file: BinaryIO, name: str) -> Iterator[GameRecord]:
    """Yields each game of an open file, once all of its moves have been checked. Errors call the file `name`."""
    record: GameRecord | None = None  # the game that is being read
    game: Game | None = None  # the position after its last hand
    number = 0
    has_closed_a_game = False
    lines = numbered_lines(file)
    for number, text in lines:
        try:
            line = next_object(text, lines)
            if record is None or "format" in line:
                if record is not None:
                    if not _is_over(record, game):
                        raise SpadesError("a game starts before the last one has ended")
                    yield record
                record = _open_record(line)
                game = None
            elif "end" in line:
                _check_closing(record, line)
                yield record
                record = None
                has_closed_a_game = True
            else:
                game = _add_hand(record, game, line)
        except SpadesError as error:
            raise error.at(name, number) from None

    if record is None:
        if not has_closed_a_game:
            raise NotARecordError("the file ends with no game").at(name, max(number, 1))
    elif _is_over(record, game):
        yield record
    else:
        closing = json.dumps({"end": len(record.hands)})
        remedy = f". If play stopped there, close it with {closing}" if record.hands else ""
        raise SpadesError(f"the file is cut short: it ends inside a game{remedy}").at(name, number)


def read_records(path: FilePath) -> Iterator[GameRecord]:
    """Yields the games of a file one at a time, with every move checked.

    A damaged line raises `SpadesError` only when it is reached, so the games before it are read.

    Args:
        path: The file of records.
    """
    with open_file(path) as file:
        yield from parse_records(file, str(path))


def read_transitions(
    path: FilePath, reward: str = "margin", seat: int | None = None, view: str = "raw"
) -> Iterator[Transition]:
    """Yields the observation, mask, action and reward of each decision in a file, holding one game at a time.

    A decision's reward is all that its seat was paid from then until its next one.

    Args:
        path: The file of records.
        reward: What a hand pays: `"margin"`, `"points"`, `"win"` or `"win-chance"`.
        seat: The one seat whose decisions are wanted, or None for all.
        view: How observations and actions are laid out.
    """
    one_of("reward", reward, REWARDS)
    for record in read_records(path):
        yield from record.transitions(reward, seat, view)


def count_moves(path: FilePath, most: int) -> int:
    """Counts the moves of a file's finished hands, without replaying any. It stops once it is past `most`."""
    moves = 0
    with open_file(path) as file, suppress(SpadesError):  # Reading names a damaged line.
        for _, text in numbered_lines(file):
            line = parse_line(text)
            is_unfinished = "scores" in line and line["scores"] is None
            if not is_unfinished:
                moves += len(split_words(str(line.get("moves", ""))))
            if moves > most:
                break
    return moves
