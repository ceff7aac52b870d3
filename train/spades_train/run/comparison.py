"""Comparing runs: those that differ only in their seed are one recipe."""

import itertools
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from spades_agents import play_match
from spades_agents.formats.policy_file import open_policy
from spades_env import Rules, __version__
from spades_env.errors import SpadesError, import_extra
from spades_env.files import FilePath
from spades_train.networks.checks import is_nameless
from spades_train.run.effects import why_solver_is_idle
from spades_train.run.plan_file import Plan, read_plan
from spades_train.run.run_folder import RunFolder, budget_spent, stage_name

OPPONENT = "hard-scripted"
_NOT_THE_RECIPE = ("seed", "checkpoint_", "keep_", "evaluation_")


@dataclass(frozen=True)
class RunResult:
    folder: str
    seed: int | None
    """It, the hands and the minutes are None for a policy from elsewhere."""
    stopped: bool
    """It ended before its budget did."""
    hands: int | None
    minutes: float | None
    win_rate: float
    ci95: tuple[float, float]
    curve: dict[str, list[float]]
    """The `hands`, `minutes` and `win_rate` of each evaluation during training."""


@dataclass(frozen=True)
class Comparison:
    groups: dict[str, list[RunResult]]
    """Each recipe's finished runs, under the settings that set it apart. A stopped run stands alone."""
    games: int
    seed: int
    bots: dict[str, dict[str, Any]]
    version: str = __version__


def _curve(folder: RunFolder, hands_an_update: float) -> dict[str, list[float]]:
    events = EventAccumulator(str(folder.logs), {"scalars": 0}).Reload() if folder.logs.is_dir() else None
    tag = f"win_rate/{OPPONENT}"
    wins = (
        {point.step: point.value for point in events.Scalars(tag)} if events and tag in events.Tags()["scalars"] else {}
    )
    minutes = {point.step: point.value for point in events.Scalars("time/minutes")} if events and wins else {}
    steps = sorted(wins.keys() & minutes.keys())
    return {
        "hands": [step * hands_an_update for step in steps],
        "minutes": [minutes[step] for step in steps],
        "win_rate": [wins[step] for step in steps],
    }


def _flat(table: dict[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in table.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: json.dumps(value)}
    return {key: value for key, value in flat.items() if not key.startswith(_NOT_THE_RECIPE)}


def _recipe(path: str) -> dict[str, str]:
    """All that decides what a run learns, but for its seed. Runs for which this is equal are grouped."""
    plan, recipe = read_plan(RunFolder(path)), dict[str, str]()
    for index, stage in enumerate(plan.stages):
        prefix = f"{stage_name(index)}." if index < len(plan.stages) - 1 else ""
        settings = _flat(stage.config.model_dump() | {"rules": stage.config.resolved_rules().to_dict()})
        recipe |= {prefix + key: value for key, value in settings.items()}
    return recipe | _own_code(plan, path)


def _implied_keys(path: str) -> set[str]:
    """The keys of the recipe whose values follow from its other settings, and so set no run apart."""
    stages, keys = read_plan(RunFolder(path)).stages, set()
    for index, stage in enumerate(stages):
        prefix = f"{stage_name(index)}." if index < len(stages) - 1 else ""
        if why_solver_is_idle(stage.config):
            keys.add(prefix + "ppo.solved_tricks")
    return keys


def _own_code(plan: Plan, path: str) -> dict[str, str]:
    """What tells the user's networks, method and reward from another run's, where their names do not."""
    names = [name for stage in plan.stages for name in stage.config.code_names()]
    if any(map(is_nameless, names)):
        return {"run": path}
    if any(name.startswith("__main__:") for name in names):
        script = open_policy(path).provenance.get("script_sha256")
        return {"script": script[:12]} if script else {"run": path}
    return {}


def compare_runs(paths: Sequence[str], games: int, seed: int) -> Comparison:
    """Every final policy plays the same deals. What is not a run may be any bot, and plays the first run's rules."""
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise SpadesError("a run is named twice, which would hide the spread over seeds")
    runs = {path: RunFolder(path).latest() for path in paths if os.path.isdir(path)}
    rules = {path: saved.config.resolved_rules() for path, saved in runs.items()}
    recipes = {path: _recipe(path) for path in runs}
    keys = dict.fromkeys(itertools.chain(*recipes.values()))
    implied = {path: _implied_keys(path) for path in runs}
    differing = [key for key in keys if len({recipes[path].get(key) for path in runs if key not in implied[path]}) > 1]
    comparison = Comparison({}, games, seed, {})
    for path in paths:
        own = rules.get(path, next(iter(rules.values()), Rules()))
        match = play_match([path], OPPONENT, games=games, rules=own, seed=seed, progress=True)
        name, result = path, RunResult(path, None, False, None, None, match.win_rate, match.ci95, {})
        if saved := runs.get(path):
            config, (updates, hands, _) = saved.config, saved.state["counts"].tolist()
            stopped = budget_spent(config, updates, saved.seconds) < 1
            curve = _curve(RunFolder(path), hands / max(updates, 1))
            result = replace(
                result, seed=config.seed, stopped=stopped, hands=hands, minutes=saved.seconds / 60, curve=curve
            )
            name = ", ".join(f"{key}={recipes[path].get(key, 'none')}" for key in differing) or "all runs"
        comparison.groups.setdefault(f"{path}, stopped early" if result.stopped else name, []).append(result)
        comparison.bots.update(match.bots)
    return comparison


def draw_runs(groups: dict[str, list[RunResult]], path: FilePath) -> None:
    """The mean of each recipe, and a band from its worst seed to its best, for as far as all of its runs went."""
    charts = import_extra("spades_agents.arena.charts", "plot")
    with charts.drawing(path, 9, 3.4 + 0.25 * len(groups)) as figure:
        for axes, along in zip(figure.subplots(1, 2, sharey=True), ("hands", "minutes"), strict=True):
            for index, (name, runs) in enumerate(groups.items()):
                colour, label = f"C{index}", charts.short(name) if along == "hands" else None
                if runs[0].seed is None:
                    axes.axhline(runs[0].win_rate, color=colour, linestyle=":", label=label)
                    continue
                curves = [(run.curve[along], run.curve["win_rate"]) for run in runs if run.curve[along]]
                ends = [getattr(run, along) for run in runs], [run.win_rate for run in runs]
                axes.plot(*ends, "o", color=colour, label=label and f"{name} ({len(runs)} runs)")
                if curves:
                    points = np.linspace(max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves), 100)
                    rates = np.array([np.interp(points, *curve) for curve in curves])
                    axes.plot(points, rates.mean(axis=0), color=colour)
                    axes.fill_between(
                        points, rates.min(axis=0), rates.max(axis=0), color=colour, alpha=0.2, linewidth=0
                    )
            axes.set(xlabel=along, ylabel=f"share of games won against {OPPONENT}", xlim=0)
            axes.label_outer()
        figure.legend(loc="outside lower center", frameon=False)
