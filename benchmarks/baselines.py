"""Trains every baseline for the same time on three seeds, and scores it beside the fixed bots.

python benchmarks/baselines.py [BOT ...] prints the table of docs/measurements/training.md, with a row for any bots of
your own, and redraws its chart. It goes on from whatever it has finished already.
"""

import argparse
import json
import statistics
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from spades_agents import evaluate
from spades_agents.arena.match import usable_cores
from spades_app.cli.training import tune_allocator
from spades_train import load_config, resume, train
from spades_train.run.comparison import compare_runs, draw_runs

ROOT = Path(__file__).parent.parent
RECIPES = {"default": ROOT / "configs" / "default.toml"} | {
    path.stem: path for path in sorted(ROOT.glob("configs/baselines/*.toml"))
}
FIXED = ("easy", "normal", "hard-scripted", "hard-shipped")
SEEDS = range(3)
TRACKS = ("ladder", "partners", "house_rules", "mistakes")


def scored(bot: str, result: Path) -> dict:
    if not result.exists():
        result.write_text(json.dumps(evaluate(bot, quick=True, workers=1).to_dict(), indent=2))
    return json.loads(result.read_text())


def trained(recipe: str, seed: int, minutes: float, out: Path) -> dict:
    tune_allocator()
    if (run := out / f"{recipe}-{seed}").exists():
        resume(run, minutes=minutes, progress=False)
    else:
        settings = {"minutes": minutes, "seed": seed, "threads": 1, "evaluation_seconds": 10.0 * minutes}
        train(load_config(RECIPES[recipe]).changed(**settings), run, progress=False)
    return scored(str(run), run / "evaluation.json")


def row(name: str, results: list[dict], hands: str = "") -> str:
    """Several seeds show their mean, worst and best, and one bot its 95% interval."""
    cells = []
    for track in TRACKS:
        found = [result["tracks"][track] for result in results]
        scores = [one["score"] for one in found if one]
        low, high = found[0]["ci95"] if len(scores) == 1 else (min(scores, default=0), max(scores, default=0))
        cells.append(f"{statistics.mean(scores):.1%} ({100 * low:.1f}-{100 * high:.1f})" if scores else "")
    return f"| {' | '.join([f'`{name}`', hands, *cells])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bots", nargs="*")
    parser.add_argument("--minutes", type=float, default=1.5, help="for each run, on one core")
    parser.add_argument("--out", type=Path, default="runs/baselines")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(usable_cores()) as pool:
        runs = {
            (name, seed): pool.submit(trained, name, seed, args.minutes, args.out) for seed in SEEDS for name in RECIPES
        }
        fixed = {name: pool.submit(scored, name, args.out / f"{name}.json") for name in FIXED}
    print(f"| bot | hands | {' | '.join(TRACKS)} |\n{'|---' * (2 + len(TRACKS))}|")
    groups = {}
    for name in RECIPES:
        (groups[name],) = compare_runs([str(args.out / f"{name}-{seed}") for seed in SEEDS], 1000, 1000).groups.values()
        hands = round(statistics.mean(run.hands for run in groups[name]), -3)
        print(row(name, [runs[name, seed].result() for seed in SEEDS], f"{hands:,.0f}"))
    for name in FIXED:
        print(row(name, [fixed[name].result()]))
    for name in args.bots:
        print(row(name, [evaluate(name, quick=True).to_dict()]))
    groups |= compare_runs(["hard-shipped", "normal"], 1000, 1000).groups
    draw_runs(groups, ROOT / "docs" / "images" / "baselines.png")


if __name__ == "__main__":
    main()
