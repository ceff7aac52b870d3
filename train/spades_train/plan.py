"""From a recipe, or a stored run and its changes, to a plan that has been checked. Nothing here writes a file.

Each stage that is still to run is completed and then rehearsed: set up as it will be for training, on the untrained
networks of the stage before. Whatever the set-up of a stage can refuse is therefore refused before the first begins.
"""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from spades_agents.bots.spelling import split_team
from spades_env.errors import SpadesError
from spades_train.automatic import complete, grown_to, unnamed_rules, without_idle_solver
from spades_train.config import Config, naming_stage, with_defaults
from spades_train.fine_tuning import Start, open_start, pruned
from spades_train.overlay import NAMED_BOTS, Table, flattened, laid_over
from spades_train.run.cluster import Cluster
from spades_train.run.effects import Work, chosen_settings, contradictions, why_unread
from spades_train.run.plan_file import Defaults, Plan, Stage, read_plan
from spades_train.run.resuming import changed_settings, changes_by_stage, check_can_go_on, with_changes
from spades_train.run.run_folder import Checkpoint, RunFolder, budget_spent, stage_name
from spades_train.stage import Context, Origin, StageRun


def new_plan(recipe: Config, folder: RunFolder, context: Context) -> Plan:
    """The plan for training `recipe` in `folder`."""
    requests = [laid_over(stage.given(), context.hooks.names()) for stage in recipe.each_stage()]
    for index in range(1, len(requests)):
        requests[index]["init"] = stage_name(index - 1)
    planner = _Planner(folder.stages(len(requests)), Defaults.of_today(), context)
    planner.add_new_stages(requests)
    return planner.checked_plan(earlier=None)


def resumed_plan(changes: Table, folder: RunFolder, context: Context) -> Plan:
    """The plan of the run in `folder`, with `changes` in the stages that are not over."""
    stored = read_plan(folder)
    folders = folder.stages(len(stored.stages))
    stage_changes = [
        laid_over(own, context.hooks.names()) for own in changes_by_stage(changes, len(folders), folder.path)
    ]
    begun = stages_begun(folders)
    planner = _Planner(folders, stored.defaults, context)
    for index in range(begun):
        planner.add_begun_stage(stored.stages[index], stage_changes[index], is_over=index < begun - 1)

    waiting = stored.stages[begun:]
    requests = [laid_over(stage.request(), own) for stage, own in zip(waiting, stage_changes[begun:], strict=True)]
    if stored.is_resolved and requests == [stage.request() for stage in waiting]:
        planner.add_planned_stages(waiting)
    else:
        planner.add_new_stages(requests)
    return planner.checked_plan(earlier=stored)


def stages_begun(folders: Sequence[RunFolder]) -> int:
    """How many stages have begun. The last of them goes on, and needs none of the folders before it."""
    return max((index + 1 for index, folder in enumerate(folders) if folder.has_begun()), default=0)


def open_stage(plan: Plan, folders: Sequence[RunFolder], index: int) -> tuple[Config, Origin]:
    """The config of the stage at `index` as it runs in these folders, and where its weights come from."""
    config = plan.stages[index].config
    if index > 0:
        config = config.changed(init=str(folders[index - 1].path))
    if folders[index].has_begun():
        return config, folders[index].latest()
    if config.init is None:
        return config, None
    start = open_start(config)
    return grown_to(config, start), start  # Only now is it known how many layers `prune` leaves.


class _Planner:
    """Takes the stages in order, and rehearses each that is still to run."""

    def __init__(self, folders: Sequence[RunFolder], defaults: Defaults, context: Context) -> None:
        self._folders, self._defaults = folders, defaults
        self._context = replace(context, hooks=context.hooks.objects(), cluster=Cluster(alone=True))
        self._stages: list[Stage] = []
        self._work: dict[int, Work] = {}
        """What is left to do in each stage that is not over."""
        self._too_late: dict[int, Config] = {}
        """Each stage that is over, as the changes would have it."""
        self._last_result: Start | None = None

    def add_begun_stage(self, stage: Stage, changes: Table, is_over: bool) -> None:
        index = len(self._stages)
        folder = self._folders[index]
        with naming_stage(index, len(self._folders)):
            if is_over:
                self._too_late[index] = with_changes(stage.config, changes)
                self._stages.append(stage)
                return
            checkpoint = folder.latest()
            stored = with_changes(stage.config, {"network": {"layers": checkpoint.config.network.layers}})
            config, asked = with_changes(stored, changes), stage.asked.union(flattened(changes))
            if "ppo.solved_tricks" not in asked:
                config = without_idle_solver(config)
            check_can_go_on(stored, config, folder.path)
            _check_trains_something(config, allowed=contradictions(stored))
            self._add(Stage(config, asked), checkpoint)

    def add_planned_stages(self, stages: Sequence[Stage]) -> None:
        for stage in stages:
            with naming_stage(len(self._stages), len(self._folders)):
                self._add(stage, self._start_of(stage.config))

    def add_new_stages(self, requests: list[Table]) -> None:
        usual_rules = unnamed_rules(requests, self._defaults)
        for request in requests:
            with naming_stage(len(self._stages), len(self._folders)):
                with_rules = {"rules": usual_rules} | request
                start = self._start_of(with_defaults(with_rules, self._defaults.usual))
                config = complete(with_rules, self._defaults, start)
                _check_trains_something(config)
                self._add(Stage(config, frozenset(flattened(with_rules))), start)

    def checked_plan(self, earlier: Plan | None) -> Plan:
        """Refuses a setting that no stage will read. Those that the `earlier` plan of the run had may stand."""
        for index, stage in enumerate(self._stages):
            config = self._too_late.get(index, stage.config)
            settings = chosen_settings(config)
            if index not in self._too_late:
                settings = {key: value for key, value in settings.items() if key in stage.asked}
            if earlier:
                changed = changed_settings(earlier.stages[index].config, config)
                settings = {key: value for key, value in settings.items() if key in changed}
            with naming_stage(index, len(self._stages)):
                for key, value in settings.items():
                    self._check_is_read(key, value, index)
        return Plan(tuple(self._stages), self._defaults)

    def _check_is_read(self, key: str, value: Any, index: int) -> None:
        """A setting above the stages reaches them all, and it is enough that one reads it."""
        for work in self._work.values():
            if flattened(work.config.model_dump()).get(key) == value and why_unread(key, work) is None:
                return
        if index in self._too_late:
            raise SpadesError(f"{key} cannot change, as that stage is over")
        raise SpadesError(str(why_unread(key, self._work[index])))

    def _start_of(self, config: Config) -> Start | None:
        if self._last_result is None:
            return open_start(config) if config.init else None
        if config.prune:  # The layers that stay are not known yet, so the plan counts none of them.
            return self._last_result._replace(policy=pruned(self._last_result.policy, least_firing=math.inf))
        return self._last_result

    def _add(self, stage: Stage, origin: Origin) -> None:
        index, config = len(self._stages), stage.config
        self._work[index] = Work(config)
        if isinstance(origin, Checkpoint):
            budget_left = budget_spent(config, origin.updates, origin.seconds) < 1
            self._work[index] = Work(config, origin.updates, budget_left)
        elif origin:
            config = grown_to(config, origin)
        with ExitStack() as stack:
            rehearsal = StageRun(_with_stand_ins(config, self._folders[:index]), origin, self._context, stack)
            rehearsal.export()
            self._last_result = rehearsal.foreseen_result()
        self._stages.append(stage)


def _check_trains_something(config: Config, allowed: Sequence[str] = ()) -> None:
    for contradiction in contradictions(config):
        if contradiction not in allowed:
            raise SpadesError(contradiction)


def _with_stand_ins(config: Config, earlier: Sequence[RunFolder]) -> Config:
    """The config with `random` in place of each bot that an earlier stage has yet to train."""
    to_come = {folder.path.resolve() for folder in earlier if not folder.has_begun()}
    if not to_come:
        return config

    def stand_in(team: str) -> str:
        members = []
        for member in split_team(team):
            path = Path(member.rpartition("@")[0] or member).resolve()
            members.append("random" if to_come.intersection([path, *path.parents]) else member)
        return "+".join(members)

    league: Table = {
        role: {stand_in(team): share for team, share in getattr(config.league, role).items()} for role in NAMED_BOTS
    }
    if config.league.opponent:
        league["opponent"] = stand_in(config.league.opponent)
    return with_changes(config, {"league": league, "ppo": {"teacher": stand_in(config.ppo.teacher)}})
