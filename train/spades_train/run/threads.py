"""How many threads torch and NumPy use for their matrix products."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits


@contextmanager
def library_threads(count: int) -> Iterator[None]:
    """For a while, torch splits its products between this many threads, and NumPy does not split its own."""
    earlier_count = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(earlier_count)
