"""Comparing runs: all play the same deals against one opponent, and a recipe is the mean of its seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from spades_agents import nash_conv, play_match
from spades_agents.arena.results import MatchResult
from spades_env import Rules, __version__
from spades_env.errors import import_extra
from spades_env.files import FilePath
from spades_train.run.grouping import Entrant, Run, group_runs
from spades_train.run.intervals import SeedMean, mean_over_seeds
from spades_train.run.run_folder import RunFolder

OPPONENT = "hard-scripted"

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
    nash_conv: float | None = None
    """None unless the comparison is exact."""

    @property
    def is_run(self) -> bool:
        """False for a bot that was only named for comparison."""
        return self.seed is not None


@dataclass(frozen=True)
class GroupMeans:
    """A group's figures, over its seeds."""

    win_rate: SeedMean
    nash_conv: SeedMean | None

    @classmethod
    def of(cls, runs: Sequence[RunResult]) -> "GroupMeans":
        """The means of a group's runs."""
        win_rates = [(run.seed, run.win_rate) for run in runs]
        nash_convs = [(run.seed, run.nash_conv) for run in runs if run.nash_conv is not None]
        return cls(mean_over_seeds(win_rates, most=1.0), mean_over_seeds(nash_convs) if nash_convs else None)


@dataclass(frozen=True)
class Comparison:
    """The result of `compare_runs`."""

    groups: dict[str, list[RunResult]]
    """Each recipe's finished runs, under the settings that set it apart. A stopped run stands alone."""
    means: dict[str, GroupMeans]
    """Under the same names."""
    games: int
    seed: int
    bots: dict[str, dict[str, Any]]
    """The weights and the settings of each bot that played."""
    version: str = __version__


def compare_runs(paths: Sequence[str], games: int, seed: int, exact: bool = False) -> Comparison:
    """Plays each run's final policy against `OPPONENT`, and groups the runs by their recipes.

    Args:
        paths: The runs' folders, each with any settings of a bot. Any other name is a bot, which plays under the first
            run's rules.
        games: How many games each of them plays.
        seed: Of the deals, which are the same for all.
        exact: Whether to work out each one's `nash_conv` too, which needs a game that is small enough to solve.
    """
    groups = group_runs(paths)
    runs = [entrant.run for entrants in groups.values() for entrant in entrants if entrant.run]
    rules_of_other_bots = runs[0].config.resolved_rules() if runs else Rules()

    comparison = Comparison(groups={}, means={}, games=games, seed=seed, bots={})
    for group, entrants in groups.items():
        results = []
        for entrant in entrants:
            rules = entrant.run.config.resolved_rules() if entrant.run else rules_of_other_bots
            # This comes first, so that a game which is too large is refused before it is played.
            distance = nash_conv(entrant.name, rules=rules).value if exact else None
            match = play_match([entrant.name], OPPONENT, games=games, rules=rules, seed=seed, progress=True)
            results.append(replace(_result_of(entrant, match), nash_conv=distance))
            comparison.bots.update(match.bots)
        comparison.groups[group] = results
        comparison.means[group] = GroupMeans.of(results)
    return comparison


def _result_of(entrant: Entrant, match: MatchResult) -> RunResult:
    name, run = entrant
    if run is None:
        return RunResult(
            name, seed=None, stopped=False, hands=None, minutes=None, win_rate=match.win_rate, ci95=match.ci95, curve={}
        )
    return RunResult(
        folder=name,
        seed=run.config.seed,
        stopped=run.stopped,
        hands=run.earlier_hands + run.hands,
        minutes=(run.earlier_seconds + run.seconds) / 60,
        win_rate=match.win_rate,
        ci95=match.ci95,
        curve=_learning_curve(run),
    )


def _learning_curve(run: Run) -> dict[str, list[float]]:
    """The evaluations during the last stage, from its TensorBoard log. The hands and the minutes count every stage."""
    hands_per_update = run.hands / max(run.updates, 1)
    win_rates, minutes = _logged(run.folder, f"win_rate/{OPPONENT}", "time/minutes")
    updates = sorted(win_rates.keys() & minutes.keys())
    return {
        "hands": [run.earlier_hands + update * hands_per_update for update in updates],
        "minutes": [run.earlier_seconds / 60 + minutes[update] for update in updates],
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
