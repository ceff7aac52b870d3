"""Weighing play-outs against a policy's own preference, for `expert` and for advice.

A rival is any move but the policy's favourite. Its gain on a deal is how much more it was worth there than the
favourite. Its true mean gain has a normal prior, centred below zero by as much as the policy dislikes it, and the
sampled gains update that prior. So a few lucky deals cannot overrule a confident policy.
"""

import numpy as np

from spades_agents.search.playouts import Playouts
from spades_agents.search.values import swing_scale
from spades_env import Rules
from spades_env.core.chance import win_chances

WIN_SHARE = 0.7
"""The part of a play-out's worth that is the chance of winning the game. The rest is the hand's margin."""
PRIOR_COST = 0.8
"""Before any play-out, a rival is taken to be worse by this many points for each unit of log-odds against it."""
EARLY_DOUBT = 0.06
LATE_DOUBT = 0.4
"""The doubt about the prior is a point, and a share of how much the gain varies between deals.

The share is small early in a hand, when most of the variation is luck, and large late in it.
"""
TRICK_VARIANCE = 100
"""The square of a trick's ten points."""


def gain_variance(gains: np.ndarray) -> np.ndarray:
    """Of each row. One imagined deal that differs by a trick keeps a few equal results from looking certain."""
    return np.asarray(gains.var(axis=1) + TRICK_VARIANCE / gains.shape[1])


def weigh_evidence(gains: np.ndarray, log_odds: np.ndarray, played: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each rival's true gain.

    Args:
        gains: The sampled gains, in points, with shape (rivals, deals).
        log_odds: The policy's log-odds of each rival against its favourite.
        played: The share of the hand's cards that are down.
    """
    variance = gain_variance(gains)
    doubt = EARLY_DOUBT + (LATE_DOUBT - EARLY_DOUBT) * played**2
    prior_variance = 1 + variance * doubt**2
    sampling_variance = variance / gains.shape[1]
    trust_in_samples = prior_variance / (prior_variance + sampling_variance)
    mean = trust_in_samples * gains.mean(axis=1) + (1 - trust_in_samples) * PRIOR_COST * log_odds
    return mean, np.sqrt(trust_in_samples * sampling_variance)


def share_played(rules: Rules, infostate: np.ndarray) -> float:
    """The share of the hand's cards that are down."""
    return int(infostate["table"]["plays"][0]) / (rules.players * rules.tricks)


def points_per_win(infostate: np.ndarray) -> float:
    """About how many points of this hand are worth as much as the whole chance of winning the game."""
    return float(100 / swing_scale(win_chances(infostate))[0, 0])


def in_points(infostate: np.ndarray, results: Playouts) -> np.ndarray:
    """What play-outs are worth: mostly the chance of winning the game, on the scale of points, as in training."""
    for_winning = WIN_SHARE * points_per_win(infostate) * results.win_chance
    return np.asarray(for_winning + (1 - WIN_SHARE) * results.margin)
