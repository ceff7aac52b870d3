"""Charts of a tournament, and of a bot's scores on the benchmark's *tracks*, which are its separately scored parts.

Matplotlib's math text is turned off, so a bot's name with `$` in it is drawn as it is written.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from spades_env.errors import SpadesError
from spades_env.files import FilePath, as_path, replacing

LONGEST_NAME = 40
RATING_COLOUR = "#1c6b49"
BAR_COLOUR = "#9cc7b2"
INTERVAL_COLOUR = "#0b2c20"


def picture_format(path: FilePath) -> str:
    """The format that a path's suffix names, as matplotlib calls it."""
    path = as_path(path)
    suffix = path.suffix.lower()
    if suffix not in (".png", ".svg", ".pdf"):
        raise SpadesError(f"a plot is a .png, .svg or .pdf file, not {path.name}")
    return suffix.removeprefix(".")


@contextmanager
def drawing(path: FilePath, width: float, height: float) -> Iterator[Figure]:
    """A figure of this size in inches, which is written to the path when the block ends."""
    file_format = picture_format(path)
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure((width, height), layout="constrained")
        yield figure
        with replacing(path) as file:
            figure.savefig(file, format=file_format, dpi=120)


def shortened(name: str) -> str:
    """A name that fits a label. A long one keeps its end, where paths differ."""
    if len(name) <= LONGEST_NAME:
        return name
    return "…" + name[-(LONGEST_NAME - 1) :]


def _draw_ratings(axes: Any, tournament: Any, order: np.ndarray) -> None:
    rows = range(len(order))
    title = "rating"
    if all(tournament.rating_ci95):
        lows, highs = np.array(tournament.rating_ci95)[order].T
        axes.hlines(rows, lows, highs, color=RATING_COLOUR)
        title += ", with its 95% interval"
    axes.plot(np.array(tournament.ratings)[order], rows, "o", color=RATING_COLOUR, markersize=4)
    names = [f"{place} {shortened(tournament.entrants[index])}" for place, index in enumerate(order, 1)]
    axes.set(title=title, yticks=rows, yticklabels=names)


def _draw_win_rates(axes: Any, title: str, rates: Any, order: np.ndarray) -> None:
    grid = np.array(rates, float)[np.ix_(order, order)]  # None becomes NaN.
    # The scale is wider than the rates, so that no cell is too dark for its text.
    axes.imshow(grid, cmap="RdBu", vmin=-0.25, vmax=1.25, aspect="auto")
    for row, column in np.argwhere(~np.isnan(grid)):
        axes.text(column, row, f"{grid[row, column]:.0%}", ha="center", va="center")
    axes.set(title=title, xticks=range(len(order)), xticklabels=range(1, len(order) + 1))


def draw_tournament(tournament: Any, path: FilePath) -> None:
    """Draws a `Tournament`: the ratings, best first, and beside them each grid of win rates."""
    order = np.argsort(tournament.ratings)[::-1]
    grids = {"games won against": tournament.win_rates}
    if tournament.cross_play:
        opponent = tournament.cross_matches[0].entrants[1]
        grids[f"as partners, against {shortened(opponent)}"] = tournament.cross_play
    grid_width = max(0.6 * len(order), 3.2)
    with drawing(path, width=4.5 + len(grids) * grid_width, height=1.2 + 0.45 * len(order)) as figure:
        rating_axes, *grid_axes = figure.subplots(1, 1 + len(grids), sharey=True)
        _draw_ratings(rating_axes, tournament, order)
        for axes, (title, rates) in zip(grid_axes, grids.items(), strict=True):
            _draw_win_rates(axes, title, rates, order)


def _draw_track(axes: Any, name: str, track: Any) -> None:
    labels = [row.name for row in track.rows]
    lows, highs = np.array([row.ci95 for row in track.rows]).T
    axes.barh(labels, [row.score for row in track.rows], color=BAR_COLOUR)
    axes.hlines(labels, lows, highs, color=INTERVAL_COLOUR)
    axes.set(title=f"{name}: {track.score:.1%}", xlim=(0, 1))
    axes.invert_yaxis()


def draw_evaluation(evaluation: Any, path: FilePath) -> None:
    """Draws an `Evaluation`: a bar for each row of each track that was played."""
    tracks = {name: track for name, track in evaluation.tracks.items() if track}
    if not tracks:
        raise SpadesError("the bot can play no track, so there is nothing to draw")
    row_counts = [len(track.rows) for track in tracks.values()]
    suite = f"{evaluation.suite}, quick" if evaluation.quick else evaluation.suite
    with drawing(path, width=7.5, height=0.8 + 0.3 * sum(row_counts) + 0.4 * len(tracks)) as figure:
        figure.suptitle(f"{shortened(evaluation.bot)} on {suite}, with 95% intervals")
        track_axes = figure.subplots(len(tracks), sharex=True, squeeze=False, height_ratios=row_counts)[:, 0]
        for axes, (name, track) in zip(track_axes, tracks.items(), strict=True):
            _draw_track(axes, name, track)
