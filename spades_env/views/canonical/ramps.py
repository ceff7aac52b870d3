"""Turning a record of int16 facts into features: quantised, as bytes from 0 to STEPS, or as floats.

Each feature is a ramp over one fact. Vector instructions work out a *block* of LANES neighbouring features at once,
in 16-bit integers, so two things are planned here beforehand:

- For each ramp, the integers that give exactly the bytes that its definition in float32 gives.
- How each block gets its facts. It reads a *window* of neighbouring facts, one for each lane, and two *extra* facts
  that any of its lanes may take instead. A block ends at the first feature that would need a third.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spades_env.jit.compiler import helper
from spades_env.jit.vectors import GAIN_BITS, LANES, RAMP_BLOCK, write_ramps
from spades_env.views.canonical.features import STEPS, Feature

_EXTRAS = 2
_ALL_BITS = -1


class _Lane(NamedTuple):
    """A ramp in integers. Its byte is `((clip(fact, least, most) - low) * stretch * gain) >> GAIN_BITS`."""

    least: int = 0
    most: int = 0
    low: int = 0
    stretch: int = 0  # It turns a falling ramp round, and makes a short one long enough for `gain` to fit 16 bits.
    gain: int = 0


class _Block(NamedTuple):
    """How many features a block supplies, and the places of its facts."""

    size: int
    window: int
    extras: list[int]


@functools.cache
def _lane_for(low: int, high: int) -> _Lane:
    if low == high:
        return _Lane()
    direction = 1 if high > low else -1
    span = abs(high - low)
    stretch = STEPS // span + 1

    # Rounding can leave `high` itself one step short of the top, so the distances go one past it.
    distances = np.arange(1, span + 2)
    float_gain = abs(Feature("", (), low, high).gain)
    wanted_bytes = np.minimum(distances.astype(np.float32) * float_gain, STEPS).astype(int)
    distance_to_top = int(wanted_bytes.argmax()) + 1

    least_gains = -(-(wanted_bytes << GAIN_BITS) // (distances * stretch))  # a division that rounds up
    gain = least_gains[:distance_to_top].max()
    least, most = sorted((low, low + direction * distance_to_top))
    return _Lane(least, most, low, direction * stretch, gain)


def _block_with_window(sources: list[int], window: int) -> _Block:
    """Takes lanes from the first for as long as the window and the extras supply their facts."""
    extras: list[int] = []
    for lane, source in enumerate(sources):
        if source == window + lane or source in extras:
            continue
        if len(extras) == _EXTRAS:
            return _Block(lane, window, extras)
        extras.append(source)
    unused_extras = [0] * (_EXTRAS - len(extras))
    return _Block(len(sources), window, extras + unused_extras)


def _longest_block(sources: list[int]) -> _Block:
    """Tries each window that would supply some lane. `sources` has the place of each lane's fact."""
    windows = {max(source - lane, 0) for lane, source in enumerate(sources)}
    return max(_block_with_window(sources, window) for window in windows)


def ramp_blocks(record: np.dtype, features: Sequence[Feature]) -> np.ndarray:
    """Plans these features of a record of facts, as an array of RAMP_BLOCK.

    Every block writes LANES bytes, and the next overwrites those that lie past its end.
    """
    place_of_fact = np.arange(record.itemsize // 2, dtype=np.int16).view(record)[0]
    sources = np.zeros(len(features) + LANES, int)
    for index, feature in enumerate(features):
        if feature.low != feature.high:  # A flat ramp is padding, and has no fact.
            sources[index] = place_of_fact[feature.fact][feature.entry]
    lanes = [_lane_for(feature.low, feature.high) for feature in features]
    lane_numbers = np.array(lanes + [_Lane()] * LANES).astype(np.int16)

    blocks = []
    start = 0
    while start < len(features):
        block_sources = sources[start : start + LANES]
        block = _longest_block(block_sources.tolist())
        first, second = block.extras
        takes_first = np.where(block_sources == first, _ALL_BITS, 0)
        takes_second = np.where(block_sources == second, _ALL_BITS, 0)
        least, most, low, stretch, gain = lane_numbers[start : start + LANES].T
        blocks.append((takes_first, takes_second, least, most, low, stretch, gain, first, second, block.window, start))
        start += block.size
    return np.array(blocks, RAMP_BLOCK)


def workspace(record: np.dtype, features: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns one record of zeros, the same memory as int16 numbers, and a row with a byte for each feature.

    The last two have LANES spare places, since a block may read and write past the end.
    """
    numbers = np.zeros(record.itemsize // 2 + LANES, np.int16)
    facts = numbers[:-LANES].view(record)
    feature_bytes = np.empty(features + LANES, np.uint8)
    return facts, numbers, feature_bytes


@helper
def write_feature_bytes(blocks: np.ndarray, numbers: np.ndarray, feature_bytes: np.ndarray) -> None:
    """Writes the quantised features of a record's `numbers`, and clears those for the next position."""
    for index in range(len(blocks)):
        write_ramps(feature_bytes, numbers, blocks[index])
    for index in range(len(numbers)):
        numbers[index] = 0


@helper
def copy_feature_bytes(feature_bytes: np.ndarray, out: np.ndarray) -> None:
    """Copies a workspace's quantised features, without its spare places."""
    for index in range(len(feature_bytes) - LANES):
        out[index] = feature_bytes[index]


@helper
def write_floats(feature_bytes: np.ndarray, out: np.ndarray, size: int) -> None:
    """Writes the first `size` quantised features as floats from 0 to 1."""
    for index in range(size):
        out[index] = np.float32(feature_bytes[index]) * np.float32(1 / STEPS)
