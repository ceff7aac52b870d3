"""`spades evaluate` and `spades exploit`."""

import contextlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spades_agents import nash_conv
from spades_agents.evaluation.suite import Evaluation, evaluate
from spades_app.cli.arena import (
    ILLEGAL_EFFECTS,
    concurrency_option,
    describe_match,
    illegal_option,
    span,
    timeout_option,
    verdict,
)
from spades_app.cli.options import check_plot, citation, in_columns, refuse_unused
from spades_app.cli.training import new_folder, tune_allocator

if TYPE_CHECKING:
    from spades_train.exploiting import Exploit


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
@click.option("--workers", type=int, help="Threads. Default: one a core. With your own bot: one.")
@timeout_option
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


def describe_exploit(result: "Exploit") -> str:
    """The whole report of an exploiter, for a terminal."""
    gain = result.gain
    margin_gain = f"{gain.margin_per_hand:+.1f} points a hand"
    if gain.margin_ci95:
        margin_gain += f" ({span(gain.margin_ci95, '+.1f')})"
    stopped_early = ", stopped early," if result.run.stopped else ""
    trial = f"{result.trial.win_rate:+.1%} of the games ({span(result.trial.ci95, '+.1%')})"
    choice = "so it is the exploiter" if result.kept_training else "so the start stays the exploiter"
    least_win_rate = max(result.trained.ci95[0], result.untrained.ci95[0])
    lines = [
        describe_match(result.trained),
        "",
        f"before training, {verdict(result.untrained)}",
        f"gain on the same deals: {gain.win_rate:+.1%} of the games ({span(gain.ci95, '+.1%')}), {margin_gain}",
        f"{result.run.hands:,} hands of training{stopped_early} made {result.run.policy}",
        f"in a trial on other deals that policy gained {trial}, {choice}",
        f"a best response wins at least {least_win_rate:.1%}; a longer run or another method may find more",
    ]
    return "\n".join(lines)


@click.command("exploit")
@click.argument("bot")
@click.option("--exact", is_flag=True, help="Train nothing, and work out nash_conv. It needs a game such as tiny.")
@click.option("--init", help="The policy to start from. Default: the bot's own, or else hard-shipped.")
@click.option("--minutes", type=float, help="Of training. Default: 5.")
@click.option("--updates", type=int, help="In place of minutes. Such a run repeats from its seed.")
@click.option("--games", type=int, default=2000, show_default=True, help="In each of the four matches.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--rules", help="A preset or a rules file. Default: standard, or tiny with --exact.")
@click.option("--threads", type=int)
@click.option("--out", type=click.Path(path_type=Path), help="The exploiter's run. Default: a new folder in runs/.")
@click.option("--json", "as_json", is_flag=True)
def exploit_bot(bot: str, exact: bool, rules: str | None, out: Path | None, as_json: bool, **training: Any) -> None:
    """Train a best response to a bot, or work one out exactly, and report what it gains."""
    if exact:
        refuse_unused("with --exact, which trains nothing and plays no match", "out", *training)
        distance = nash_conv(bot, rules="tiny" if rules is None else rules)
        click.echo(json.dumps(distance.to_dict(), indent=2) if as_json else str(distance))
        return

    from spades_train.exploiting import exploit  # This loads torch.

    tune_allocator()
    with contextlib.nullcontext(out) if out else new_folder() as folder:
        result = exploit(bot, folder, rules=rules, **training)
    click.echo(json.dumps(result.to_dict(), indent=2) if as_json else describe_exploit(result))
