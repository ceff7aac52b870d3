"""What a run shows as it goes: a progress bar, TensorBoard's figures and warnings."""

import sys
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from spades_agents.arena.contest import play_match
from spades_agents.neural.bot import NeuralBot
from spades_agents.scripted.bot import SCRIPTED
from spades_train.ppo.learner import Learner

EVALUATION_SEED = 1 << 40
"""Far from the seeds that people type, so that a final match never repeats the deals watched in training."""

NIL_COLLAPSE = 0.005


class Reporter:
    def __init__(self, learner: Learner, logs: Path, show_progress: bool) -> None:
        self._learner = learner
        self._writer = SummaryWriter(str(logs), purge_step=learner.updates + 1)
        layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        interval = 0.5 if sys.stderr.isatty() else 15
        self._bar = tqdm(total=1000, bar_format=layout, disable=not show_progress, mininterval=interval)
        self._shown: dict[str, str] = {}
        self._nil_rate = 0.1
        self._nil_expected = learner.rules.nil and learner.rules.players > learner.rules.teams

    def update(self, metrics: dict[str, float], progress: float) -> None:
        for name, value in metrics.items():
            self._writer.add_scalar(name, value, self._learner.updates)
        self._shown |= {"hands": f"{self._learner.hands:,}", "nil": f"{metrics['play/nil_rate']:.0%}"}
        self._bar.set_postfix(self._shown, refresh=False)
        self._bar.update(round(1000 * progress) - self._bar.n)
        self._nil_rate += 0.1 * (metrics["play/nil_rate"] - self._nil_rate)
        if self._nil_expected and self._nil_rate < NIL_COLLAPSE:
            self._nil_expected = False
            tqdm.write("spades: the policy has stopped bidding nil; try more ppo.imitation_updates", sys.stderr)

    def evaluate(self, seconds: float) -> None:
        learner = self._learner
        bot = NeuralBot("policy", learner.model.export())
        self._writer.add_scalar("time/minutes", seconds / 60, learner.updates)
        for name in SCRIPTED if learner.config.evaluation_games else ():
            # Games against the weaker bots are one-sided, so fewer are enough.
            games = learner.config.evaluation_games // (1 if name == "hard-scripted" else 8) or 1
            result = play_match(
                bot, name, games=games, rules=learner.rules, seed=EVALUATION_SEED, max_hands=30, workers=1
            )
            self._writer.add_scalar(f"win_rate/{name}", result.win_rate, learner.updates)
            self._writer.add_scalar(f"margin/{name}", result.margin_per_hand, learner.updates)
            self._shown["vs hard-scripted"] = f"{result.win_rate:.0%}"

    def finish(self) -> None:
        self._bar.set_postfix(self._shown, refresh=False)
        self._bar.update(1000 - self._bar.n)

    def close(self) -> None:
        self._bar.close()
        self._writer.close()
