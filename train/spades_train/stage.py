"""One stage of a run: its set-up, its updates until the budget is spent, and its checkpoints."""

import threading
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from spades_agents.policy.policy import Policy
from spades_train.callbacks import Outcome, Progress
from spades_train.config import Config
from spades_train.export.modules import new_exporter
from spades_train.fine_tuning import Start, check_start, start_from
from spades_train.hooks import Hooks, script_hash
from spades_train.learning.learner import Learner
from spades_train.networks.built_in import MODULES
from spades_train.networks.model import Model, seeded
from spades_train.run.cluster import Cluster
from spades_train.run.reporting import Reporter
from spades_train.run.run_folder import Checkpoint, RunFolder, budget_spent

Origin = Start | Checkpoint | None
"""Where a stage's weights come from: a trained policy, the stage's own checkpoint, or chance."""


@dataclass(frozen=True)
class Context:
    """What all the stages of one call to `train` or `resume` share."""

    hooks: Hooks
    cluster: Cluster
    stop: threading.Event = field(default_factory=threading.Event)
    script_sha256: str | None = field(default_factory=script_hash)
    exporters: dict[Any, Any] = field(default_factory=dict)
    """Tracing a user's network takes seconds, so the trace of a rehearsal serves the run too."""

    def stop_was_asked(self) -> bool:
        """On any process. Every process must call this together."""
        return any(self.cluster.gather(self.stop.is_set()))


class StageRun:
    """Setting one up writes nothing, and finds the faults of its networks, method, reward and bots."""

    def __init__(self, config: Config, origin: Origin, context: Context, stack: ExitStack) -> None:
        """`stack` closes the bots, the threads and the logs."""
        self._config, self._context, self._stack = config, context, stack
        self._seconds = origin.seconds if isinstance(origin, Checkpoint) else 0.0
        self._evaluated_at = self._seconds
        self._failure: BaseException | None = None
        hooks, cluster = context.hooks, context.cluster
        cluster.use(config.device)
        with seeded(config.seed, cluster.device):
            if isinstance(origin, Start):
                check_start(config, origin)
            model = Model(config, hooks.policy, hooks.critic)
            if isinstance(origin, Start):
                start_from(model, origin)
                model.covers = origin.policy.covers if config.variety.inherits else {}
            updates_made = origin.updates if isinstance(origin, Checkpoint) else 0
            self._learner = Learner(config, model, cluster, stack, hooks.method, hooks.reward, updates_made)
        if isinstance(origin, Checkpoint):
            self._learner.restore(origin.state)
            model.covers, model.believes = origin.covers, origin.believes

    def train(self, folder: RunFolder) -> Outcome:
        """Updates until the budget is spent or a stop is asked for, and saves in `folder`."""
        config, learner, cluster = self._config, self._learner, self._context.cluster
        self._save(folder)
        saved_at = self._seconds
        if cluster.rank == 0:
            reporter = Reporter(config, folder.logs, learner.updates + 1, self._context.hooks.progress)
            self._reporter = self._stack.enter_context(closing(reporter))
        began = time.monotonic() - self._seconds
        owes_an_update = learner.updates == 0  # However short the budget, the policy gets one.
        while (self._spent() < 1 or owes_an_update) and not self._context.stop_was_asked():
            if self._seconds - saved_at >= config.checkpoint_seconds:
                self._save(folder)
                saved_at = self._seconds
            progress = self._spent() if self._spent() < 1 else 0.5
            if learner.learns(progress):
                owes_an_update = False
            metrics = self._update(progress)
            self._seconds = cluster.first(lambda: time.monotonic() - began)
            cluster.first(partial(self._report, metrics))
        policy = self._save(folder, last=True)
        cluster.first(self._raise_failure)
        stopped = self._spent() < 1 or owes_an_update
        return Outcome(policy, learner.updates, learner.hands, self._seconds, stopped, self._agreement())

    def export(self) -> Policy:
        """The policy as it stands, as it will be stored."""
        config, learner = self._config, self._learner
        provenance = {
            "config": config.model_dump(exclude={"rules"}),
            "updates": learner.updates,
            "hands": learner.hands,
            "seconds": round(self._seconds, 1),
            "processes": learner.cluster.size,
            "threads": len(learner.workers),
            "precision": "bfloat16" if learner.bfloat16 else "float32",
            "versions": {name: version(name) for name in ("spades-env", "torch")},
        }
        if any(name.startswith("__main__:") for name in config.code_names()):
            provenance["script_sha256"] = self._context.script_sha256
        policy = replace(learner.model.as_policy(), provenance=provenance)
        if config.network.policy in MODULES:
            return policy
        exporters, graph = self._context.exporters, (config.network.policy, policy.view.name, policy.view.rules)
        if graph not in exporters:
            exporters[graph] = new_exporter()
        exported: Policy = exporters[graph].export(learner.model.frozen(), policy)
        return exported

    def foreseen_result(self) -> Start:
        """What the next stage will start from, in all but the values of the weights. It is for a rehearsal only."""
        model = self._learner.model
        if self._config.ppo.belief_share > 0:
            model.believes = True
        is_built_in = self._config.network.policy in MODULES
        return Start(model.as_policy(), None if is_built_in else self._checkpoint())

    def _spent(self) -> float:
        return budget_spent(self._config, self._learner.updates, self._seconds)

    def _update(self, progress: float) -> dict[str, float]:
        started = time.monotonic()
        metrics = self._learner.update(progress)
        hands = self._config.ppo.hands * self._context.cluster.size
        return metrics | {"time/hands_per_second": hands / (time.monotonic() - started)}

    def _agreement(self) -> float | None:
        recorded = self._learner.recorded
        return recorded.agreement(self._learner.model.as_policy()) if recorded else None

    def _evaluation_is_due(self) -> bool:
        if self._spent() == 1:
            return True
        if every := self._config.evaluation_updates:
            return self._learner.updates % every == 0
        return self._seconds - self._evaluated_at >= self._config.evaluation_seconds

    def _report(self, metrics: dict[str, float]) -> None:
        """Evaluates, logs and calls back. What the callback raises stops the run, and is raised once it is saved."""
        learner, stop, callback = self._learner, self._context.stop, self._context.hooks.callback
        if self._evaluation_is_due() and not stop.is_set():
            metrics |= self._reporter.evaluate(learner.model.as_policy(), self._seconds)
            if (agreement := self._agreement()) is not None:
                metrics["teacher/agreement"] = agreement
            self._evaluated_at = self._seconds
        self._reporter.update(learner.updates, learner.hands, metrics, self._spent())
        if callback is None:
            return
        try:
            answer = callback(Progress(learner.updates, learner.hands, self._seconds, metrics, learner.model.as_policy))
        except BaseException as error:
            self._failure, answer = error, False
        if answer is False or answer is np.False_:
            stop.set()

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _checkpoint(self) -> Checkpoint:
        model = self._learner.model
        return Checkpoint(self._config, self._learner.state(), self._seconds, model.covers, model.believes)

    def _save(self, folder: RunFolder, last: bool = False) -> Path:
        """Returns the path of the exported policy. No process goes on until the files are there."""
        checkpoint = self._checkpoint()
        return self._context.cluster.first(lambda: folder.save(self._learner.updates, checkpoint, self.export(), last))
