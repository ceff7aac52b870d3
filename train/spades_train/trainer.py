"""A run from top to bottom: its set-up, its budget, its checkpoints, and stopping and resuming."""

import os
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spades_agents.policy.policy import Policy
from spades_env.checked import Checked
from spades_env.errors import SpadesError, flag, function, instance
from spades_env.files import FilePath, write_file
from spades_train.callbacks import Callback, Outcome, Progress
from spades_train.config import DEFAULT_MINUTES, Config, load_config
from spades_train.export.modules import new_exporter
from spades_train.fine_tuning import Start, fine_tuning, open_start, start_from
from spades_train.learning.learner import Learner
from spades_train.methods.base import Method
from spades_train.networks.built_in import MODULES
from spades_train.networks.checks import Factory, factory_name
from spades_train.networks.model import Model, seeded
from spades_train.rollout.recorded import imitating_records, is_record
from spades_train.rollout.rewards import RewardFunction
from spades_train.run.cluster import Cluster
from spades_train.run.reporting import Reporter
from spades_train.run.resuming import resumed_config, with_changes
from spades_train.run.run_folder import Checkpoint, RunFolder
from spades_train.run.signals import stop_on_signal


class Hooks(NamedTuple):
    """What the calling program supplies. None leaves each to the config."""

    policy: Any
    critic: Any
    method: Any
    reward: Any
    callback: Callback | None
    progress: bool

    def named_in(self, config: Config) -> tuple[Config, "Hooks"]:
        """The config with a name for each hook, and the hooks without those that were only names."""
        given = {role: getattr(self, role) for role in ("policy", "critic", "method", "reward")}
        made: dict[str, Any] = {
            role: one if one is None or not isinstance(one, str | dict | Checked) else None
            for role, one in given.items()
        }
        names = {role: one if made[role] is None else factory_name(function(role, one)) for role, one in given.items()}
        changes = {
            "network": {role: names[role] for role in ("policy", "critic") if names[role] is not None},
            "method": names["method"],
            "reward": {"function": names["reward"]} if isinstance(names["reward"], str) else names["reward"],
        }
        flag("progress", self.progress)
        return with_changes(config, changes), self._replace(
            **made, callback=None if self.callback is None else function("callback", self.callback)
        )


def train(
    config: Config,
    out: FilePath,
    *,
    policy: Factory | str | None = None,
    critic: Factory | str | None = None,
    method: type[Method] | str | None = None,
    reward: RewardFunction | str | None = None,
    callback: Callback | None = None,
    progress: bool = True,
) -> Outcome:
    """Trains a new run in the folder `out`, which must be empty or absent.

    `policy` and `critic` make a module from a `Spec`, `method` is a subclass of `Method`, and `reward` values `Hands`.
    `callback` is given a `Progress` after each update.
    """
    config, hooks = Hooks(policy, critic, method, reward, callback, progress).named_in(
        instance("config", config, Config)
    )
    cluster, folder = Cluster(), RunFolder(out)
    if not config.stages:
        return _start(config, folder, cluster, hooks)
    cluster.first(folder.check_unused)
    return _run_stages(config, folder, cluster, hooks)


def _start(config: Config, folder: RunFolder, cluster: Cluster, hooks: Hooks) -> Outcome:
    def plan() -> tuple[Config, Start | None]:
        # The rules are stored whole, so a later change to a rules file cannot alter the run.
        whole = imitating_records(config) if is_record(config.ppo.teacher) else config
        whole = whole.changed(rules=whole.resolved_rules().to_dict())
        start = open_start(whole) if whole.init else None
        whole = fine_tuning(whole, start) if start else whole
        for why in whole.idle_settings():
            raise SpadesError(why)
        folder.check_unused()
        return whole, start

    return _run(*cluster.first(plan), folder, cluster, hooks)


def resume(
    out: FilePath,
    *,
    policy: Factory | str | None = None,
    critic: Factory | str | None = None,
    method: type[Method] | str | None = None,
    reward: RewardFunction | str | dict[str, Any] | None = None,
    callback: Callback | None = None,
    progress: bool = True,
    **changes: Any,
) -> Outcome:
    """Continues a run from its last good checkpoint. `minutes` or `updates` is the run's new total."""
    cluster, folder = Cluster(), RunFolder(out)
    hooks = Hooks(policy, critic, method, reward, callback, progress)
    if not cluster.first(lambda: os.path.exists(folder.recipe)):
        return _go_on(changes, folder, cluster, hooks)
    recipe, hooks = hooks.named_in(with_changes(cluster.first(lambda: load_config(folder.recipe)), changes))
    return _run_stages(recipe, folder, cluster, hooks)


def _go_on(changes: dict[str, Any], folder: RunFolder, cluster: Cluster, hooks: Hooks) -> Outcome:
    saved = cluster.first(folder.latest)
    config, hooks = hooks.named_in(with_changes(saved.config, changes))
    if config.stages:
        raise SpadesError(f"{folder.path} was started with no stages, which cannot change")
    return _run(cluster.first(lambda: resumed_config(saved.config, config, folder.path)), saved, folder, cluster, hooks)


def _run_stages(recipe: Config, folder: RunFolder, cluster: Cluster, hooks: Hooks) -> Outcome:
    """From the last stage that has begun. The outcome is that of the last one that ran."""
    stages, folders = recipe.each_stage(), folder.stages(len(recipe.stages))
    begun = cluster.first(lambda: [index for index, one in enumerate(folders) if one.checkpoints()])
    for index, stage in enumerate(stages):
        for why in stage.changed(init="the stage before" if index else None).idle_settings():
            raise SpadesError(f"stage {index + 1}: {why}")
    cluster.first(lambda: write_file(folder.recipe, recipe.model_dump_json(indent=2, exclude_unset=True).encode()))
    try:
        for index in range(max(begun, default=0), len(stages)):
            if index in begun:
                outcome = _go_on(
                    stages[index].model_dump(exclude_unset=True, exclude={"prune"}), folders[index], cluster, hooks
                )
            else:
                stage = stages[index].changed(init=str(folders[index - 1].path) if index else None)
                outcome = _start(stage, folders[index], cluster, hooks)
            if outcome.stopped:
                break
    finally:
        if not folders[0].checkpoints():
            folder.recipe.unlink(missing_ok=True)
    return outcome


def _run(
    config: Config, start: Start | Checkpoint | None, folder: RunFolder, cluster: Cluster, hooks: Hooks
) -> Outcome:
    cluster.use(config.device)
    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signal())
        with seeded(config.seed, cluster.device):
            model = Model(config, hooks.policy, hooks.critic)
            if isinstance(start, Start):
                start_from(model, start)
                model.covers = start.policy.covers if config.variety.inherits else {}
            done = int(start.state["counts"][0]) if isinstance(start, Checkpoint) else 0
            learner = Learner(config, model, cluster, stack, hooks.method, hooks.reward, done)
        if isinstance(start, Checkpoint):
            learner.restore(start.state)
            model.covers, model.believes = start.covers, start.believes
        run = _Run(learner, folder, hooks, stop)
        cluster.first(lambda: run.open(stack, is_new=not isinstance(start, Checkpoint)))
        return run.loop(start.seconds if isinstance(start, Checkpoint) else 0.0, stack)


class _Run:
    """`open`, `_report` and `_export` are rank 0's."""

    def __init__(self, learner: Learner, folder: RunFolder, hooks: Hooks, stop: threading.Event) -> None:
        self._learner, self._folder, self._hooks, self._stop = learner, folder, hooks, stop
        self._exporter = None if learner.config.network.policy in MODULES else new_exporter()
        self._failure: BaseException | None = None
        self._evaluated_at = 0.0

    def open(self, stack: ExitStack, is_new: bool) -> None:
        self._export(0.0)  # A network that cannot be exported is refused before anything is written.
        stack.enter_context(self._folder.locked())
        if is_new:
            self._folder.check_unused()  # again, now that no other trainer can be starting

    def _spent(self, seconds: float) -> float:
        """The share of the budget."""
        config = self._learner.config
        return min(
            self._learner.updates / config.updates
            if config.updates
            else seconds / 60 / (config.minutes or DEFAULT_MINUTES),
            1.0,
        )

    def loop(self, seconds: float, stack: ExitStack) -> Outcome:
        learner, cluster, config = self._learner, self._learner.cluster, self._learner.config
        self._save(saved_at := seconds)
        if cluster.rank == 0:
            self._reporter = stack.enter_context(
                closing(Reporter(config, self._folder.logs, learner.updates + 1, self._hooks.progress))
            )
        began, self._evaluated_at = time.monotonic() - seconds, seconds
        # However short the budget, the policy gets one update.
        owed = not learner.updates
        while (self._spent(seconds) < 1 or owed) and not any(cluster.gather(self._stop.is_set())):
            if seconds - saved_at >= config.checkpoint_seconds:
                self._save(saved_at := seconds)
            started, spent = time.monotonic(), self._spent(seconds)
            spent = 0.5 if spent == 1 else spent
            owed = owed and not learner.learns(spent)
            metrics = learner.update(spent)
            metrics["time/hands_per_second"] = config.ppo.hands * cluster.size / (time.monotonic() - started)
            seconds = cluster.first(partial(self._report, metrics, time.monotonic() - began))
        policy = self._save(seconds, last=True)
        cluster.first(self._raise_failure)
        return Outcome(
            policy, learner.updates, learner.hands, seconds, self._spent(seconds) < 1 or owed, self._agreement()
        )

    def _agreement(self) -> Any:
        return self._learner.recorded and self._learner.recorded.agreement(self._learner.model.as_policy())

    def _report(self, metrics: dict[str, float], seconds: float) -> float:
        """Evaluates, logs and calls back. What the callback raises stops the run, and is raised once it is saved."""
        learner, config, spent = self._learner, self._learner.config, self._spent(seconds)
        every = config.evaluation_updates
        due = learner.updates % every == 0 if every else seconds - self._evaluated_at >= config.evaluation_seconds
        if (due or spent == 1) and not self._stop.is_set():
            metrics |= self._reporter.evaluate(learner.model.as_policy(), seconds)
            metrics |= {"teacher/agreement": self._agreement()} if learner.recorded else {}
            self._evaluated_at = seconds
        self._reporter.update(learner.updates, learner.hands, metrics, spent)
        try:
            progress = Progress(learner.updates, learner.hands, seconds, metrics, learner.model.as_policy)
            answer = self._hooks.callback(progress) if self._hooks.callback else None
        except BaseException as error:
            self._failure, answer = error, False
        if answer is False or answer is np.False_:
            self._stop.set()
        return seconds

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _export(self, seconds: float) -> Policy:
        learner = self._learner
        provenance = {
            "config": learner.config.model_dump(exclude={"rules"}),
            "updates": learner.updates,
            "hands": learner.hands,
            "seconds": round(seconds, 1),
            "processes": learner.cluster.size,
            "threads": len(learner.workers),
            "precision": "bfloat16" if learner.bfloat16 else "float32",
            "versions": {name: version(name) for name in ("spades-env", "torch")},
        }
        policy = replace(learner.model.as_policy(), provenance=provenance)
        return self._exporter.export(learner.model.frozen(), policy) if self._exporter else policy

    def _save(self, seconds: float, last: bool = False) -> Path:
        """Returns the path of the exported policy. No process goes on until the files are there."""
        learner, model = self._learner, self._learner.model
        checkpoint = Checkpoint(learner.config, learner.state(), seconds, model.covers, model.believes)
        return learner.cluster.first(
            lambda: self._folder.save(learner.updates, checkpoint, self._export(seconds), last)
        )
