"""One update of self-play training, and everything that must be saved to take the next."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from spades_agents.arena.deals import TALLY, tally_hands
from spades_agents.arena.results import Style
from spades_agents.base import Bot
from spades_agents.neural.outlook import margins, standing_of, swing_scale
from spades_agents.neural.policy import belief_size
from spades_agents.neural.tensor_file import Tensors, section
from spades_env.compiled.rng import new_streams
from spades_env.core import chance, kernels
from spades_env.core.state import NOBODY, empty_games
from spades_env.errors import SpadesError
from spades_train.config import Config
from spades_train.networks.model import Model, seeded
from spades_train.networks.replica import Replica
from spades_train.ppo.optimizer import Optimizer
from spades_train.ppo.outlook_learner import OutlookLearner
from spades_train.ppo.update import Minibatch, Objective, Worker, belief_gradients, ppo_gradients
from spades_train.rollout.collect import Collector, Practice
from spades_train.rollout.league import Pool
from spades_train.runtime.cluster import Cluster
from spades_train.runtime.threads import Threads

WARMUP_UPDATES = 5
BELIEF_STRIDE = 5
"""The belief learns from decisions this far apart, since neighbours have nearly the same answers."""
STALE_GAME_CHANCE = 0.01
"""A game is dropped this often after a hand, so that rules under which it never ends cannot keep it for ever."""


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
        self.games = empty_games(self.rules, settings.hands)
        self._standing = np.zeros((settings.hands, 2, self.rules.teams), np.int64)  # scores and bags
        self._hands_played = np.zeros(settings.hands, np.int64)
        networks = {"policy": (model.policy, model.view.actions), "critic": (model.critic, self.rules.teams)}
        self._optimizer = Optimizer(networks, settings.weight_decay, dtype)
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
        self._metrics: dict[str, float] = {}

    @property
    def warming_up(self) -> bool:
        """The policy is copying the teacher or, if it came from `init`, waiting for its critic."""
        return self.updates < self.config.ppo.imitation_updates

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
                rewards = self._play(own)
            with self._phase("outlook"):
                steps = 12 if self.warming_up else 1
                self._metrics["loss/outlook"] = float(self._outlook.learn(steps, 2e-3 * max(fade, 0.1), shared))
            groups = self._learn(rewards, rate, entropy, own)
            if self.model.architecture and config.ppo.belief_share > 0 and progress >= 1 - config.ppo.belief_share:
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

    def _play(self, random: np.random.Generator) -> np.ndarray:
        """Returns each game's rewards. Scores carry over to the next update."""
        rules, games, size, table = self.rules, self.games, len(self.games), self.games["table"]
        games["games"], streams = new_streams(int(random.integers(2**63)), 2 * size).reshape(2, size)
        kernels.start_games(games, self._standing[:, 0].copy(), self._standing[:, 1].copy(), NOBODY)
        table["hands_played"] = self._hands_played
        before, shipped_before = standing_of(rules, games)[0], chance.win_chances(games) if rules.hand_limit else None
        bots, seats = self._pool.seat(size, random)
        if teacher := self._teacher if self.warming_up else None:
            teacher.reseed(int(random.integers(2**32)))

        def play(worker: Worker) -> None:
            worker.policy.refresh()
            own = worker.games
            worker.collector.play(games[own], bots, seats[own], streams[own], teacher or worker.policy)

        self.threads.map(play, self._workers)
        typical = (seats == NOBODY).all(axis=1) | (self.config.league.opponent is not None)
        for own, collector, *_ in self._workers:
            decisions = collector.decisions[: collector.size]
            typical[own][decisions["game"][decisions["practice"]]] = False
        gained = self._outlook.observe(before, games, typical)
        if shipped_before is not None:  # The outlook cannot see how many hands are left.
            gained = (chance.win_chances(games) - shipped_before) / swing_scale(shipped_before)
        share = self.config.reward.win_share
        rewards = share * gained + (1 - share) * margins(rules, games) / 100

        going = (table["winner"] == NOBODY) & (random.random(size) > STALE_GAME_CHANCE)
        self._standing = np.stack([table["scores"], table["bags"]], axis=1)[:, :, : rules.teams] * going[:, None, None]
        self._hands_played = table["hands_played"].astype(np.int64) * going
        tallies = np.zeros((size, rules.teams), TALLY)
        tally_hands(games, np.arange(size), tallies)
        style = Style.of(tallies[typical, 0] if self.config.league.opponent else tallies[typical])
        self._metrics.update({f"play/{name}": value for name, value in vars(style).items() if value is not None})
        return rewards.astype(np.float32)

    def _learn(
        self, rewards: np.ndarray, rate: float, entropy: float, random: np.random.Generator
    ) -> Sequence[Sequence[Minibatch]]:
        """One pass over the hands just played. Returns the minibatches, each in the threads' shares."""
        settings = self.config.ppo
        imitate = self.warming_up and self._teacher is not None
        work = [
            [
                Minibatch(worker, rows, rewards[worker.games], draws)
                for rows in worker.collector.split(settings.minibatches)
            ]
            for worker, draws in zip(self._workers, random.spawn(self.threads.size), strict=True)
        ]
        groups = list(zip(*work, strict=True))
        for batches in groups:
            with self._phase("gradients"):
                found = self.threads.map(
                    partial(ppo_gradients, self.model, Objective(imitate, entropy, settings)), batches
                )
            with self._phase("sync"):
                mean = self.cluster.average([share.gradients for share in found])
            if self.warming_up and not imitate:
                torch._foreach_zero_(mean[: len(self._workers[0].policy.parameters)])
            with self._phase("optimizer"):
                self._optimizer.step(mean, rate, self.threads)
            for name, value in found[0].metrics.items():
                self._metrics[name] += value / settings.minibatches
        return groups

    def _learn_belief(self, groups: Sequence[Sequence[Minibatch]], rate: float) -> None:
        with self._phase("belief"):
            for batches in groups:
                parts = [batch._replace(rows=batch.rows[::BELIEF_STRIDE]) for batch in batches]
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
        state["standing"], state["hands_played"] = self.cluster.gather([self._standing, self._hands_played])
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
        rows = np.arange(len(self.games)) + len(self.games) * self.cluster.rank
        self._standing, self._hands_played = (
            state[name].take(rows, 0, mode="wrap") for name in ("standing", "hands_played")
        )
