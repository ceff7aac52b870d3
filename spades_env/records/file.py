"""Records as JSON Lines: a line to open each game, one for each hand, and one to close it."""

import io
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from spades_env.core.episode import EPISODES, MAX_HANDS, REWARDS
from spades_env.core.rules import Rules
from spades_env.core.start import check_standing
from spades_env.errors import SpadesError, brief, one_of, whole_number
from spades_env.files import FilePath, detect_encoding, open_file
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


@contextmanager
def record_writer(path: FilePath, append: bool = False) -> Iterator[Callable[[GameRecord], None]]:
    """A function that adds a game to the file, which must be new unless `append` is set."""
    existed = os.path.lexists(path)
    if existed and not append:
        raise SpadesError(f"{path} exists, and records never overwrite a file")
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        file = open(path, "a", encoding="ascii", newline="\n", buffering=1)  # noqa: SIM115
    except OSError as error:
        raise SpadesError(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            yield lambda record: print(record_text(record), end="", file=file)
    finally:
        if not existed and os.path.getsize(path) == 0:
            os.remove(path)


def write_records(path: FilePath, records: Iterable[GameRecord], append: bool = False) -> None:
    with record_writer(path, append) as write:
        for record in records:
            write(record)


def _field(line: dict[str, Any], name: str, kind: Any = object) -> Any:
    if name not in line:
        raise SpadesError(f"{name!r} is missing")
    if not isinstance(line[name], kind):
        raise SpadesError(f"{name!r} cannot be {brief(line[name])}")
    return line[name]


def _open_record(line: dict[str, Any]) -> GameRecord:
    if line.get("format") != FORMAT:
        raise SpadesError(f'expected a game to start here, with "format": "{FORMAT}"')
    if _field(line, "version") != FORMAT_VERSION:
        raise SpadesError(f"version {brief(line['version'])} is not {FORMAT_VERSION}: it may need a newer spades-env")
    rules = Rules.from_dict(_field(line, "rules"))
    scores, bags = check_standing(rules, 1, _field(line, "scores", list), _field(line, "bags", list))
    players = _field(line, "players", list | None)
    if players is not None and (len(players) != rules.players or not all(isinstance(name, str) for name in players)):
        raise SpadesError(f"'players' must be {rules.players} names")
    single_hand = one_of("episode", _field(line, "episode"), EPISODES) == "hand"
    return GameRecord(rules, scores[0].tolist(), bags[0].tolist(), [], players, single_hand)


def _add_hand(record: GameRecord, game: Game | None, line: dict[str, Any]) -> Game:
    if whole_number("hand", line.get("hand"), 1, MAX_HANDS) != len(record.hands) + 1:
        raise SpadesError(f"expected hand {len(record.hands) + 1}, not hand {line['hand']}")
    dealer, moves = _field(line, "dealer", int), _field(line, "moves", str).split()
    hand = HandRecord(dealer, _field(line, "hands", list), moves, _field(line, "scores"), _field(line, "bags"))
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
        raise SpadesError("not a JSON object")
    return {key.lower(): value for key, value in line.items()}


def parse_records(file: BinaryIO, name: str) -> Iterator[GameRecord]:
    """Each game of an open file, once all of its moves have been checked."""
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    lines = io.TextIOWrapper(buffered, detect_encoding(buffered.peek(4)), errors="replace")
    record, game, number, found = None, None, 0, False
    while text := lines.readline(MAX_LINE + 1):
        number += 1
        if not (text := text.lstrip("\ufeff")).strip():
            continue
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
        raise SpadesError(f"{name}, line {number + 1}: the file ends {'inside a' if record else 'with no'} game")


def read_records(path: FilePath) -> Iterator[GameRecord]:
    """Streams a file's games. A damaged line raises only when it is reached, so the games before it are read."""
    with open_file(path) as file:
        yield from parse_records(file, str(path))


def read_transitions(path: FilePath, reward: str = "margin", seat: int | None = None) -> Iterator[Transition]:
    """Streams (observation, mask, action, reward) for every decision of a file, or for one seat's."""
    one_of("reward", reward, REWARDS)
    for record in read_records(path):
        yield from record.transitions(reward, seat)
