"""`spades compare`."""

import json
import statistics
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from spades_app.cli.options import check_plot, citation, expand_patterns, in_columns

if TYPE_CHECKING:
    from spades_train.run.comparison import Comparison, RunResult


@click.command()
@click.argument("runs", metavar="RUN ...", nargs=-1, required=True)
@click.option("--games", type=int, default=2000, show_default=True, help="For each final policy.")
@click.option("--seed", type=int, default=1000, show_default=True, help="Of those games.")
@click.option("--plot", metavar="FILE.png", help="Draw strength against hands and against time.")
@click.option("--json", "as_json", is_flag=True)
def compare(runs: tuple[str, ...], games: int, seed: int, plot: str | None, as_json: bool) -> None:
    """Compare training runs, and any other bots. Runs that differ only in their seed are grouped."""
    from spades_train.run.comparison import OPPONENT, compare_runs, draw_runs  # This imports torch.

    check_plot(plot)
    comparison = compare_runs(expand_patterns(runs), games, seed)
    if as_json:
        click.echo(json.dumps(asdict(comparison), indent=2))
    else:
        click.echo(_describe(comparison, OPPONENT))
    if plot:
        draw_runs(comparison.groups, plot)


def _describe(comparison: "Comparison", opponent: str) -> str:
    heading = ["", "runs", "hands", "minutes", "won", "spread"]
    rows = [_row(name, runs) for name, runs in comparison.groups.items()]
    caption = f"means over seeds, and the worst and best; {comparison.games:,} games a run against {opponent}"
    return f"{in_columns([heading, *rows])}\n\n{caption}\n{citation(comparison)}"


def _row(name: str, runs: list["RunResult"]) -> list[str]:
    hands = _mean([run.hands for run in runs if run.hands is not None], ",.0f")
    minutes = _mean([run.minutes for run in runs if run.minutes is not None], ".1f")
    win_rates = [run.win_rate for run in runs]
    spread = f"{min(win_rates):.1%} to {max(win_rates):.1%}" if len(runs) > 1 else "-"
    return [name, str(len(runs)), hands, minutes, _mean(win_rates, ".1%"), spread]


def _mean(values: list[float], number_format: str) -> str:
    """A dash where there are no values, as for a bot that is not a run."""
    return format(statistics.mean(values), number_format) if values else "-"
