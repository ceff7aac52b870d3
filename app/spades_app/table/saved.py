"""Games in play, kept in the user's data folder so that they outlive the server. None is ever deleted.

A game is one file: a line of JSON that says who plays, and then the game's record, the hand in play included.
"""

import contextlib
import io
import json
import os
import re
from pathlib import Path
from typing import Any

from spades_env import GameRecord
from spades_env.errors import SpadesError, check_version
from spades_env.files import read_file, user_folder, write_file
from spades_env.records.file import parse_records, record_text

FORMAT, FORMAT_VERSION = "spades-table-game", 1
MAX_BYTES = 16 << 20


class SavedGames:
    def _path(self, key: str) -> Path:
        if not re.fullmatch(r"[0-9a-f]{32}", key):
            raise SpadesError("there is no such game")
        return user_folder("data") / "games" / f"{key}.jsonl"

    def _newest_first(self) -> list[Path]:
        with contextlib.suppress(OSError, SpadesError):
            return sorted((user_folder("data") / "games").glob("?" * 32 + ".jsonl"), key=os.path.getmtime, reverse=True)
        return []

    def save(self, key: str, about: dict[str, Any], record: GameRecord) -> None:
        heading = {"format": FORMAT, "version": FORMAT_VERSION} | about
        write_file(self._path(key), f"{json.dumps(heading)}\n{record_text(record)}".encode())

    def _read(self, key: str) -> tuple[dict[str, Any], bytes]:
        heading, _, record = read_file(self._path(key), MAX_BYTES).partition(b"\n")
        with contextlib.suppress(ValueError, RecursionError):
            about = json.loads(heading)
            if isinstance(about, dict) and about.get("format") == FORMAT:
                return about, record
        raise SpadesError("the saved game is damaged")

    def load(self, key: str) -> tuple[dict[str, Any], GameRecord]:
        if not os.path.exists(self._path(key)):
            raise SpadesError("that game is no longer kept")
        about, record = self._read(key)
        check_version("the saved game", about.get("version"), FORMAT_VERSION)
        return about, next(parse_records(io.BytesIO(record), "the saved game"))

    def unfinished(self, most: int) -> list[dict[str, Any]]:
        found = []
        for path in self._newest_first():
            with contextlib.suppress(SpadesError):
                if not (about := self._read(path.stem)[0]).get("over"):
                    found.append({"id": path.stem, "summary": str(about.get("summary"))})
            if len(found) == most:
                break
        return found
