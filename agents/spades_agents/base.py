"""What every bot offers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spades_env.core.rules import Rules
from spades_env.core.state import empty_games
from spades_env.errors import SpadesError
from spades_env.views.raw import observation_size, read_observations

ASKED = -1
"""The `level` of a bot that compiled code must stop and ask."""


class BotError(SpadesError):
    """A bot crashed, hung or chose an illegal move."""


class Bot:
    """A player. Subclasses choose from views: games with all that the seat to act cannot see removed."""

    level = ASKED
    deals_at_once = 500
    """How many deals the arena plays as one piece of work."""

    def __init__(self, name: str, rules: Rules) -> None:
        self.name = name
        self.rules = rules
        self.source: str | None = None
        """The file behind a policy, or the bot that stands in for a missing one."""

    def choose(self, views: np.ndarray) -> np.ndarray:
        """One legal action for each view."""
        raise NotImplementedError

    def act(self, observation: Mapping[str, Any]) -> Any:
        """The action for one observation, or an array of them for a batch."""
        views, batched = self._read(observation)
        actions = self.choose(views)
        return actions if batched else int(actions[0])

    def reseed(self, seed: int | None) -> None:
        """Restarts the bot's random choices, if it makes any."""

    def close(self) -> None:
        """Releases any process that the bot holds."""

    def _read(self, observation: Mapping[str, Any]) -> tuple[np.ndarray, bool]:
        """The views behind an observation, and whether it had a batch axis."""
        try:
            floats = np.ascontiguousarray(observation["observation"], np.float32)
        except (KeyError, IndexError, TypeError, ValueError):
            raise SpadesError("a bot acts on the environment's dict of 'observation' and 'action_mask'") from None
        size = observation_size(self.rules)
        if floats.ndim not in (1, 2) or floats.shape[-1] != size:
            raise SpadesError(f"{self.name} plays rules whose observation has {size} numbers, not {floats.shape}")
        rows = floats.reshape(-1, size)
        views = empty_games(self.rules, len(rows))
        if (row := read_observations(rows, views)) >= 0:
            raise SpadesError(f"observation {row} is not that of a seat to act under the rules of {self.name}")
        return views, floats.ndim == 2
