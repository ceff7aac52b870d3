"""Timing several jobs side by side."""

import statistics
import time
from collections.abc import Callable

Job = Callable[[], tuple[float, float]]
"""Does a little work, and returns (units done, seconds that count)."""


def timed(work: Callable[[], float]) -> Job:
    """A job all of whose time counts. `work` returns the units done."""

    def job() -> tuple[float, float]:
        start = time.perf_counter()
        return work(), time.perf_counter() - start

    return job


def interleave(jobs: dict[str, Job], rounds: int) -> dict[str, list[float]]:
    """Each job's rate in each round. Taking turns spreads the machine's moods evenly over the jobs."""
    for job in jobs.values():
        job()
    rates: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            units, seconds = job()
            rates[name].append(units / seconds)
    return rates


def median_ratio(rates: dict[str, list[float]], name: str, baseline: str) -> float:
    return statistics.median(ours / theirs for ours, theirs in zip(rates[name], rates[baseline], strict=True))
