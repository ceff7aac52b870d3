"""`spades warm-up`, which uses each part of the package once so that its kernels are compiled and cached."""

import tempfile

import click

from spades_agents.advice.coach import advise
from spades_agents.arena.match import play_match
from spades_agents.bots.names import load
from spades_agents.envs.demonstrations import demonstrations
from spades_agents.envs.vector import SpadesVectorEnv
from spades_agents.equilibrium.distance import nash_conv
from spades_agents.evaluation.partners import Partner
from spades_app.table.sheet import sheet_of
from spades_env import BatchEnv, Game, Rules
from spades_env.core.rules import FULL_SIZE_PRESETS
from spades_env.envs.aec import SpadesEnv
from spades_env.jit.cache import cache_root
from spades_env.seat import seat_json
from spades_env.views.view import VIEWS
from spades_train.config import Config

MOVES_BETWEEN_HINTS = 7


def _play_and_advise(rules: Rules) -> None:
    """One hand of `hard`, in which the hints and every other kind of bot are asked now and then."""
    player = load("hard-shipped@50%", rules, seed=0)
    others = [load(name, rules, seed=0) for name in ("easy", "rollout@1")]
    others.append(load("expert@1", rules, seed=0, policy="hard-shipped"))
    game = Game(rules, seed=0)
    while game.turn is not None:
        request = seat_json(game, game.turn)
        if len(game.moves) % MOVES_BETWEEN_HINTS == 0:
            advise(game, "hard-shipped", deals=1)
            for bot in others:
                bot.move(request)
        game.step(player.move(request))
    sheet_of(game)


def _step_environments(view: str) -> None:
    """Takes a step or more in each kind of environment."""
    env = SpadesEnv(episode="hand", illegal="random", view=view)
    env.reset(seed=0)
    for _ in env.agent_iter():
        _, _, terminated, _, _ = env.last()
        env.step(None if terminated else 0)
    env.record()

    batch = BatchEnv(2, view=view)
    batch.step(batch.reset().action_mask.argmax(axis=1))
    batch.state()
    batch.mover_state()

    vector = SpadesVectorEnv(2, view=view)
    observations, _ = vector.reset()
    vector.step(observations["action_mask"].argmax(axis=1))
    demonstrations(hands=1, view=view)


def _play_everything() -> None:
    """A kernel is compiled once for all rules, but the policies that ship for other tables use other kernels."""
    rules_by_table: dict[tuple[int, int, int], Rules] = {}
    for rules in map(Rules.preset, FULL_SIZE_PRESETS):
        rules_by_table.setdefault((rules.players, rules.teams, rules.decks), rules)
    for rules in rules_by_table.values():
        _play_and_advise(rules)
    for view in VIEWS:
        _step_environments(view)
    play_match(["hard-shipped", Partner("timid", Rules())], "easy", games=2)
    nash_conv("easy", Rules.preset("tiny", bidding="mirror"))  # With no choice of bids, it is solved at once.


def _train_briefly() -> None:
    """Trains with the methods, the belief and the precision that have kernels of their own."""
    from spades_train.trainer import train  # This loads torch.

    config = Config().changed(
        updates=2,
        precision="bfloat16",
        network={"belief": "clues"},
        ppo={"hands": 16, "minibatches": 1, "imitation_updates": 1, "belief_share": 1},
        evaluation_games=0,
    )
    for method in ("ppo", "playouts"):
        with tempfile.TemporaryDirectory() as folder:
            train(config.changed(method=method), folder, progress=False)


@click.command("warm-up")
@click.option("--no-training", is_flag=True, help="Leave out what only the trainer needs.")
def warm_up(no_training: bool) -> None:
    """Compile everything now, as when building an image. The cache then serves even if it is read-only."""
    root = cache_root()
    root.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=root).close()  # A cache that cannot be written is refused before any compiling.
    _play_everything()
    if not no_training:
        _train_briefly()
    click.echo(root)
