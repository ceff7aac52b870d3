"""Threads that each take a share of the games.

Whole shares run side by side far better than torch splits each small product, and every heavy step releases
the interpreter.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


class Threads:
    def __init__(self, size: int) -> None:
        self.size = size
        self._others = ThreadPoolExecutor(max(size - 1, 1), initializer=torch.set_num_threads, initargs=(1,))

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The results in order. The calling thread does its part."""

        def share(member: int) -> list[Result]:
            return [work(item) for item in items[member :: self.size]]

        pending = [self._others.submit(share, member) for member in range(1, min(self.size, len(items)))]
        shares = [share(0), *(future.result() for future in pending)]
        return [shares[index % self.size][index // self.size] for index in range(len(items))]

    def close(self) -> None:
        self._others.shutdown()


@contextmanager
def library_threads(count: int) -> Iterator[None]:
    """For a while, torch splits its products between this many threads, and NumPy does not split its own."""
    usual = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(usual)
