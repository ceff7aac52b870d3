"""Strength against the last release: python benchmarks/progress.py hard|expert|training [SEED]"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import release

from spades_agents import play_match
from spades_env import Rules


def report(title: str, first: object, second: object, **settings: object) -> None:
    match = play_match(first, second, workers=1, timeout=600, **settings)
    won = "{:.1%} ({:.1%} to {:.1%})".format(match.win_rate, *match.ci95)
    print("{}: {}, {:+.1f} a hand ({:+.1f} to {:+.1f})".format(title, won, match.margin_per_hand, *match.margin_ci95))


def hard(seed: int) -> None:
    for name, rules in (
        ("standard", Rules()),
        ("joker-deuce", Rules.preset("joker-deuce")),
        ("passing", Rules(nil_pass=2)),
    ):
        report(name, "hard-shipped", release.hard(rules.to_dict()), games=6000, rules=rules, seed=seed)


def expert(seed: int) -> None:
    report("expert", "expert", release.hard({}), hands=3000, seed=seed)


def training(seed: int, minutes: str = "5") -> None:
    """Both default recipes train at once, on a core each, and so meet the same machine."""
    with tempfile.TemporaryDirectory() as folder:
        for run in range(3):
            ours, theirs = Path(folder, f"ours-{run}"), Path(folder, f"theirs-{run}")
            flags = ["train", "--minutes", minutes, "--threads", "1", "--seed", str(run), "--out"]
            command = [sys.executable, "-P", "-m", "spades_train", *flags]
            with subprocess.Popen([*command, theirs], env=os.environ | release.variables()):
                subprocess.run([*command, ours], check=True)
            report(f"seed {run}", ours, theirs, games=2000, seed=seed + run)


if __name__ == "__main__":
    {"hard": hard, "expert": expert, "training": training}[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 1000)
