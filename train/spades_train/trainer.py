"""A whole run: its budget, its checkpoints, and stopping and resuming."""

import ctypes
import os
import platform
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from spades_agents.arena.contest import usable_cores
from spades_agents.base import Bot
from spades_agents.neural.bot import NeuralBot
from spades_agents.neural.policy import Policy
from spades_agents.registry import load
from spades_agents.scripted.bot import ScriptedBot
from spades_env.errors import SpadesError
from spades_env.files import FilePath, write_file
from spades_train.config import DEFAULT_MINUTES, Config
from spades_train.fine_tuning import fine_tuning, starting_policy
from spades_train.ppo.learner import Learner
from spades_train.runtime.cluster import Cluster
from spades_train.runtime.reporting import Reporter
from spades_train.runtime.run_folder import Checkpoint, RunFolder
from spades_train.runtime.threads import Crew

MAX_DEFAULT_THREADS = 4


@dataclass(frozen=True)
class Outcome:
    policy: Path
    updates: int
    hands: int
    seconds: float
    stopped: bool
    """A signal ended the run before its budget did."""


def train(config: Config, out: FilePath, *, progress: bool = True) -> Outcome:
    """Trains a new run in the folder `out`, which must be empty or absent."""
    rules = config.resolved_rules()
    start = starting_policy(config.init, rules) if config.init else None
    if start:
        config = fine_tuning(config, start)
    # The rules are stored whole, so a later change to a rules file cannot alter the run.
    config = config.changed(rules=rules.to_dict())
    return _run(config, RunFolder(out), start, None, progress)


def resume(out: FilePath, *, progress: bool = True, **changes: Any) -> Outcome:
    """Continues a run from its last good checkpoint. `minutes` or `updates` is the run's new total."""
    folder = RunFolder(out)
    checkpoint = folder.latest()
    stored = checkpoint.config.model_dump(exclude={"rules"})
    sections = {name: stored[name] | value for name, value in changes.items() if isinstance(stored.get(name), dict)}
    config = checkpoint.config.changed(**changes | sections)
    config = config.changed(rules=config.resolved_rules().to_dict())
    for name in ("rules", "seed", "network"):
        if getattr(config, name) != getattr(checkpoint.config, name):
            raise SpadesError(f"{folder.path} was started with other {name} settings, which cannot change")
    return _run(config, folder, None, checkpoint, progress)


def _crew_size(config: Config, opponent: Bot | None) -> int:
    if not isinstance(opponent, NeuralBot | ScriptedBot | None):
        return 1  # Other bots have state of their own, which threads cannot share.
    cores = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    return min(config.threads or min(max(cores, 1), MAX_DEFAULT_THREADS), config.ppo.hands // config.ppo.minibatches)


def _run(config: Config, folder: RunFolder, start: Policy | None, saved: Checkpoint | None, progress: bool) -> Outcome:
    began = time.monotonic() - (saved.seconds if saved else 0)
    with ExitStack() as stack:
        cluster = stack.enter_context(closing(Cluster(config.device)))
        stack.enter_context(tuned_process())
        stop = stack.enter_context(_stop_on_signal())
        opponent = load(config.league.opponent, config.resolved_rules(), 0) if config.league.opponent else None
        crew = stack.enter_context(closing(Crew(_crew_size(config, opponent))))
        learner = Learner(config, cluster, crew, opponent and stack.enter_context(closing(opponent)))
        if start:
            learner.model.start_from(start)
        if saved:
            learner.restore(saved.state)
        reporter = None
        if cluster.rank == 0:
            if not saved:
                folder.check_unused()
            stack.enter_context(folder.locked())
            if not saved:
                folder.check_unused()  # again, now that no other trainer can be starting
        _save(learner, folder, time.monotonic() - began)
        if cluster.rank == 0:
            reporter = stack.enter_context(closing(Reporter(learner, folder.logs, progress)))
        return _loop(learner, folder, reporter, stop, began)


def _loop(
    learner: Learner, folder: RunFolder, reporter: Reporter | None, stop: threading.Event, began: float
) -> Outcome:
    config = learner.config
    saved_at = evaluated_at = -1.0
    while True:
        seconds, stopping = learner.cluster.maximum([time.monotonic() - began, stop.is_set()])
        done = (
            learner.updates / config.updates if config.updates else seconds / 60 / (config.minutes or DEFAULT_MINUTES)
        )
        if saved_at < 0:
            saved_at = evaluated_at = seconds
        finished = done >= 1 and learner.updates > 0
        if finished or stopping or seconds - saved_at >= config.checkpoint_seconds:
            _save(learner, folder, seconds)
            saved_at = seconds
        if reporter and not stopping and (finished or seconds - evaluated_at >= config.evaluation_seconds):
            reporter.evaluate(seconds)
            evaluated_at = seconds
        if finished or stopping:
            if reporter and finished:
                reporter.finish()
            return Outcome(folder.policy, learner.updates, learner.hands, seconds, not finished)
        started = time.monotonic()
        metrics = learner.update(min(done, 1.0))
        speed = config.ppo.hands * learner.cluster.size / (time.monotonic() - started)
        if reporter:
            reporter.update(metrics | {"time/hands_per_second": speed}, min(done, 1.0))


def _save(learner: Learner, folder: RunFolder, seconds: float) -> None:
    state = learner.state()
    if learner.cluster.rank == 0:
        folder.save(learner.updates, Checkpoint(learner.config, state, seconds))
        write_file(folder.config, learner.config.model_dump_json(indent=2).encode())
        provenance = {
            "config": learner.config.model_dump(exclude={"rules"}),
            "updates": learner.updates,
            "hands": learner.hands,
            "seconds": round(seconds, 1),
            "processes": learner.cluster.size,
            "threads": learner.crew.size,
            "precision": str(learner.dtype).removeprefix("torch."),
            "versions": {name: version(name) for name in ("spades-env", "torch")},
        }
        learner.model.export(provenance).save(folder.policy)


@contextmanager
def _stop_on_signal() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM ask for a stop after the update in progress."""
    stop = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, lambda *_: stop.set()) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def tuned_process() -> Iterator[None]:
    if platform.libc_ver()[0] == "glibc":
        # Otherwise malloc returns each large tensor to the system, and every minibatch faults its pages in again.
        mmap_threshold, trim_threshold, libc = -3, -1, ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 1 << 30)
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):  # The crew has the cores.
            yield
    finally:
        torch.set_num_threads(usual)
