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

PRODUCTS = ("aten::mm", "aten::addmm", "aten::addmm_")
DECISIONS_A_HAND = 14


def warm_learner(threads: int, stack: ExitStack) -> Learner:
    """Past imitation, and with a past policy in the league, as for most of a run."""
    config = Config().changed(
        threads=threads, ppo={"imitation_updates": 4, "solved_tricks": SOLVED_TRICKS}, league={"snapshot_updates": 4}
    )
    learner = Learner(config, Model(config), Cluster(), stack)
    for _ in range(5):
        learner.update(0.5)
    return learner


def updates(learner: Learner) -> Job:
    """One update in each half of the schedule, since the belief trains only late."""
    return timed(lambda: learner.config.ppo.hands * len([learner.update(progress) for progress in (0.3, 0.8)]))


def maskable_ppo(**settings: object) -> MaskablePPO:
    """With the default recipe's layers."""
    shape = Config().network
    layers = {"pi": [shape.width] * shape.layers, "vf": [shape.critic_width] * shape.critic_layers}
    envs = sb3_vec_env(256, view="canonical", episode="hand")
    return MaskablePPO("MlpPolicy", envs, policy_kwargs={"net_arch": layers}, n_steps=16, gamma=1, seed=0, **settings)


def peer(**settings: object) -> Job:
    model = maskable_ppo(**settings)

    def work() -> float:
        torch.set_num_threads(2)
        model.learn(4096, reset_num_timesteps=False)
        torch.set_num_threads(1)
        return 4096 / DECISIONS_A_HAND

    return timed(work)


def share_outside_products(learner: Learner) -> float:
    with torch.profiler.profile() as profile:
        seconds = sum(updates(learner)()[1] for _ in range(2))
    return (
        1 - sum(event.self_cpu_time_total for event in profile.key_averages() if event.key in PRODUCTS) / 1e6 / seconds
    )


def measure(rounds: int = 7) -> None:
    tune_allocator()
    with ExitStack() as stack:
        one, two = warm_learner(1, stack), warm_learner(2, stack)
        jobs = {"two threads": updates(two), "one thread": updates(one)}
        peers = {"MaskablePPO, own defaults": peer(), "MaskablePPO, one pass": peer(batch_size=4096, n_epochs=1)}
        rates = interleave(jobs | peers, rounds)
        for name, values in rates.items():
            ratios = ", ".join(f"{median_ratio(rates, name, other):.1f} x {other}" for other in peers)
            print(f"training, {name}: {statistics.median(values):,.0f} hands a second; {ratios}")
        print(f"bfloat16: {two.bfloat16}; outside matrix products, on one thread: {share_outside_products(one):.0%}")


if __name__ == "__main__":
    measure()
