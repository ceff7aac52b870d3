"""Hands a second of the default recipe beside MaskablePPO, and where the time goes."""

import statistics
from contextlib import ExitStack

import torch
from sb3_contrib import MaskablePPO
from timing import Job, interleave, median_ratio, timed

from spades_agents import sb3_vec_env
from spades_app.cli.training import tune_allocator
from spades_train import Config
from spades_train.config import SOLVED_TRICKS
from spades_train.learning.learner import Learner
from spades_train.networks.model import Model
from spades_train.run.cluster import Cluster

MATRIX_PRODUCTS = ("aten::mm", "aten::addmm", "aten::addmm_")
DECISIONS_A_HAND = 14
"""One seat bids once and plays 13 cards."""
PEER_STEPS = 4096
"""The steps of one of MaskablePPO's rollouts: 16 in each of 256 games."""


def warm_learner(threads: int, stack: ExitStack) -> Learner:
    """A learner that is past imitation, and has a past policy in its league, as for most of a run."""
    config = Config().changed(
        threads=threads, ppo={"imitation_updates": 4, "solved_tricks": SOLVED_TRICKS}, league={"snapshot_updates": 4}
    )
    learner = Learner(config, Model(config), Cluster(), stack)
    for _ in range(5):
        learner.update(0.5)
    return learner


def updates(learner: Learner) -> Job:
    """A job of one update in each half of the schedule, since the belief trains only late. It counts hands."""

    def work() -> float:
        learner.update(progress=0.3)
        learner.update(progress=0.8)
        return 2 * learner.config.ppo.hands

    return timed(work)


def maskable_ppo(**settings: object) -> MaskablePPO:
    """MaskablePPO with the default recipe's layers."""
    shape = Config().network
    layers = {"pi": [shape.width] * shape.layers, "vf": [shape.critic_width] * shape.critic_layers}
    envs = sb3_vec_env(256, view="canonical", episode="hand")
    return MaskablePPO("MlpPolicy", envs, policy_kwargs={"net_arch": layers}, n_steps=16, gamma=1, seed=0, **settings)


def peer(**settings: object) -> Job:
    """A job of one update of MaskablePPO, on two threads. It counts hands."""
    model = maskable_ppo(**settings)

    def work() -> float:
        torch.set_num_threads(2)
        model.learn(PEER_STEPS, reset_num_timesteps=False)
        torch.set_num_threads(1)
        return PEER_STEPS / DECISIONS_A_HAND

    return timed(work)


def share_outside_products(learner: Learner) -> float:
    """The share of an update's time that is not spent multiplying matrices."""
    job = updates(learner)
    seconds = 0.0
    with torch.profiler.profile() as profile:
        for _ in range(2):
            _, job_seconds = job()
            seconds += job_seconds
    products = [event for event in profile.key_averages() if event.key in MATRIX_PRODUCTS]
    product_seconds = sum(event.self_cpu_time_total for event in products) / 1e6
    return 1 - product_seconds / seconds


def measure(rounds: int = 7) -> None:
    """Prints the median rates over the rounds. Every job has a turn in each round."""
    tune_allocator()
    with ExitStack() as stack:
        on_one_thread = warm_learner(1, stack)
        on_two_threads = warm_learner(2, stack)
        jobs = {"two threads": updates(on_two_threads), "one thread": updates(on_one_thread)}
        peers = {"MaskablePPO, own defaults": peer(), "MaskablePPO, one pass": peer(batch_size=PEER_STEPS, n_epochs=1)}
        rates = interleave(jobs | peers, rounds)
        for name, values in rates.items():
            ratios = ", ".join(f"{median_ratio(rates, name, other):.1f} x {other}" for other in peers)
            print(f"training, {name}: {statistics.median(values):,.0f} hands a second; {ratios}")
        outside = share_outside_products(on_one_thread)
        print(f"bfloat16: {on_two_threads.hardware.bfloat16}; outside matrix products, on one thread: {outside:.0%}")


if __name__ == "__main__":
    measure()
