"""Hands a second of the default recipe beside MaskablePPO, and where the time goes.

`python benchmarks/training.py MINUTES` instead trains MaskablePPO for that long, and plays it against hard-scripted.
"""

import statistics
import sys
import time
from types import SimpleNamespace

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from timing import Job, interleave, median_ratio, timed

from spades_agents import play_match
from spades_env import Rules
from spades_env.views.raw import layout
from spades_train.config import Config
from spades_train.ppo.learner import Learner
from spades_train.runtime.cluster import Cluster
from spades_train.runtime.threads import Crew
from spades_train.trainer import tuned_process

PRODUCTS = ("aten::mm", "aten::addmm", "aten::addmm_", "mkldnn::_linear_pointwise")
DECISIONS_A_HAND = 14


def warm_learner(threads: int) -> Learner:
    """Past imitation, and with a past policy in the league, as for most of a run."""
    config = Config().changed(ppo={"imitation_updates": 4}, league={"snapshot_updates": 4})
    learner = Learner(config, Cluster("cpu"), Crew(threads))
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
    envs = make_vec_env(
        "spades_agents:Spades-v0", 32, 0, env_kwargs={"flat": True, "episode": "hand", "render_mode": None}
    )
    return MaskablePPO("MlpPolicy", envs, policy_kwargs={"net_arch": layers}, n_steps=128, gamma=1, seed=0, **settings)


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
    with tuned_process():
        one, two = warm_learner(1), warm_learner(2)
        jobs = {"two threads": updates(two), "one thread": updates(one)}
        peers = {"MaskablePPO, own defaults": peer(), "MaskablePPO, one pass": peer(batch_size=4096, n_epochs=1)}
        rates = interleave(jobs | peers, rounds)
        for name, values in rates.items():
            ratios = ", ".join(f"{median_ratio(rates, name, other):.1f} x {other}" for other in peers)
            print(f"training, {name}: {statistics.median(values):,.0f} hands a second; {ratios}")
        print(f"{two.dtype}; outside matrix products, on one thread: {share_outside_products(one):.0%}")


def race(minutes: float) -> None:
    model = maskable_ppo(batch_size=256, n_epochs=3, learning_rate=1e-3, ent_coef=0.01)
    end, parts, look = time.monotonic() + 60 * minutes, layout(Rules()), Rules().action_names.index("look")
    while time.monotonic() < end:
        model.learn(4096, reset_num_timesteps=False)

    def act(seen: dict) -> object:
        """It has learned single hands at 0-0, so it is spared the scores and blind choices of whole games."""
        seen["observation"][:, parts["scores"]] = seen["observation"][:, parts["bags"]] = 0
        actions = model.predict(seen["observation"], action_masks=seen["action_mask"], deterministic=True)[0]
        return np.where(seen["action_mask"][:, look], look, actions)

    match = play_match(SimpleNamespace(act=act, batched=True), "hard-scripted", games=1000, seed=1000)
    print(f"MaskablePPO won {match.win_rate:.1%} {match.ci95}, {match.margin_per_hand:+.1f} a hand")


if __name__ == "__main__":
    race(float(sys.argv[1])) if sys.argv[1:] else measure()
