"""`spades arena`."""

import json
import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from spades_app.cli.options import check_plot, citation, columns, expanded, named_rules, refuse_unused
from spades_env import SpadesError
from spades_env.records.file import record_writer

if TYPE_CHECKING:
    from spades_agents import MatchResult, Tournament

_STYLE_ROWS = {
    "mean_bid": ("mean bid", ".2f"),
    "set_rate": ("set", ".1%"),
    "nil_rate": ("nil bid", ".1%"),
    "nil_success": ("nil made", ".1%"),
    "blind_nil_rate": ("blind nil bid", ".1%"),
    "blind_nil_success": ("blind nil made", ".1%"),
    "bags_per_hand": ("bags a hand", ".2f"),
    "tricks_per_hand": ("tricks a seat", ".2f"),
}


def verdict(match: "MatchResult") -> str:
    chance = f"; chance {match.chance_win_rate:.1%}" if match.chance_win_rate != 0.5 else ""
    interval = " ({:+.1f} to {:+.1f})".format(*match.margin_ci95) if match.margin_ci95 else ""
    return (
        "{} against {}: ".format(*match.entrants)
        + f"won {match.win_rate:.1%} ({match.ci95[0]:.1%} to {match.ci95[1]:.1%}{chance}), "
        + f"{match.margin_per_hand:+.1f} points a hand{interval}"
    )


def _footer(matches: list["MatchResult"]) -> str:
    first, truncated = matches[0], sum(match.truncated for match in matches)
    cut = f"{truncated:,} truncated" + " and given to the team ahead" * bool(truncated)
    return f"{first.games:,} {first.unit} a match, {first.rules} rules, {cut}; intervals are 95%"


def describe_match(match: "MatchResult") -> str:
    # A mixed team has a column for each member too.
    styles = [
        column
        for entrant, style, members in zip(match.entrants, match.styles, match.seats, strict=True)
        for column in [(entrant, style), *(members.items() if len(members) > 1 else ())]
    ]
    rows = [
        [label, *("-" if (value := getattr(style, name)) is None else format(value, form) for _, style in styles)]
        for name, (label, form) in _STYLE_ROWS.items()
    ]
    return "\n".join(
        [
            verdict(match),
            "",
            columns([["", *(name for name, _ in styles)], *rows]),
            "",
            _footer([match]),
            citation(match),
        ]
    )


def describe_tournament(tournament: "Tournament") -> str:
    order = sorted(range(len(tournament.entrants)), key=lambda index: -tournament.ratings[index])

    def grid(rates: list[list[float | None]], word: str) -> list[list[str]]:
        rows = [["", *(f"{word} {place}" for place in range(1, len(order) + 1))]]
        for place, index in enumerate(order, 1):
            cells = ("-" if (rate := rates[index][other]) is None else f"{rate:.1%}" for other in order)
            rows.append([f"{place} {tournament.entrants[index]}", *cells])
        return rows

    ratings = [["rating", "interval"]]
    ratings += [
        [
            f"{tournament.ratings[i]:+.0f}",
            "{:+.0f} to {:+.0f}".format(*ends) if (ends := tournament.rating_ci95[i]) else "none",
        ]
        for i in order
    ]
    parts = [
        columns(
            [[row[0], *rating, *row[1:]] for row, rating in zip(grid(tournament.win_rates, "vs"), ratings, strict=True)]
        )
    ]
    if tournament.cross_play:
        opponent = tournament.cross_matches[0].entrants[1]
        parts.append(f"as partners, against {opponent}:\n" + columns(grid(tournament.cross_play, "with")))
    matches = tournament.matches + tournament.cross_matches
    return "\n\n".join([*parts, "\n".join(map(verdict, matches)), f"{_footer(matches)}\n{citation(tournament)}"])


@click.command()
@click.argument("entrants", metavar="A B [C ...]", nargs=-1)
@click.option("--games", type=int, help="Whole games in each match. Default: 1000.")
@click.option("--hands", type=int, help="Single hands in each match, in place of games.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option(
    "--rules", default="standard", show_default=True, help="A preset, a rules file, or a run whose rules to take."
)
@click.option("--max-hands", type=int, help="Give a game to the team ahead after this many. Default: play it out.")
@click.option("--workers", type=int, help="Threads. Default: one a core.")
@click.option("--timeout", type=float, default=60.0, show_default=True, help="Seconds that your own bot may take.")
@click.option("--record", metavar="FILE.jsonl", help="Save every game to a new file.")
@click.option("--distinct", is_flag=True, help="Give every game its own deal, as for a dataset.")
@click.option("--cross-play", metavar="BOT", help="Also play each two entrants as partners against this bot.")
@click.option("--plot", metavar="FILE.png", help="Draw the ratings and tables.")
@click.option("--per-deal", is_flag=True, help="Add the outcome of each deal to the JSON.")
@click.option("--json", "as_json", is_flag=True)
def arena(
    entrants: tuple[str, ...],
    record: str | None,
    cross_play: str | None,
    plot: str | None,
    per_deal: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Play bots against each other on duplicate deals. A+B is a mixed team, and A@key=value has settings."""
    from spades_agents import play_match, play_tournament

    if options["hands"] is not None:
        refuse_unused("with --hands", "max_hands")
    if not as_json:
        refuse_unused("without --json", "per_deal")
    if plot and record and os.path.abspath(plot) == os.path.abspath(record):
        raise SpadesError("--plot and --record name the same file")
    check_plot(plot)
    entrants, options["rules"] = tuple(expanded(entrants)), named_rules(options["rules"])
    with ExitStack() as stack:
        options |= {"progress": True, "record": stack.enter_context(record_writer(record)) if record else None}
        if len(entrants) == 2 and not (cross_play or plot):
            match = play_match(entrants[0], entrants[1], **options)
            click.echo(json.dumps(match.to_dict(per_deal), indent=2) if as_json else describe_match(match))
        else:
            table = play_tournament(entrants, cross_play=cross_play, **options)
            click.echo(json.dumps(table.to_dict(per_deal), indent=2) if as_json else describe_tournament(table))
            if plot:
                table.plot(plot)
