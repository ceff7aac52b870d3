"""Trains each baseline for the same number of updates from several seeds, and scores it beside the fixed bots.

python benchmarks/baselines.py [BOT ...] prints the table of docs/measurements/training.md, with rows for any runs or
bots of your own. Runs that differ only in their seed make one row. It goes on from whatever it has finished already.
"""

import argparse
import hashlib
import json
import os
import statistics
from collections.abc import Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from spades_agents import evaluate, load, nash_conv
from spades_agents.arena.intervals import Interval
from spades_agents.arena.match import usable_cores
from spades_agents.bots.description import Description
from spades_app.cli.options import check_plot, expand_patterns
from spades_app.cli.training import tune_allocator
from spades_env import Rules, SpadesError
from spades_env.errors import whole_number
from spades_env.files import write_file
from spades_train import Config, load_config, resume, train
from spades_train.run.comparison import compare_runs, draw_runs
from spades_train.run.grouping import ALL_RUNS, Entrant, group_runs
from spades_train.run.intervals import mean_over_seeds
from spades_train.run.run_folder import RunFolder

CONFIGS = Path(__file__).parent.parent / "configs"
RECIPES = {path.stem: path for path in [CONFIGS / "default.toml", *sorted(CONFIGS.glob("baselines/*.toml"))]}
UPDATES = 150
EVALUATIONS = 10
"""The points of each curve in the chart."""
EVALUATION_GAMES = 100
CHART_GAMES = 1000
CHART_SEED = 1000
SCORES_FILE = "scores.json"

Scores = dict[str, dict]
"""For each column that a bot has a figure in, its `score`, and its `ci95` if it was sampled."""


class Suite:
    """The table for the standard game, whose columns are the tracks of the quick suite."""

    rules = "standard"
    settings = ()
    columns = ("ladder", "partners", "house_rules", "mistakes")
    fixed_bots = ("easy", "normal", "hard-scripted", "hard-shipped")
    number_format = ".1%"
    highest_score = 1.0

    def scores(self, bot: str) -> Scores:
        tracks = evaluate(bot, quick=True, workers=1).tracks
        return {name: {"score": track.score, "ci95": track.ci95} for name, track in tracks.items() if track}


class Exact:
    """The table for `tiny`, whose columns are the distances from equilibrium of a bot and of its mixed strategy."""

    rules = "tiny"
    settings = ("reward.win_share=0",)  # NashConv counts the margin, so the recipes play for that.
    columns = ("nash_conv", "at temperature 1")
    fixed_bots = ("random", "easy", "normal", "hard-scripted")
    number_format = ".2f"
    highest_score = float("inf")

    def scores(self, bot: str) -> Scores:
        players = {"nash_conv": bot}
        description = Description.parse(bot)
        if description.takes("temperature"):
            players["at temperature 1"] = description.changed(temperature=1.0).load(Rules.load(self.rules))
        return {column: {"score": nash_conv(player, rules=self.rules).value} for column, player in players.items()}


Table = Suite | Exact


class Result(NamedTuple):
    """One run's scores. A bot that is not a run has no seed and no hands."""

    scores: Scores
    seed: int | None = None
    hands: int | None = None


def digest(settings: dict) -> str:
    """A part of a file's name, so that what was stored for other settings is never taken for these."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]


def stored_scores(table: Table, bot: str, path: Path) -> Scores:
    if not path.exists():
        write_file(path, json.dumps(table.scores(bot), indent=2).encode())
    return json.loads(path.read_bytes())


class Baseline(NamedTuple):
    """One seed of a recipe."""

    config: Config
    folder: Path

    @property
    def is_finished(self) -> bool:
        return (self.folder / SCORES_FILE).exists()

    def result(self, table: Table) -> Result:
        """Trains and scores it, as far as that has not been done."""
        run = RunFolder(self.folder)
        if not self.is_finished:
            tune_allocator()
            if run.has_recipe():
                resume(self.folder, progress=False)
            else:
                train(self.config, self.folder, progress=False)
        scores = stored_scores(table, str(self.folder), self.folder / SCORES_FILE)
        return Result(scores, self.config.seed, run.latest().hands)


def baselines_of(recipe: str, table: Table, args: argparse.Namespace) -> list[Baseline]:
    if args.minutes is None:
        budget = {"updates": args.updates, "evaluation_updates": max(args.updates // EVALUATIONS, 1)}
    else:
        budget = {"minutes": args.minutes, "evaluation_seconds": 60 * args.minutes / EVALUATIONS}
    # By default the threads and the precision follow the machine, and both change the weights.
    config = load_config(RECIPES[recipe]).changed(threads=1, precision="float32")
    config = config.changed(rules=table.rules, evaluation_games=EVALUATION_GAMES, **budget)
    config = config.with_settings(table.settings)
    folder = args.out / f"{recipe}-{digest(config.given())}"
    return [Baseline(config.changed(seed=seed), folder / f"seed-{seed}") for seed in range(args.seeds)]


def result_of_entrant(table: Table, entrant: Entrant) -> Result:
    scores = table.scores(entrant.name)
    run = entrant.run
    return Result(scores, run.config.seed, run.earlier_hands + run.hands) if run else Result(scores)


def cell(table: Table, column: str, results: Sequence[Result]) -> str:
    """Runs show their mean with its interval over seeds. Any other bot shows the interval of its own games."""
    if not all(column in result.scores for result in results):
        return ""
    figures = [(result.seed, result.scores[column]["score"]) for result in results]
    over_seeds = mean_over_seeds(figures, table.highest_score)
    is_run = results[0].seed is not None
    interval: Interval | None = over_seeds.ci95 if is_run else results[0].scores[column].get("ci95")
    text = format(over_seeds.mean, table.number_format)
    if interval:
        low, high = (format(end, table.number_format).removesuffix("%") for end in interval)
        text += f" ({low}-{high})"
    return text


def print_cells(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_row(table: Table, name: str, results: Sequence[Result]) -> None:
    counts = ["", ""]
    if results[0].seed is not None:
        seeds = {result.seed for result in results}
        counts = [str(len(seeds)), f"{statistics.mean(result.hands for result in results):,.0f}"]
    print_cells([f"`{name}`", *counts, *(cell(table, column, results) for column in table.columns)])


def users_rows(names: Sequence[str], table: Table) -> dict[str, list[Entrant]]:
    """The user's bots by row. One that cannot play the table's rules is refused now, and not after the training."""
    names = expand_patterns(names)
    for name in names:
        load(name, table.rules).close()
    rows = {}
    for group, entrants in group_runs(names).items():
        if group.startswith(ALL_RUNS):
            paths = [str(entrant.run.folder.path) for entrant in entrants]
            beginning = os.path.commonprefix(paths)  # noqa: RUF071  It is for a label, such as runs/mine-*.
            group = group.replace(ALL_RUNS, beginning + ("*" if len(paths) > 1 else ""))
        rows[group] = entrants
    return rows


def print_table(table: Table, recipes: dict[str, list[Baseline]], args: argparse.Namespace, pool: Executor) -> None:
    """Prints each row as soon as it and those above it are finished."""
    users_bots = users_rows(args.bots, table)
    jobs = {name: [pool.submit(baseline.result, table) for baseline in seeds] for name, seeds in recipes.items()}
    users_jobs = {
        name: [pool.submit(result_of_entrant, table, entrant) for entrant in entrants]
        for name, entrants in users_bots.items()
    }
    fixed_jobs = {}
    for name in table.fixed_bots:
        path = args.out / f"{name}-{table.rules}-{digest(load(name, table.rules).identity())}.json"
        if path.exists() or not args.finished:
            fixed_jobs[name] = pool.submit(stored_scores, table, name, path)

    heading = ["bot", "seeds", "hands", *table.columns]
    print_cells(heading)
    print_cells(["---"] * len(heading))
    for name, seed_jobs in [*jobs.items(), *users_jobs.items()]:
        print_row(table, name, [job.result() for job in seed_jobs])
    for name, job in fixed_jobs.items():
        print_row(table, name, [Result(job.result())])


def draw_chart(table: Table, recipes: dict[str, list[Baseline]], path: str) -> None:
    groups = {}
    for name, seeds in recipes.items():
        folders = [str(baseline.folder) for baseline in seeds]
        (groups[name],) = compare_runs(folders, CHART_GAMES, CHART_SEED).groups.values()
    if isinstance(table, Suite):
        groups |= compare_runs(["hard-shipped", "normal"], CHART_GAMES, CHART_SEED).groups
    draw_runs(groups, path)


def run(args: argparse.Namespace) -> None:
    table = Exact() if args.exact else Suite()
    whole_number("seeds", args.seeds, 1, 1000)
    workers = whole_number("workers", args.workers, 1, 1024)
    check_plot(args.plot)
    recipes = {}
    for name in args.recipes:
        seeds = [baseline for baseline in baselines_of(name, table, args) if baseline.is_finished or not args.finished]
        if seeds:
            recipes[name] = seeds

    pool = ProcessPoolExecutor(workers)
    try:
        print_table(table, recipes, args, pool)
    finally:
        pool.shutdown(cancel_futures=True)
    if args.plot:
        draw_chart(table, recipes, args.plot)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bots", nargs="*", metavar="BOT", help="your own runs or bots")
    parser.add_argument("--recipes", nargs="*", choices=RECIPES, default=list(RECIPES), help="default: all")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--updates", type=int, default=UPDATES, help="for each run (default: %(default)s)")
    budget.add_argument("--minutes", type=float, help="for each run, on one core; such rows do not repeat")
    parser.add_argument("--seeds", type=int, default=3, help="of each recipe (default: %(default)s)")
    parser.add_argument("--exact", action="store_true", help="train on tiny, and give nash_conv")
    parser.add_argument("--finished", action="store_true", help="train nothing, and print what is finished")
    parser.add_argument("--workers", type=int, default=usable_cores(), help="processes (default: one a core)")
    parser.add_argument("--plot", metavar="FILE.png", help="draw the recipes' learning curves")
    parser.add_argument("--out", type=Path, default="runs/baselines")
    try:
        run(parser.parse_args())
    except SpadesError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
