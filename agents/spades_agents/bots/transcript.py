"""What a text bot was asked and what it replied: the counts, and a file of JSON lines if the user wants one."""

import json
import threading
from pathlib import Path
from typing import Any

from spades_env.errors import SpadesError
from spades_env.files import FilePath, as_path, open_file
from spades_env.prompts import MAX_REPLY

_HEADER = {"format": "spades-transcript", "version": 1}
"""Every line starts with these keys."""
_LINE_START = json.dumps({"format": _HEADER["format"]}).removesuffix("}").encode()
_ADDING = threading.Lock()
"""Threads take turns. The lock is no attribute, so that a bot can be copied and pickled."""
_last_recorded_games: dict[Path | None, str] = {}
"""By file. Several bots that sat in one game may share a transcript, and each is told of the game in turn."""


def _append(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "ab") as file:
            file.write(text.encode())
    except OSError as error:
        raise SpadesError(f"cannot write {path}: {error.strerror}") from None


class Transcript:
    """Counts replies, and adds each to a file as it comes, so that a match that stops loses none.

    Args:
        path: A new file or an earlier transcript. With None, replies are only counted.
    """

    def __init__(self, path: FilePath | None) -> None:
        self.replies = 0
        self.illegal_replies = 0
        self._path = None if path is None else as_path(path).absolute()
        if self._path is None:
            return
        _append(self._path, "")  # A file that cannot be written is refused before any reply is paid for.
        if self._path.stat().st_size:
            with open_file(self._path) as file:
                if file.read(len(_LINE_START)) != _LINE_START:
                    raise SpadesError(f"{path} exists and is not a transcript, so nothing will be added to it")

    def add_reply(
        self, game: str, seat: int, prompt: str, reply: str, move: str | None = None, fault: str | None = None
    ) -> None:
        """Notes one reply, with either the `move` that it named or its `fault`."""
        with _ADDING:
            self.replies += 1
            if fault is not None:
                self.illegal_replies += 1
            self._write(game=game, seat=seat, prompt=prompt, reply=reply[:MAX_REPLY], move=move, fault=fault)

    def add_record(self, game: str, record: int) -> None:
        """Notes a game's place in the file of records, from 1, unless another bot has just done so."""
        with _ADDING:
            if _last_recorded_games.get(self._path) != game:
                self._write(game=game, record=record)
                _last_recorded_games[self._path] = game

    def _write(self, **keys: Any) -> None:
        if self._path is not None:
            _append(self._path, json.dumps(_HEADER | keys) + "\n")
