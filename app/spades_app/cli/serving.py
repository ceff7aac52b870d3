"""`spades bot` and `spades warm-up`."""

import json
import sys
import tempfile

import click
from threadpoolctl import threadpool_limits

from spades_agents.advice.coach import advise
from spades_agents.arena.contest import play_match
from spades_agents.base import Bot
from spades_agents.bots.names import borrowed, load
from spades_agents.envs.demonstrations import demonstrations
from spades_agents.envs.vector import SpadesVectorEnv
from spades_agents.evaluation.partners import Partner
from spades_app.cli.options import named_rules
from spades_app.table.sheet import sheet_of
from spades_env import BatchEnv, Game, Rules
from spades_env.errors import SpadesError
from spades_env.jit.cache import cache_root
from spades_env.packed import VIEWS, SpadesEnv, seat_json
from spades_train.config import Config

MAX_REQUEST_BYTES = 65_536


def _answer(bot: Bot, line: bytes) -> dict[str, str]:
    if len(line) > MAX_REQUEST_BYTES:
        return {"error": f"the line is longer than the limit of {MAX_REQUEST_BYTES:,} bytes"}
    try:
        return {"action": bot.move(json.loads(line))}
    except SpadesError as error:
        return {"error": str(error)}
    except (ValueError, RecursionError):
        return {"error": "the line is not JSON: send each whole request on one line"}


@click.command("bot")
@click.argument("name")
@click.option("--rules", default="standard", show_default=True, help="For requests that name none.")
@click.option("--seed", type=int, help="For a bot that makes random choices.")
def serve_bot(name: str, rules: str, seed: int | None) -> None:
    """Answer each line of JSON on standard input with a move, or with an error."""
    with borrowed(name, named_rules(rules), seed) as bot, threadpool_limits(1, "blas"):
        while line := sys.stdin.buffer.readline(MAX_REQUEST_BYTES + 1):
            rest = line
            while len(rest) > MAX_REQUEST_BYTES and not rest.endswith(b"\n"):
                rest = sys.stdin.buffer.readline(MAX_REQUEST_BYTES + 1)
            click.echo(json.dumps(_answer(bot, line)))


def _play_everything() -> None:
    """Each kernel is compiled once for all rules, so one use of each is enough."""
    bots = [load(name, seed=0) for name in ("easy", "hard-shipped@50%", "rollout@1")]
    bots.append(load("expert@1", policy="hard-shipped"))
    game = Game(seed=0)
    while game.turn is not None:
        advise(game, "hard-shipped", deals=1)
        game.step([bot.move(seat_json(game, game.turn)) for bot in bots][-1])
    for view in VIEWS:
        env = SpadesEnv(episode="hand", illegal="random", view=view)
        env.reset(seed=0)
        for _ in env.agent_iter():
            env.step(None if env.last()[2] else 0)
        batch, vector = BatchEnv(2, view=view), SpadesVectorEnv(2, view=view)
        batch.step(batch.reset().action_mask.argmax(axis=1))
        batch.state(), batch.mover_state(), env.record()
        vector.step(vector.reset()[0]["action_mask"].argmax(axis=1))
        demonstrations(hands=1, view=view)
    play_match([bots[1], Partner("timid", Rules())], "easy", games=2)
    sheet_of(game)


@click.command("warm-up")
@click.option("--no-training", is_flag=True, help="Leave out what only the trainer needs.")
def warm_up(no_training: bool) -> None:
    """Compile everything now, as when building an image. The cache then serves even if it is read-only."""
    (root := cache_root()).mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=root).close()
    _play_everything()
    if not no_training:
        from spades_train.trainer import train

        ppo = {"hands": 16, "minibatches": 1, "imitation_updates": 1}
        with tempfile.TemporaryDirectory() as folder:
            train(Config().changed(updates=2, method="playouts", ppo=ppo, evaluation_games=0), folder, progress=False)
    click.echo(root)
