"""Every benchmark, and the chart in the docs. Run it on an idle machine: make bench"""

from pathlib import Path

import ceiling
import footprint
import moves
import simulator
import training
from matplotlib.figure import Figure


def draw_chart(rates: dict[str, float], path: Path) -> None:
    figure = Figure((7.5, 3.2), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        list(rates), [rate / 1e6 for rate in rates.values()], color=["#999999"] + ["#1c6b49"] * (len(rates) - 1)
    )
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.set(xlabel="million steps a second", xlim=(0, 1.12 * max(rates.values()) / 1e6))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    draw_chart(simulator.measure(), Path(__file__).parent.parent / "docs" / "images" / "speed.png")
    moves.measure()
    training.measure()
    ceiling.measure()
    footprint.measure()
