"""Sharing work between the threads of one process. It pays only for code that releases the interpreter lock."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

LEAST_ROWS = 64
"""Fewer rows than this are not worth waking another thread for."""


def even_slices(length: int, count: int) -> list[slice]:
    """`count` slices of nearly equal size, which together cover a sequence of this length."""
    boundaries = [length * index // count for index in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(boundaries)]


class Threads:
    """The calling thread and `count - 1` others. `prepare_thread` is called once on each of the others."""

    def __init__(self, count: int, prepare_thread: Callable[[], None] | None = None) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count, initializer=prepare_thread)  # It starts a thread only for a task.
        self._is_busy = False

    def close(self) -> None:
        """Ends the other threads."""
        self._pool.shutdown()

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The result of the work on each item. A call from inside such work stays on its own thread."""
        items = list(items)
        other_threads = min(self.count, len(items)) - 1
        if other_threads < 1 or self._is_busy:
            return [work(item) for item in items]

        results: list[Any] = [None] * len(items)
        waiting = iter(list(enumerate(items)))

        def take_turns() -> None:
            for index, item in waiting:
                results[index] = work(item)

        self._is_busy = True
        tasks = [self._pool.submit(take_turns) for _ in range(other_threads)]
        try:
            take_turns()
        finally:
            wait(tasks)
            self._is_busy = False
        for task in tasks:
            task.result()  # This raises whatever the work raised.
        return results

    def parts(self, rows: int, most_rows: int | None = None) -> list[slice]:
        """Splits some rows into as many parts for each thread, with at most `most_rows` in a part."""
        threads = 1 if self._is_busy else max(min(self.count, rows // LEAST_ROWS), 1)
        parts_a_thread = 1 if most_rows is None else max(-(-rows // (threads * most_rows)), 1)
        return even_slices(rows, threads * parts_a_thread)

    def over(self, rows: int, work: Callable[[slice], Result], most_rows: int | None = None) -> list[Result]:
        """The result of the work on each of the `parts` of some rows."""
        return self.map(work, self.parts(rows, most_rows))


ONE_THREAD = Threads(1)
