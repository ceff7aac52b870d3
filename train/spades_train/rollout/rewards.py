"""What the end of a hand is worth to each team."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spades_agents.search.values import margins, swing_scale
from spades_env import Rules
from spades_env.core.chance import win_chances
from spades_env.errors import SpadesError, fault

POINTS_A_UNIT = 100
"""A built-in reward of 1 is worth about so many points."""


@dataclass(frozen=True)
class Hands:
    """Hands that have just been scored. Each array is (games, teams)."""

    points: np.ndarray
    margin: np.ndarray
    """The team's points less the mean of the other teams'."""
    charged_margin: np.ndarray
    """The same, had each bag cost its share of the penalty at once."""
    win_chance: np.ndarray
    """The change in the chance of winning the game."""
    win_chance_before: np.ndarray
    contract: np.ndarray
    tricks: np.ndarray
    bags: np.ndarray
    """This hand's."""

    @classmethod
    def of(cls, rules: Rules, dealt: np.ndarray, scored: np.ndarray) -> "Hands":
        table, teams, before = scored["table"], rules.teams, win_chances(dealt)
        points, bags = (table[name][:, :teams].astype(np.int64) for name in ("points", "new_bags"))
        bids, tricks = (
            table[name][:, : rules.players].reshape(len(table), -1, teams).sum(1) for name in ("bid", "tricks")
        )
        margin = points - (points.sum(1, keepdims=True) - points) / (teams - 1)
        return cls(points, margin, margins(rules, scored), win_chances(scored) - before, before, bids, tricks, bags)


RewardFunction = Callable[[Hands], Any]
RewardOfGames = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From games as they were dealt, and once scored, to (games, teams)."""


def built_in_reward(win_share: float, hands: Hands) -> np.ndarray:
    """The change in the chance of winning, mixed with the margin."""
    gained = hands.win_chance / swing_scale(hands.win_chance_before)
    return np.asarray(win_share * gained + (1 - win_share) * hands.charged_margin / POINTS_A_UNIT)


def checked_rewards(reward: RewardFunction, rules: Rules, dealt: np.ndarray, scored: np.ndarray) -> np.ndarray:
    hands = Hands.of(rules, dealt, scored)
    try:
        rewards = np.array(reward(hands), np.float32, order="C")
    except Exception as error:
        raise SpadesError(f"the reward failed with {fault(error)}") from error
    if rewards.shape != hands.points.shape:
        raise SpadesError(f"the reward has the shape {rewards.shape}, not (games, teams): {hands.points.shape}")
    if not np.isfinite(rewards).all():
        raise SpadesError("the reward holds a NaN or an infinity")
    return rewards
