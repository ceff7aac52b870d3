"""One stage of a run: its set-up, its updates until the budget is spent, and its checkpoints.

The `Learner` makes each update. This module is the loop around it: it keeps the clock, saves, evaluates, calls back and
decides when to stop. The first process's clock counts for all, so that they take every such decision alike.
"""

import copy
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
from spades_env.errors import log
from spades_train.callbacks import Outcome, Progress
from spades_train.config import Config
from spades_train.export.modules import new_exporter
from spades_train.fine_tuning import Start, check_start, inherited_coverage, start_from
from spades_train.hooks import Hooks, script_hash
from spades_train.learning.learner import Learner
from spades_train.networks.model import Model, seeded
from spades_train.run.cluster import Cluster
from spades_train.run.metrics_file import StageRows
from spades_train.run.reporting import Reporter
from spades_train.run.run_folder import Checkpoint, RunFolder, budget_spent

Origin = Start | Checkpoint | None
"""Where a stage's weights come from: a trained policy, the stage's own checkpoint, or chance."""

SHARE_SPENT_IN_OVERTIME = 0.5
"""What an update that is owed after the budget is told has been spent. At 1 its learning rate would be zero, and below
a half the policy could still be waiting for its critic."""


@dataclass(frozen=True)
class Context:
    """What all the stages of one call to `train` or `resume` share."""

    hooks: Hooks
    cluster: Cluster
    stop: threading.Event = field(default_factory=threading.Event)
    """Is set by a signal or by the callback."""
    script_sha256: str | None = field(default_factory=script_hash)
    exporters: dict[Any, Any] = field(default_factory=dict)
    """Tracing a user's network takes seconds, so the trace of a rehearsal serves the run too."""

    def stop_was_asked(self) -> bool:
        """Whether any process has been asked to stop. Every process must call this together."""
        return any(self.cluster.gather(self.stop.is_set()))


class StageRun:
    """A stage that is set up to train.

    Setting one up writes nothing, and finds the faults of its networks, method, reward and bots.
    """

    def __init__(
        self, config: Config, origin: Origin, context: Context, stack: ExitStack, is_rehearsal: bool = False
    ) -> None:
        """`stack` closes the bots, the threads and the logs. A rehearsal also tries the method, and cannot train."""
        self._config = config
        self._context = context
        self._cluster = context.cluster
        self._stack = stack
        checkpoint = origin if isinstance(origin, Checkpoint) else None
        self._seconds = checkpoint.seconds if checkpoint else 0.0
        """The time spent on training this stage, over all its resumes."""
        self._seconds_at_evaluation = self._seconds
        self._callback_error: BaseException | None = None

        hooks = context.hooks
        self._cluster.use(config.device)
        with seeded(config.seed, self._cluster.device):
            model = self._new_model(origin if isinstance(origin, Start) else None)
            if is_rehearsal:
                model = copy.deepcopy(model)  # A user's factory may give the same module again for the real run.
            updates_made = checkpoint.updates if checkpoint else 0
            self._learner = Learner(config, model, self._cluster, stack, hooks.method, hooks.reward, updates_made)
        if checkpoint:
            self._learner.restore(checkpoint.state)
            model.covers = checkpoint.covers
            model.believes = checkpoint.believes
        if is_rehearsal:
            with seeded(config.seed, self._cluster.device):
                self._learner.rehearse()

    def _new_model(self, start: Start | None) -> Model:
        config = self._config
        hooks = self._context.hooks
        if start is None:
            return Model(config, hooks.policy, hooks.critic)
        check_start(config, start)
        model = Model(config, hooks.policy, hooks.critic)
        start_from(model, start)
        if config.variety.inherits:
            model.covers = inherited_coverage(start.policy, model.rules)
        return model

    def train(self, folder: RunFolder, rows: StageRows) -> Outcome:
        """Updates until the budget is spent or a stop is asked for, and saves in `folder`. Its metrics go to `rows`."""
        learner = self._learner
        self._save(folder)
        if self._cluster.is_first:
            reporter = Reporter(self._config, folder.logs, rows, learner.updates + 1, self._context.hooks.progress)
            self._reporter = self._stack.enter_context(closing(reporter))
            if learner.recorded and learner.recorded.left_out:
                log.warning(learner.recorded.left_out)

        finished = self._update_until_done(folder)

        policy_path = self._save(folder, last=True)
        self._cluster.on_first_process(self._raise_callback_error)
        return Outcome(
            policy=policy_path,
            updates=learner.updates,
            hands=learner.hands,
            seconds=self._seconds,
            stopped=not finished,
            agreement=self._agreement(),
        )

    def _update_until_done(self, folder: RunFolder) -> bool:
        """Returns True if the budget ended the stage, and False if a stop did."""
        clock_zero = time.monotonic() - self._seconds
        seconds_at_save = self._seconds
        owes_an_update = self._learner.updates == 0  # However short the budget, the policy gets one.
        while self._share_spent() < 1 or owes_an_update:
            if self._context.stop_was_asked():
                return False
            if self._seconds - seconds_at_save >= self._config.checkpoint_seconds:
                self._save(folder)
                seconds_at_save = self._seconds
            share_spent = self._share_spent()
            if share_spent >= 1:
                share_spent = SHARE_SPENT_IN_OVERTIME
            if self._learner.learns(share_spent):
                owes_an_update = False
            metrics = self._update(share_spent)
            self._seconds = self._cluster.on_first_process(lambda: time.monotonic() - clock_zero)
            self._cluster.on_first_process(partial(self._report, metrics))
        return True

    def export(self) -> Policy:
        """The policy as it stands, as it will be stored. A user's network is traced to ONNX."""
        model = self._learner.model
        policy = replace(model.as_policy(), provenance=self._provenance())
        if model.bot_is_built_in:
            return policy
        exporters = self._context.exporters
        graph = (self._config.network.policy, type(model.bot_module()), policy.view.name, policy.view.rules)
        if graph not in exporters:
            exporters[graph] = new_exporter()
        exported: Policy = exporters[graph].export(model.frozen(), policy)
        return exported

    def foreseen_result(self) -> Start:
        """What the next stage will start from, in all but the values of the weights. It is for a rehearsal only."""
        model = self._learner.model
        if self._config.ppo.belief_share > 0:
            model.believes = True
        return Start(model.as_policy(), None if model.bot_is_built_in else self._checkpoint())

    def _provenance(self) -> dict[str, Any]:
        """How the policy was made, as its file records it."""
        learner = self._learner
        provenance = {
            "config": self._config.model_dump(exclude={"rules"}),
            "updates": learner.updates,
            "hands": learner.hands,
            "seconds": round(self._seconds, 1),
            "processes": self._cluster.size,
            "threads": learner.hardware.threads.count,
            "precision": "bfloat16" if learner.hardware.bfloat16 else "float32",
            "versions": {name: version(name) for name in ("spades-env", "torch")},
        }
        if any(name.startswith("__main__:") for name in self._config.code_names()):
            provenance["script_sha256"] = self._context.script_sha256
        return provenance

    def _share_spent(self) -> float:
        return budget_spent(self._config, self._learner.updates, self._seconds)

    def _update(self, share_spent: float) -> dict[str, float]:
        started = time.monotonic()
        metrics = self._learner.update(share_spent)
        hands = self._config.ppo.hands * self._cluster.size
        return metrics | {"time/hands_per_second": hands / (time.monotonic() - started)}

    def _agreement(self) -> float | None:
        """Where the teacher is a file of records, how often the policy makes the moves that were held out."""
        recorded = self._learner.recorded
        return recorded.agreement(self._learner.model.as_policy()) if recorded else None

    def _report(self, metrics: dict[str, float]) -> None:
        """What the first process does after each update: it evaluates if that is due, logs, and calls back."""
        if self._evaluation_is_due() and not self._context.stop.is_set():
            metrics |= self._evaluate()
        self._reporter.update(self._learner.updates, self._learner.hands, self._seconds, metrics, self._share_spent())
        self._call_back(metrics)

    def _evaluation_is_due(self) -> bool:
        config = self._config
        if self._share_spent() == 1:
            return True
        if config.evaluation_updates:
            return self._learner.updates % config.evaluation_updates == 0
        return self._seconds - self._seconds_at_evaluation >= config.evaluation_seconds

    def _evaluate(self) -> dict[str, float]:
        metrics = self._reporter.evaluate(self._learner.model.as_policy(), self._seconds)
        agreement = self._agreement()
        if agreement is not None:
            metrics["teacher/agreement"] = agreement
        self._seconds_at_evaluation = self._seconds
        return metrics

    def _call_back(self, metrics: dict[str, float]) -> None:
        """Whatever the callback raises stops the run, and is raised again once the run is saved."""
        callback = self._context.hooks.callback
        if callback is None:
            return
        learner = self._learner
        try:
            answer = callback(Progress(learner.updates, learner.hands, self._seconds, metrics, learner.model.as_policy))
        except BaseException as error:
            self._callback_error = error
            answer = False
        if answer is False or answer is np.False_:  # A callback that returns nothing lets the run go on.
            self._context.stop.set()

    def _raise_callback_error(self) -> None:
        if self._callback_error:
            raise self._callback_error

    def _checkpoint(self) -> Checkpoint:
        model = self._learner.model
        return Checkpoint(self._config, self._learner.state(), self._seconds, model.covers, model.believes)

    def _save(self, folder: RunFolder, last: bool = False) -> Path:
        """Returns the path of the exported policy. No process goes on until the files are there."""
        checkpoint = self._checkpoint()  # Every process takes part in this.
        return self._cluster.on_first_process(lambda: folder.save(checkpoint, self.export(), last))
