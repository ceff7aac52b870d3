"""`spades replay`."""

import itertools
import json
import sys
from types import SimpleNamespace
from typing import Any

import click

from spades_agents.advice.coach import Mistake
from spades_agents.advice.file_review import advisers_for, games_of, review_games
from spades_agents.bots.neural import NeuralBot
from spades_app.cli.options import citation, in_columns, refuse_unused
from spades_env import GameRecord, Rules, SpadesError, __version__, read_records
from spades_env.errors import brief, import_extra
from spades_env.files import check_output
from spades_env.records.players import Players, SeatedGame, seated_games
from spades_env.render.text import describe


def numbered_record(file: str, number: int) -> GameRecord:
    """The game of a file that has this number, counting from 1."""
    record = next(itertools.islice(read_records(file), number - 1, None), None)
    if record is None:
        raise SpadesError(f"{file} has fewer than {number} games")
    return record


def _wait_for_enter() -> None:
    answer = click.prompt("Enter for the next move, q to stop", "", show_default=False)
    if answer.strip().lower() == "q":
        raise click.exceptions.Exit


def _show_game(record: GameRecord, number: int) -> None:
    """Prints every move. The table is shown at each end of a hand, and at a terminal before every move."""
    click.echo(f"game {number}: {record.rules.name} rules, players {json.dumps(record.players)}")
    pause = sys.stdin.isatty() and sys.stdout.isatty()
    for game, action in record.positions():
        before_any_bid = not game.plays and not any(game.bids)
        if before_any_bid or action is None or pause:
            click.echo("\n" + describe(game))
        if action is not None:
            click.echo(f"seat {game.turn}: {record.rules.action_names[action]}")
            if pause:
                _wait_for_enter()


def _mistake_row(mistake: Mistake) -> list[str]:
    # A name is quoted, since it is a user's text and may hold control characters.
    name = f" {brief(mistake.player)}" if mistake.player else ""
    return [
        f"game {mistake.game}, hand {mistake.hand}, move {mistake.move}",
        f"{mistake.seat}{name}",
        mistake.played,
        mistake.best,
        f"{mistake.chance_lost:.1%}",
        f"{mistake.points_lost:.1f}",
    ]


def _games_to_review(file: str, number: int | None, players: Players) -> list[SeatedGame]:
    if number is None:
        return games_of(file, players)
    return list(seated_games([numbered_record(file, number)], players, f"game {number} of {file}", first=number))


def _cited_advisers(games: list[SeatedGame], advisers: dict[Rules, NeuralBot]) -> dict[str, Any]:
    """The identity of each policy that advised. One name may stand for another policy under other rules."""
    identities: dict[str, Any] = {}
    for game in games:
        adviser = advisers[game.record.rules]
        if adviser.identity() not in identities.values():
            label = f"{adviser.name} in game {game.number}" if identities else adviser.name
            identities[label] = adviser.identity()
    return identities


def _show_review(games: list[SeatedGame], bot: str, deals: int | None, top: int) -> None:
    advisers = advisers_for(games, bot)
    mistakes = review_games(games, advisers, deals, progress=True)
    if mistakes:
        heading = ["", "seat", "played", "better", "win chance lost", "points lost"]
        click.echo(in_columns([heading, *map(_mistake_row, mistakes[:top])]))
    else:
        click.echo("no decision was clearly worse than another")
    click.echo(f"games reviewed: {len(games):,}")
    # A review is a plain list, so what other results cite is gathered here. Its advice always has seed 0.
    click.echo(citation(SimpleNamespace(version=__version__, seed=0, bots=_cited_advisers(games, advisers))))


@click.command()
@click.argument("file")
@click.option("--game", "number", type=click.IntRange(1, 10**9), help="Only this game of the file, from 1.")
@click.option("--gif", metavar="FILE.gif", help="Write an animation of one game.")
@click.option("--review", is_flag=True, help="List the costliest decisions, of every game or of --game.")
@click.option("--player", "players", multiple=True, metavar="NAME", help="Review only this player. It may repeat.")
@click.option("--bot", default="hard", show_default=True, help="The policy that reviews.")
@click.option("--deals", type=int, help="Deals sampled for each decision reviewed.")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="Decisions to list.")
def replay(
    file: str,
    number: int | None,
    gif: str | None,
    review: bool,
    players: tuple[str, ...],
    bot: str,
    deals: int | None,
    top: int,
) -> None:
    """Step through recorded games, checking each move. It pauses only at a terminal."""
    if not review:
        refuse_unused("without --review", "players", "bot", "deals", "top")
    if gif:
        check_output(gif, file, bot)
        picture = import_extra("spades_env.render.picture", "render")
        picture.write_gif(numbered_record(file, number or 1), gif)
        click.echo(gif)
    if review:
        _show_review(_games_to_review(file, number, players or None), bot, deals, top)
    if gif or review:
        return
    if number:
        _show_game(numbered_record(file, number), number)
    else:
        for game_number, record in enumerate(read_records(file), 1):
            _show_game(record, game_number)
