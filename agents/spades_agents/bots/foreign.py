"""What the user's own bots share, whether objects or programs: one caller at a time, and a limit on each answer."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from spades_agents.base import Bot, BotError
from spades_env import Rules
from spades_env.errors import fault, real_number

DEFAULT_TIMEOUT = 60.0
_LONGEST_WAIT = 1.0
"""The seconds between looks at the deadline, which may be too far off for `Thread.join` to take."""


def _collect_in_time(name: str, answers: Iterable[Any], timeout: float) -> list[Any]:
    """Collects answers in another thread, and gives up when one takes longer than `timeout`."""
    collected: list[Any] = []
    failure: BaseException | None = None
    deadline = time.monotonic() + timeout

    def collect() -> None:
        nonlocal deadline, failure
        try:
            for answer in answers:
                collected.append(answer)
                deadline = time.monotonic() + timeout
        except BaseException as error:  # A bot that calls sys.exit() has crashed too.
            failure = error

    thread = threading.Thread(target=collect, daemon=True)
    thread.start()
    while thread.is_alive():
        if time.monotonic() > deadline:
            raise BotError(f"bot {name} gave no answer in {timeout:g} seconds")
        thread.join(min(deadline - time.monotonic(), _LONGEST_WAIT))
    if isinstance(failure, BotError):
        raise failure
    if failure is not None:
        raise BotError(f"bot {name} crashed with {fault(failure)}") from failure
    return collected


class ForeignBot(Bot):
    """A bot whose code is not ours, so that it may hang, crash or hold state. A subclass defines `_answers`."""

    def __init__(self, name: str, rules: Rules, timeout: float) -> None:
        super().__init__(name, rules)
        self.timeout = real_number("timeout", timeout, 0, math.inf, above=True)
        self._asking = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_asking": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _asking=threading.Lock())

    def current_settings(self) -> dict[str, Any]:
        """The bot's one setting, which is its timeout."""
        return {"timeout": self.timeout}

    def _answers(self, infostates: np.ndarray) -> Iterator[Any]:
        """Yields the move for each position as soon as it is known, since each is timed."""
        raise NotImplementedError

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        """Its answers, as yet unchecked. Any failure closes the bot."""
        try:
            with self._asking:  # Threads take turns, since a pipe or an object may have state.
                answers = _collect_in_time(self.name, self._answers(infostates), self.timeout)
        except BaseException:
            self.close()
            raise
        return np.fromiter(answers, object)
