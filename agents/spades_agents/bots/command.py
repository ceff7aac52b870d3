"""Bots that are other programs, which are named `cmd:PROGRAM`.

For each move, the program reads a request as one line of JSON, and writes `{"action": ...}` as one line. `ForeignBot`
enforces the timeout. Each lane (see `foreign.py`) has its own process, so all of a game's requests go to one.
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

from spades_agents.base import BadAnswer, BotError
from spades_agents.bots.foreign import DEFAULT_TIMEOUT, ForeignBot, Questions
from spades_agents.bots.requests import RequestWriter
from spades_env import Rules
from spades_env.errors import SpadesError, brief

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
        self._requests = RequestWriter(rules)
        self._programs: dict[int, _Program] = {}
        self._process(lane=0)  # A program that cannot be started is refused now.

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_programs": {}}

    def _process(self, lane: int) -> Any:
        """The process of this lane, which is started if this Python process has none."""
        if lane not in self._programs or self._programs[lane].parent_pid != os.getpid():
            self._programs[lane] = self._start()
        return self._programs[lane].process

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
        while self._programs:
            _, program = self._programs.popitem()
            program.stop()

    def _answers(self, questions: Questions, lane: int) -> Iterator[int | BadAnswer]:
        process = self._process(lane)  # It is started before any thread is, so `close` cannot miss it.
        return (self._answer(process, request) for request in self._requests.lines(questions))

    def _answer(self, process: Any, request: bytes) -> int | BadAnswer:
        """Sends one request, and reads the action in the reply."""
        try:
            process.stdin.write(request)
            line = process.stdout.readline(MAX_ANSWER_BYTES)
        except OSError:
            line = b""
        if not line:
            raise BotError(f"bot {self.name} exited with status {process.wait()} without answering")
        if len(line) == MAX_ANSWER_BYTES:  # The rest of it would be taken for the next answer.
            raise BotError(f"bot {self.name} answered with a line of {MAX_ANSWER_BYTES:,} bytes or more")
        try:
            action = json.loads(line)["action"]
        except (KeyError, TypeError, ValueError, RecursionError):
            # If it is a stray line, the true answer is still to come, and would be taken for that of the next request.
            advice = "Write any logs to standard error"
            raise BotError(f"bot {self.name} {_complaint(line, request)}. {advice}") from None
        try:
            return self.rules.parse_action(action)
        except (KeyError, IndexError, TypeError, ValueError):
            return BadAnswer(_complaint(line, request))


def _complaint(line: bytes, request: bytes) -> str:
    reply = brief(line.decode(errors="replace").strip())
    example = json.dumps({"action": json.loads(request)["legal"][0]})
    return f"answered {reply}, not a legal move such as {example}"
