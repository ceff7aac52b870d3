"""How fast `hard-shipped` moves, beside its network alone and any other bots: python benchmarks/moves.py [BOT ...]"""

import statistics
import sys
import time
from functools import partial

import numpy as np
import release
from threadpoolctl import threadpool_limits
from timing import interleave, median_ratio, timed

from spades_agents import load
from spades_env import Game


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
    from spades_env.seat import seat_json  # The last release, which also imports this file, keeps it elsewhere.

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


def moving(name: str, singles: list[dict[str, np.ndarray]], at_once: bool) -> tuple[float, float]:
    """A job, once it is given its arguments."""
    bot, batch = load(name), {key: np.stack([seen[key] for seen in singles]) for key in singles[0]}
    return timed(lambda: len(bot.act(batch) if at_once else [bot.act(seen) for seen in singles]))()


def measure(*others: str, rounds: int = 5) -> None:
    with threadpool_limits(1):
        latency()
        singles, earlier = decisions(3000), release.remote("moves", "moving")
        for way, at_once in (("one at a time", False), ("in a batch", True)):
            jobs = {name: partial(moving, name, singles, at_once) for name in ("hard-shipped", "hard-network", *others)}
            rates = interleave(jobs | {release.NAME: partial(earlier, "hard", singles, at_once)}, rounds)
            for name, values in rates.items():
                ratio = median_ratio(rates, name, "hard-shipped")
                print(f"{way}, {name}: {1e6 / statistics.median(values):.0f} us a move; hard takes {ratio:.2f} x")


if __name__ == "__main__":
    measure(*sys.argv[1:])
