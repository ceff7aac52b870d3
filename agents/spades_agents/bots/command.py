"""Bots that are other programs."""

import contextlib
import io
import json
import os
import shlex
import signal
import subprocess
import sys
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from spades_agents.base import BotError
from spades_agents.bots.watch import DEFAULT_TIMEOUT, ForeignBot
from spades_env import Game, Rules
from spades_env.errors import SpadesError, brief
from spades_env.seat import seat_json

MAX_ANSWER_BYTES = 65_536


def split_command(command: str, windows: bool = os.name == "nt") -> list[str]:
    """Quotes hold a path together. On Windows a backslash is only ever part of one."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if windows:
        words.escape, words.quotes = "", '"'
    return list(words)


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    """Gives the program a moment to end, and then ends it with all that it started."""
    if os.getpid() != owner:
        return
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if process.stdin:
            process.stdin.close()
        process.wait(0.5)
    with contextlib.suppress(OSError):
        if sys.platform != "win32":
            os.killpg(process.pid, signal.SIGKILL)
        elif process.poll() is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
    process.kill()
    process.wait()


class CommandBot(ForeignBot):
    """A program that answers each JSON line with one of its own. A copy or a fork starts its own process."""

    def __init__(self, name: str, command: str, rules: Rules, timeout: float = DEFAULT_TIMEOUT) -> None:
        super().__init__(name, rules, timeout)
        try:
            self._command = split_command(command)
        except ValueError as error:
            raise SpadesError(f"bot {name} cannot be split into words: {error}") from None
        if not self._command:
            raise SpadesError("cmd: must be followed by a program")
        self._running: tuple[int, Any, weakref.finalize] | None = None
        self._process()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_running": None}

    def _process(self) -> Any:
        if self._running is None or self._running[0] != os.getpid():
            try:
                # Closing a buffered pipe would wait for a write that the program is not reading.
                pipe = subprocess.PIPE
                process: Any = subprocess.Popen(self._command, 0, stdin=pipe, stdout=pipe, start_new_session=True)
            except (OSError, ValueError) as error:
                raise BotError(f"bot {self.name} could not be started: {getattr(error, 'strerror', error)}") from None
            process.stdout = io.BufferedReader(process.stdout)
            self._running = os.getpid(), process, weakref.finalize(self, _stop, process, os.getpid())
        return self._running[1]

    def close(self) -> None:
        if self._running:
            self._running[2]()
        self._running = None

    def _answers(self, infostates: np.ndarray) -> Iterator[int]:
        process = self._process()
        for infostate in infostates:
            game = Game.unpack(self.rules, infostate.tobytes())
            request = seat_json(game, game.turn or 0)
            try:
                process.stdin.write(json.dumps(request).encode() + b"\n")
                line = process.stdout.readline(MAX_ANSWER_BYTES)
            except OSError:
                line = b""
            if not line:
                raise BotError(f"bot {self.name} exited with status {process.wait()} without answering")
            try:
                yield self.rules.parse_action(json.loads(line)["action"])
            except (KeyError, IndexError, TypeError, ValueError, RecursionError):
                said = brief(line.decode(errors="replace").strip())
                expected = json.dumps({"action": request["legal"][0]})
                raise BotError(f"bot {self.name} answered {said}, not a legal move such as {expected}") from None
