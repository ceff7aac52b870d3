"""The most hands a second that the cores could feed to a GPU, beside the last release.

Networks only 16 wide cost next to nothing, so they stand in for networks on a GPU. What is left is the host's work.
"""

import statistics
from contextlib import ExitStack

import release
from timing import Job, interleave, median_ratio, timed

from spades_app.cli.training import tune_allocator
from spades_train import Config
from spades_train.learning.learner import Learner
from spades_train.networks.model import Model
from spades_train.run.cluster import Cluster

HANDS = 8192
OPEN_LEARNERS = ExitStack()


def updates(threads: int) -> Job:
    """A job of one update, which counts hands. A `Learner` has no solver unless its config asks for one."""
    tune_allocator()
    network = {"width": 16, "critic_width": 16}
    config = Config().changed(threads=threads, network=network, ppo={"hands": HANDS, "imitation_updates": 2})
    learner = Learner(config, Model(config), Cluster(), OPEN_LEARNERS)
    for _ in range(config.ppo.imitation_updates):
        learner.update(0.0)

    def work() -> float:
        learner.update(0.3)
        return HANDS

    return timed(work)


def measure(rounds: int = 7) -> None:
    """Prints the median rates over the rounds. Every job has a turn in each round."""
    with OPEN_LEARNERS:
        jobs = release.both("ceiling", "one thread", "updates(1)") | release.both(
            "ceiling", "two threads", "updates(2)"
        )
        rates = interleave(jobs, rounds)
    for name, values in rates.items():
        print(f"ceiling, {name}: {statistics.median(values):,.0f} hands a second")
    over_release = median_ratio(rates, "one thread", f"one thread in {release.NAME}")
    print(f"ceiling: one thread is {over_release:.2f} x {release.NAME}", end=", ")
    print(f"and two are {median_ratio(rates, 'two threads', 'one thread'):.2f} x one")


if __name__ == "__main__":
    measure()
