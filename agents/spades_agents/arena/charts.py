"""Pictures of results. A name is drawn as it is written, and never read as mathematics."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from spades_env.errors import SpadesError
from spades_env.files import FilePath, as_path, replacing


def picture_format(path: FilePath) -> str:
    if (suffix := as_path(path).suffix.lower()) not in (".png", ".svg", ".pdf"):
        raise SpadesError(f"a plot is a .png, .svg or .pdf file, not {as_path(path).name}")
    return suffix[1:]


@contextmanager
def drawing(path: FilePath, width: float, height: float) -> Iterator[Figure]:
    kind = picture_format(path)
    with matplotlib.rc_context({"text.parse_math": False}):
        yield (figure := Figure((width, height), layout="constrained"))
        with replacing(path) as file:
            figure.savefig(file, format=kind, dpi=120)


def short(name: str) -> str:
    return name if len(name) <= 40 else "…" + name[-39:]


def _draw_grid(axes: Any, title: str, rates: Any, order: np.ndarray) -> None:
    grid = np.array(rates, float)[np.ix_(order, order)]
    axes.imshow(grid, cmap="RdBu", vmin=-0.25, vmax=1.25, aspect="auto")
    for row, column in zip(*np.nonzero(~np.isnan(grid)), strict=True):
        axes.text(column, row, f"{grid[row, column]:.0%}", ha="center", va="center")
    axes.set(title=title, xticks=range(len(order)), xticklabels=range(1, len(order) + 1))


def draw_tournament(tournament: Any, path: FilePath) -> None:
    order, grids = np.argsort(tournament.ratings)[::-1], {"games won against": tournament.win_rates}
    if tournament.cross_play:
        grids[f"as partners, against {short(tournament.cross_matches[0].entrants[1])}"] = tournament.cross_play
    with drawing(path, 4.5 + len(grids) * max(0.6 * len(order), 3.2), 1.2 + 0.45 * len(order)) as figure:
        ratings, *others = figure.subplots(1, 1 + len(grids), sharey=True)
        if bounded := all(tournament.rating_ci95):
            ratings.hlines(range(len(order)), *np.array(tournament.rating_ci95)[order].T, color="#1c6b49")
        ratings.plot(np.array(tournament.ratings)[order], range(len(order)), "o", color="#1c6b49", markersize=4)
        names = [f"{place} {short(tournament.entrants[index])}" for place, index in enumerate(order, 1)]
        ratings.set(title="rating" + ", with its 95% interval" * bounded, yticks=range(len(order)), yticklabels=names)
        for axes, (title, rates) in zip(others, grids.items(), strict=True):
            _draw_grid(axes, title, rates, order)


def draw_evaluation(evaluation: Any, path: FilePath) -> None:
    tracks = {name: track for name, track in evaluation.tracks.items() if track}
    if not tracks:
        raise SpadesError("the bot can play no track, so there is nothing to draw")
    sizes = [len(track.rows) for track in tracks.values()]
    with drawing(path, 7.5, 0.8 + 0.3 * sum(sizes) + 0.4 * len(sizes)) as figure:
        figure.suptitle(
            f"{short(evaluation.bot)} on {evaluation.suite}{', quick' * evaluation.quick}, with 95% intervals"
        )
        grid = figure.subplots(len(sizes), sharex=True, squeeze=False, height_ratios=sizes)[:, 0]
        for axes, (name, track) in zip(grid, tracks.items(), strict=True):
            names = [row.name for row in track.rows]
            axes.barh(names, [row.score for row in track.rows], color="#9cc7b2")
            axes.hlines(names, *np.array([row.ci95 for row in track.rows]).T, color="#0b2c20")
            axes.set(title=f"{name}: {track.score:.1%}", xlim=(0, 1))
            axes.invert_yaxis()
