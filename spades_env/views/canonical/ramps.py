"""Writing a list of features from a record of int16 facts: as levels from 0 to STEPS in bytes, or as floats."""

import functools
from collections.abc import Sequence

import numpy as np

from spades_env.jit.compiler import helper
from spades_env.jit.vectors import LANES, RAMP_RUN, write_ramps
from spades_env.views.canonical.features import STEPS, Feature


@functools.cache
def _in_integers(low: int, high: int) -> tuple[int, ...]:
    """The `least`, `most`, `low`, `stretch` and `gain` of a lane that gives exactly this ramp's levels."""
    if low == high:
        return 0, 0, 0, 0, 0
    sign, stretch = 1 if high > low else -1, STEPS // abs(high - low) + 1
    past = np.arange(1, abs(high - low) + 2)
    levels = np.minimum(past.astype(np.float32) * abs(Feature("", (), low, high).gain), STEPS).astype(int)
    reach = int(levels.argmax()) + 1  # Rounding can leave `high` itself one level short.
    gain = -(-(levels << 16) // (past * stretch))[:reach].min()
    return *sorted((low, low + sign * reach)), low, sign * stretch, gain


def _longest_run(sources: list[int]) -> tuple[int, int, list[int]]:
    """How many of these places one window and two other places can supply, with the window and those places."""
    found = []
    for window in {max(source - lane, 0) for lane, source in enumerate(sources)}:
        apart = {source: lane for lane, source in reversed(list(enumerate(sources))) if source != window + lane}
        first = sorted(apart, key=apart.__getitem__)
        found.append((apart[first[2]] if first[2:] else len(sources), window, [*first, 0, 0][:2]))
    return max(found)


def ramp_runs(record: np.dtype, features: Sequence[Feature]) -> np.ndarray:
    """The features as records of RAMP_RUN. Each overwrites what the one before wrote past its end."""
    places = np.arange(record.itemsize // 2, dtype=np.int16).view(record)[0]
    sources = np.array([places[fact][entry] if low != high else 0 for fact, entry, low, high in features] + [0] * LANES)
    lanes = np.array([_in_integers(low, high) for *_, low, high in features] + [(0,) * 5] * LANES).astype(np.int16)
    runs, done = [], 0
    while done < len(features):
        own = sources[done : done + LANES]
        size, window, places = _longest_run(own.tolist())
        runs.append((*(-1 * (own == place) for place in places), *lanes[done : done + LANES].T, *places, window, done))
        done += size
    return np.array(runs, RAMP_RUN)


def workspace(record: np.dtype, features: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One record of zeros, the same memory as numbers, and a row of levels. The last two have spare lanes."""
    numbers = np.zeros(record.itemsize // 2 + LANES, np.int16)
    return numbers[:-LANES].view(record), numbers, np.empty(features + LANES, np.uint8)


@helper
def write_levels(runs: np.ndarray, numbers: np.ndarray, levels: np.ndarray) -> None:
    """Writes the ramps over a record's `numbers`, and clears those for the next position."""
    for index in range(len(runs)):
        write_ramps(levels, numbers, runs[index])
    for index in range(len(numbers)):
        numbers[index] = 0


@helper
def copy_levels(levels: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(levels) - LANES):
        out[index] = levels[index]


@helper
def write_floats(levels: np.ndarray, out: np.ndarray, size: int) -> None:
    for index in range(size):
        out[index] = np.float32(levels[index]) * np.float32(1 / STEPS)
