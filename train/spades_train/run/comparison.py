"""Comparing runs: those that differ only in their seed are one recipe.

Each run's final policy plays the same deals against one opponent. The runs are then grouped by the settings in which
their plans differ, and those settings are the group's name.
"""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from spades_agents import play_match
from spades_agents.arena.results import MatchResult
from spades_agents.formats.policy_file import open_policy
from spades_env import Rules, __version__
from spades_env.errors import SpadesError, import_extra
from spades_env.files import FilePath
from spades_train.config import Config, flat_settings
from spades_train.networks.checks import is_nameless
from spades_train.run.effects import why_solver_is_idle
from spades_train.run.plan_file import Plan, read_plan
from spades_train.run.run_folder import Checkpoint, RunFolder, budget_spent, stage_name

OPPONENT = "hard-scripted"

_NOT_THE_RECIPE = ("seed", "checkpoint_", "keep_", "evaluation_")
"""The beginnings of the keys in which the runs of one recipe may differ."""
_SHOWN_HASH_DIGITS = 12
_POINTS_OF_A_CURVE = 100


@dataclass(frozen=True)
class RunResult:
    """How one run did. For a bot that is not a run, `seed`, `hands` and `minutes` are None and `curve` is empty."""

    folder: str
    seed: int | None
    stopped: bool
    """Whether it ended before its budget did."""
    hands: int | None
    minutes: float | None
    win_rate: float
    ci95: tuple[float, float]
    curve: dict[str, list[float]]
    """The `hands`, `minutes` and `win_rate` of each evaluation during training."""

    @property
    def is_run(self) -> bool:
        """False for a bot that was only named for comparison."""
        return self.seed is not None


@dataclass(frozen=True)
class Comparison:
    """The result of `compare_runs`."""

    groups: dict[str, list[RunResult]]
    """Each recipe's finished runs, under the settings that set it apart. A stopped run stands alone."""
    games: int
    seed: int
    bots: dict[str, dict[str, Any]]
    """The weights and the settings of each bot that played."""
    version: str = __version__


class _Recipe(NamedTuple):
    """All that decides what a run learns, but for its seed."""

    values: dict[str, str]
    """Each setting as a group's name shows it. The keys of an earlier stage begin with the name of its folder."""
    implied_keys: set[str]
    """The keys whose values follow from the other settings, and so set no run apart."""


def compare_runs(paths: Sequence[str], games: int, seed: int) -> Comparison:
    """Plays each run's final policy against `OPPONENT`, and groups the runs by their recipes.

    Args:
        paths: The runs' folders. Any other name is a bot, which plays under the first run's rules.
        games: How many games each of them plays.
        seed: Of the deals, which are the same for all.
    """
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise SpadesError("a run is named twice, which would hide the spread over seeds")
    checkpoints = {path: RunFolder(path).latest() for path in paths if os.path.isdir(path)}
    rules_of_runs = {path: checkpoint.config.resolved_rules() for path, checkpoint in checkpoints.items()}
    rules_of_other_bots = next(iter(rules_of_runs.values()), Rules())
    recipe_names = _recipe_names({path: _recipe_of(path) for path in checkpoints})

    comparison = Comparison(groups={}, games=games, seed=seed, bots={})
    for path in paths:
        rules = rules_of_runs.get(path, rules_of_other_bots)
        match = play_match([path], OPPONENT, games=games, rules=rules, seed=seed, progress=True)
        if path in checkpoints:
            result = _result_of_run(path, checkpoints[path], match)
            group = f"{path}, stopped early" if result.stopped else recipe_names[path]
        else:
            result = _result_of_bot(path, match)
            group = path
        comparison.groups.setdefault(group, []).append(result)
        comparison.bots.update(match.bots)
    return comparison


def _recipe_of(path: str) -> _Recipe:
    plan = read_plan(RunFolder(path))
    recipe = _Recipe(values={}, implied_keys=set())
    for index, stage in enumerate(plan.stages):
        is_last = index == len(plan.stages) - 1
        prefix = "" if is_last else f"{stage_name(index)}."
        for key, value in _single_values(stage.config).items():
            if not key.startswith(_NOT_THE_RECIPE):
                recipe.values[prefix + key] = json.dumps(value)
        if why_solver_is_idle(stage.config):
            recipe.implied_keys.add(prefix + "ppo.solved_tricks")
    recipe.values.update(_identity_of_code(plan, path))
    return recipe


def _single_values(config: Config) -> dict[str, Any]:
    """The config's settings, with a key for each option of the rules and for each named bot."""
    settings = flat_settings(config) | {"rules": config.resolved_rules().to_dict()}
    values: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            values |= {f"{key}.{name}": inner for name, inner in value.items()}
        else:
            values[key] = value
    return values


def _identity_of_code(plan: Plan, path: str) -> dict[str, str]:
    """What tells the user's networks, method and reward from another run's, where their names do not."""
    names = [name for stage in plan.stages for name in stage.config.code_names()]
    like_no_other_run = {"run": path}
    if any(is_nameless(name) for name in names):
        return like_no_other_run
    if any(name.startswith("__main__:") for name in names):
        script_hash = open_policy(path).provenance.get("script_sha256")
        return {"script": script_hash[:_SHOWN_HASH_DIGITS]} if script_hash else like_no_other_run
    return {}


def _recipe_names(recipes: dict[str, _Recipe]) -> dict[str, str]:
    """For each run, its values of the keys in which the runs differ. Runs of one recipe get one name."""
    all_keys = dict.fromkeys(key for recipe in recipes.values() for key in recipe.values)
    differing_keys = []
    for key in all_keys:
        values = {recipe.values.get(key) for recipe in recipes.values() if key not in recipe.implied_keys}
        if len(values) > 1:
            differing_keys.append(key)
    names = {}
    for path, recipe in recipes.items():
        settings = [f"{key}={recipe.values.get(key, 'none')}" for key in differing_keys]
        names[path] = ", ".join(settings) or "all runs"
    return names


def _result_of_bot(name: str, match: MatchResult) -> RunResult:
    return RunResult(
        name, seed=None, stopped=False, hands=None, minutes=None, win_rate=match.win_rate, ci95=match.ci95, curve={}
    )


def _result_of_run(path: str, checkpoint: Checkpoint, match: MatchResult) -> RunResult:
    hands_per_update = checkpoint.hands / max(checkpoint.updates, 1)
    return RunResult(
        folder=path,
        seed=checkpoint.config.seed,
        stopped=budget_spent(checkpoint.config, checkpoint.updates, checkpoint.seconds) < 1,
        hands=checkpoint.hands,
        minutes=checkpoint.seconds / 60,
        win_rate=match.win_rate,
        ci95=match.ci95,
        curve=_learning_curve(RunFolder(path), hands_per_update),
    )


def _learning_curve(folder: RunFolder, hands_per_update: float) -> dict[str, list[float]]:
    """The evaluations during training, from the run's TensorBoard log."""
    win_rates, minutes = _logged(folder, f"win_rate/{OPPONENT}", "time/minutes")
    updates = sorted(win_rates.keys() & minutes.keys())
    return {
        "hands": [update * hands_per_update for update in updates],
        "minutes": [minutes[update] for update in updates],
        "win_rate": [win_rates[update] for update in updates],
    }


def _logged(folder: RunFolder, *tags: str) -> list[dict[int, float]]:
    """For each tag, its value at each update that logged it."""
    if not folder.logs.is_dir():
        return [{} for _ in tags]
    keep_every_point = {"scalars": 0}
    events = EventAccumulator(str(folder.logs), keep_every_point).Reload()
    series = []
    for tag in tags:
        points = events.Scalars(tag) if tag in events.Tags()["scalars"] else []
        series.append({point.step: point.value for point in points})
    return series


def draw_runs(groups: dict[str, list[RunResult]], path: FilePath) -> None:
    """Draws the win rate of each of a comparison's `groups` against hands and against minutes, into a picture file.

    A recipe is the mean of its runs, in a band from its worst seed to its best. Any other bot is a dotted line.
    """
    charts = import_extra("spades_agents.arena.charts", "plot")
    height = 3.4 + 0.25 * len(groups)  # In inches, with a line of the legend for each group.
    with charts.drawing(path, 9, height) as figure:
        panels = figure.subplots(1, 2, sharey=True)
        for axes, measure in zip(panels, ("hands", "minutes"), strict=True):
            for index, (name, runs) in enumerate(groups.items()):
                label = f"{name} ({len(runs)} runs)" if runs[0].is_run else charts.shortened(name)
                is_in_legend = axes is panels[0]  # The two panels share one legend.
                _draw_group(axes, runs, measure, colour=f"C{index}", label=label if is_in_legend else None)
            axes.set(xlabel=measure, ylabel=f"share of games won against {OPPONENT}", xlim=0)
            axes.label_outer()
        figure.legend(loc="outside lower center", frameon=False)


def _draw_group(axes: Any, runs: list[RunResult], measure: str, colour: str, label: str | None) -> None:
    """`measure` is `hands` or `minutes`. The curve goes only as far as all of the runs did."""
    if not runs[0].is_run:
        axes.axhline(runs[0].win_rate, color=colour, linestyle=":", label=label)
        return
    totals = [getattr(run, measure) for run in runs]
    final_rates = [run.win_rate for run in runs]
    axes.plot(totals, final_rates, "o", color=colour, label=label)

    curves = [run.curve for run in runs if run.curve[measure]]
    if not curves:
        return
    start = max(curve[measure][0] for curve in curves)
    end = min(curve[measure][-1] for curve in curves)
    points = np.linspace(start, end, _POINTS_OF_A_CURVE)
    rates = np.array([np.interp(points, curve[measure], curve["win_rate"]) for curve in curves])
    axes.plot(points, rates.mean(axis=0), color=colour)
    axes.fill_between(points, rates.min(axis=0), rates.max(axis=0), color=colour, alpha=0.2, linewidth=0)
