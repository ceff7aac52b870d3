"""Bots that are other programs, which are named `cmd:PROGRAM`.

For each move, the program reads a request (see `seat_json`) as one line of JSON, and writes `{"action": ...}` as one
line. `ForeignBot` enforces the timeout.
"""

import contextlib
import io
import json
import os
import shlex
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from spades_agents.base import BotError
from spades_agents.bots.foreign import DEFAULT_TIMEOUT, ForeignBot
from spades_env import Game, Rules
from spades_env.errors import SpadesError, brief
from spades_env.seat import seat_json

MAX_ANSWER_BYTES = 65_536
SECONDS_TO_EXIT = 0.5
"""How long a program has to end by itself, once its input is closed."""


def split_command(command: str, windows: bool = os.name == "nt") -> list[str]:
    """Splits a command into words. Quotes keep a word together, and on Windows a backslash is not an escape."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if windows:
        lexer.escape = ""
        lexer.quotes = '"'
    return list(lexer)


def _stop(process: subprocess.Popen[bytes], parent_pid: int) -> None:
    """Gives the program a moment to end, and then ends it with all that it started."""
    if os.getpid() != parent_pid:  # A fork must not end its parent's program.
        return
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if process.stdin:
            process.stdin.close()
        process.wait(SECONDS_TO_EXIT)
    with contextlib.suppress(OSError):
        if sys.platform != "win32":
            os.killpg(process.pid, signal.SIGKILL)
        elif process.poll() is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
    process.kill()
    process.wait()


class _Program(NamedTuple):
    """A program that has been started."""

    process: Any
    parent_pid: int
    stop: Callable[[], Any]
    """Ends the program. `close` calls it, and it also runs when the bot is garbage-collected or Python exits."""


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
        self._program: _Program | None = None
        self._process()  # A program that cannot be started is refused now.

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_program": None}

    def _process(self) -> Any:
        """The program's process, which is started if this Python process has none."""
        if self._program is None or self._program.parent_pid != os.getpid():
            self._program = self._start()
        return self._program.process

    def _start(self) -> _Program:
        try:
            # Its input has no buffer, since closing one would wait for a write that the program is not reading.
            process: Any = subprocess.Popen(
                self._command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise BotError(f"bot {self.name} could not be started: {getattr(error, 'strerror', error)}") from None
        process.stdout = io.BufferedReader(process.stdout)
        return _Program(process, os.getpid(), weakref.finalize(self, _stop, process, os.getpid()))

    def close(self) -> None:
        """Ends the program. It is started again if the bot is asked for another move."""
        if self._program:
            self._program.stop()
        self._program = None

    def _answers(self, infostates: np.ndarray) -> Iterator[int]:
        process = self._process()
        for infostate in infostates:
            # An information state is a packed game that holds only what the seat to act can see.
            game = Game.unpack(self.rules, infostate.tobytes())
            yield self._answer(process, seat_json(game, game.turn or 0))

    def _answer(self, process: Any, request: dict[str, Any]) -> int:
        """Sends one request, and reads the action in the reply."""
        try:
            process.stdin.write(json.dumps(request).encode() + b"\n")
            line = process.stdout.readline(MAX_ANSWER_BYTES)
        except OSError:
            line = b""
        if not line:
            raise BotError(f"bot {self.name} exited with status {process.wait()} without answering")
        try:
            return self.rules.parse_action(json.loads(line)["action"])
        except (KeyError, IndexError, TypeError, ValueError, RecursionError):
            reply = brief(line.decode(errors="replace").strip())
            example = json.dumps({"action": request["legal"][0]})
            raise BotError(f"bot {self.name} answered {reply}, not a legal move such as {example}") from None
