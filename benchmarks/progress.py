"""Strength against the last release: python benchmarks/progress.py hard|expert|training [SEED]"""

import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import release

from spades_agents import load, play_match

RUNS = Path("runs/progress")
TRAINING_SEEDS = range(3)


def report(title: str, first: object, second: object, **settings: object) -> float:
    match = play_match(first, second, workers=1, **settings)
    won = "{:.1%} ({:.1%} to {:.1%})".format(match.win_rate, *match.ci95)
    margin = "{:+.1f} a hand ({:+.1f} to {:+.1f})".format(match.margin_per_hand, *match.margin_ci95)
    print(f"{title}: {won}, {margin}", flush=True)
    return match.win_rate


def hard(seed: int) -> None:
    earlier = release.shipped_policy()
    report("hard-network", "hard-network", load(earlier, endgame=0), games=6000, seed=seed)
    for rules in ("standard", "joker-deuce"):
        report(rules, "hard-shipped", load(earlier, rules), games=6000, rules=rules, seed=seed)


def expert(seed: int) -> None:
    report("expert", "expert", "hard-shipped", hands=3000, seed=seed)


def train(release_name: str, minutes: int, seed: int) -> None:
    """One release's default recipe on one thread, unless that run is there already."""
    out = RUNS / f"{release_name}-{minutes}-{seed}"
    if out.exists():
        return
    flags = ["--minutes", str(minutes), "--threads", "1", "--seed", str(seed), "--out", str(out)]
    variables = release.variables() if release_name == "earlier" else release.ONE_THREAD
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "spades_train", "train", *flags], env=os.environ | variables
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{out} failed")
    print(f"{out}: at most {usage.ru_maxrss // 1024} MB", flush=True)


def training(seed: int) -> None:
    """Two runs train at a time, on a core each. Both releases' five minutes run together, and meet the same machine."""
    release.variables()
    runs = [(name, 5, run) for run in TRAINING_SEEDS for name in ("earlier", "today")]
    runs += [("today", minutes, run) for minutes in (3, 1) for run in TRAINING_SEEDS]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda run: train(*run), runs))

    matches = [(f"today-{minutes}", "earlier-5") for minutes in (5, 3, 1)]
    matches += [("today-5", None), ("earlier-5", None)]
    for first, second in matches:
        win_rates = []
        for run in TRAINING_SEEDS:
            opponent = RUNS / f"{second}-{run}" if second else "hard-scripted"
            title = f"{first}-{run} against {opponent}"
            win_rates.append(report(title, RUNS / f"{first}-{run}", opponent, games=2000, seed=seed + run))
        print(f"mean: {statistics.mean(win_rates):.1%}", flush=True)


if __name__ == "__main__":
    {"hard": hard, "expert": expert, "training": training}[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 1000)
