"""What every bot offers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spades_env.core.rules import Rules
from spades_env.errors import SpadesError
from spades_env.views.reading import read_views

MAX_DEALS = 100_000
ASKED = -1
"""The `level` of a bot that compiled code must stop and ask."""


class BotError(SpadesError):
    """A bot crashed, hung or chose an illegal move."""


class Bot:
    """A player. A subclass overrides `act`, or `choose` to work on packed games. Its every move is checked."""

    level = ASKED
    deals_at_once = 500
    """How many deals the arena plays as one piece of work."""

    def __init__(self, name: str, rules: Rules) -> None:
        self.name = name
        self.rules = rules
        self.source: str | None = None
        """The file behind a policy, or the bot that stands in for a missing one."""

    def choose(self, views: np.ndarray) -> np.ndarray:
        """One legal action for each view: a game from which all that the seat to act cannot see is gone."""
        raise BotError(f"{type(self).__name__} defines neither act nor choose")

    def act(self, observation: Mapping[str, Any]) -> Any:
        """The action for one observation, or an array of them for a batch."""
        views, batched = read_views(self.rules, observation)
        actions = self.choose(views)
        return actions if batched else int(actions[0])

    def reseed(self, seed: int | None) -> None:
        """Restarts the bot's random choices, if it makes any."""

    def close(self) -> None:
        """Releases any process that the bot holds."""
