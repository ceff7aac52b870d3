"""Games in play, kept in the user's data folder so that they outlive the server. None is ever deleted.

A game is one file: a line of JSON that says who plays, and then the game's record, the hand in play included.
"""

import contextlib
import io
import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from spades_env import GameRecord
from spades_env.errors import SpadesError, check_version
from spades_env.files import read_file, user_folder, write_file
from spades_env.records.file import parse_records, record_text

FORMAT = "spades-table-game"
FORMAT_VERSION = 2
MAX_BYTES = 16 << 20
KEY_LENGTH = 32


class Origin(NamedTuple):
    """Which policy a level of the command line stands for. Its name on the menu may be that of another policy too."""

    sha256: str
    path: str


def origins_in(heading: dict[str, Any]) -> dict[str, Origin]:
    """The origin of each such level in a saved game. Version 1 has none."""
    try:
        return {level: Origin(**origin) for level, origin in heading.get("policies", {}).items()}
    except (AttributeError, TypeError):
        raise SpadesError("the saved game is damaged") from None


def _folder() -> Path:
    return user_folder("data") / "games"


def _path(key: str) -> Path:
    """The key comes from the page, so it must not be able to name any other file."""
    if len(key) != KEY_LENGTH or not re.fullmatch("[0-9a-f]+", key):
        raise SpadesError("there is no such game")
    return _folder() / f"{key}.jsonl"


def _keys_newest_first() -> list[str]:
    try:
        paths = sorted(_folder().glob("?" * KEY_LENGTH + ".jsonl"), key=os.path.getmtime, reverse=True)
    except (OSError, SpadesError):
        return []
    return [path.stem for path in paths]


def _read(key: str) -> tuple[dict[str, Any], bytes]:
    """A saved game's heading, and the bytes of its record."""
    first_line, _, record = read_file(_path(key), MAX_BYTES).partition(b"\n")
    with contextlib.suppress(ValueError, RecursionError):
        heading = json.loads(first_line)
        if isinstance(heading, dict) and heading.get("format") == FORMAT:
            return heading, record
    raise SpadesError("the saved game is damaged")


class SavedGames:
    """The user's saved games, each under the key that the page knows it by."""

    def save(self, key: str, heading: dict[str, Any], record: GameRecord) -> None:
        """Writes a game in place of its last save. The `heading` says who plays, and whether the result was seen."""
        first_line = json.dumps({"format": FORMAT, "version": FORMAT_VERSION} | heading)
        write_file(_path(key), f"{first_line}\n{record_text(record)}".encode())

    def load(self, key: str) -> tuple[dict[str, Any], GameRecord]:
        """A game's heading and its record."""
        if not os.path.exists(_path(key)):
            raise SpadesError("that game is no longer kept")
        heading, record = _read(key)
        check_version("the saved game", heading.get("version"), FORMAT_VERSION)
        return heading, next(parse_records(io.BytesIO(record), "the saved game"))

    def unfinished(self, most: int) -> list[dict[str, Any]]:
        """The key and the summary of the newest games whose result has not been seen. A damaged file is passed over."""
        games = []
        for key in _keys_newest_first():
            try:
                heading, _ = _read(key)
            except SpadesError:
                continue
            if not heading.get("over"):
                games.append({"id": key, "summary": str(heading.get("summary"))})
            if len(games) == most:
                break
        return games
