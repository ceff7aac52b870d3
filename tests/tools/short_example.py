"""Runs a library's PPO example so that only PPO can improve the policy: short_example.py EXAMPLE CLOCK_READINGS

The example briefly imitates the random bot, and then learns until it has looked at its clock so many times, so the
result does not depend on the machine's speed. Each report also prints the policy's chance of an absurd opening bid.
"""

import itertools
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from spades_agents import demonstrations
from spades_env import Game, Rules

EXAMPLES = Path(__file__).parents[2] / "examples"
ABSURD_BIDS = [Rules().action_names.index(f"bid-{tricks}") for tricks in range(7, 14)]


def chance_of_absurd_bid(bot):
    games = [Game(seed=seed) for seed in range(100)]
    openings = [game.observe(game.turn) for game in games]
    batch = {key: np.stack([seen[key] for seen in openings]) for key in openings[0]}
    return bot.probabilities(batch)[:, ABSURD_BIDS].sum(axis=1).mean()


def run(example, clock_readings):
    """Leaves this process as it was, so that a test can call it without importing torch again in another."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES)
        for helper in ("report", "warm_start"):
            patch.delitem(sys.modules, helper, raising=False)
        import report
        import warm_start

        readings = itertools.count()
        play_matches = report.report

        def countdown(_seconds):
            return (lambda *_: next(readings) < clock_readings), (lambda *_: 1.0)

        def report_with_bids(label, bot, games):
            play_matches(label, bot, games)
            print("chance of an absurd bid:", chance_of_absurd_bid(bot))

        patch.setattr(warm_start, "demonstrations", lambda *_teacher, **options: demonstrations("random", **options))
        patch.setattr(warm_start, "LEAST_STEPS", 30)
        patch.setattr(warm_start, "countdown", countdown)
        patch.setattr(report, "report", report_with_bids)
        patch.setattr(sys, "argv", [example, "--minutes", "1e-9", "--games", "2"])
        runpy.run_path(str(EXAMPLES / f"{example}.py"), run_name="__main__")


if __name__ == "__main__":
    run(sys.argv[1], int(sys.argv[2]))
