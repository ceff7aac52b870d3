"""What the training examples share: their one argument, and entering an agent in the arena."""

import argparse
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np

from spades_agents import play_match


def steps_wanted(default: int) -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=default, help="decisions to learn from")
    return parser.parse_args().steps


def report(label: str, act: Callable[[dict[str, np.ndarray]], np.ndarray]) -> None:
    """`act` takes a batch of observations and masks, and returns one action for each."""
    match = play_match(SimpleNamespace(act=act, batched=True, name=label), "easy", hands=2000, seed=1000)
    low, high = match.margin_ci95
    print(f"{label}: {match.margin_per_hand:+.1f} points a hand against easy ({low:+.1f} to {high:+.1f})", flush=True)
