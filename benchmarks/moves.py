"""How fast `hard-shipped` moves, beside its network alone and any other bots: python benchmarks/moves.py [BOT ...]"""

import statistics
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits
from timing import interleave, median_ratio, timed

from spades_agents import load
from spades_env import Game
from spades_env.seat import seat_json


def decisions(count: int) -> list[dict[str, np.ndarray]]:
    """From self-play, leaving out forced moves, which never reach the network."""
    bot, game, found = load("hard-shipped"), Game(seed=0), []
    while len(found) < count:
        while game.turn is not None:
            seen = game.observe(game.turn)
            found += [seen] * int(np.count_nonzero(bot.probabilities(seen)) > 1)
            game.step(bot.act(seen))
        game.restart()
    return found


def latency(count: int = 10_000) -> None:
    """Of `move`, over every decision of some whole games."""
    bot, game, seconds = load("hard-shipped"), Game(seed=0), []
    while len(seconds) < count + 1000:  # The first are left out, since they load the compiled code.
        request = seat_json(game, game.turn)
        start = time.perf_counter()
        move = bot.move(request)
        seconds.append(time.perf_counter() - start)
        if game.step(move) is None:
            game.next_hand() if game.winner is None else game.restart()
    print(
        "a request: {:.2f} ms at the median, {:.1f} at the 99th percentile, {:.1f} at worst".format(
            *1000 * np.quantile(seconds[1000:], (0.5, 0.99, 1))
        )
    )


def measure(*others: str, rounds: int = 9) -> None:
    bots = {"hard-shipped": load("hard-shipped"), "its network alone": load("hard-shipped").without_search()} | {
        n: load(n) for n in others
    }
    with threadpool_limits(1):
        latency()
    singles = decisions(3000)
    batch = {key: np.stack([seen[key] for seen in singles]) for key in singles[0]}
    ways = {"one at a time": lambda bot: [bot.act(seen) for seen in singles], "in a batch": lambda bot: bot.act(batch)}
    for way, act in ways.items():
        with threadpool_limits(1):
            rates = interleave({n: timed(lambda bot=bot, act=act: len(act(bot))) for n, bot in bots.items()}, rounds)
        for name in bots:
            rate, ratio = statistics.median(rates[name]), median_ratio(rates, "hard-shipped", name)
            print(f"{way}, {name}: {rate:,.0f} moves a second; hard is {ratio:.2f} x")


if __name__ == "__main__":
    measure(*sys.argv[1:])
