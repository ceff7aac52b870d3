"""The skill levels' ratings, and weak-move chances that would even them: python benchmarks/skill.py [SEED [GAMES]]"""

import math
import sys

import numpy as np

from spades_agents import play_match
from spades_agents.bots.skill import WEAK_MOVE_CHANCES


def rating(bot: str, seed: int, games: int) -> float:
    """On the Elo scale, with `hard-scripted` at 0."""
    match = play_match(bot, "hard-scripted", games=games, seed=seed)
    points = 400 * math.log10(match.win_rate / (1 - match.win_rate))
    print(
        f"| `{bot}` | {match.win_rate:.1%} ({100 * match.ci95[0]:.1f}-{100 * match.ci95[1]:.1f}) | {points:+.0f} |",
        flush=True,
    )
    return points


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 2000
    games = int(sys.argv[2]) if sys.argv[2:] else 2000
    rating("normal", seed, games)
    ratings = np.sort([rating(f"hard-shipped@{skill}%", seed, games) for skill in range(0, 101, 10)])
    print(
        "even steps:",
        np.interp(np.linspace(ratings[0], ratings[-1], len(WEAK_MOVE_CHANCES)), ratings, WEAK_MOVE_CHANCES)
        .round(2)
        .tolist(),
    )
