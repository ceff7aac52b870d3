"""What a run shows as it goes: a progress bar, its metrics for TensorBoard and as CSV, and warnings."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from spades_agents.arena.match import play_match
from spades_agents.bots.neural import NeuralBot
from spades_agents.policy.policy import Policy
from spades_agents.scripted.bot import SCRIPTED
from spades_env.errors import log
from spades_train.config import Config
from spades_train.run.metrics_file import MetricsFile, StageRows

EVALUATION_SEED = 1 << 40
"""Far from the seeds that people type, so that a final match never repeats the deals watched in training."""
MAIN_OPPONENT = "hard-scripted"
FEWER_GAMES_FACTOR = 8
"""Games against the weaker bots are one-sided, so this many times fewer are enough."""

HEALTHY_NIL_RATE = 0.1
"""Where the moving average of the share of nil bids starts."""
NIL_RATE_SMOOTHING = 0.1
"""The weight of the latest update in that average."""
COLLAPSED_NIL_RATE = 0.005
"""Below this, the policy has stopped bidding nil."""

_BAR_STEPS = 1000
_BAR_LAYOUT = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


class _Bar(tqdm):
    monitor_interval = 0  # The monitor is a thread that would outlive the run.


class Reporter:
    """Shows the progress of one stage. Only the first process has one."""

    def __init__(self, config: Config, logs: Path, rows: StageRows, first_update: int, show_progress: bool) -> None:
        """What `logs` and `rows` hold from `first_update` on was lost with a stop, and is hidden or dropped."""
        self._metrics_file = MetricsFile(rows, first_update)
        self._evaluation_games = config.evaluation_games
        self._writer: Any = SummaryWriter(str(logs), purge_step=first_update, flush_secs=10)
        """None once the log has failed."""

        redraw_seconds = 0.5 if sys.stderr.isatty() else 15
        self._bar = _Bar(
            total=_BAR_STEPS, bar_format=_BAR_LAYOUT, disable=not show_progress, mininterval=redraw_seconds
        )
        self._beside_bar: dict[str, str] = {}

        rules = config.resolved_rules()
        has_partners = rules.players > rules.teams
        self._watches_nil = rules.nil and has_partners and rules.bidding != "mirror"
        self._mean_nil_rate = HEALTHY_NIL_RATE

    def update(self, updates: int, hands: int, seconds: float, metrics: dict[str, float], share_spent: float) -> None:
        """Logs the `metrics` of an update, and moves the bar to that share of the budget."""
        self._metrics_file.add(updates, hands, seconds, metrics)
        if self._writer:
            with self._writing():
                for tag, value in metrics.items():
                    self._writer.add_scalar(tag, value, updates)
        nil_rate = metrics["play/nil_rate"]
        self._beside_bar |= {"hands": f"{hands:,}", "nil": f"{nil_rate:.0%}"}
        self._bar.set_postfix(self._beside_bar, refresh=False)
        self._bar.update(round(_BAR_STEPS * share_spent) - self._bar.n)
        self._watch_nil(nil_rate)

    def evaluate(self, policy: Policy, seconds: float) -> dict[str, float]:
        """Plays the policy, without its search, against each scripted bot. Returns the figures to be logged."""
        figures = {"time/minutes": seconds / 60}
        if not self._evaluation_games:
            return figures
        bot = NeuralBot("policy", replace(policy, endgame=0))
        for opponent in SCRIPTED:
            games = self._evaluation_games
            if opponent != MAIN_OPPONENT:
                games = max(games // FEWER_GAMES_FACTOR, 1)
            result = play_match(bot, opponent, games=games, rules=policy.rules, seed=EVALUATION_SEED, workers=1)
            figures[f"win_rate/{opponent}"] = result.win_rate
            figures[f"margin/{opponent}"] = result.margin_per_hand
        self._beside_bar[f"vs {MAIN_OPPONENT}"] = f"{figures[f'win_rate/{MAIN_OPPONENT}']:.0%}"
        return figures

    def close(self) -> None:
        """Ends the bar, and writes out what is left of the logs."""
        self._bar.close()
        self._metrics_file.close()
        if self._writer:
            with self._writing():
                self._writer.close()

    def _watch_nil(self, nil_rate: float) -> None:
        """Warns, once, if nil dies out."""
        self._mean_nil_rate += NIL_RATE_SMOOTHING * (nil_rate - self._mean_nil_rate)
        if self._watches_nil and self._mean_nil_rate < COLLAPSED_NIL_RATE:
            self._watches_nil = False
            log.warning("the policy has stopped bidding nil; try more ppo.imitation_updates")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._writer = None
            log.warning(f"cannot write TensorBoard's log: {error.strerror}; training goes on without it")
