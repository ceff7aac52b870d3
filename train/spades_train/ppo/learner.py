"""One update of self-play training, and everything that must be saved to take the next."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from spades_agents.arena.deals import TALLY, tally_hands
from spades_agents.arena.results import Style
from spades_agents.base import Bot
from spades_agents.neural.outlook import standing_of
from spades_agents.neural.policy import belief_size
from spades_agents.neural.tensor_file import Tensors, section
from spades_agents.seating import levels_of
from spades_env.compiled.rng import new_streams
from spades_env.core.state import NOBODY
from spades_env.errors import SpadesError
from spades_train.config import Config
from spades_train.networks.integer import Integers
from spades_train.networks.model import Model, seeded
from spades_train.networks.replica import Replica
from spades_train.ppo.optimizer import Optimizer
from spades_train.ppo.outlook_learner import OutlookLearner
from spades_train.ppo.paces import paces
from spades_train.ppo.update import (
    Gradients,
    Minibatch,
    Objective,
    Worker,
    belief_gradients,
    ppo_gradients,
    rival_gradients,
)
from spades_train.rollout.collect import Collector, Practice, Seating
from spades_train.rollout.league import Pool
from spades_train.rollout.rewards import Rewards
from spades_train.rollout.rivals import Rivals, rivals_of
from spades_train.rollout.tables import Tables
from spades_train.runtime.cluster import Cluster
from spades_train.runtime.threads import Threads

WARMUP_UPDATES = 5


def pick_dtype(config: Config) -> torch.dtype:
    """bfloat16 where the hardware multiplies in it."""
    if config.precision != "auto":
        return torch.bfloat16 if config.precision == "bfloat16" else torch.float32
    if config.device == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Learner:
    """Each update draws its randomness from (seed, update, rank), so those numbers are the whole random state."""

    def __init__(
        self,
        config: Config,
        model: Model,
        cluster: Cluster,
        threads: Threads,
        teacher: Bot | None,
        opponent: Bot | None,
    ) -> None:
        self.config, self.cluster, self.threads, self._teacher = config, cluster, threads, teacher
        self.model, self.rules, settings = model.to(cluster.device), model.rules, config.ppo
        self.dtype = dtype = pick_dtype(config) if model.allows_bfloat16 else torch.float32
        if config.precision == "bfloat16" and not model.allows_bfloat16:
            raise SpadesError("your network fails under bfloat16 autocast: set precision to auto or float32")
        self.updates = self.hands = 0
        self._tables = Tables(
            self.rules, settings.hands, config.variety, np.random.default_rng([config.seed, cluster.rank])
        )
        networks = {"policy": (model.policy, model.view.actions), "critic": (model.critic, self.rules.teams)}
        self._optimizer = Optimizer(networks, settings.weight_decay, dtype, paces(model, config))
        self._belief_optimizer = Optimizer(
            {"belief": (model.belief, belief_size(model.view))}, settings.weight_decay, dtype
        )
        self._outlook = OutlookLearner(self.rules, model.outlook, cluster, settings.hands)
        self._pool = Pool(model, config.league, opponent)
        self._workers = [
            Worker(
                slice(start, stop),
                Collector(model.view, stop - start, Practice(settings.nil_practice, settings.wild_bids)),
                Replica(model.policy, dtype, model.shown),
                Replica(model.critic, dtype),
                Replica(model.belief, dtype),
            )
            for start, stop in pairwise(settings.hands * part // threads.size for part in range(threads.size + 1))
        ]
        self._integers = Integers(model, config)
        self._metrics: dict[str, float] = {}

    @property
    def warming_up(self) -> bool:
        """The policy is copying the teacher or, if it came from `init`, waiting for its critic."""
        return self.updates < self.config.ppo.imitation_updates

    @property
    def _compares(self) -> bool:
        return self.config.method == "playouts" and not self.warming_up

    def update(self, progress: float) -> dict[str, float]:
        """Plays a hand of every game and learns from them. `progress` is the share of the budget spent."""
        config, seed = self.config, [self.config.seed, self.updates]
        own, shared = np.random.default_rng([*seed, 1 + self.cluster.rank]), np.random.default_rng([*seed, 0])
        self._metrics = defaultdict(float)
        fade = 1.0 if self.warming_up else min(1.0, (1 - progress) / max(config.ppo.decay_share, 1e-9))
        rate = config.ppo.learning_rate * fade * min(1.0, (self.updates + 1) / WARMUP_UPDATES)
        entropy = config.ppo.entropy + (config.ppo.final_entropy - config.ppo.entropy) * progress
        with seeded(int(own.integers(2**63)), self.cluster.device):
            with self._phase("play"):
                rewards, rivals = self._play(own)
            with self._phase("outlook"):
                steps = 12 if self.warming_up else 1
                self._metrics["loss/outlook"] = float(self._outlook.learn(steps, 2e-3 * max(fade, 0.1), shared))
            late = config.ppo.belief_share > 0 and progress >= 1 - config.ppo.belief_share
            groups = self._minibatches(rewards, rivals, own)
            objective = Objective(self.warming_up and self._teacher is not None, entropy, config.ppo)
            if self._compares:
                self._learn(groups, partial(rival_gradients, self.model, config), rate)
            else:
                self._learn(groups, partial(ppo_gradients, self.model, objective), rate)
            if self.model.architecture and late:
                self._learn_belief(groups[::2], 4e-3 * max(fade, 0.1))
        if self.model.has_state:
            self.cluster.level([buffer for buffer in self.model.buffers() if buffer.is_floating_point()])
        if not all(parameter.isfinite().all() for parameter in self.model.parameters()):
            raise SpadesError(f"update {self.updates + 1} gave a NaN; try a lower ppo.learning_rate")
        self.updates += 1
        self.hands += config.ppo.hands * self.cluster.size
        if self.updates % config.league.snapshot_updates == 0:
            self._pool.take_snapshot(shared)
        return {**self._metrics, "schedule/learning_rate": rate, "schedule/entropy": entropy}

    def _play(self, random: np.random.Generator) -> tuple[np.ndarray, list[np.ndarray | None]]:
        """Returns each game's rewards, and any rivals that each worker played out."""
        tables, games, size = self._tables, self._tables.games, len(self._tables.games)
        streams = tables.deal(random)
        outlook = [(weight.numpy(force=True), bias.numpy(force=True)) for weight, bias in self.model.outlook.layers()]
        rewards = Rewards(self.rules, outlook, games, tables.own, self.config.reward.win_share)
        before = standing_of(self.rules, games)[0]
        bots, seats = self._pool.seat(size, random)
        whole = Seating(games, seats, levels_of(bots, seats), streams)
        if teacher := self._teacher if self.warming_up else None:
            teacher.reseed(int(random.integers(2**32)))
        scorer = self._integers.scorer() if self._compares else None

        def play(worker: Worker) -> np.ndarray | None:
            worker.policy.refresh()
            worker.critic.refresh()
            seating, collector = Seating(*(array[worker.games] for array in whole)), worker.collector
            if not self._compares:
                collector.play(
                    seating, bots, collector.copying(teacher) if teacher else collector.sampling(worker.policy)
                )
                return None
            view, draws = self.model.view, new_streams(int(seating.streams["state"][0]))
            rivals = Rivals(
                view, scorer or partial(worker.policy.scores, view), worker.critic, self.config.playouts, draws
            )
            collector.play(seating, bots, rivals)
            return rivals.play_out(collector, seating, bots, rewards, worker.games.start)

        rivals = self.threads.map(play, self._workers)
        typical = (seats == NOBODY).all(axis=1) | (self.config.league.opponent is not None)
        for own, collector, *_ in self._workers:
            decisions = collector.decisions[: collector.size]
            typical[own][decisions["game"][decisions["practice"]]] = False
        self._outlook.remember(before, games, typical & tables.own)
        tables.carry_over(random)
        tallies = np.zeros((size, self.rules.teams), TALLY)
        tally_hands(games, np.arange(size), tallies)
        style = Style.of(tallies[typical, 0] if self.config.league.opponent else tallies[typical])
        self._metrics.update({f"play/{name}": value for name, value in vars(style).items() if value is not None})
        if self._compares:
            self._metrics["play/rivals"] = sum(len(found) for found in rivals if found is not None) / size
        return rewards.of(games, np.arange(size)), rivals

    def _minibatches(
        self, rewards: np.ndarray, rivals: Sequence[np.ndarray | None], random: np.random.Generator
    ) -> Sequence[Sequence[Minibatch]]:
        """The hands just played, with each minibatch in the threads' shares."""
        work = [
            [
                Minibatch(worker, rows, rewards[worker.games], draws, rivals_of(found, rows))
                for rows in worker.collector.split(self.config.ppo.minibatches)
            ]
            for worker, found, draws in zip(self._workers, rivals, random.spawn(self.threads.size), strict=True)
        ]
        return list(zip(*work, strict=True))

    def _learn(
        self, groups: Sequence[Sequence[Minibatch]], gradients: Callable[[Minibatch], Gradients], rate: float
    ) -> None:
        for batches in groups:
            with self._phase("gradients"):
                found = self.threads.map(gradients, batches)
            with self._phase("sync"):
                mean = self.cluster.average([share.gradients for share in found])
            if self.warming_up and self._teacher is None:
                torch._foreach_zero_(mean[: len(self._workers[0].policy.parameters)])
            with self._phase("optimizer"):
                self._optimizer.step(mean, rate, self.threads)
            for name, value in found[0].metrics.items():
                self._metrics[name] += value / len(groups)

    def _learn_belief(self, groups: Sequence[Sequence[Minibatch]], rate: float) -> None:
        with self._phase("belief"):
            for batches in groups:
                parts = [batch._replace(rows=batch.rows[:: self.config.ppo.belief_stride]) for batch in batches]
                found = self.threads.map(partial(belief_gradients, self.model), parts)
                mean = self.cluster.average([share.gradients for share in found])
                self._belief_optimizer.step(mean, rate, self.threads)
        self.model.believes.fill_(True)
        self._metrics |= found[0].metrics

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._metrics[f"time/{name}"] += time.perf_counter() - start

    def _tensors(self) -> dict[str, Tensor]:
        optimizers = self._optimizer.state() | self._belief_optimizer.state() | self._outlook.optimizer_state()
        parts = {"model": self.model.state_dict(), "optimizer": optimizers}
        return {f"{part}.{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}

    def state(self) -> Tensors:
        """Every process must call this together, because it gathers their games."""
        tensors = self._tensors() | {f"memory.{name}": tensor for name, tensor in self._outlook.memory().items()}
        state = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        for index, weights in enumerate(self._pool.past):
            state |= {f"league.{index}.{name}": array for name, array in weights.items()}
        state["standing"], state["hands_played"] = self.cluster.gather(
            [self._tables.standing, self._tables.hands_played]
        )
        return state | {"counts": np.array([self.updates, self.hands, len(self._pool.past)])}

    def restore(self, state: Tensors) -> None:
        """Takes up a saved state, which may come from another number of processes or of games."""
        own = self._tensors()
        for name in sorted(own.keys() | {name for name in state if name.startswith("model.")}):
            if name not in own or name not in state or own[name].shape != state[name].shape:
                raise SpadesError(f"the run was started with another network, which differs at {name}")
            own[name].copy_(torch.tensor(state[name]))
        self._outlook.recall(section(state, "memory."))
        self.updates, self.hands, past = state["counts"].tolist()
        self._pool.past = [section(state, f"league.{index}.") for index in range(past)]
        rows = np.arange(self.config.ppo.hands) + self.config.ppo.hands * self.cluster.rank
        self._tables.standing, self._tables.hands_played = (
            state[name].take(rows, 0, mode="wrap") for name in ("standing", "hands_played")
        )
