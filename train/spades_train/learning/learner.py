"""One update of self-play training, and everything that must be saved to take the next."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spades_agents.arena.contest import usable_cores
from spades_agents.arena.deals import TALLY, tally_hands
from spades_agents.arena.results import Style
from spades_agents.base import ASKED, Bot
from spades_agents.formats.tensor_file import Tensors, prefixed, section
from spades_agents.habits import AS_OFFERED, CONVENTIONAL, NO_HABIT
from spades_agents.policy.coverage import widened
from spades_agents.scripted.bot import SCRIPTED
from spades_agents.seating import levels_of
from spades_env.core.state import NOBODY, take_games
from spades_env.errors import SpadesError, brief, fault
from spades_train.config import Config
from spades_train.learning.worker import Minibatch, Worker, rehearse, thread_copy
from spades_train.methods.base import Method
from spades_train.methods.dmc import DeepMonteCarlo
from spades_train.methods.playouts import PlayoutMethod
from spades_train.methods.ppo import PPO
from spades_train.methods.watch import Watch
from spades_train.networks.built_in import arrays, load_arrays
from spades_train.networks.checks import imported
from spades_train.networks.model import Model, seeded
from spades_train.networks.optimizer import Optimizer, rate_scales
from spades_train.rollout.collect import Seating
from spades_train.rollout.league import MOST_RULES, PastSelf, Pool, has_state, load_for_tables, named_bots
from spades_train.rollout.recorded import Recorded, is_record, read_teacher
from spades_train.rollout.rewards import built_in_reward, checked_rewards
from spades_train.rollout.solving import check_solver_serves
from spades_train.rollout.tables import Tables
from spades_train.rollout.variety import varied_rules
from spades_train.run.cluster import Cluster
from spades_train.run.threads import library_threads

RAMP_UPDATES = 5
"""The rate rises over so many first updates."""
MIXED_HABITS = (CONVENTIONAL, CONVENTIONAL, AS_OFFERED, NO_HABIT)
BELIEF_RATE = 4e-3
MAX_DEFAULT_THREADS = 4
_SHARED = ("policy.", "critic.")
BUILT_IN_METHODS = {"ppo": PPO, "playouts": PlayoutMethod, "dmc": DeepMonteCarlo, "watch": Watch}


def wants_bfloat16(config: Config) -> bool:
    """By default, where the hardware multiplies in it."""
    if config.precision != "auto":
        return config.precision == "bfloat16"
    if config.device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def _as_float(_module: nn.Module, _inputs: Any, outputs: Tensor) -> Tensor:
    return outputs.float()


def _make_method(config: Config, model: Model, given: Any) -> Method:
    kind = BUILT_IN_METHODS.get(config.method) or imported("method", config.method, given)
    if not (isinstance(kind, type) and issubclass(kind, Method)):
        raise SpadesError(f"a method is a subclass of spades_train.Method, not {brief(kind)}")
    try:
        return kind(model.policy, model.critic, config)
    except Exception as error:
        raise SpadesError(
            f"the method could not be made from a policy, a critic and a config: {fault(error)}"
        ) from error


class Learner:
    """Each update draws its randomness from (seed, update, rank), so those numbers are the whole random state."""

    def __init__(
        self,
        config: Config,
        model: Model,
        cluster: Cluster,
        stack: ExitStack,
        method: Any = None,
        reward: Any = None,
        updates: int = 0,
    ) -> None:
        """`stack` closes the bots and threads. `method` and `reward` stand for the ones that the config names."""
        check_solver_serves(config)
        self.config, self.model, self.cluster = config, model.to(cluster.device), cluster
        self.updates, self.hands = updates, 0
        self._metrics: dict[str, float] = {}
        self.bfloat16 = cluster.first(lambda: wants_bfloat16(config) and model.allows_bfloat16)
        if config.precision == "bfloat16" and not self.bfloat16:
            raise SpadesError("your network fails under bfloat16 autocast: set precision to auto or float32")
        for network in (model.policy, model.critic) if self.bfloat16 else ():
            network.register_forward_hook(_as_float)
        self.method = _make_method(config, model, method).to(cluster.device)
        cluster.share([*self.method.state_dict().values(), *model.belief.parameters()])
        if config.reward.function:
            reward = imported("reward.function", config.reward.function, reward)
        self._reward = partial(
            checked_rewards, reward or partial(built_in_reward, config.reward.win_share), model.rules
        )
        self._start_workers(stack, self._lay_tables(stack))

        dtype, scales = torch.bfloat16 if self.bfloat16 else torch.float32, rate_scales(model, config)
        self._optimizer, self._belief_optimizer = (
            Optimizer(dict(parameters), scales, config.ppo.weight_decay, dtype)
            for parameters in (self.method.named_parameters(), model.belief.named_parameters("belief"))
        )

    def _lay_tables(self, stack: ExitStack) -> bool:
        """Draws each game's rules, and loads the bots for them. Returns whether any of those has state."""
        config, rules = self.config, self.model.rules
        teaches = self.updates < config.ppo.imitation_updates and not config.fits_critic_first
        self.recorded = read_teacher(config) if is_record(config.ppo.teacher) else None
        names = [*named_bots(config.league), *[config.ppo.teacher] * (teaches and not self.recorded)]
        most = config.ppo.hands if {*names, config.ppo.teacher} <= set(SCRIPTED) else MOST_RULES
        random = np.random.default_rng([config.seed, self.cluster.rank])
        drawn = varied_rules(rules, config.ppo.hands, config.variety, most, random)
        self._tables = Tables(drawn, config.variety)
        self._met = [one for own in self.cluster.gather(list(dict.fromkeys(drawn))) for one in own]
        bots = {name: load_for_tables(name, drawn, stack) for name in dict.fromkeys(names)}
        self._teacher, self._pool = (
            (self.recorded or bots[config.ppo.teacher]) if teaches else None,
            Pool(config.league, rules, {name: bots[name] for name in named_bots(config.league)}),
        )
        return any(has_state(bot) for bot in bots.values() if bot.level == ASKED or bot is self._teacher)

    def _start_workers(self, stack: ExitStack, bots_have_state: bool) -> None:
        """Whole shares of the games run side by side far better than torch splits each small product."""
        config, settings = self.config, self.config.ppo
        cores = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        threads = self.cluster.first(lambda: config.threads or min(max(cores, 1), MAX_DEFAULT_THREADS))
        with library_threads(1):
            self._has_state = rehearse(self.model, self.method, self._reward, self.bfloat16)
        # Threads could not share a state and still repeat from the seed.
        alone = self._has_state or bots_have_state
        shares = 1 if alone else min(threads, settings.hands // settings.minibatches)
        stack.enter_context(library_threads(threads if alone else 1))
        self._map: Callable[..., Iterable[Any]] = map
        if shares > 1:
            self._map = stack.enter_context(
                ThreadPoolExecutor(shares, initializer=torch.set_num_threads, initargs=(1,))
            ).map
        self.workers = [
            Worker(
                self.model,
                thread_copy(self.method) if start else self.method,
                slice(start, stop),
                self._reward,
                self.bfloat16,
            )
            for start, stop in pairwise(settings.hands * part // shares for part in range(shares + 1))
        ]

    def update(self, progress: float) -> dict[str, float]:
        """Plays a hand of every game and learns from them. `progress` is the share of the budget spent."""
        settings, seed = self.config.ppo, [self.config.seed, self.updates]
        own, shared = np.random.default_rng([*seed, 1 + self.cluster.rank]), np.random.default_rng([*seed, 0])
        self._metrics = defaultdict(float)
        warming_up = self.updates < settings.imitation_updates
        teacher, learns = self._teacher if warming_up else None, self.learns(progress)
        fade = (
            1.0
            if isinstance(teacher, Bot) or not learns
            else min(1.0, (1 - progress) / max(settings.decay_share, 1e-9))
        )
        rate = settings.learning_rate * fade * min(1.0, (self.updates + 1) / RAMP_UPDATES)
        for worker in self.workers:
            worker.method = worker.imitation if teacher else worker.own_method
            worker.method.progress = progress

        with seeded(int(own.integers(2**63)), self.cluster.device):
            with self._phase("play"):
                rewards = self._play(own, teacher)
            with self._phase("gradients"):
                prepare = lambda worker, random: worker.minibatches(settings.minibatches, rewards, random, learns)  # noqa: E731
                minibatches = list(zip(*self._map(prepare, self.workers, own.spawn(len(self.workers))), strict=True))
            parameters = self._learning(learns, imitates=teacher is not None)
            for shares in minibatches if parameters and not isinstance(self.method, Watch) else ():
                with self._phase("gradients"):
                    found = list(self._map(partial(Worker.gradients, parameters=parameters), self.workers, shares))
                with self._phase("sync"):
                    gradients = self.cluster.average(found)
                with self._phase("optimizer"):
                    self._optimizer.step(gradients, rate, self._map)
            if settings.belief_share > 0 and progress >= 1 - settings.belief_share:
                self._learn_belief(minibatches[::2], BELIEF_RATE * max(fade, 0.1))
        self._finish_update(learns, shared)
        return {**self._metrics, **self._logged(), "schedule/learning_rate": rate}

    def learns(self, progress: float) -> bool:
        """After `init`, the policy waits for its critic, though for no more than half of a budget in minutes."""
        config = self.config
        waits = config.fits_critic_first and self.updates < config.ppo.imitation_updates
        return not waits or (config.updates is None and progress >= 0.5)

    def _learning(self, learns: bool, imitates: bool) -> dict[str, Tensor]:
        """The parameters that this update changes."""
        wanted = {"policy": learns, "critic": self.method.uses_critic}
        return {
            name: one
            for name, one in self._optimizer.parameters.items()
            if wanted.get(name.partition(".")[0], learns and not imitates)
        }

    def _play(self, random: np.random.Generator, teacher: Any) -> np.ndarray:
        """Returns each game's rewards."""
        tables, games, size, past = self._tables, self._tables.games, len(self._tables.games), None
        streams = tables.deal(random)
        if isinstance(teacher, Recorded):
            picked = random.integers(len(teacher.dealt), size=size)
            games.view(np.uint8)[:], teacher = take_games(teacher.dealt, picked).view(np.uint8), teacher.moves[picked]
        elif teacher:
            teacher.reseed(int(random.integers(2**32)))
        dealt = take_games(games, np.arange(size))
        if self._pool.past:
            past = PastSelf(self.model.player(self.model.view, self._pool.past[random.integers(len(self._pool.past))]))
        bots, seats = self._pool.seat(size, random, past)
        seats = np.full_like(seats, NOBODY) if isinstance(teacher, np.ndarray) else seats
        habits = self._draw_habits(seats, random)
        seating = Seating(games, seats, levels_of(bots, seats), habits, streams)
        list(self._map(partial(Worker.play, seating=seating, bots=bots, teacher=teacher), self.workers))
        if teacher is None:
            own_seats = [NOBODY, bots.index(past)] if past else [NOBODY]
            self._solve(solvable=np.isin(seats, own_seats).all(axis=1))
        tables.carry_over(random)
        self._log_style(seats == NOBODY)
        return self._reward(dealt, games)

    def _draw_habits(self, seats: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """How each seat chooses among touching cards in this hand."""
        if self.config.variety.card_habits:
            return random.choice(MIXED_HABITS, seats.shape)
        return np.full_like(seats, AS_OFFERED)

    def _solve(self, solvable: np.ndarray) -> None:
        """The solver assumes that every seat plays for the run's reward, so games with other bots are left out."""
        with self._phase("solve"):
            list(self._map(partial(Worker.solve, solvable=solvable), self.workers))

    def _log_style(self, learners: np.ndarray) -> None:
        """Of the learner's seats in the hands with no practice bid, and in self-play if there is any."""
        games, alone = self._tables.games, learners.all(axis=1, keepdims=True)
        counted, tallies = learners & (alone | ~alone.any()), np.zeros(learners.shape, TALLY)
        tally_hands(games, np.arange(len(games)), tallies)
        for worker in self.workers:
            decisions = worker.collector.decisions[: worker.collector.size]
            counted[worker.games][decisions["game"][decisions["practice"]]] = False
        style = vars(Style.of(tallies[counted]))
        self._metrics |= {f"play/{name}": value for name, value in style.items() if value is not None}

    def _learn_belief(self, minibatches: Sequence[Sequence[Minibatch]], rate: float) -> None:
        gradients = partial(Worker.belief_gradients, parameters=self._belief_optimizer.parameters)
        with self._phase("belief"):
            for shares in minibatches:
                self._belief_optimizer.step(
                    self.cluster.average(list(self._map(gradients, self.workers, shares))), rate, self._map
                )
        self.model.believes = True

    def _finish_update(self, learned: bool, random: np.random.Generator) -> None:
        if self._has_state:
            buffers = {name: one for name, one in self.method.named_buffers() if one.is_floating_point()}
            for name, mean in self.cluster.average([buffers]).items():
                buffers[name].copy_(mean)
        if not all(one.sum().isfinite() for one in (*self.method.parameters(), *self.model.belief.parameters())):
            raise SpadesError(f"update {self.updates + 1} gave a NaN; try a lower ppo.learning_rate")
        if learned:
            covers, claims = widened(self.model.covers, self.model.rules, self._met), self.config.variety.claims
            self.model.covers, self._met = (
                {name: covers[name] for name in covers if claims is None or name in claims},
                [],
            )
        self.updates += 1
        self.hands += self.config.ppo.hands * self.cluster.size
        if self.updates % self.config.league.snapshot_updates == 0:
            self._pool.take_snapshot(arrays(self.model.policy), random)

    def _logged(self) -> dict[str, float]:
        values: dict[str, list[float]] = defaultdict(list)
        for worker in self.workers:
            while worker.method.logged:
                tag, own = worker.method.logged.popitem()
                values[tag] += own
        return {tag: sum(own) / len(own) for tag, own in values.items()}

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._metrics[f"time/{name}"] += time.perf_counter() - start

    def state(self) -> Tensors:
        """Every process must call this together. It gathers their games, and checks that they have not parted."""
        self.cluster.check_same(self._optimizer.parameters | self._belief_optimizer.parameters, self.bfloat16)
        state = {
            name if name.startswith(_SHARED) else f"method.{name}": one for name, one in arrays(self.method).items()
        }
        state |= prefixed(arrays(self.model.belief), "belief.")
        state |= prefixed(self._optimizer.state() | self._belief_optimizer.state(), "optimizer.")
        for index, weights in enumerate(self._pool.past):
            state |= prefixed(weights, f"league.{index}.")
        for name in ("standing", "hands_played"):
            state[name] = np.concatenate(self.cluster.gather(getattr(self._tables, name)))
        return state | {"counts": np.array([self.updates, self.hands, len(self._pool.past)])}

    def restore(self, state: Tensors) -> None:
        """Takes up a saved state, which may come from another number of processes or of games."""
        networks = {name: array for name, array in state.items() if name.startswith(_SHARED)}
        load_arrays(
            self.method, networks | section(state, "method."), "network or method than the run was started with"
        )
        load_arrays(self.model.belief, section(state, "belief."), "network")
        for optimizer in (self._optimizer, self._belief_optimizer):
            optimizer.restore(section(state, "optimizer."))
        self.updates, self.hands, past = state["counts"].tolist()
        self._pool.past = [section(state, f"league.{index}.") for index in range(past)]
        rows = np.arange(self.config.ppo.hands) + self.config.ppo.hands * self.cluster.rank
        self._tables.standing, self._tables.hands_played = (
            state[name].take(rows, 0, mode="wrap") for name in ("standing", "hands_played")
        )
