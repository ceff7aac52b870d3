"""One update of self-play training, for any method.

An update plays one hand at every table (the rollout), works out the advantages, and takes one optimizer step for each
minibatch in each epoch. The gradients are averaged over all the processes of the run.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spades_agents.arena.match import usable_cores
from spades_agents.base import Bot
from spades_agents.formats.tensor_file import Tensors
from spades_agents.policy.coverage import widened
from spades_env.errors import SpadesError
from spades_train.config import Config
from spades_train.learning.actor import chooser_of
from spades_train.learning.checked_hooks import call_hook
from spades_train.learning.checkpoint_state import TrainedParts
from spades_train.learning.gradients import METHOD_LOSS, Losses, with_zeros
from spades_train.learning.logged import logged_means
from spades_train.learning.method_state import MethodState
from spades_train.learning.minibatches import Minibatch, MinibatchBuilder
from spades_train.learning.self_play import SelfPlay, Teacher
from spades_train.learning.set_up import (
    make_hardware,
    make_method,
    make_optimizers,
    make_reward,
    set_precision,
    thread_count,
    wants_bfloat16,
)
from spades_train.methods.base import Method
from spades_train.methods.ppo import Imitation
from spades_train.methods.source import Source
from spades_train.methods.watch import Watch
from spades_train.networks.built_in import use_compiled_code
from spades_train.networks.hardware import receive
from spades_train.networks.model import Model, seeded
from spades_train.networks.runners import CriticRunner, Inputs
from spades_train.rollout.collect import Chooser, Collector, Seating
from spades_train.rollout.decisions import Practice
from spades_train.rollout.replay import Replays
from spades_train.rollout.solving import check_solver_serves, solve_last_tricks
from spades_train.run.cluster import Cluster

WARM_UP_UPDATES = 5
"""The learning rate rises to its peak over this many updates at the start of a stage."""
BELIEF_RATE = 4e-3
LEAST_BELIEF_DECAY = 0.1
"""The belief starts to learn late, so its rate decays only to this share of BELIEF_RATE."""
REHEARSED_HANDS = 16


class Learner:
    """Takes the updates of one stage, in one process.

    An update draws all its random numbers from the seed, its own number and the process rank. So a checkpoint needs
    no other random state.

    Args:
        config: The stage's settings.
        model: The networks that are trained.
        cluster: The processes of the run.
        stack: Closes the bots and the threads.
        method: A subclass of `Method`, in place of the one that the config names.
        reward: A reward function, in place of the one that the config names.
        updates: How many updates the stage has taken already.
    """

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
        check_solver_serves(config)
        self.config = config
        self.model = model.to(cluster.device)
        self.cluster = cluster
        self.updates = updates
        self.hands = 0
        self._seconds: dict[str, float] = defaultdict(float)

        # The processes may be on different machines, so the first one chooses the precision and the threads for all.
        bfloat16 = cluster.on_first_process(lambda: wants_bfloat16(config) and model.allows_bfloat16)
        threads = cluster.on_first_process(lambda: thread_count(config, usable_cores()))
        set_precision(config, model, bfloat16)

        self.method = make_method(config, model, method).to(cluster.device)
        self._method_state = MethodState(self.method, cluster)
        self._imitation = Imitation(self.method.policy, self.method.critic, config)
        model.exported = self._method_state.exported
        cluster.share(model.belief.parameters())
        self._reward = make_reward(config, model, reward)
        self._self_play = SelfPlay(config, model, cluster, stack, updates)
        self.recorded = self._self_play.recorded

        self.hardware = make_hardware(self.method, cluster.device, bfloat16, threads, stack)
        for module in (self.method, model.belief):
            use_compiled_code(module, self.hardware.splits_networks)
        self._policy_inputs = Inputs(model.shown, self.hardware)
        self._critic_inputs = Inputs(model.shown_to_critic, self.hardware)
        self._critic = CriticRunner(self.method.critic, self._critic_inputs, model.rules.teams)
        self._collector = self._new_collector(config.ppo.hands)
        self._optimizer, self._belief_optimizer = make_optimizers(config, model, self.method, bfloat16)

    def update(self, progress: float) -> dict[str, float]:
        """Plays a hand of every game, learns from them, and returns the metrics.

        `progress` is the share of the budget that is spent.
        """
        settings = self.config.ppo
        random = np.random.default_rng([self.config.seed, self.updates, 1 + self.cluster.process_rank])
        teacher = self._self_play.teacher if self.updates < settings.imitation_updates else None
        imitates = teacher is not None
        policy_learns = self.learns(progress)
        method_learns = policy_learns and not imitates
        rate_decay = self._rate_decay(progress, teacher)
        learning_rate = settings.learning_rate * rate_decay * min(1.0, (self.updates + 1) / WARM_UP_UPDATES)
        method = self._imitation if imitates else self.method
        method.progress = progress
        self._seconds.clear()

        with seeded(int(random.integers(2**63)), self.cluster.device):
            if method_learns and not self._method_state.has_started:
                self._start_method()

            # The rollout: one hand at every table.
            self.method.eval()
            with self._timed("play"):
                rollout = self._self_play.play_hands(self._collector, self._learners_chooser(), teacher, random)
                style = self._self_play.style_metrics(rollout, self._collector)
            if not imitates:
                with self._timed("solve"):
                    self._solve(self._collector, rollout.solvable)

            with self._experience(self._collector, method) as (builder, losses):
                # The advantages, by GAE, and the method's `before_update`, `prepare` and `priority`.
                with self._timed("advantages"):
                    minibatches = builder.build(settings.minibatches, policy_learns, random)

                # The passes over the minibatches, for the policy and the critic.
                self.method.train()
                if parameters := self._trained_parameters(policy_learns, imitates):
                    for minibatch in self._in_epochs(minibatches, random):
                        with self._timed("gradients"):
                            gradients = losses.gradients(minibatch, parameters, random)
                        with self._timed("sync"):
                            gradients = self.cluster.average(with_zeros(gradients, parameters))
                        with self._timed("optimizer"):
                            self._optimizer.step(gradients, learning_rate, self.hardware.network_threads.map)

                # Late in the run, every other minibatch also trains the belief.
                if settings.belief_share > 0 and progress >= 1 - settings.belief_share:
                    belief_rate = BELIEF_RATE * max(rate_decay, LEAST_BELIEF_DECAY)
                    with self._timed("belief"):
                        self._train_belief(losses, minibatches[::2], belief_rate, random)

                if method_learns:
                    self._call_after_update()

        logged = self._take_logged(method)
        self._finish_update(policy_learns)
        return dict(self._seconds) | style | logged | {"schedule/learning_rate": learning_rate}

    def rehearse(self) -> None:
        """Runs each of the method's hooks on a few hands, and refuses any fault. It spoils the learner for training."""
        if not self._method_state.has_started:
            self._start_method()
        random = np.random.default_rng(0)
        hands = min(REHEARSED_HANDS, self.config.ppo.hands)
        collector = self._new_collector(hands)
        self.method.eval()
        collector.play(Seating.for_self_play(self.model.rules, hands), bots=[], chooser=self._learners_chooser())
        self._solve(collector, solvable=np.ones(hands, bool))

        with self._experience(collector, self.method) as (builder, losses):
            (minibatch,) = builder.build(1, policy_learns=True, random=random)
            self.method.train()
            gradients = losses.gradients(minibatch, self._optimizer.parameters, random)
            self._call_after_update()
        self._method_state.finish_update()

        self.model.check_bot_module()
        had_a_loss = METHOD_LOSS in self._take_logged(self.method)
        playing_modules = self.method.policy, self.model.bot_module()
        playing_parameters = {id(parameter) for module in playing_modules for parameter in module.parameters()}
        if had_a_loss and not any(id(self._optimizer.parameters[name]) in playing_parameters for name in gradients):
            raise SpadesError(f"{type(self.method).__name__}.loss has no gradient for the policy")

    def learns(self, progress: float) -> bool:
        """Whether the next update changes the policy.

        After `init`, the policy waits for its critic, though for no more than half of a budget in minutes.
        """
        waits_for_critic = self.config.fits_critic_first and self.updates < self.config.ppo.imitation_updates
        half_the_time_is_gone = self.config.updates is None and progress >= 0.5
        return not waits_for_critic or half_the_time_is_gone

    def state(self) -> Tensors:
        """All that a checkpoint needs to take the next update. Every process must call this together."""
        trained_parameters = self._optimizer.parameters | self._belief_optimizer.parameters
        self.cluster.check_same(trained_parameters, self.hardware.bfloat16)
        return self._method_state.state() | self._trained_parts().state(self.updates, self.hands)

    def restore(self, state: Tensors) -> None:
        """Takes up a saved state, which may come from another number of processes or of games."""
        with seeded(self.config.seed, self.cluster.device):
            self._method_state.restore(state)
        self._renew_optimizer()
        self.updates, self.hands = self._trained_parts().restore(state)

    def _new_collector(self, games: int) -> Collector:
        practice = Practice(nil=self.config.ppo.nil_practice, wild=self.config.ppo.wild_bids)
        return Collector(self.model.view, games, practice, self.hardware.threads)

    def _learners_chooser(self) -> Chooser:
        return chooser_of(self.method, self.model.view, self._policy_inputs, self._method_state.has_started)

    def _start_method(self) -> None:
        self.method.eval()
        self._method_state.start()
        self._renew_optimizer()

    def _renew_optimizer(self) -> None:
        """Takes in any parameters that the method's `start` has added."""
        moments = self._optimizer.state()
        self._optimizer, _ = make_optimizers(self.config, self.model, self.method, self.hardware.bfloat16)
        self._optimizer.restore(moments)

    def _solve(self, collector: Collector, solvable: np.ndarray) -> None:
        if tricks := self.config.ppo.solved_tricks:
            solve_last_tricks(collector, tricks, self.config.reward.win_share, solvable)

    @contextmanager
    def _experience(self, collector: Collector, method: Method) -> Iterator[tuple[MinibatchBuilder, Losses]]:
        """Rewards the hands that were just played, to be learned from. Their batches are refused once it is left."""
        replays = Replays(
            collector=collector,
            chooser=self._learners_chooser(),
            critic=self._critic.values,
            block_size=self.hardware.block_size,
            reward=self._reward,
            rewards=self._reward(collector.dealt, collector.seating.games),
            solved_tricks=self.config.ppo.solved_tricks or 0,
        )
        uses_critic = self.method.uses_critic
        source = Source.of_update(replays, self._policy_inputs, self._critic_inputs, has_advantages=uses_critic)
        builder = MinibatchBuilder(source, replays, method, self._critic if uses_critic else None)
        try:
            yield builder, Losses(self.model, method, self._critic, replays, self.hardware)
        finally:
            source.is_overwritten = True

    def _in_epochs(self, minibatches: Sequence[Minibatch], random: np.random.Generator) -> Iterator[Minibatch]:
        """Each minibatch once for every pass. The later passes take them in a random order."""
        yield from minibatches
        for _ in range(self.config.ppo.epochs - 1):
            yield from (minibatches[index] for index in random.permutation(len(minibatches)))

    def _rate_decay(self, progress: float, teacher: Teacher | None) -> float:
        """The factor on the learning rate, which falls to 0 over the last `ppo.decay_share` of the budget."""
        # Imitating a bot and fitting the critic only lead up to the method. Imitating records may be the whole run.
        if isinstance(teacher, Bot) or not self.learns(progress):
            return 1.0
        return min(1.0, (1 - progress) / max(self.config.ppo.decay_share, 1e-9))

    def _trained_parameters(self, policy_learns: bool, imitates: bool) -> dict[str, Tensor]:
        """The parameters that this update changes, apart from the belief's."""
        if isinstance(self.method, Watch):  # That method trains only the belief.
            return {}

        def is_trained(name: str) -> bool:
            if name.startswith("policy."):
                return policy_learns
            if name.startswith("critic."):
                return self.method.uses_critic
            return policy_learns and not imitates  # It is one of the method's own.

        return {name: parameter for name, parameter in self._optimizer.parameters.items() if is_trained(name)}

    def _train_belief(
        self, losses: Losses, minibatches: Sequence[Minibatch], learning_rate: float, random: np.random.Generator
    ) -> None:
        parameters = self._belief_optimizer.parameters
        for minibatch in minibatches:
            gradients = with_zeros(losses.belief_gradients(minibatch, parameters, random), parameters)
            gradients = self.cluster.average(gradients)
            self._belief_optimizer.step(gradients, learning_rate, self.hardware.network_threads.map)
        self.model.believes = True

    def _call_after_update(self) -> None:
        self.method.eval()
        with torch.no_grad():
            call_hook(self.method, "after_update")

    def _take_logged(self, method: Method) -> dict[str, float]:
        """The mean of each figure that the method has logged. It refuses a loss that was not finite."""
        means = logged_means(method.logged, self.cluster.device)
        method.logged.clear()
        if not math.isfinite(means.get(METHOD_LOSS, 0.0)):
            raise SpadesError(f"{type(method).__name__}.loss gave a NaN or an infinity")
        return means

    def _finish_update(self, policy_learned: bool) -> None:
        self._method_state.finish_update()
        parameters = (*self.method.parameters(), *self.model.belief.parameters())
        sums = torch.stack([parameter.detach().sum().float() for parameter in parameters])
        if not np.isfinite(receive(sums)).all():
            raise SpadesError(f"update {self.updates + 1} gave a NaN; try a lower ppo.learning_rate")
        if policy_learned:
            self._note_supported_rules()

        same_in_every_process = np.random.default_rng([self.config.seed, self.updates, 0])
        self.updates += 1
        self.hands += self.config.ppo.hands * self.cluster.size
        if self.updates % self.config.league.snapshot_updates == 0:
            self._self_play.pool.take_snapshot(self.model.snapshot(), same_in_every_process)

    def _note_supported_rules(self) -> None:
        """The policy now supports the rules that it has learned under, in the options that `variety.claims` allows."""
        covers = widened(self.model.covers, self.model.rules, self._self_play.take_new_rules())
        claims = self.config.variety.claims
        self.model.covers = {option: covers[option] for option in covers if claims is None or option in claims}

    def _trained_parts(self) -> TrainedParts:
        optimizers = self._optimizer, self._belief_optimizer
        return TrainedParts(self.model.belief, optimizers, self._self_play.pool, self._self_play.tables, self.cluster)

    @contextmanager
    def _timed(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[f"time/{phase}"] += time.perf_counter() - start
