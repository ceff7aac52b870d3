"""Letting a match that is told to stop first save the games that it has finished, and end its programs."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from spades_agents.bots.foreign import Terminated

_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
"""By default these end Python at once, with no clean-up. Windows has no SIGHUP."""
_KILLED = 128
"""A shell reports this plus the signal's number for a program that a signal ended."""


@contextmanager
def _handled_by(handler: Callable[..., None], numbers: Iterable[int]) -> Iterator[None]:
    earlier_handlers = {}
    if threading.current_thread() is threading.main_thread():  # Python lets no other thread handle signals.
        earlier_handlers = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in earlier_handlers.items():
            signal.signal(number, earlier)


@contextmanager
def exit_on_signal() -> Iterator[None]:
    """Has SIGTERM and SIGHUP raise `SystemExit`, unless the program has made its own arrangements for them."""

    def stop(number: int, _frame: Any) -> None:
        raise Terminated(_KILLED + number)

    unhandled = [number for number in _ENDING_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    with _handled_by(stop, unhandled):
        yield


@contextmanager
def signals_delayed() -> Iterator[None]:
    """Holds back the first Ctrl-C, SIGTERM or SIGHUP until the block is over. A second acts at once."""
    handlers: dict[int, Any] = {number: signal.getsignal(number) for number in (signal.SIGINT, *_ENDING_SIGNALS)}
    delayed: list[int] = []

    def delay(number: int, frame: Any) -> None:
        if delayed:
            handlers[number](number, frame)
        delayed.append(number)

    with _handled_by(delay, [number for number, handler in handlers.items() if callable(handler)]):
        yield
    if delayed:
        signal.raise_signal(delayed[0])
