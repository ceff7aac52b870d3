"""What a run shows as it goes: a progress bar, TensorBoard's figures and warnings."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from spades_agents.arena.contest import play_match
from spades_agents.bots.neural import NeuralBot
from spades_agents.policy.policy import Policy
from spades_agents.scripted.bot import SCRIPTED
from spades_env.errors import log
from spades_train.config import Config

EVALUATION_SEED = 1 << 40
"""Far from the seeds that people type, so that a final match never repeats the deals watched in training."""

NIL_COLLAPSE = 0.005


class _Bar(tqdm):
    monitor_interval = 0  # The monitor is a thread that would outlive the run.


class Reporter:
    def __init__(self, config: Config, logs: Path, first_update: int, show_progress: bool) -> None:
        self._games, rules = config.evaluation_games, config.resolved_rules()
        self._writer: Any = SummaryWriter(str(logs), purge_step=first_update, flush_secs=10)
        layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        interval = 0.5 if sys.stderr.isatty() else 15
        self._bar = _Bar(total=1000, bar_format=layout, disable=not show_progress, mininterval=interval)
        self._shown: dict[str, str] = {}
        self._nil_rate = 0.1
        self._nil_expected = rules.nil and rules.players > rules.teams and rules.bidding != "mirror"

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._writer = None
            log.warning(f"cannot write TensorBoard's log: {error.strerror}; training goes on without it")

    def update(self, updates: int, hands: int, metrics: dict[str, float], progress: float) -> None:
        with self._writing():
            for tag, value in metrics.items() if self._writer else ():
                self._writer.add_scalar(tag, value, updates)
        self._shown |= {"hands": f"{hands:,}", "nil": f"{metrics['play/nil_rate']:.0%}"}
        self._bar.set_postfix(self._shown, refresh=False)
        self._bar.update(round(1000 * progress) - self._bar.n)
        self._nil_rate += 0.1 * (metrics["play/nil_rate"] - self._nil_rate)
        if self._nil_expected and self._nil_rate < NIL_COLLAPSE:
            self._nil_expected = False
            log.warning("the policy has stopped bidding nil; try more ppo.imitation_updates")

    def evaluate(self, policy: Policy, seconds: float) -> dict[str, float]:
        bot, figures = NeuralBot("policy", replace(policy, endgame=0)), {"time/minutes": seconds / 60}
        for name in SCRIPTED if self._games else ():
            # Games against the weaker bots are one-sided, so fewer are enough.
            games = self._games // (1 if name == "hard-scripted" else 8) or 1
            result = play_match(bot, name, games=games, rules=policy.rules, seed=EVALUATION_SEED, workers=1)
            figures |= {f"win_rate/{name}": result.win_rate, f"margin/{name}": result.margin_per_hand}
            self._shown["vs hard-scripted"] = f"{result.win_rate:.0%}"
        return figures

    def close(self) -> None:
        self._bar.close()
        if self._writer:
            with self._writing():
                self._writer.close()
