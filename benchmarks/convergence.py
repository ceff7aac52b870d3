"""NashConv on `tiny` over training, for PPO, MMD and NFSP: python benchmarks/convergence.py

It prints the table of docs/measurements/training.md, and redraws its chart.
"""

import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from spades_agents import load, nash_conv
from spades_app.cli.training import tune_allocator
from spades_train import Progress, load_config, train

ROOT = Path(__file__).parent.parent
RECIPE = load_config(ROOT / "configs" / "equilibrium.toml")
COLOURS = {"ppo": "#1c6b49", "mmd": "#1f5fa8", "nfsp": "#b3261e"}
SEEDS = range(3)
MEASURED_UPDATES = (1, 10, 30, 100, 200, RECIPE.updates)


def curve(method: str, seed: int) -> list[float]:
    """The NashConv of the policy's mixed strategy after each of MEASURED_UPDATES."""
    values = []

    def measure(progress: Progress) -> None:
        if progress.updates in MEASURED_UPDATES:
            bot = progress.bot()
            bot.temperature = 1.0
            values.append(nash_conv(bot, "tiny").value)

    with tempfile.TemporaryDirectory() as out:
        train(RECIPE.changed(method=method, seed=seed, threads=1), out, callback=measure, progress=False)
    return values


def main() -> None:
    tune_allocator()
    figure = Figure((7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    hands = np.array(MEASURED_UPDATES) * RECIPE.ppo.hands
    print(f"| method | {' | '.join(f'{updates} updates' for updates in MEASURED_UPDATES)} | seeds at the end |")
    for method, colour in COLOURS.items():
        curves = np.array([curve(method, seed) for seed in SEEDS])
        axes.plot(hands, curves.mean(axis=0), "o-", color=colour, label=method.upper())
        axes.fill_between(hands, curves.min(axis=0), curves.max(axis=0), color=colour, alpha=0.2, linewidth=0)
        means = " | ".join(f"{value:.2f}" for value in curves.mean(axis=0))
        print(f"| `{method}` | {means} | {curves[:, -1].min():.2f} to {curves[:, -1].max():.2f} |", flush=True)
    scripted = nash_conv(load("hard-scripted", "tiny"), "tiny").value
    axes.axhline(scripted, color="#999999", linestyle="--", label="hard-scripted")
    axes.set(xscale="log", yscale="log", xlabel="hands trained on", ylabel="NashConv, in points")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(ROOT / "docs" / "images" / "nash-conv.png", dpi=110)


if __name__ == "__main__":
    main()
