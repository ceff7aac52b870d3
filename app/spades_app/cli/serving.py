"""`spades bot`, which serves a bot to another program over standard input and output."""

import json
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

import click
from threadpoolctl import threadpool_limits

from spades_agents.advice.coach import advise
from spades_agents.base import Bot
from spades_agents.bots.names import borrowed
from spades_app.cli.options import named_rules
from spades_env.errors import SpadesError

MAX_REQUEST_BYTES = 65_536


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    """Each line. Of one that is too long it gives just enough to show that, and skips the rest."""
    while line := stream.readline(MAX_REQUEST_BYTES + 1):
        piece = line
        while len(piece) > MAX_REQUEST_BYTES and not piece.endswith(b"\n"):
            piece = stream.readline(MAX_REQUEST_BYTES + 1)
        yield line


def _advice(bot: Bot, request: dict[str, Any]) -> dict[str, Any]:
    advice = advise(request, bot)
    return {
        "move": advice.move,
        "moves": [{"name": move.name, "preference": move.preference} for move in advice.moves],
        "win_chance": advice.win_chance,
        "reason": advice.reason,
    }


def _answer(bot: Bot, line: bytes) -> dict[str, Any]:
    if len(line) > MAX_REQUEST_BYTES:
        return {"error": f"the line is longer than the limit of {MAX_REQUEST_BYTES:,} bytes"}
    try:
        request = json.loads(line)
        answer = {"action": bot.move(request)}
        return answer | _advice(bot, request) if request.get("advise") else answer
    except SpadesError as error:
        return {"error": str(error)}
    except (ValueError, RecursionError):
        return {"error": "the line is not JSON: send each whole request on one line"}


@click.command("bot")
@click.argument("name")
@click.option("--rules", default="standard", show_default=True, help="For requests that name none.")
@click.option("--seed", type=int, help="For a bot that makes random choices.")
def serve_bot(name: str, rules: str, seed: int | None) -> None:
    """Answer each line of JSON on standard input with a move and any advice asked for, or with an error."""
    with borrowed(name, named_rules(rules), seed) as bot, threadpool_limits(1, "blas"):
        for line in _lines(sys.stdin.buffer):
            click.echo(json.dumps(_answer(bot, line)))
