"""A whole run: its budget, its checkpoints, and stopping and resuming."""

import os
import sys
import threading
import time
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spades_agents.arena.contest import usable_cores
from spades_agents.base import Bot
from spades_agents.hard_tier import StoredPolicy
from spades_agents.neural.bot import NeuralBot
from spades_agents.neural.policy import Policy
from spades_agents.registry import load
from spades_agents.scripted.bot import NORMAL, ScriptedBot
from spades_env.errors import flag, function, instance
from spades_env.files import FilePath
from spades_train.callbacks import Callback, Outcome, Progress
from spades_train.config import DEFAULT_MINUTES, Config
from spades_train.export.modules import new_exporter
from spades_train.fine_tuning import fine_tuning, pruned, start_from, starting_policy
from spades_train.networks.checks import Factory, factory_name
from spades_train.networks.model import Model, seeded
from spades_train.ppo.learner import Learner
from spades_train.runtime.cluster import Cluster
from spades_train.runtime.reporting import Reporter
from spades_train.runtime.resuming import resumed_config
from spades_train.runtime.run_folder import Checkpoint, RunFolder
from spades_train.runtime.signals import stop_on_signal
from spades_train.runtime.threads import Threads, library_threads

MAX_DEFAULT_THREADS = 4


class Hooks(NamedTuple):
    """What the calling program supplies."""

    policy: Factory | None
    critic: Factory | None
    callback: Callback | None
    progress: bool


def train(
    config: Config,
    out: FilePath,
    *,
    policy: Factory | str | None = None,
    critic: Factory | str | None = None,
    callback: Callback | None = None,
    progress: bool = True,
) -> Outcome:
    """Trains a new run in the folder `out`, which must be empty or absent.

    `policy` and `critic` make a module from a `Spec`. `callback` is given a `Progress` after each update.
    """
    rules, folder = instance("config", config, Config).resolved_rules(), RunFolder(out)
    hooks, names = _hooks(policy, critic, callback, progress)
    # The rules are stored whole, so a later change to a rules file cannot alter the run.
    config = config.changed(rules=rules.to_dict(), network=config.network.model_dump(exclude_unset=True) | names)
    if config.init and config.ppo.teacher != Config().ppo.teacher:
        print("spades: ppo.teacher is not used with init, which imitates nobody", file=sys.stderr)
    start = starting_policy(config.init, rules) if config.init else None
    start = pruned(start) if start and config.prune else start
    return _run(fine_tuning(config, start) if start else config, folder, start, None, hooks)


def resume(
    out: FilePath,
    *,
    policy: Factory | str | None = None,
    critic: Factory | str | None = None,
    callback: Callback | None = None,
    progress: bool = True,
    **changes: Any,
) -> Outcome:
    """Continues a run from its last good checkpoint. `minutes` or `updates` is the run's new total."""
    folder, (hooks, names) = RunFolder(out), _hooks(policy, critic, callback, progress)
    checkpoint = folder.latest()
    return _run(resumed_config(checkpoint.config, changes, names, folder.path), folder, None, checkpoint, hooks)


def _hooks(policy: Any, critic: Any, callback: Any, progress: Any) -> tuple[Hooks, dict[str, str]]:
    """Also returns what the config is to call the networks."""
    given = {role: one for role, one in (("policy", policy), ("critic", critic)) if one is not None}
    made = {role: function(role, one) for role, one in given.items() if not isinstance(one, str)}
    callback = None if callback is None else function("callback", callback)
    hooks = Hooks(made.get("policy"), made.get("critic"), callback, flag("progress", progress))
    return hooks, given | {role: factory_name(one) for role, one in made.items()}


def _thread_counts(config: Config, model: Model, teacher: Bot | None, opponent: Bot | None) -> tuple[int, int]:
    """How many shares the games are split into, and how many threads torch then has for each product."""
    cores = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    threads = config.threads or min(max(cores, 1), MAX_DEFAULT_THREADS)
    plain_teacher = isinstance(teacher, NeuralBot | None) or (teacher is not None and teacher.level >= NORMAL)
    if model.has_state or not plain_teacher or not isinstance(opponent, NeuralBot | ScriptedBot | None):
        return 1, threads  # Threads could not share that state and still repeat from the seed.
    return min(threads, config.ppo.hands // config.ppo.minibatches), 1


def _run(config: Config, folder: RunFolder, start: Policy | None, saved: Checkpoint | None, hooks: Hooks) -> Outcome:
    began = time.monotonic() - (saved.seconds if saved else 0)
    with ExitStack() as stack:
        cluster = stack.enter_context(closing(Cluster(config.device)))
        if cluster.rank == 0 and not saved:
            folder.check_unused()
        stop = stack.enter_context(stop_on_signal())
        with seeded(config.seed, cluster.device):
            model = Model(config, hooks.policy, hooks.critic)
        if start:
            start_from(model, start)
        imitating = config.init is None and (saved.state["counts"][0] if saved else 0) < config.ppo.imitation_updates
        teacher, opponent = (
            stack.enter_context(closing(load(name, model.rules, 0))) if name else None
            for name in (config.ppo.teacher if imitating else None, config.league.opponent)
        )
        shares, splits = _thread_counts(config, model, teacher, opponent)
        stack.enter_context(library_threads(splits))
        learner = Learner(config, model, cluster, stack.enter_context(closing(Threads(shares))), teacher, opponent)
        if saved:
            learner.restore(saved.state)
        run = _Run(learner, folder, hooks.callback, stop, began)
        run.export()  # Every process refuses a network that cannot be exported, before anything is written.
        if cluster.rank == 0:
            stack.enter_context(folder.locked())
            if not saved:
                folder.check_unused()  # again, now that no other trainer can be starting
        run.save()
        reporter = Reporter(learner, folder.logs, hooks.progress) if cluster.rank == 0 else None
        return run.loop(reporter and stack.enter_context(closing(reporter)))


class _Run:
    def __init__(
        self, learner: Learner, folder: RunFolder, callback: Callback | None, stop: threading.Event, began: float
    ) -> None:
        self._learner, self._folder, self._callback, self._stop, self._began = learner, folder, callback, stop, began
        model = learner.model
        self._exporter = None if model.architecture else new_exporter(model.view, model.sound_bids)
        self._failure: Exception | None = None

    def _clock(self) -> tuple[float, float]:
        """The seconds and the share of the budget that are spent, on which all processes agree."""
        config, (seconds,) = self._learner.config, self._learner.cluster.maximum([time.monotonic() - self._began])
        if config.updates:
            return seconds, min(self._learner.updates / config.updates, 1.0)
        return seconds, min(seconds / 60 / (config.minutes or DEFAULT_MINUTES), 1.0)

    def loop(self, reporter: Reporter | None) -> Outcome:
        learner, config = self._learner, self._learner.config
        seconds, spent = self._clock()
        saved_at = evaluated_at = seconds
        while (spent < 1 or not learner.updates) and not learner.cluster.maximum([self._stop.is_set()])[0]:
            if seconds - saved_at >= config.checkpoint_seconds:
                self.save()
                saved_at = seconds
            started = time.monotonic()
            metrics = learner.update(spent)
            metrics["time/hands_per_second"] = config.ppo.hands * learner.cluster.size / (time.monotonic() - started)
            seconds, spent = self._clock()
            if reporter:
                reporter.update(metrics, spent)
                every = config.evaluation_updates
                due = learner.updates % every == 0 if every else seconds - evaluated_at >= config.evaluation_seconds
                if (due or spent == 1) and not self._stop.is_set():
                    metrics |= reporter.evaluate(seconds)
                    evaluated_at = seconds
                self._call_back(Progress(learner.updates, learner.hands, seconds, metrics, learner.model.player))
        policy = self.save()
        if self._failure:
            raise self._failure
        if reporter and spent == 1:
            reporter.finish()
        return Outcome(policy, learner.updates, learner.hands, seconds, spent < 1 or not learner.updates)

    def _call_back(self, progress: Progress) -> None:
        """An exception in the callback stops the run too, and is raised once the run is saved."""
        try:
            answer = self._callback(progress) if self._callback else None
        except Exception as error:
            self._failure, answer = error, False
        if answer is False or answer is np.False_:
            self._stop.set()

    def export(self) -> StoredPolicy:
        learner = self._learner
        if self._exporter:
            return self._exporter.export(learner.model.acting())
        policy = learner.model.export()
        policy.provenance = {
            "config": learner.config.model_dump(exclude={"rules"}),
            "updates": learner.updates,
            "hands": learner.hands,
            "seconds": round(time.monotonic() - self._began, 1),
            "processes": learner.cluster.size,
            "threads": learner.threads.size,
            "precision": str(learner.dtype).removeprefix("torch."),
            "versions": {name: version(name) for name in ("spades-env", "torch")},
        }
        return policy

    def save(self) -> Path:
        """Returns the path of the exported policy."""
        learner = self._learner
        checkpoint = Checkpoint(learner.config, learner.state(), time.monotonic() - self._began)
        path = self._folder.policy_path(own_network=self._exporter is not None)
        if learner.cluster.rank == 0:
            self._folder.save(learner.updates, checkpoint, self.export())
        learner.cluster.maximum([0])  # No process goes on until the files are there.
        return path
