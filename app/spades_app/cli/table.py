"""`spades play`, `spades replay` and `spades hint`."""

import itertools
import json
import re
import sys
from dataclasses import asdict
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import click

from spades_app.cli.options import citation, columns, refuse_unused
from spades_env import Game, GameRecord, SpadesError, __version__, read_records
from spades_env.errors import brief, import_extra
from spades_env.files import check_output
from spades_env.render.text import describe

if TYPE_CHECKING:
    from spades_agents.advice.coach import Advice, Move


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 picks a free one.")
@click.option("--no-browser", is_flag=True, help="Print the address without opening it.")
@click.option(
    "--policy", "policies", multiple=True, metavar="FILE", help="Offer a policy as a level, with any @settings."
)
@click.option("--rules", multiple=True, metavar="FILE", help="Offer house rules, or start on a preset.")
def play(port: int, no_browser: bool, policies: tuple[str, ...], rules: tuple[str, ...]) -> None:
    """Play or watch at a table in the browser."""
    import_extra("spades_app.table.server", "play").serve(port, policies, open_browser=not no_browser, rules=rules)


def _one_record(file: str, number: int) -> GameRecord:
    record = next(itertools.islice(read_records(file), number - 1, None), None)
    if record is None:
        raise SpadesError(f"{file} has fewer than {number} games")
    return record


def _show_game(record: GameRecord, pause: bool) -> None:
    for game, action in record.positions():
        if action is None or pause or game.plays == [] == [bid for bid in game.bids if bid]:
            click.echo("\n" + describe(game))
        if action is not None:
            click.echo(f"seat {game.turn}: {record.rules.action_names[action]}")
            if (
                pause
                and click.prompt("Enter for the next move, q to stop", "", show_default=False).strip().lower() == "q"
            ):
                raise click.exceptions.Exit


def _show_review(record: GameRecord, bot: str, deals: int | None, top: int) -> None:
    from spades_agents.advice.coach import adviser, review

    coach = adviser(bot, record.rules)

    rows = [
        [
            f"hand {m.hand}, move {m.move}",
            str(m.seat),
            m.played,
            m.best,
            f"{m.chance_lost:.1%}",
            f"{m.points_lost:+.1f}",
        ]
        for m in review(record, bot=coach, deals=deals, progress=True)[:top]
    ]
    heading = ["", "seat", "played", "better", "win chance lost", "points lost"]
    click.echo(columns([heading, *rows]) if rows else "no decision was clearly worse than another")
    click.echo(citation(SimpleNamespace(version=__version__, seed=0, bots={coach.name: coach.identity()})))


@click.command()
@click.argument("file")
@click.option("--game", "number", type=click.IntRange(1, 10**9), help="Only this game of the file, from 1.")
@click.option("--gif", metavar="FILE.gif", help="Write an animation of one game.")
@click.option("--review", is_flag=True, help="List the costliest decisions of one game.")
@click.option("--bot", default="hard", show_default=True, help="The policy that reviews.")
@click.option("--deals", type=int, help="Deals sampled for each decision reviewed.")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="Decisions to list.")
def replay(file: str, number: int | None, gif: str | None, review: bool, bot: str, deals: int | None, top: int) -> None:
    """Step through recorded games, checking each move. It pauses only at a terminal."""
    if not review:
        refuse_unused("without --review", "bot", "deals", "top")
    if gif:
        check_output(gif, file, bot)
        import_extra("spades_env.render.picture", "render").write_gif(_one_record(file, number or 1), gif)
        click.echo(gif)
    if review:
        _show_review(_one_record(file, number or 1), bot, deals, top)
    if not (gif or review):
        for index, record in enumerate([_one_record(file, number)] if number else read_records(file), number or 1):
            click.echo(f"game {index}: {record.rules.name} rules, players {json.dumps(record.players)}")
            _show_game(record, pause=sys.stdin.isatty() and sys.stdout.isatty())


def _recorded_position(record: GameRecord, point: str) -> Game:
    hand, _, move = point.partition(":")
    if not re.fullmatch(r"\d{1,9}:\d{1,9}", point):
        raise SpadesError(f"--at is HAND:MOVE, both from 1, as in 2:17, not {brief(point)}")
    for game, hand_number, move_number, _ in record.decisions():
        if (hand_number, move_number) == (int(hand), int(move)):
            return game
    raise SpadesError(f"the game has no move {move} in hand {hand}")


def _describe_advice(advice: "Advice") -> str:
    runs: dict[str, list[Move]] = {}
    for move in advice.moves:
        runs.setdefault(move.plays_as, []).append(move)
    rows = [
        [
            " ".join(move.name for move in run),
            f"{sum(move.probability for move in run):.0%}",
            f"{run[0].win_chance:.0%}",
            f"{run[0].margin:+.0f}",
            "advised" if run[0].name == advice.best else "as good" if run[0].as_good else "",
        ]
        for run in runs.values()
    ]
    nil = "safe" if advice.safe_nil else "not safe"
    worth = (
        "cards unseen"
        if advice.tricks is None
        else f"as dealt, the hand is worth {advice.tricks:.1f} tricks, and is {nil} for nil"
    )
    table = columns(
        [["move", f"{advice.adviser}'s preference", "chance to win the game", "points this hand", ""], *rows]
    )
    others = " ".join(move.name for move in advice.moves[1:] if move.as_good)
    verdict = f"advice: {advice.best}" + (f" (about as good: {others})" if others else "")
    summary = f"{advice.summary} Each was tried on {advice.deals} deals of the hidden cards."
    return "\n\n".join([worth, table, f"{verdict}\n{advice.reason}\n{summary}", citation(advice)])


@click.command()
@click.argument("file", required=False)
@click.option("--hand", help='The cards you hold now, as in "AS KS 10h 4D ...".')
@click.option("--bids", default="", help='The bids so far, in the order made, as in "3 nil 4".')
@click.option("--plays", default="", help="Every card played in this hand, in order.")
@click.option("--gave", default="", help="The cards that you passed after a nil.")
@click.option("--received", default="", help="The cards that your partner passed to you.")
@click.option("--seat", type=int, help="Your place in the bidding, from 1, where the rest does not show it.")
@click.option("--hands-left", type=int, help="Under a hand_limit, this one included.")
@click.option("--scores", help='By team, yours first, as in "240 180".')
@click.option("--bags", help="By team, yours first. Default: the last digit of each score, where that is the bags.")
@click.option("--rules", default="standard", show_default=True)
@click.option("--record", "record_file", metavar="FILE", help="Take the position from a record, as FILE does.")
@click.option("--game", "number", type=click.IntRange(1, 10**9), default=1, help="The game in the record.")
@click.option("--at", "point", default="1:1", metavar="HAND:MOVE", help="The point in that game.")
@click.option("--bot", default="hard", show_default=True, help="The policy that advises.")
@click.option("--deals", type=int, help="Deals to sample.")
@click.option("--seed", type=int, default=0)
@click.option("--json", "as_json", is_flag=True)
def hint(file: str | None, record_file: str | None, number: int, point: str, as_json: bool, **typed: Any) -> None:
    """Advise on a position that you type, or on a point in the record FILE."""
    from spades_agents.advice.coach import advise
    from spades_agents.advice.position import typed_position

    options = {name: typed.pop(name) for name in ("bot", "deals", "seed")}
    if file and record_file:
        refuse_unused("beside FILE", "record_file")
    file = file or record_file
    if (file is None) == (typed["hand"] is None):
        raise SpadesError("give either --hand or a record")
    if file:
        refuse_unused("with a record, which has the whole position", *typed)
    else:
        refuse_unused("without a record", "number", "point")
    game = _recorded_position(_one_record(file, number), point) if file else typed_position(**typed)
    advice = advise(game, **options)
    click.echo(json.dumps(asdict(advice), indent=2) if as_json else _describe_advice(advice))
