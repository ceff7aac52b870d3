"""Random numbers for compiled code: SplitMix64 streams, each owned by one game or one bot."""

import numpy as np

from spades_env.errors import SpadesError, as_integer, brief
from spades_env.jit.bits import count, nth
from spades_env.jit.compiler import Record, helper

STREAM = np.dtype([("state", "u8")])


def seed_sequence(seed: object) -> np.random.SeedSequence:
    """Checks a user's seed, and returns NumPy's sequence for it. None draws a seed from the operating system."""
    number = as_integer(seed)
    if seed is not None and (number is None or number < 0):
        raise SpadesError(f"seed must be a whole number, 0 or more, not {brief(seed)}")
    return np.random.SeedSequence(number)


def new_streams(seed: object, size: int = 1) -> np.ndarray:
    """Returns an array of independent streams. The first ones are the same whatever the size."""
    return seed_sequence(seed).generate_state(size, np.uint64).view(STREAM)


@helper
def draw(stream: Record) -> np.uint64:
    """Returns the stream's next 64 bits. The constants are those of SplitMix64."""
    stream.state += np.uint64(0x9E3779B97F4A7C15)
    mixed = stream.state
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@helper
def draw_below(stream: Record, bound: int) -> int:
    """Returns a whole number from 0 to `bound - 1`, for a bound under 2**15."""
    top_48_bits = int(np.int64(draw(stream) >> np.uint64(16)))
    return (top_48_bits * bound) >> 48


@helper
def draw_fraction(stream: Record) -> float:
    """Returns a float that is at least 0 and less than 1."""
    top_53_bits = int(np.int64(draw(stream) >> np.uint64(11)))
    return top_53_bits / 2.0**53


@helper
def draw_member(stream: Record, bits: int) -> int:
    """Returns the place of one of the set bits, each as likely as any other."""
    return nth(bits, draw_below(stream, count(bits)))
