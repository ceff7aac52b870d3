"""A run from top to bottom: make its plan, store that, and train each stage in turn."""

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

    Args:
        config: The recipe.
        out: The run's folder, which must be empty or absent.
        policy: Makes the policy's module from a `Spec`. It, `critic`, `method` and `reward` replace the config's in
            every stage, and each may also be a `module:name`. One is refused if a stage has its own.
        critic: Makes the critic's module from a `Spec`.
        method: A subclass of `Method`.
        reward: Gives each team's reward for some `Hands`.
        callback: Is given a `Progress` after each update. Returning False saves and stops.
        progress: Whether to show a progress bar.
    """
    instance("config", config, Config)
    context = Context(Hooks(policy, critic, method, reward, callback, progress), Cluster())
    folder = RunFolder(out)
    context.cluster.first(folder.check_unused)
    plan = context.cluster.first(lambda: new_plan(config, folder, context))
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
    """Continues the run in `out` from its last good checkpoint. A refusal leaves the run as it was.

    `changes` are keys of the config, and reach every stage that is not over. A section changes only in the keys that
    are given, and `minutes` or `updates` is the new total. The other arguments are those of `train`. An object that
    has no name to import it by, such as a lambda, must be passed again.
    """
    if isinstance(reward, dict | Checked):  # It is the config's section of that name.
        changes["reward"], reward = reward, None
    table = {
        key: value.model_dump(exclude_unset=True) if isinstance(value, Checked) else value
        for key, value in changes.items()
        if value is not None
    }
    return resume_with(Changes(table), out, Hooks(policy, critic, method, reward, callback, progress))


def resume_with(changes: Changes, out: FilePath, hooks: Hooks) -> Outcome:
    """`resume`, with the changes as one table."""
    context, folder = Context(hooks, Cluster()), RunFolder(out)
    plan = context.cluster.first(lambda: resumed_plan(changes, folder, context))
    return _carry_out(plan, folder, context, is_new=False)


def _carry_out(plan: Plan, folder: RunFolder, context: Context, is_new: bool) -> Outcome:
    """Stores the plan, and trains from the last stage that has begun. The outcome is that of the last one that ran."""
    folders = folder.stages(len(plan.stages))
    with ExitStack() as stack:
        context = replace(context, hooks=context.hooks.objects(), stop=stack.enter_context(stop_on_signal()))
        context.cluster.first(lambda: _claim(folder, plan, is_new, stack))
        first = context.cluster.first(lambda: first_stage_to_train(plan, folders))
        for index in range(first, len(folders) - 1):
            outcome = _train_stage(plan, folders, index, context)
            if context.stop_was_asked():
                return replace(outcome, stopped=True)
        return _train_stage(plan, folders, len(folders) - 1, context)


def _claim(folder: RunFolder, plan: Plan, is_new: bool, stack: ExitStack) -> None:
    stack.enter_context(folder.locked())
    if is_new:
        folder.check_unused()  # again, now that no other trainer can be starting
    write_plan(folder, plan)


def _train_stage(plan: Plan, folders: Sequence[RunFolder], index: int, context: Context) -> Outcome:
    folder, cluster = folders[index], context.cluster
    with ExitStack() as stack:
        if folder is not folders[-1]:  # The last is the run's own folder, which is held already.
            cluster.first(lambda: stack.enter_context(folder.locked()))
        config, origin = cluster.first(lambda: open_stage(plan, folders, index))
        outcome = StageRun(config, origin, context, stack).train(folder)
    if not outcome.stopped and cluster.rank == 0:
        _warn_if_time_ran_out_early(plan.stages[index], outcome.updates)
    return outcome


def _warn_if_time_ran_out_early(stage: Stage, updates: int) -> None:
    """No plan can know how many updates a budget in minutes will buy, and so which settings will be read."""
    as_it_went = stage.config.changed(updates=updates)
    newly_unread = unread_keys(as_it_went) - unread_keys(stage.config)
    missed = newly_unread & stage.asked
    if missed:
        log.warning(f"the time ran out during imitation, so {min(missed)} was never used: resume with more minutes")
