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
"""A built-in reward of 1 is worth about this many points."""


@dataclass(frozen=True)
class Hands:
    """Hands that have just been scored, which a reward function is given. Each array is (games, teams)."""

    points: np.ndarray
    """What the team scored in this hand."""
    margin: np.ndarray
    """The team's points less the mean of the other teams'."""
    charged_margin: np.ndarray
    """The margin, had each bag cost its share of the penalty at once."""
    win_chance: np.ndarray
    """The change in the chance of winning the game."""
    win_chance_before: np.ndarray
    """The chance of winning the game, as the hand was dealt."""
    contract: np.ndarray
    """The sum of the team's bids."""
    tricks: np.ndarray
    """The tricks that the team took."""
    bags: np.ndarray
    """The bags that the team took in this hand."""

    @classmethod
    def of(cls, rules: Rules, dealt: np.ndarray, scored: np.ndarray) -> "Hands":
        """Describes the hands of some packed games.

        Args:
            rules: Rules with the games' numbers of players and teams.
            dealt: The games as their hands were dealt.
            scored: The same games once those hands were scored.
        """
        table = scored["table"]

        def sum_by_team(by_seat: np.ndarray) -> np.ndarray:
            return np.asarray(by_seat[:, : rules.players].reshape(len(table), -1, rules.teams).sum(1))

        points = table["points"][:, : rules.teams].astype(np.int64)
        others_points = points.sum(1, keepdims=True) - points
        chance_before = win_chances(dealt)
        return cls(
            points=points,
            margin=points - others_points / (rules.teams - 1),
            charged_margin=margins(rules, scored),
            win_chance=win_chances(scored) - chance_before,
            win_chance_before=chance_before,
            contract=sum_by_team(table["bid"]),
            tricks=sum_by_team(table["tricks"]),
            bags=table["new_bags"][:, : rules.teams].astype(np.int64),
        )


RewardFunction = Callable[[Hands], Any]
"""Gives the (games, teams) rewards of some hands."""
RewardOfGames = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Gives the (games, teams) rewards from packed games, as they were dealt and once they were scored."""


def built_in_reward(win_share: float, hands: Hands) -> np.ndarray:
    """The change in the chance of winning, mixed with the margin."""
    scaled_win_chance = hands.win_chance / swing_scale(hands.win_chance_before)
    return np.asarray(win_share * scaled_win_chance + (1 - win_share) * hands.charged_margin / POINTS_A_UNIT)


def checked_rewards(reward: RewardFunction, rules: Rules, dealt: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """Calls a reward function, which may be a user's, and refuses an unsound result."""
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
