"""`spades evaluate` and `spades exploit`."""

import contextlib
import json
from pathlib import Path
from typing import Any

import click

from spades_agents.evaluation.suite import Evaluation, evaluate
from spades_app.cli.arena import ILLEGAL_EFFECTS, concurrency_option, describe_match, illegal_option, span, verdict
from spades_app.cli.options import check_plot, citation, in_columns
from spades_app.cli.training import new_folder, tune_allocator


def describe_evaluation(result: Evaluation) -> str:
    """The whole report of an evaluation, for a terminal: each track, with its rows under it."""
    rows = [[result.bot, "score", "95% interval", "games or positions", "points a hand"]]
    for name, track in result.tracks.items():
        if track is None:
            rows.append([name, "-", "cannot play its rules", "", ""])
            continue
        rows.append([name, f"{track.score:.1%}", span(track.ci95, ".1%"), "", ""])
        for row in track.rows:
            margin = "" if row.margin_per_hand is None else f"{row.margin_per_hand:+.1f}"
            rows.append([f"  {row.name}", f"{row.score:.1%}", span(row.ci95, ".1%"), f"{row.count:,}", margin])
    suite = f"{result.suite}, quick" if result.quick else result.suite
    if result.illegal != "raise":
        suite += f"; illegal moves {result.illegal_moves:,}, {ILLEGAL_EFFECTS[result.illegal]}"
    return f"{in_columns(rows)}\n\n{suite}\n{citation(result)}"


@click.command("evaluate")
@click.argument("bot")
@click.option("--quick", is_flag=True, help="Play a tenth of the suite.")
@click.option("--workers", type=int, help="Threads. Default: one a core.")
@illegal_option
@concurrency_option
@click.option("--plot", metavar="FILE.png", help="Draw every row.")
@click.option("--json", "as_json", is_flag=True)
def evaluate_bot(bot: str, quick: bool, plot: str | None, as_json: bool, **options: Any) -> None:
    """Score a bot on the fixed suite."""
    check_plot(plot)
    result = evaluate(bot, quick, progress=True, **options)
    click.echo(json.dumps(result.to_dict(), indent=2) if as_json else describe_evaluation(result))
    if plot:
        result.plot(plot)


@click.command("exploit")
@click.argument("bot")
@click.option("--minutes", type=float, help="Of training. Default: 5.")
@click.option("--updates", type=int, help="In place of minutes. Such a run repeats from its seed.")
@click.option("--games", type=int, default=2000, show_default=True, help="In the match that follows.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--rules", help="A preset or a rules file.")
@click.option("--threads", type=int)
@click.option("--out", type=click.Path(path_type=Path), help="The exploiter's run. Default: a new folder in runs/.")
@click.option("--json", "as_json", is_flag=True)
def exploit_bot(bot: str, out: Path | None, as_json: bool, **options: Any) -> None:
    """Train a best response to a bot, and report what it wins."""
    from spades_train.exploiting import exploit  # This loads torch.

    tune_allocator()
    with contextlib.nullcontext(out) if out else new_folder() as folder:
        result = exploit(bot, folder, **options)
    if as_json:
        click.echo(json.dumps(result.to_dict(), indent=2))
        return
    stopped_early = ", stopped early," if result.run.stopped else ""
    least_win_rate, _ = result.trained.ci95
    click.echo(describe_match(result.trained))
    click.echo(f"\nbefore training, {verdict(result.untrained)}")
    click.echo(f"{result.run.hands:,} hands of training{stopped_early} made {result.run.policy}")
    click.echo(f"a best response wins at least {least_win_rate:.1%}; a longer run or another method may find more")
