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
    updates: int
    hands: int
    seconds: float
    metrics: dict[str, float]
    """This update's figures, under their TensorBoard tags. Win rates are among them after an evaluation."""
    _policy: Callable[[], Policy] = field(repr=False)

    def bot(self) -> NeuralBot:
        """A copy of the policy as it stands when this is called. Further training leaves it alone."""
        return bot_of(self._policy(), f"update-{self.updates}", 0)


Callback = Callable[[Progress], Any]
"""Returning False saves and stops."""


@dataclass(frozen=True)
class Outcome:
    policy: Path
    updates: int
    hands: int
    seconds: float
    stopped: bool
    """A signal or the callback ended the run before its budget did."""
    agreement: float | None = None
    """Where the teacher is a file of records: how often the policy makes the move of the games that were held out."""

    def bot(self) -> NeuralBot:
        """The exported policy."""
        return bot_of(open_policy(self.policy), self.policy.parent.name, 0)
