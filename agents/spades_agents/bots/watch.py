"""Timing the answers of a bot that is not ours."""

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


def _watched(name: str, answers: Iterable[Any], timeout: float) -> list[Any]:
    """Collects answers in another thread, and gives up when one takes longer than `timeout`."""
    collected: list[Any] = []
    failures: list[BaseException] = []
    deadline = time.monotonic() + timeout

    def collect() -> None:
        nonlocal deadline
        try:
            for answer in answers:
                collected.append(answer)
                deadline = time.monotonic() + timeout
        except BaseException as error:  # A bot that calls sys.exit() has crashed too.
            failures.append(error)

    thread = threading.Thread(target=collect, daemon=True)
    thread.start()
    while thread.is_alive():
        if time.monotonic() > deadline:
            raise BotError(f"bot {name} gave no answer in {timeout:g} seconds")
        thread.join(min(deadline - time.monotonic(), 1.0))
    if failures and isinstance(failures[0], BotError):
        raise failures[0]
    if failures:
        raise BotError(f"bot {name} crashed with {fault(failures[0])}") from failures[0]
    return collected


class ForeignBot(Bot):
    def __init__(self, name: str, rules: Rules, timeout: float) -> None:
        super().__init__(name, rules)
        self.timeout = real_number("timeout", timeout, 0, math.inf, above=True)
        self._asking = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_asking": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _asking=threading.Lock())

    def current_settings(self) -> dict[str, Any]:
        return {"timeout": self.timeout}

    def _answers(self, infostates: np.ndarray) -> Iterator[Any]:
        raise NotImplementedError

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        try:
            with self._asking:  # Threads take turns, since a pipe or an object may have state.
                answers = _watched(self.name, self._answers(infostates), self.timeout)
        except BaseException:
            self.close()
            raise
        return np.fromiter(answers, object)
