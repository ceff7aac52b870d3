"""`spades hint`."""

import json
import re
from dataclasses import asdict
from typing import Any

import click

from spades_agents.advice.coach import Advice, Move, advise
from spades_agents.advice.position import typed_position
from spades_app.cli.options import citation, in_columns, refuse_unused
from spades_app.cli.replay import numbered_record
from spades_env import Game, GameRecord, SpadesError
from spades_env.errors import brief


def _recorded_position(record: GameRecord, point: str) -> Game:
    """The position before the move at `HAND:MOVE`."""
    if not re.fullmatch(r"\d{1,9}:\d{1,9}", point):
        raise SpadesError(f"--at is HAND:MOVE, both from 1, as in 2:17, not {brief(point)}")
    hand, move = point.split(":")
    for game, hand_number, move_number, _ in record.decisions():
        if hand_number == int(hand) and move_number == int(move):
            return game
    raise SpadesError(f"the game has no move {move} in hand {hand}")


def _describe_hand(advice: Advice) -> str:
    if advice.tricks is None:
        return "cards unseen"
    safety = "safe" if advice.safe_nil else "not safe"
    return f"by a rule of thumb, the hand as dealt is worth {advice.tricks:.1f} tricks, and is {safety} for nil"


def _remark(move: Move, advice: Advice) -> str:
    if move.name == advice.best:
        return "advised"
    return "as good" if move.as_good else ""


def _describe_moves(advice: Advice) -> str:
    """A row for each move. Touching cards share one, since they were tried as one move."""
    touching_groups: dict[str, list[Move]] = {}
    for move in advice.moves:
        touching_groups.setdefault(move.plays_as, []).append(move)
    rows = [["move", "preference", "chance to win the game", "points this hand", ""]]
    for group in touching_groups.values():
        names = " ".join(move.name for move in group)
        preference = sum(move.preference for move in group)
        first = group[0]
        remark = _remark(first, advice)
        rows.append([names, f"{preference:.0%}", f"{first.win_chance:.0%}", f"{first.margin:+.0f}", remark])
    return in_columns(rows)


def _describe_verdict(advice: Advice) -> str:
    verdict = f"advice: {advice.best}"
    if as_good := [move.name for move in advice.moves[1:] if move.as_good]:
        verdict += f" (about as good: {' '.join(as_good)})"
    summary = f"{advice.summary} Each was tried on at least {advice.deals} deals of the hidden cards."
    return f"{verdict}\n{advice.reason}\n{summary}"


def _describe_advice(advice: Advice) -> str:
    return "\n\n".join([_describe_hand(advice), _describe_moves(advice), _describe_verdict(advice), citation(advice)])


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
def hint(
    file: str | None,
    record_file: str | None,
    number: int,
    point: str,
    bot: str,
    deals: int | None,
    seed: int,
    as_json: bool,
    **typed: Any,
) -> None:
    """Advise on a position that you type, or on a point in the record FILE."""
    if file and record_file:
        refuse_unused("beside FILE", "record_file")
    file = file or record_file
    has_record = file is not None
    has_hand = typed["hand"] is not None
    if has_record == has_hand:
        raise SpadesError("give either --hand or a record")
    if file:
        refuse_unused("with a record, which has the whole position", *typed)
        game = _recorded_position(numbered_record(file, number), point)
    else:
        refuse_unused("without a record", "number", "point")
        game = typed_position(**typed)
    advice = advise(game, bot, deals, seed)
    click.echo(json.dumps(asdict(advice), indent=2) if as_json else _describe_advice(advice))
