"""Steps a second under random legal play, with a full observation and mask at every step."""

import random
import statistics
import time

import numba
import numpy as np
import pyspiel
import release
from threadpoolctl import threadpool_limits
from timing import Job, interleave, median_ratio, timed

import spades_env
from spades_agents import Bot, load, play_match, playouts

PEER, RANDOM_PEER = "OpenSpiel", "OpenSpiel at random"


def open_spiel() -> Job:
    """Its fastest route from Python. Dealing is 52 further calls a hand there, which are not timed."""
    game, draw = pyspiel.load_game("spades"), random.random
    observation = np.zeros(game.observation_tensor_size(), np.float32)

    def job() -> tuple[float, float]:
        steps = seconds = 0
        for _ in range(800):
            state = game.new_initial_state()
            for card in random.sample(range(52), 52):
                state.apply_action(card)
            start = time.perf_counter()
            while not state.is_terminal():
                state.write_observation_tensor(observation)
                legal = state.legal_actions()
                state.apply_action(legal[int(draw() * len(legal))])
                steps += 1
            seconds += time.perf_counter() - start
        return steps, seconds

    return job


def aec() -> Job:
    env, draw = spades_env.env(), random.random
    env.reset(seed=0)

    def work() -> float:
        steps = 0
        while steps < 25_000:
            env.reset()
            for _ in env.agent_iter():
                seen, _, terminated, truncated, _ = env.last()
                if terminated or truncated:
                    env.step(None)
                else:
                    legal = seen["action_mask"].nonzero()[0]
                    env.step(legal[int(draw() * len(legal))])
                    steps += 1
        return steps

    return timed(work)


@numba.njit
def random_actions(masks: np.ndarray, actions: np.ndarray) -> None:
    for game, mask in enumerate(masks):
        legal = np.flatnonzero(mask)
        actions[game] = legal[np.random.randint(len(legal))]


def batch(games: int, threads: int = 1, steps: int = 500_000, **settings: str) -> Job:
    """Only `step` is timed: choosing the actions is the agent's work."""
    env, actions = spades_env.BatchEnv(games, seed=0, threads=threads, **settings), np.empty(games, np.int64)
    masks = env.reset().action_mask

    def job() -> tuple[float, float]:
        calls, seconds = 56 * max(steps // games // 56, 1), 0.0
        for _ in range(calls):
            random_actions(masks, actions)
            start = time.perf_counter()
            env.step(actions)
            seconds += time.perf_counter() - start
        return calls * games, seconds

    return job


def open_spiel_playouts() -> Job:
    """Random play from the opening bid, through its Python interface, with no dealing."""
    start, draw = pyspiel.load_game("spades").new_initial_state(), random.random
    for card in random.sample(range(52), 52):
        start.apply_action(card)

    def work() -> float:
        for _ in range(1000):
            state = start.clone()
            while not state.is_terminal():
                legal = state.legal_actions()
                state.apply_action(legal[int(draw() * len(legal))])
        return 1000

    return timed(work)


def our_playouts(bot: Bot, deals: int) -> Job:
    """From the opening bid, dealing included."""
    game = spades_env.Game(seed=0)
    return timed(lambda: playouts(game, bot, deals).margin.size)


def measure(rounds: int = 7) -> dict[str, float]:
    """Prints the figures, and returns the steps a second for the chart."""
    canonical = {"view": "canonical", "dtype": "uint8"}
    steps = {PEER: open_spiel()} | release.both("simulator", "AEC loop", "aec()")
    for games in (1024, 16_384):
        steps[f"canonical bytes, {games:,} games"] = batch(games, **canonical)
        steps |= release.both("simulator", f"canonical floats, {games:,} games", f"batch({games}, view='canonical')")
    steps["canonical bytes, 16,384 games, two threads"] = batch(16_384, 2, **canonical)
    steps |= release.both("simulator", "raw, 1,024 games", "batch(1024)")
    searches = {RANDOM_PEER: open_spiel_playouts(), "hard-scripted": our_playouts(load("hard-scripted"), 1000)}
    searches["hard-shipped"] = our_playouts(load("hard-shipped"), 36)
    searches["its network"] = our_playouts(load("hard-shipped").without_search(), 36)
    searches[f"its network in {release.NAME}"] = release.remote(
        "simulator", "our_playouts(load('hard').without_search(), 36)"
    )
    arena = timed(lambda: play_match("hard-scripted", "normal", games=4000, workers=1).games)
    with threadpool_limits(1):
        rates = interleave(steps | searches | {"arena": arena}, rounds)
    medians = {name: statistics.median(values) for name, values in rates.items()}
    for jobs, unit, peer in ((steps, "steps", PEER), (searches, "play-outs", RANDOM_PEER)):
        for name in jobs:
            earlier = f"{name.replace('bytes', 'floats')} in {release.NAME}"
            ratios = [f"{median_ratio(rates, name, other):.2f} x {other}" for other in (peer, earlier) if other in jobs]
            print(f"{name}: {medians[name]:,.0f} {unit} a second;", "; ".join(ratios))
    print(f"arena, hard-scripted against normal: {medians['arena']:,.0f} games a second")
    return {name: medians[name] for name in steps if release.NAME not in name}


if __name__ == "__main__":
    measure()
