"""One update of self-play training, and everything that must be saved to take the next."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from spades_agents.arena.deals import TALLY, tally_hands
from spades_agents.arena.results import Style
from spades_agents.base import Bot
from spades_agents.neural.outlook import margins, outlook_inputs
from spades_agents.neural.policy import Policy
from spades_agents.neural.tensor_file import Tensors
from spades_env.compiled.rng import new_streams
from spades_env.core import kernels
from spades_env.core.state import NOBODY, empty_games
from spades_env.errors import SpadesError
from spades_train.config import Config
from spades_train.networks.model import Model
from spades_train.ppo.losses import Objective
from spades_train.ppo.optimizer import Optimizer
from spades_train.ppo.outlook_learner import OutlookLearner
from spades_train.ppo.update import Minibatch, belief_gradients, ppo_gradients
from spades_train.rollout.collect import Collector, Practice
from spades_train.rollout.league import Pool
from spades_train.runtime.cluster import Cluster
from spades_train.runtime.threads import Crew

WARMUP_UPDATES = 5
BELIEF_STRIDE = 5
"""The belief learns from decisions this far apart, since neighbours have nearly the same answers."""
STALE_GAME_CHANCE = 0.01
"""A game is dropped this often after a hand, so that rules under which it never ends cannot hold a table."""


def pick_dtype(config: Config) -> torch.dtype:
    """bfloat16 where the hardware multiplies in it."""
    if config.precision != "auto":
        return torch.bfloat16 if config.precision == "bfloat16" else torch.float32
    if config.device == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float32
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Learner:
    """Each update draws its randomness from (seed, update, rank), so those numbers are the whole random state."""

    def __init__(self, config: Config, cluster: Cluster, crew: Crew, opponent: Bot | None = None) -> None:
        self.config, self.cluster, self.crew = config, cluster, crew
        self.rules = rules = config.resolved_rules()
        self.dtype = pick_dtype(config)
        with torch.random.fork_rng([]):
            torch.manual_seed(config.seed)
            self.model = Model(rules, config).to(cluster.device)
        self.updates = 0
        self.hands = 0
        self.games = empty_games(rules, config.ppo.hands)
        self._standing = np.zeros((config.ppo.hands, 2, rules.teams), np.int64)  # scores and bags
        self._optimizer = Optimizer([self.model.policy, self.model.critic], config.ppo.weight_decay, self.dtype)
        self._belief_optimizer = Optimizer([self.model.belief], config.ppo.weight_decay, self.dtype)
        self._outlook = OutlookLearner(rules, self.model.outlook, cluster, config.ppo.hands)
        self._pool = Pool(rules, config.league, opponent)
        practice = Practice(config.ppo.nil_practice, config.ppo.wild_bids)
        cuts = pairwise(config.ppo.hands * member // crew.size for member in range(crew.size + 1))
        self._shares = [(Collector(rules, b - a, practice), slice(a, b)) for a, b in cuts]
        self._metrics: dict[str, float] = {}

    @property
    def warming_up(self) -> bool:
        """The policy is copying the teacher or, if it came from `init`, waiting for its critic."""
        return self.updates < self.config.ppo.imitation_updates

    def update(self, progress: float) -> dict[str, float]:
        """Plays a hand at every table and learns from them. `progress` is the share of the budget spent."""
        config, seed = self.config, [self.config.seed, self.updates]
        own, shared = np.random.default_rng([*seed, 1 + self.cluster.rank]), np.random.default_rng([*seed, 0])
        self._metrics = defaultdict(float)
        fade = 1.0 if self.warming_up else min(1.0, (1 - progress) / max(config.ppo.decay_share, 1e-9))
        rate = config.ppo.learning_rate * fade * min(1.0, (self.updates + 1) / WARMUP_UPDATES)
        entropy = config.ppo.entropy + (config.ppo.final_entropy - config.ppo.entropy) * progress
        with self._phase("play"):
            rewards = self._play(own)
        with self._phase("outlook"):
            steps = 12 if self.warming_up else 1
            self._metrics["loss/outlook"] = float(self._outlook.learn(steps, 2e-3 * max(fade, 0.1), shared))
        groups = self._learn(rewards, rate, entropy, own)
        if progress >= 1 - config.ppo.belief_share and config.ppo.belief_share > 0:
            self._learn_belief(groups[::2], 4e-3 * max(fade, 0.1))
        if not all(parameter.isfinite().all() for parameter in self.model.parameters()):
            raise SpadesError(f"update {self.updates + 1} gave a NaN; try a lower ppo.learning_rate")
        self.updates += 1
        self.hands += config.ppo.hands * self.cluster.size
        if self.updates % config.league.snapshot_updates == 0:
            self._pool.add(replace(self.model.export(), belief=[], critic=[]), shared)
        return {**self._metrics, "schedule/learning_rate": rate, "schedule/entropy": entropy}

    def _play(self, random: np.random.Generator) -> np.ndarray:
        """Returns each table's rewards. Scores carry over to the next update."""
        rules, games, tables = self.rules, self.games, len(self.games)
        scores, bags = self._standing[:, 0].copy(), self._standing[:, 1].copy()
        games["games"], streams = new_streams(int(random.integers(2**63)), 2 * tables).reshape(2, tables)
        kernels.start_games(games, scores, bags, NOBODY)
        before = outlook_inputs(rules, scores, bags, games["table"]["dealer"])
        bots, seats = self._pool.seat(tables, random)
        teacher_plays = self.warming_up and self.config.init is None
        policy = None if teacher_plays else self.model.actor(self.dtype)
        self.crew.map(
            lambda own: own[0].play(games[own[1]], bots, seats[own[1]], streams[own[1]], policy), self._shares
        )

        typical = (seats == NOBODY).all(axis=1) | (self.config.league.opponent is not None)
        for collector, own in self._shares:
            decisions = collector.decisions[: collector.size]
            typical[own][decisions["table"][decisions["practice"]]] = False
        share = self.config.reward.win_share
        rewards = share * self._outlook.observe(before, games, typical) + (1 - share) * margins(rules, games) / 100

        table = games["table"]
        going = (table["winner"] == NOBODY) & (random.random(tables) > STALE_GAME_CHANCE)
        self._standing = np.stack([table["scores"], table["bags"]], axis=1)[:, :, : rules.teams] * going[:, None, None]
        tallies = np.zeros((tables, rules.teams), TALLY)
        tally_hands(games, np.arange(tables), tallies)
        style = Style.of(tallies[typical, 0] if self.config.league.opponent else tallies[typical])
        self._metrics.update({f"play/{name}": value for name, value in vars(style).items() if value is not None})
        return rewards.astype(np.float32)

    def _learn(
        self, rewards: np.ndarray, rate: float, entropy: float, random: np.random.Generator
    ) -> Sequence[Sequence[Minibatch]]:
        """One pass over the hands just played. Returns the minibatches, each in the threads' shares."""
        settings, model = self.config.ppo, self.model
        imitate = self.warming_up and self.config.init is None
        objective = Objective(imitate, settings.clip, entropy, entropy * settings.bid_entropy_factor)
        work = [
            [Minibatch(collector, rows, rewards[own], draws) for rows in collector.split(settings.minibatches)]
            for (collector, own), draws in zip(self._shares, random.spawn(self.crew.size), strict=True)
        ]
        groups = list(zip(*work, strict=True))
        for batches in groups:
            with self._phase("gradients"):
                weights = model.policy.cast(self.dtype), model.critic.cast(self.dtype)
                job = partial(ppo_gradients, model, *weights, objective=objective, settings=settings)
                found = self.crew.map(job, batches)
            with self._phase("sync"):
                mean = self.cluster.average([share.gradients for share in found])
            if self.warming_up and not imitate:
                torch._foreach_zero_(mean[: 2 * len(weights[0])])
            with self._phase("optimizer"):
                self._optimizer.step(mean, rate, self.crew)
            for name, value in found[0].metrics.items():
                self._metrics[name] += value / settings.minibatches
        return groups

    def _learn_belief(self, groups: Sequence[Sequence[Minibatch]], rate: float) -> None:
        with self._phase("belief"):
            for batches in groups:
                parts = [batch._replace(rows=batch.rows[::BELIEF_STRIDE]) for batch in batches]
                found = self.crew.map(partial(belief_gradients, self.model, self.model.belief.cast(self.dtype)), parts)
                mean = self.cluster.average([share.gradients for share in found])
                self._belief_optimizer.step(mean, rate, self.crew)
        self.model.believes.fill_(True)
        self._metrics |= found[0].metrics

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._metrics[f"time/{name}"] += time.perf_counter() - start

    def _tensors(self) -> dict[str, Tensor]:
        return {
            **{f"model.{name}": tensor for name, tensor in self.model.state_dict().items()},
            **{f"optimizer.{index}": tensor for index, tensor in enumerate(self._optimizer.state())},
            **{f"belief_optimizer.{index}": tensor for index, tensor in enumerate(self._belief_optimizer.state())},
            **{f"outlook_learner.{index}": tensor for index, tensor in enumerate(self._outlook.state())},
        }

    def state(self) -> Tensors:
        """Every process must call this together, because it gathers their tables."""
        state = {name: tensor.cpu().numpy() for name, tensor in self._tensors().items()}
        for index, policy in enumerate(self._pool.past):
            state |= {f"league.{index}.{name}": array for name, array in policy.tensors().items()}
        (standing,) = self.cluster.gather([self._standing])
        return state | {"standing": standing, "counts": np.array([self.updates, self.hands, len(self._pool.past)])}

    def restore(self, state: Tensors) -> None:
        """Takes up a saved state, which may come from another number of processes."""
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))
        self.updates, self.hands, past = state["counts"].tolist()
        self._pool.past = [Policy.from_tensors(self.rules, section(state, f"league.{i}."), {}) for i in range(past)]
        tables = len(self._standing)
        rows = np.arange(tables) + tables * self.cluster.rank
        self._standing[:] = state["standing"].take(rows, axis=0, mode="wrap")


def section(tensors: Tensors, prefix: str) -> Tensors:
    return {name.removeprefix(prefix): array for name, array in tensors.items() if name.startswith(prefix)}
