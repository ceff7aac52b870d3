"""What a run shows as it goes: a progress bar, TensorBoard's figures and warnings."""

import sys
from pathlib import Path

from tqdm import tqdm

from spades_agents.arena.contest import play_match
from spades_agents.neural.bot import NeuralBot
from spades_agents.scripted.bot import SCRIPTED
from spades_train.ppo.learner import Learner
from spades_train.runtime.events import EventLog

EVALUATION_SEED = 1 << 40
"""Far from the seeds that people type, so that a final match never repeats the deals watched in training."""

NIL_COLLAPSE = 0.005


class _Bar(tqdm):
    monitor_interval = 0  # The monitor is a thread that would outlive the run.


class Reporter:
    def __init__(self, learner: Learner, logs: Path, show_progress: bool) -> None:
        self._learner = learner
        self._log = EventLog(logs, learner.updates + 1)
        layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        interval = 0.5 if sys.stderr.isatty() else 15
        self._bar = _Bar(total=1000, bar_format=layout, disable=not show_progress, mininterval=interval)
        self._shown: dict[str, str] = {}
        self._nil_rate = 0.1
        rules = learner.rules
        self._nil_expected = rules.nil and rules.players > rules.teams and rules.bidding != "mirror"

    def update(self, metrics: dict[str, float], progress: float) -> None:
        self._log.add(self._learner.updates, metrics)
        self._shown |= {"hands": f"{self._learner.hands:,}", "nil": f"{metrics['play/nil_rate']:.0%}"}
        self._bar.set_postfix(self._shown, refresh=False)
        self._bar.update(round(1000 * progress) - self._bar.n)
        self._nil_rate += 0.1 * (metrics["play/nil_rate"] - self._nil_rate)
        if self._nil_expected and self._nil_rate < NIL_COLLAPSE:
            self._nil_expected = False
            tqdm.write("spades: the policy has stopped bidding nil; try more ppo.imitation_updates", sys.stderr)

    def evaluate(self, seconds: float) -> dict[str, float]:
        learner = self._learner
        bot = NeuralBot("policy", learner.model.player())
        figures = {"time/minutes": seconds / 60}
        for name in SCRIPTED if learner.config.evaluation_games else ():
            # Games against the weaker bots are one-sided, so fewer are enough.
            games = learner.config.evaluation_games // (1 if name == "hard-scripted" else 8) or 1
            result = play_match(
                bot, name, games=games, rules=learner.rules, seed=EVALUATION_SEED, max_hands=30, workers=1
            )
            figures |= {f"win_rate/{name}": result.win_rate, f"margin/{name}": result.margin_per_hand}
            self._shown["vs hard-scripted"] = f"{result.win_rate:.0%}"
        self._log.add(learner.updates, figures)
        return figures

    def finish(self) -> None:
        self._bar.set_postfix(self._shown, refresh=False)
        self._bar.update(1000 - self._bar.n)

    def close(self) -> None:
        self._bar.close()
