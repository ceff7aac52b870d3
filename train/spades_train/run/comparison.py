"""Comparing runs: those that differ only in their seed are one recipe."""

import itertools
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from spades_agents import play_match
from spades_env import __version__
from spades_env.errors import SpadesError, import_extra
from spades_env.files import FilePath
from spades_train.config import DEFAULT_MINUTES
from spades_train.run.run_folder import RunFolder

OPPONENT = "hard-scripted"
_NOT_THE_RECIPE = ("seed", "checkpoint_", "keep_", "evaluation_")


@dataclass(frozen=True)
class RunResult:
    folder: str
    seed: int
    stopped: bool
    """It ended before its budget did."""
    hands: int
    minutes: float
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


def compare_runs(paths: Sequence[FilePath], games: int, seed: int) -> Comparison:
    """Every final policy plays the same deals."""
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise SpadesError("a run is named twice, which would hide the spread over seeds")
    stored = []
    for path in paths:
        checkpoint = RunFolder(path).latest()
        stored.append((path, checkpoint.config, checkpoint.state["counts"].tolist(), checkpoint.seconds))
    recipes = [_flat(config.model_dump() | {"rules": config.resolved_rules().to_dict()}) for _, config, _, _ in stored]
    differing = [
        key for key in dict.fromkeys(itertools.chain(*recipes)) if len({recipe.get(key) for recipe in recipes}) > 1
    ]
    groups: dict[str, list[RunResult]] = {}
    bots: dict[str, dict[str, Any]] = {}
    for (path, config, (updates, hands, _), seconds), recipe in zip(stored, recipes, strict=True):
        match = play_match([path], OPPONENT, games=games, rules=config.resolved_rules(), seed=seed, progress=True)
        curve = _curve(RunFolder(path), hands / max(updates, 1))
        stopped = updates < config.updates if config.updates else seconds < 60 * (config.minutes or DEFAULT_MINUTES)
        bots |= match.bots
        result = RunResult(
            os.fspath(path), config.seed, stopped, hands, seconds / 60, match.win_rate, match.ci95, curve
        )
        name = ", ".join(f"{key}={recipe.get(key, 'none')}" for key in differing) or "all runs"
        groups.setdefault(f"{path}, stopped early" if stopped else name, []).append(result)
    return Comparison(groups, games, seed, bots)


def draw_runs(groups: dict[str, list[RunResult]], path: FilePath) -> None:
    """The mean of each recipe, and a band from its worst seed to its best, for as far as all of its runs went."""
    charts = import_extra("spades_agents.arena.charts", "plot")
    with charts.drawing(path, 9, 3.4 + 0.25 * len(groups)) as figure:
        for axes, along in zip(figure.subplots(1, 2, sharey=True), ("hands", "minutes"), strict=True):
            for index, (name, runs) in enumerate(groups.items()):
                colour, curves = (
                    f"C{index}",
                    [(run.curve[along], run.curve["win_rate"]) for run in runs if run.curve[along]],
                )
                ends = [getattr(run, along) for run in runs], [run.win_rate for run in runs]
                axes.plot(*ends, "o", color=colour, label=f"{name} ({len(runs)} runs)" if along == "hands" else None)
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
