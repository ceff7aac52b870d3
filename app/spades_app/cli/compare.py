"""`spades compare`."""

import json
import statistics
from dataclasses import asdict

import click

from spades_app.cli.options import check_plot, citation, columns, expanded


@click.command()
@click.argument("runs", metavar="RUN ...", nargs=-1, required=True)
@click.option("--games", type=int, default=2000, show_default=True, help="For each final policy.")
@click.option("--seed", type=int, default=1000, show_default=True, help="Of those games.")
@click.option("--plot", metavar="FILE.png", help="Draw strength against hands and against time.")
@click.option("--json", "as_json", is_flag=True)
def compare(runs: tuple[str, ...], games: int, seed: int, plot: str | None, as_json: bool) -> None:
    """Compare training runs, and any other bots. Runs that differ only in their seed are grouped."""
    from spades_train.run.comparison import OPPONENT, compare_runs, draw_runs

    check_plot(plot)
    groups = (result := compare_runs(expanded(runs), games, seed)).groups
    rows = [["", "runs", "hands", "minutes", "won", "spread"]]
    for name, group in groups.items():
        rates = [run.win_rate for run in group]
        hands, minutes = (
            "-" if group[0].seed is None else format(statistics.mean(getattr(run, part) for run in group), form)
            for part, form in (("hands", ",.0f"), ("minutes", ".1f"))
        )
        spread = f"{min(rates):.1%} to {max(rates):.1%}" if len(group) > 1 else "-"
        rows.append([name, str(len(group)), hands, minutes, f"{statistics.mean(rates):.1%}", spread])
    text = f"{columns(rows)}\n\nmeans over seeds, and the worst and best; {games:,} games a run against {OPPONENT}"
    click.echo(json.dumps(asdict(result), indent=2) if as_json else f"{text}\n{citation(result)}")
    if plot:
        draw_runs(groups, plot)
