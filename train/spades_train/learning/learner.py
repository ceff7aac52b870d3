"""One update of self-play training, for any method.

An update plays one hand at every table (the rollout), works out the advantages, and takes one optimizer step for each
minibatch. Every thread has a `Worker` with its own share of the games. The learner averages the workers' gradients,
over its threads and over all the processes of the run.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from torch import Tensor

from spades_agents.arena.match import usable_cores
from spades_agents.base import Bot
from spades_agents.formats.tensor_file import Tensors
from spades_agents.policy.coverage import widened
from spades_env.errors import SpadesError
from spades_train.config import Config
from spades_train.learning.checkpoint_state import TrainedParts
from spades_train.learning.minibatches import Minibatch
from spades_train.learning.rehearsal import rehearse
from spades_train.learning.self_play import SelfPlay, Teacher
from spades_train.learning.set_up import (
    make_method,
    make_optimizers,
    make_reward,
    set_precision,
    thread_count,
    wants_bfloat16,
)
from spades_train.learning.workers import Workers
from spades_train.methods.watch import Watch
from spades_train.networks.built_in import arrays
from spades_train.networks.model import Model, seeded
from spades_train.rollout.solving import check_solver_serves
from spades_train.run.cluster import Cluster

WARM_UP_UPDATES = 5
"""The learning rate rises to its peak over this many updates at the start of a stage."""
BELIEF_RATE = 4e-3
LEAST_BELIEF_DECAY = 0.1
"""The belief starts to learn late, so its rate decays only to this share of BELIEF_RATE."""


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
        self.bfloat16 = cluster.on_first_process(lambda: wants_bfloat16(config) and model.allows_bfloat16)
        threads = cluster.on_first_process(lambda: thread_count(config, usable_cores()))
        set_precision(config, model, self.bfloat16)

        self.method = make_method(config, model, method).to(cluster.device)
        cluster.share([*self.method.state_dict().values(), *model.belief.parameters()])
        self._reward = make_reward(config, model, reward)
        self._self_play = SelfPlay(config, model, cluster, stack, updates)
        self.recorded = self._self_play.recorded

        # A dry run of the method finds its faults early, and tells whether it draws random numbers or changes buffers.
        self._method_has_state = rehearse(model, self.method, self._reward, self.bfloat16)
        has_state = self._method_has_state or self._self_play.bots_have_state
        self.workers = Workers(config, model, self.method, self._reward, self.bfloat16, threads, has_state, stack)
        self._optimizer, self._belief_optimizer = make_optimizers(config, model, self.method, self.bfloat16)

    def update(self, progress: float) -> dict[str, float]:
        """Plays a hand of every game, learns from them, and returns the metrics.

        `progress` is the share of the budget that is spent.
        """
        settings = self.config.ppo
        random = np.random.default_rng([self.config.seed, self.updates, 1 + self.cluster.process_rank])
        teacher = self._self_play.teacher if self.updates < settings.imitation_updates else None
        imitates = teacher is not None
        policy_learns = self.learns(progress)
        rate_decay = self._rate_decay(progress, teacher)
        learning_rate = settings.learning_rate * rate_decay * min(1.0, (self.updates + 1) / WARM_UP_UPDATES)
        self.workers.begin_update(progress, imitates)
        self._seconds.clear()

        with seeded(int(random.integers(2**63)), self.cluster.device):
            # The rollout: one hand at every table.
            with self._timed("play"):
                rollout = self._self_play.play_hands(self.workers, teacher, random)
                if not imitates:
                    with self._timed("solve"):
                        self.workers.solve(rollout.solvable)
                style = self._self_play.style_metrics(rollout, self.workers)
                rewards = self._reward(rollout.dealt, rollout.scored)

            # The advantages, by GAE, and the subsampled minibatches. Each worker holds a part of every minibatch.
            with self._timed("gradients"):
                minibatches = self.workers.minibatches(rewards, random, policy_learns)

            # One pass over the minibatches, for the policy and the critic.
            if parameters := self._trained_parameters(policy_learns, imitates):
                for minibatch in minibatches:
                    with self._timed("gradients"):
                        worker_gradients = self.workers.gradients(minibatch, parameters)
                    with self._timed("sync"):
                        gradients = self.cluster.average(worker_gradients)
                    with self._timed("optimizer"):
                        self._optimizer.step(gradients, learning_rate, self.workers.map)

            # Late in the run, every other minibatch also trains the belief.
            if settings.belief_share > 0 and progress >= 1 - settings.belief_share:
                with self._timed("belief"):
                    self._train_belief(minibatches[::2], BELIEF_RATE * max(rate_decay, LEAST_BELIEF_DECAY))

        self._finish_update(policy_learns)
        return dict(self._seconds) | style | self.workers.take_logged() | {"schedule/learning_rate": learning_rate}

    def learns(self, progress: float) -> bool:
        """Whether the next update changes the policy.

        After `init`, the policy waits for its critic, though for no more than half of a budget in minutes.
        """
        waits_for_critic = self.config.fits_critic_first and self.updates < self.config.ppo.imitation_updates
        half_the_time_is_gone = self.config.updates is None and progress >= 0.5
        return not waits_for_critic or half_the_time_is_gone

    def state(self) -> Tensors:
        """All that a checkpoint needs to take the next update. Every process must call this together."""
        self.cluster.check_same(self._optimizer.parameters | self._belief_optimizer.parameters, self.bfloat16)
        return self._trained_parts().state(self.updates, self.hands)

    def restore(self, state: Tensors) -> None:
        """Takes up a saved state, which may come from another number of processes or of games."""
        self.updates, self.hands = self._trained_parts().restore(state)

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

    def _train_belief(self, minibatches: Sequence[Sequence[Minibatch]], learning_rate: float) -> None:
        for minibatch in minibatches:
            worker_gradients = self.workers.belief_gradients(minibatch, self._belief_optimizer.parameters)
            self._belief_optimizer.step(self.cluster.average(worker_gradients), learning_rate, self.workers.map)
        self.model.believes = True

    def _finish_update(self, policy_learned: bool) -> None:
        if self._method_has_state:
            self._average_buffers()
        parameters = (*self.method.parameters(), *self.model.belief.parameters())
        if not all(parameter.sum().isfinite() for parameter in parameters):
            raise SpadesError(f"update {self.updates + 1} gave a NaN; try a lower ppo.learning_rate")
        if policy_learned:
            self._note_supported_rules()

        same_in_every_process = np.random.default_rng([self.config.seed, self.updates, 0])
        self.updates += 1
        self.hands += self.config.ppo.hands * self.cluster.size
        if self.updates % self.config.league.snapshot_updates == 0:
            self._self_play.pool.take_snapshot(arrays(self.model.policy), same_in_every_process)

    def _average_buffers(self) -> None:
        """Keeps buffers, such as batch normalisation's statistics, the same in every process."""
        buffers = {name: buffer for name, buffer in self.method.named_buffers() if buffer.is_floating_point()}
        for name, mean in self.cluster.average([buffers]).items():
            buffers[name].copy_(mean)

    def _note_supported_rules(self) -> None:
        """The policy now supports the rules that it has learned under, in the options that `variety.claims` allows."""
        covers = widened(self.model.covers, self.model.rules, self._self_play.take_new_rules())
        claims = self.config.variety.claims
        self.model.covers = {option: covers[option] for option in covers if claims is None or option in claims}

    def _trained_parts(self) -> TrainedParts:
        optimizers = self._optimizer, self._belief_optimizer
        pool, tables = self._self_play.pool, self._self_play.tables
        return TrainedParts(self.method, self.model.belief, optimizers, pool, tables, self.cluster)

    @contextmanager
    def _timed(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[f"time/{phase}"] += time.perf_counter() - start
