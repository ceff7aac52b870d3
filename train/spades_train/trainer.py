"""A run from top to bottom: make its plan, store that, and train each stage in turn.

Under torchrun every process runs this same code. Whatever reads or writes the run's folder goes through
`Cluster.on_first_process`, so that only the first process does it and all get its result.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from spades_env.checked import Checked
from spades_env.errors import instance, log
from spades_env.files import FilePath
from spades_train.callbacks import Callback, Outcome
from spades_train.config import Config
from spades_train.hooks import Hooks
from spades_train.methods.base import Method
from spades_train.networks.checks import Factory
from spades_train.plan import first_stage_to_train, new_plan, open_stage, resumed_plan
from spades_train.rollout.rewards import RewardFunction
from spades_train.run.cluster import Cluster
from spades_train.run.effects import unread_keys
from spades_train.run.metrics_file import StageRows
from spades_train.run.plan_file import Plan, Stage, write_plan
from spades_train.run.resuming import Changes
from spades_train.run.run_folder import RunFolder
from spades_train.run.signals import stop_on_signal
from spades_train.stage import Context, StageRun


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
    """Trains a new run. Every stage is checked first, and a refusal leaves nothing on disk.

    Each of `policy`, `critic`, `method` and `reward` may also be a `module:name`. It replaces the config's in every
    stage, and is refused if a stage names another of its own.

    Args:
        config: The recipe.
        out: The run's folder, which must be empty or absent.
        policy: Makes the policy's module from a `Spec`.
        critic: Makes the critic's module from a `Spec`.
        method: A subclass of `Method`.
        reward: Gives each team's reward for some `Hands`.
        callback: Is given a `Progress` after each update. Returning False saves and stops.
        progress: Whether to show a progress bar.

    Returns:
        The outcome of the last stage that ran.
    """
    instance("config", config, Config)
    context = Context(Hooks(policy, critic, method, reward, callback, progress), Cluster())
    folder = RunFolder(out)
    context.cluster.on_first_process(folder.check_unused)
    plan = context.cluster.on_first_process(lambda: new_plan(config, folder, context))
    return _carry_out(plan, folder, context, is_new=True)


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
    """Continues a run from its last good checkpoint. A refusal leaves the run as it was.

    The run imports its networks, method and reward by the names that it stored. An object that has no name to import
    it by, such as a lambda, must be passed again.

    Args:
        out: The run's folder.
        policy: As for `train`.
        critic: As for `train`.
        method: As for `train`.
        reward: As for `train`, or a dict of changes to the config's section `reward`.
        callback: Is given a `Progress` after each update. Returning False saves and stops.
        progress: Whether to show a progress bar.
        **changes: Keys of the config, which reach every stage that is not over. A section changes only in the keys
            that are given, and `minutes` or `updates` is the new total.

    Returns:
        The outcome of the last stage that ran.
    """
    if isinstance(reward, dict | Checked):
        changes["reward"] = reward
        reward = None
    settings = {}
    for key, value in changes.items():
        if isinstance(value, Checked):
            settings[key] = value.model_dump(exclude_unset=True)
        elif value is not None:
            settings[key] = value
    return resume_with(Changes(settings), out, Hooks(policy, critic, method, reward, callback, progress))


def resume_with(changes: Changes, out: FilePath, hooks: Hooks) -> Outcome:
    """`resume`, for a caller that has put the changes and the hooks together already."""
    context = Context(hooks, Cluster())
    folder = RunFolder(out)
    plan = context.cluster.on_first_process(lambda: resumed_plan(changes, folder, context))
    return _carry_out(plan, folder, context, is_new=False)


def _carry_out(plan: Plan, folder: RunFolder, context: Context, is_new: bool) -> Outcome:
    """Stores the plan, and trains the stages that are not over. The outcome is that of the last one that ran."""
    cluster = context.cluster
    folders = folder.stages(len(plan.stages))
    last = len(folders) - 1
    with ExitStack() as stack:
        stop = stack.enter_context(stop_on_signal())
        context = replace(context, hooks=context.hooks.without_names(), stop=stop)
        cluster.on_first_process(lambda: _claim(folder, plan, is_new, stack))
        first = cluster.on_first_process(lambda: first_stage_to_train(plan, folders))
        for index in range(first, last):
            outcome = _train_stage(plan, folders, index, context)
            if context.stop_was_asked():
                return replace(outcome, stopped=True)
        return _train_stage(plan, folders, last, context)


def _claim(folder: RunFolder, plan: Plan, is_new: bool, stack: ExitStack) -> None:
    """Locks the run's folder until `stack` closes, and stores the plan in it."""
    stack.enter_context(folder.locked())
    if is_new:
        folder.check_unused()  # Again, now that no other trainer can be starting.
    write_plan(folder, plan)


def _train_stage(plan: Plan, folders: Sequence[RunFolder], index: int, context: Context) -> Outcome:
    cluster = context.cluster
    folder = folders[index]
    with ExitStack() as stack:
        if folder is not folders[-1]:  # The last is the run's own folder, which is locked already.
            cluster.on_first_process(lambda: stack.enter_context(folder.locked()))
        config, origin = cluster.on_first_process(lambda: open_stage(plan, folders, index))
        rows = StageRows(folders[-1].metrics, stage=index + 1)
        outcome = StageRun(config, origin, context, stack).train(folder, rows)
    if cluster.is_first and not outcome.stopped:
        _warn_if_time_ran_out_early(plan.stages[index], outcome.updates)
    return outcome


def _warn_if_time_ran_out_early(stage: Stage, updates: int) -> None:
    """No plan can know how many updates a budget in minutes will buy, and so which settings will be read."""
    as_it_went = stage.config.changed(updates=updates)
    newly_unread = unread_keys(as_it_went) - unread_keys(stage.config)
    missed = newly_unread & stage.asked
    if missed:
        log.warning(f"the time ran out during imitation, so {min(missed)} was never used: resume with more minutes")
