"""Records as JSON Lines: a line to open each game, one for each hand, and one to close it."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from spades_env.checked import Checked, choice
from spades_env.core.cards import split_words
from spades_env.core.episode import EPISODES, MAX_HANDS, REWARDS
from spades_env.core.rules import OPTIONS, Rules
from spades_env.core.start import check_not_over, check_standing
from spades_env.errors import NotARecordError, SpadesError, brief, check_version, flag, instance, one_of, suggest
from spades_env.files import FilePath, as_path, open_file
from spades_env.game import Game
from spades_env.records.lines import MAX_LINE, next_object, numbered_lines, parse_line
from spades_env.records.record import GameRecord, HandRecord, Transition, play_hand, with_looks

FORMAT = "spades-record"
FORMAT_VERSION = 1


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


class _Opening(Checked):
    format: str
    version: Any
    rules: Any = "standard"
    episode: Annotated[str, choice(*EPISODES)] = "game"
    players: list[str] | None = None
    scores: list[int] | None = None
    bags: list[int] | None = None
    notes: Any = None


class _Hand(Checked):
    hand: int | None = Field(default=None, ge=1, le=MAX_HANDS)
    dealer: int | None = None
    hands: Any
    moves: Annotated[list[Any], BeforeValidator(lambda moves: split_words(moves) if isinstance(moves, str) else moves)]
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


def _open_record(line: dict[str, Any]) -> GameRecord:
    if line.get("format") != FORMAT:
        raise NotARecordError(f'expected a game to start here, with "format": "{FORMAT}"')
    check_version("the record", line.get("version"), FORMAT_VERSION)
    _check_keys(line, _Opening)
    given = _Opening(**line)
    rules = Rules.written(given.rules)
    scores, bags = check_standing(rules, 1, given.scores, given.bags)
    # An environment may be reset to any scores. Its record then starts there, and states both limits.
    states_limits = isinstance(given.rules, dict) and {"target", "floor"} <= given.rules.keys()
    if not states_limits:
        check_not_over(rules, scores)
    if given.players is not None and len(given.players) != rules.players:
        raise SpadesError(f"'players' must be {rules.players} names")
    return GameRecord(rules, scores[0].tolist(), bags[0].tolist(), [], given.players, given.episode == "hand")


class _Replay(NamedTuple):
    """How far a hand's moves went with one dealer, and why they stopped if they did."""

    game: Game
    refusal: SpadesError | None


def _replay(record: GameRecord, before: Game | None, hand: HandRecord) -> _Replay:
    """A fault in the deal is raised, since it is the same whoever dealt."""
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
    _check_keys(line, _Hand)
    rules, given = record.rules, _Hand(**line)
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
    """Such a game needs no line to close it."""
    return game is not None and (game.winner is not None or (record.single_hand and game.turn is None))


def parse_records(file: BinaryIO, name: str) -> Iterator[GameRecord]:
    """Each game of an open file, once all of its moves have been checked."""
    record, game, number, found = None, None, 0, False
    lines = numbered_lines(file)
    for number, text in lines:
        try:
            line = next_object(text, lines)
            if record is None or "format" in line:
                if record and not _is_over(record, game):
                    raise SpadesError("a game starts before the last one has ended")
                unclosed, record, game = record, None, None
                yield from filter(None, [unclosed])
                record = _open_record(line)
            elif "end" not in line:
                game = _add_hand(record, game, line)
            else:
                _check_closing(record, line)
        except SpadesError as error:
            raise error.at(name, number) from None
        if "end" in line and record and record.hands:
            yield record
            record, found = None, True
    if record and _is_over(record, game):
        yield record
    elif record:
        closing = json.dumps({"end": len(record.hands)})
        remedy = f". If play stopped there, close it with {closing}" if record.hands else ""
        raise SpadesError(f"the file is cut short: it ends inside a game{remedy}").at(name, number)
    elif not found:
        raise NotARecordError("the file ends with no game").at(name, max(number, 1))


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
        for _, text in numbered_lines(file):
            line = parse_line(text)
            moves += len(split_words(str(line.get("moves", "")))) * (line.get("scores", ()) is not None)
            if moves > most:
                break
    return moves
