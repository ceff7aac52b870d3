"""The workers of one process, side by side on their threads.

Giving each thread a whole share of the games is far quicker than having torch split every small product.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spades_agents.base import Bot
from spades_train.config import Config
from spades_train.learning.minibatches import Minibatch
from spades_train.learning.worker import Gradients, Worker
from spades_train.methods.base import Method
from spades_train.networks.model import Model
from spades_train.rollout.collect import Seating
from spades_train.rollout.rewards import RewardOfGames
from spades_train.run.threads import library_threads


def _copy_for_thread(method: Method) -> Method:
    """A copy that shares the method's parameters and buffers, and nothing else."""
    shared = {id(tensor): tensor for tensor in (*method.parameters(), *method.buffers())}
    return copy.deepcopy(method, memo=shared)


class Workers:
    """Has every worker do the same step of an update, each on its own games. `Worker` explains the steps.

    `has_state` says that the method or a bot has state. Threads could not share that and still repeat from the seed,
    so there is then one worker, and torch gets the `threads`. `stack` closes the threads.
    """

    def __init__(
        self,
        config: Config,
        model: Model,
        method: Method,
        reward: RewardOfGames,
        bfloat16: bool,
        threads: int,
        has_state: bool,
        stack: ExitStack,
    ) -> None:
        hands = config.ppo.hands
        self._minibatch_count = config.ppo.minibatches
        if has_state:
            worker_count = 1
            stack.enter_context(library_threads(threads))
        else:
            worker_count = min(threads, hands // config.ppo.minibatches)
            stack.enter_context(library_threads(1))

        self.map: Callable[..., Iterable[Any]] = map
        """Like the built-in `map`, on the threads."""
        if worker_count > 1:
            executor = ThreadPoolExecutor(worker_count, initializer=torch.set_num_threads, initargs=(1,))
            self.map = stack.enter_context(executor).map

        self._workers: list[Worker] = []
        boundaries = [hands * index // worker_count for index in range(worker_count + 1)]
        for start, stop in pairwise(boundaries):
            thread_method = _copy_for_thread(method) if self._workers else method
            self._workers.append(Worker(model, thread_method, slice(start, stop), reward, bfloat16))

    def __len__(self) -> int:
        return len(self._workers)

    def _on_each(self, step: Callable[..., Any], *one_for_each: Iterable[Any]) -> list[Any]:
        return list(self.map(step, self._workers, *one_for_each))

    def begin_update(self, progress: float, imitates: bool) -> None:
        """Tells every worker which method this update uses."""
        for worker in self._workers:
            worker.begin_update(progress, imitates)

    def play(self, seating: Seating, bots: Sequence[Bot], teacher: Bot | None) -> None:
        """Plays out the hand of every game."""
        self._on_each(lambda worker: worker.play(seating, bots, teacher))

    def follow(self, seating: Seating, moves: np.ndarray) -> None:
        """Plays out the hand of every game by its recorded moves."""
        self._on_each(lambda worker: worker.follow(seating, moves))

    def solve(self, solvable: np.ndarray) -> None:
        """Solves the last tricks of the games that are `solvable`."""
        self._on_each(lambda worker: worker.solve(solvable))

    def games_with_practice_bids(self) -> np.ndarray:
        """The numbers of the games in which a bid of the learner's was forced."""
        return np.concatenate([worker.games_with_practice_bids() for worker in self._workers])

    def minibatches(
        self, rewards: np.ndarray, random: np.random.Generator, policy_learns: bool
    ) -> list[Sequence[Minibatch]]:
        """The update's minibatches, each as one part for every worker."""

        def build(worker: Worker, generator: np.random.Generator) -> list[Minibatch]:
            return worker.minibatches(self._minibatch_count, rewards, generator, policy_learns)

        by_worker = self._on_each(build, random.spawn(len(self)))
        return list(zip(*by_worker, strict=True))

    def gradients(self, minibatch: Sequence[Minibatch], parameters: Mapping[str, Tensor]) -> list[Gradients]:
        """Each worker's gradients of the method's and the critic's losses, on its part of the minibatch."""
        return self._on_each(lambda worker, part: worker.gradients(part, parameters), minibatch)

    def belief_gradients(self, minibatch: Sequence[Minibatch], parameters: Mapping[str, Tensor]) -> list[Gradients]:
        """Each worker's gradients of the belief's loss, on its part of the minibatch."""
        return self._on_each(lambda worker, part: worker.belief_gradients(part, parameters), minibatch)

    def take_logged(self) -> dict[str, float]:
        """The mean of each figure that the methods have logged since the last call."""
        values_by_tag: dict[str, list[float]] = defaultdict(list)
        for worker in self._workers:
            for tag, values in worker.method.logged.items():
                values_by_tag[tag] += values
            worker.method.logged.clear()
        return {tag: sum(values) / len(values) for tag, values in values_by_tag.items()}
