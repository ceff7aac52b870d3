"""What a run hands to the program that started it: its progress after each update, and its outcome."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spades_agents.bots.description import bot_of
from spades_agents.bots.neural import NeuralBot
from spades_agents.formats.policy_file import open_policy
from spades_agents.policy.policy import Policy


@dataclass(frozen=True)
class Progress:
    """What the `callback` of `train` or `resume` is given after each update. The counts are those of the stage.

    Attributes:
        updates: The updates made so far.
        hands: The hands played so far, by all processes.
        seconds: The time spent on training so far.
        metrics: This update's figures, under their TensorBoard tags. Win rates are among them after an evaluation.
    """

    updates: int
    hands: int
    seconds: float
    metrics: dict[str, float]
    _policy: Callable[[], Policy] = field(repr=False)

    def bot(self) -> NeuralBot:
        """Returns a bot with a copy of the policy as it stands now. Further training leaves the copy alone."""
        return bot_of(self._policy(), f"update-{self.updates}", 0)


Callback = Callable[[Progress], Any]
"""Is called after each update. If it returns False, the run saves and stops."""


@dataclass(frozen=True)
class Outcome:
    """What `train` and `resume` return. In a run with stages, it describes the last stage that ran.

    Attributes:
        policy: The file of the exported policy.
        updates: The updates made, including those before any resume.
        hands: The hands played, by all processes.
        seconds: The time spent on training.
        stopped: Whether a signal or the callback ended the run before its budget did.
        agreement: Where the teacher is a file of records, how often the policy makes the same move in the games that
            were held out. Otherwise it is None.
    """

    policy: Path
    updates: int
    hands: int
    seconds: float
    stopped: bool
    agreement: float | None = None

    def bot(self) -> NeuralBot:
        """Returns a bot that plays the exported policy."""
        return bot_of(open_policy(self.policy), self.policy.parent.name, 0)
