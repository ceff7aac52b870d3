"""Stopping a run cleanly."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stop_on_signal() -> Iterator[threading.Event]:
    """Gives an event that Ctrl-C and SIGTERM set, so that the run can stop after the update in progress."""
    stop = threading.Event()
    earlier_handlers = {}
    if threading.current_thread() is threading.main_thread():  # Python lets no other thread handle signals.
        for number in (signal.SIGINT, signal.SIGTERM):
            earlier_handlers[number] = signal.signal(number, lambda *_: stop.set())
    try:
        yield stop
    finally:
        for number, handler in earlier_handlers.items():
            # A handler that was not installed from Python is reported as None, and cannot be put back.
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
