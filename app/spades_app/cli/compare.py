"""`spades compare`."""

import json
import statistics
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from spades_app.cli.arena import span
from spades_app.cli.options import check_plot, citation, expand_patterns, in_columns

if TYPE_CHECKING:
    from spades_train.run.comparison import Comparison, GroupMeans, RunResult
    from spades_train.run.intervals import SeedMean


@click.command()
@click.argument("runs", metavar="RUN ...", nargs=-1, required=True)
@click.option("--games", type=int, default=2000, show_default=True, help="For each final policy.")
@click.option("--seed", type=int, default=1000, show_default=True, help="Of those games.")
@click.option("--exact", is_flag=True, help="Also give nash_conv, for runs on a small game such as tiny.")
@click.option("--plot", metavar="FILE.png", help="Draw strength against hands and against time.")
@click.option("--json", "as_json", is_flag=True)
def compare(runs: tuple[str, ...], games: int, seed: int, exact: bool, plot: str | None, as_json: bool) -> None:
    """Compare training runs, and any other bots. Runs that differ only in their seed are grouped."""
    from spades_train.run.comparison import OPPONENT, compare_runs, draw_runs  # This imports torch.

    check_plot(plot)
    comparison = compare_runs(expand_patterns(runs), games, seed, exact)
    if as_json:
        click.echo(json.dumps(asdict(comparison), indent=2))
    else:
        click.echo(_describe(comparison, OPPONENT, exact))
    if plot:
        draw_runs(comparison.groups, plot)


def _describe(comparison: "Comparison", opponent: str, exact: bool) -> str:
    heading = ["", "runs", "hands", "minutes", "won", "95% interval", "spread"]
    captions = [
        f"{comparison.games:,} games a run against {opponent}; the spread is from the worst run to the best",
        "means over seeds, with Student's t intervals, which need two seeds or more",
    ]
    if exact:
        heading += ["nash_conv", "95% interval"]
        captions.append("nash_conv is in points a hand; a run plays its best moves unless named as RUN@temperature=1")
    rows = [_row(name, runs, comparison.means[name]) for name, runs in comparison.groups.items()]
    return "\n".join([in_columns([heading, *rows]), "", *captions, citation(comparison)])


def _row(name: str, runs: list["RunResult"], means: "GroupMeans") -> list[str]:
    hands = _mean([run.hands for run in runs if run.hands is not None], ",.0f")
    minutes = _mean([run.minutes for run in runs if run.minutes is not None], ".1f")
    win_rates = [run.win_rate for run in runs]
    spread = span((min(win_rates), max(win_rates)), ".1%") if len(runs) > 1 else "-"
    cells = [name, str(len(runs)), hands, minutes, *_with_interval(means.win_rate, ".1%"), spread]
    if means.nash_conv:
        cells += _with_interval(means.nash_conv, ".3f")
    return cells


def _with_interval(figure: "SeedMean", number_format: str) -> list[str]:
    return [format(figure.mean, number_format), span(figure.ci95, number_format) if figure.ci95 else "-"]


def _mean(values: list[float], number_format: str) -> str:
    """A dash where there are no values, as for a bot that is not a run."""
    return format(statistics.mean(values), number_format) if values else "-"
