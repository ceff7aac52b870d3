"""`spades arena`: plays a match or a tournament, and prints its report as text or as JSON."""

import json
import os
from contextlib import ExitStack
from typing import Any

import click

from spades_agents import MatchResult, Tournament, play_match, play_tournament
from spades_agents.arena.intervals import Interval
from spades_app.cli.options import check_plot, citation, expand_patterns, in_columns, named_rules, refuse_unused
from spades_env import SpadesError
from spades_env.records.file import record_writer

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
"""For each field of a `Style`, its label and its format."""
ILLEGAL_EFFECTS = {"random": "each replaced by a random legal move", "forfeit": "each forfeiting its game"}

illegal_option = click.option(
    "--illegal",
    default="raise",
    show_default=True,
    metavar="raise|random|forfeit",
    help="Whether an illegal answer stops the match, is replaced at random, or loses that game.",
)
timeout_option = click.option(
    "--timeout", type=float, default=60.0, show_default=True, help="Seconds that your own bot may take."
)
concurrency_option = click.option(
    "--concurrency", type=int, help="How many games your own bot is asked about at once. Default: 1."
)


def _cell(value: float | None, number_format: str) -> str:
    return "-" if value is None else format(value, number_format)


def span(interval: Interval, number_format: str) -> str:
    """An interval as text, such as `48.0% to 52.0%`."""
    low, high = interval
    return f"{low:{number_format}} to {high:{number_format}}"


def verdict(match: MatchResult) -> str:
    """A match in one line: the win rate and the margin, with their intervals."""
    first, second = match.entrants
    win_interval = span(match.ci95, ".1%")
    if match.chance_win_rate != 0.5:
        win_interval += f"; chance {match.chance_win_rate:.1%}"
    margin = f"{match.margin_per_hand:+.1f} points a hand" if match.hands else "no hand was scored"
    if match.margin_ci95:
        margin += f" ({span(match.margin_ci95, '+.1f')})"
    line = f"{first} against {second}: won {match.win_rate:.1%} ({win_interval}), {margin}"
    if match.illegal == "raise":
        return line
    by_first, by_second = match.illegal_moves
    return f"{line}; illegal moves {by_first:,} and {by_second:,}, {ILLEGAL_EFFECTS[match.illegal]}"


def _footer(matches: list[MatchResult]) -> str:
    first = matches[0]  # All have the same length and rules.
    truncated = sum(match.truncated for match in matches)
    truncation = f"{truncated:,} truncated and given to the team ahead" if truncated else "0 truncated"
    return f"{first.games:,} {first.unit} a match, {first.rules} rules, {truncation}; intervals are 95%"


def _describe_styles(match: MatchResult) -> str:
    """A column for each entrant, and for each member of a mixed team."""
    names = []
    styles = []
    for entrant, style, member_styles in zip(match.entrants, match.styles, match.seats, strict=True):
        names.append(entrant)
        styles.append(style)
        if len(member_styles) > 1:
            names.extend(member_styles.keys())
            styles.extend(member_styles.values())
    rows = [["", *names]]
    for field, (label, number_format) in _STYLE_ROWS.items():
        rows.append([label, *(_cell(getattr(style, field), number_format) for style in styles)])
    return in_columns(rows)


def describe_match(match: MatchResult) -> str:
    """The whole report of a match, for a terminal."""
    return f"{verdict(match)}\n\n{_describe_styles(match)}\n\n{_footer([match])}\n{citation(match)}"


def _win_rate_rows(names: list[str], rates: list[list[float | None]], order: list[int], word: str) -> list[list[str]]:
    """A heading, and then a row for each entrant in `order`. Columns are headed `word` and a place, as in "vs 2"."""
    rows = [["", *(f"{word} {place}" for place in range(1, len(order) + 1))]]
    for place, entrant in enumerate(order, 1):
        cells = [_cell(rates[entrant][other], ".1%") for other in order]
        rows.append([f"{place} {names[entrant]}", *cells])
    return rows


def _describe_standings(tournament: Tournament, order: list[int]) -> str:
    """The win rates, with each entrant's rating after its name."""
    heading, *rows = _win_rate_rows(tournament.entrants, tournament.win_rates, order, "vs")
    standings = [["", "rating", "interval", *heading[1:]]]
    for entrant, (name, *win_rates) in zip(order, rows, strict=True):
        interval = tournament.rating_ci95[entrant]
        rating = f"{tournament.ratings[entrant]:+.0f}"
        standings.append([name, rating, span(interval, "+.0f") if interval else "none", *win_rates])
    return in_columns(standings)


def describe_tournament(tournament: Tournament) -> str:
    """The whole report of a tournament, for a terminal, with the best entrant first."""
    order = sorted(range(len(tournament.entrants)), key=lambda entrant: -tournament.ratings[entrant])
    paragraphs = [_describe_standings(tournament, order)]
    if tournament.cross_play:
        opponent = tournament.cross_matches[0].entrants[1]
        rows = _win_rate_rows(tournament.entrants, tournament.cross_play, order, "with")
        paragraphs.append(f"as partners, against {opponent}:\n{in_columns(rows)}")
    matches = tournament.matches + tournament.cross_matches
    paragraphs.append("\n".join(verdict(match) for match in matches))
    paragraphs.append(f"{_footer(matches)}\n{citation(tournament)}")
    return "\n\n".join(paragraphs)


@click.command()
@click.argument("entrants", metavar="A B [C ...]", nargs=-1)
@click.option("--games", type=int, help="Whole games in each match. Default: 1000.")
@click.option("--hands", type=int, help="Single hands in each match, in place of games.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option(
    "--rules", default="standard", show_default=True, help="A preset, a rules file, or a run whose rules to take."
)
@click.option("--max-hands", type=int, help="Give a game to the team ahead after this many. Default: play it out.")
@click.option("--workers", type=int, help="Threads. Default: one a core. With --record or your own bot: one.")
@timeout_option
@illegal_option
@concurrency_option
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
    if options["hands"] is not None:
        refuse_unused("with --hands", "max_hands")
    if not as_json:
        refuse_unused("without --json", "per_deal")
    if plot and record and os.path.abspath(plot) == os.path.abspath(record):
        raise SpadesError("--plot and --record name the same file")
    check_plot(plot)
    names = expand_patterns(entrants)
    options["rules"] = named_rules(options["rules"])
    options["progress"] = True
    with ExitStack() as stack:
        if record:
            options["record"] = stack.enter_context(record_writer(record))
        if len(names) == 2 and not (cross_play or plot):
            match = play_match(names[0], names[1], **options)
            click.echo(json.dumps(match.to_dict(per_deal), indent=2) if as_json else describe_match(match))
            return
        tournament = play_tournament(names, cross_play=cross_play, **options)
        click.echo(json.dumps(tournament.to_dict(per_deal), indent=2) if as_json else describe_tournament(tournament))
        if plot:
            tournament.plot(plot)
