"""From a recipe, or a stored run and its changes, to a plan that has been checked. Nothing here writes a file.

The stages are taken in order. One that is over stays as it was. Each of the others is completed (`automatic`) and then
rehearsed: set up as it will be for training, on the untrained networks of the stage before. Whatever the set-up of a
stage can refuse is therefore refused before the first begins. Last, each setting must have an effect (`run.refusals`).
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from spades_env.errors import SpadesError
from spades_train.automatic import complete, grown_to, revise, unnamed_rules
from spades_train.config import Config, flat_settings, naming_stage, with_defaults, with_values
from spades_train.fine_tuning import Start, open_start, pruned_to_one_layer
from spades_train.hooks import Hooks
from spades_train.learning.set_up import with_method_settings
from spades_train.overlay import BUDGETS, FlatSettings, NestedSettings, flattened, laid_over, listed_stages, nested
from spades_train.run.cluster import Cluster
from spades_train.run.effects import Work, contradictions
from spades_train.run.plan_file import Defaults, Plan, Stage, asked_keys, read_plan
from spades_train.run.refusals import StageEffects, check_settings_have_effect
from spades_train.run.resuming import Changes, Given, check_can_go_on
from spades_train.run.run_folder import RunFolder, budget_spent, stage_name
from spades_train.run.stand_ins import UntrainedStage, with_stand_ins
from spades_train.stage import Context, Origin, StageRun


def new_plan(recipe: Config, folder: RunFolder, context: Context) -> Plan:
    """The plan for training `recipe` in `folder`."""
    listed = listed_stages(recipe.given()) or [{}]
    given = []
    for index, config in enumerate(recipe.each_stage()):
        settings = config.given()
        if index > 0:
            settings["init"] = stage_name(index - 1)
        own_keys = frozenset(flattened(listed[index]))
        with naming_stage(index, len(listed)):
            given.append(_with_hooks(Given(settings, own_keys), context.hooks))

    planner = _Planner(folder.stages(len(given)), Defaults.of_today(), context)
    planner.add_new_stages([stage.settings for stage in given])
    return planner.checked_plan(given, stored=None)


def resumed_plan(changes: Changes, folder: RunFolder, context: Context) -> Plan:
    """The plan of the run in `folder`, with `changes` in the stages that are not over."""
    stored = read_plan(folder)
    folders = folder.stages(len(stored.stages))
    given = changes.for_each_stage([stage.config for stage in stored.stages], folder.path)
    stored, first = _where_to_go_on(stored, folders, given)
    for index in range(first, len(folders)):
        with naming_stage(index, len(folders)):
            context.hooks.check_replaces_none_of(_differences(stored.stages[index], stored.stages[first]))
            given[index] = _with_hooks(given[index], context.hooks)

    planner = _Planner(folders, stored.defaults, context)
    for stage in stored.stages[:first]:
        planner.add_stage_that_is_over(stage)
    first_waiting = first
    if folders[first].has_begun():
        planner.add_begun_stage(stored.stages[first], given[first].settings)
        first_waiting += 1

    waiting = stored.stages[first_waiting:]
    asked_before = [stage.asked_settings() for stage in waiting]
    changes_to_waiting = [stage.settings for stage in given[first_waiting:]]
    asked_now = list(map(laid_over, asked_before, changes_to_waiting))
    if stored.is_resolved and asked_now == asked_before:
        planner.add_planned_stages(waiting)
    else:
        planner.add_new_stages(asked_now)
    return planner.checked_plan(given, stored)


def first_stage_to_train(plan: Plan, folders: Sequence[RunFolder]) -> int:
    """The index of the stage at which the run goes on. Those before it are over. The last stage never is."""
    index = _last_begun(folders)
    if index is None:
        return 0
    is_last = index == len(folders) - 1
    if not is_last and folders[index].has_finished(plan.stages[index].config):
        return index + 1
    return index


def open_stage(plan: Plan, folders: Sequence[RunFolder], index: int) -> tuple[Config, Origin]:
    """The config of the stage at `index` as it runs in these folders, and where its weights come from."""
    config = plan.stages[index].config
    if index > 0:
        config = config.changed(init=str(folders[index - 1].path))
    if folders[index].has_begun():
        checkpoint = folders[index].latest()
        return _with_layers_of(checkpoint.config, config), checkpoint
    if config.init is None:
        return config, None
    start = open_start(config)
    return grown_to(config, start), start  # Only now is it known how many layers `prune` leaves.


def _last_begun(folders: Sequence[RunFolder]) -> int | None:
    """The index of the last stage that has begun. The folders of those before it may have been deleted."""
    return max((index for index, folder in enumerate(folders) if folder.has_begun()), default=None)


def _with_layers_of(source: Config, config: Config) -> Config:
    """`config` with the policy's depth that `source` has. A plan has the least depth, and a checkpoint the true one."""
    return with_values(config, {"network.layers": source.network.layers})


def _with_hooks(given: Given, hooks: Hooks) -> Given:
    """The names of the hooks count as settings above the stages."""
    hooks.check_replaces_none_of(given.own_settings())
    return replace(given, settings=laid_over(given.settings, nested(hooks.names())))


def _differences(stage: Stage, other: Stage) -> FlatSettings:
    """The settings of `stage` whose values are not those of `other`."""
    other_settings = flat_settings(other.config)
    return {key: value for key, value in flat_settings(stage.config).items() if value != other_settings.get(key)}


def _where_to_go_on(plan: Plan, folders: Sequence[RunFolder], given: Sequence[Given]) -> tuple[Plan, int]:
    """`first_stage_to_train` under any new budget, which can extend a finished stage or end an unfinished one.

    Also returns the plan, in which a stage that is ended so has that budget and no other change.
    """
    index = _last_begun(folders)
    if index is None or index == len(folders) - 1:
        return plan, first_stage_to_train(plan, folders)
    stage = plan.stages[index]
    budget = {key: value for key, value in given[index].settings.items() if key in BUDGETS}
    with naming_stage(index, len(folders)):
        config = revise(stage, budget, plan.defaults)
        if not folders[index].has_finished(config):
            return plan, index
        if not folders[index].has_finished(stage.config):
            _check_trains_something(config, allowed=contradictions(stage.config))
            stages = list(plan.stages)
            stages[index] = replace(stage, config=config)
            plan = replace(plan, stages=tuple(stages))
    return plan, index + 1


class _Planner:
    """Takes the stages in order, and rehearses each that is still to run."""

    def __init__(self, folders: Sequence[RunFolder], defaults: Defaults, context: Context) -> None:
        self._folders = folders
        self._defaults = defaults
        self._context = replace(context, hooks=context.hooks.without_names(), cluster=Cluster(alone=True))
        self._stages: list[Stage] = []
        self._work: list[Work | None] = []
        """What is left to do in each stage. None for one that is over."""
        self._untrained: list[UntrainedStage] = []
        self._last_result: Start | None = None
        """What the stage that was last rehearsed will leave for the next."""

    @property
    def _next_index(self) -> int:
        return len(self._stages)

    def add_stage_that_is_over(self, stage: Stage) -> None:
        self._stages.append(stage)
        self._work.append(None)

    def add_begun_stage(self, stage: Stage, changes: NestedSettings) -> None:
        folder = self._folders[self._next_index]
        with naming_stage(self._next_index, len(self._folders)):
            checkpoint = folder.latest()
            as_begun = _with_layers_of(checkpoint.config, stage.config)
            config = revise(replace(stage, config=as_begun), changes, self._defaults)
            config = with_method_settings(config, self._context.hooks.method)
            check_can_go_on(as_begun, config, folder.path)
            _check_trains_something(config, allowed=contradictions(as_begun))
            self._rehearse(config, checkpoint)
        asked = asked_keys(laid_over(stage.asked_settings(), changes))
        revised = replace(stage, config=_with_layers_of(stage.config, config), asked=asked)
        if checkpoint.updates:
            revised = replace(revised, changed_midway=stage.changed_midway.union(_differences(revised, stage)))
        self._stages.append(revised)
        budget_left = budget_spent(config, checkpoint.updates, checkpoint.seconds) < 1
        self._work.append(Work(config, checkpoint.updates, budget_left))

    def add_planned_stages(self, stages: Sequence[Stage]) -> None:
        for stage in stages:
            with naming_stage(self._next_index, len(self._folders)):
                self._add_waiting_stage(stage, self._start_of(stage.config))

    def add_new_stages(self, stages: Sequence[NestedSettings]) -> None:
        rules = unnamed_rules(stages, self._defaults)
        for settings in stages:
            settings = {"rules": rules} | settings
            with naming_stage(self._next_index, len(self._folders)):
                start = self._start_of(with_defaults(settings, self._defaults.of_each_key))
                config = complete(settings, self._defaults, start)
                config = with_method_settings(config, self._context.hooks.method)
                _check_trains_something(config)
                self._add_waiting_stage(Stage(config, asked_keys(settings)), start)

    def checked_plan(self, given: Sequence[Given], stored: Plan | None) -> Plan:
        """The plan, once each of the `given` settings is known to have an effect. What is `stored` may stand."""
        effects = []
        for index, stage in enumerate(self._stages):
            stored_config = stored.stages[index].config if stored else None
            effects.append(StageEffects(given[index], stage.config, self._work[index], stored_config))
        check_settings_have_effect(effects)
        return Plan(tuple(self._stages), self._defaults)

    def _add_waiting_stage(self, stage: Stage, start: Start | None) -> None:
        config = grown_to(stage.config, start) if start else stage.config
        self._rehearse(config, start)
        self._stages.append(stage)
        self._work.append(Work(config))

    def _start_of(self, config: Config) -> Start | None:
        """What the next stage, which has this config, will start from."""
        index = self._next_index
        if index == 0:
            return open_start(config) if config.init else None
        if self._last_result is None:  # The stage before is over, so its true result is there.
            start = open_start(config.changed(init=str(self._folders[index - 1].path), prune=False))
        else:
            start = self._last_result
        if config.prune:
            start = start._replace(policy=pruned_to_one_layer(start.policy))
        return start._replace(name=f"the result of stage {index}")

    def _rehearse(self, config: Config, origin: Origin) -> None:
        """Sets the next stage up, and exports its policy, with nothing trained or written."""
        index = self._next_index
        with ExitStack() as stack:
            rehearsal = StageRun(
                with_stand_ins(config, self._untrained), origin, self._context, stack, is_rehearsal=True
            )
            rehearsal.export()
            self._last_result = rehearsal.foreseen_result()
        folder = self._folders[index].path
        self._untrained.append(UntrainedStage(f"<stage {index + 1}>", folder, config, self._last_result.policy))


def _check_trains_something(config: Config, allowed: Sequence[str] = ()) -> None:
    for contradiction in contradictions(config):
        if contradiction not in allowed:
            raise SpadesError(contradiction)
