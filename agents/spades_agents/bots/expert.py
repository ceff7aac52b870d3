"""`expert`: the policy, overruled when play-outs on sampled deals show a better move."""

import math
import time
from typing import Any

import numpy as np

from spades_agents.base import MAX_DEALS, Bot
from spades_agents.bots.neural import NeuralBot
from spades_agents.policy.conventions import conventional_moves
from spades_agents.policy.networks import softmax
from spades_agents.policy.policy import Policy
from spades_agents.search.manners import MANNERS, are_resented
from spades_agents.search.playouts import Playouts, play_out
from spades_agents.search.sampler import holder_odds
from spades_agents.search.values import swing_scale
from spades_env.core.chance import win_chances
from spades_env.core.state import BLIND_CHOICE, take_games
from spades_env.errors import SpadesError, real_number, whole_number
from spades_env.jit.rng import new_streams

DEFAULT_DEALS = 64
MAX_SECONDS = 3600
ROUND_DEALS = 32
MOST_MOVES = 4
LEAST_PROBABILITY = 0.003
WIN_SHARE = 0.7

# Before any play-out, a rival to the policy's move is taken to be worse by PRIOR_COST points for each unit of
# log-odds against it. The doubt about that is a point, and a share of how much the result varies between deals:
# a small share early, when most of it is luck, and a large one late. The play-outs must outweigh this prior.
PRIOR_COST = 0.8
EARLY_DOUBT, LATE_DOUBT = 0.06, 0.4
HOPELESS = 1.5
"""A rival is dropped once it trails by this many standard deviations."""
CLEAR = 3.0
"""Advice leaves the policy only for a lead of this many standard errors."""
NEGLIGIBLE = 1.0
"""In points."""


def weigh_evidence(gains: np.ndarray, log_odds: np.ndarray, played: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each rival's true gain, from its (rivals, deals) sampled gains.

    `played` is the share of the hand's cards that are down.
    """
    # One imagined deal that differs by a trick keeps a short run of equal results from looking certain.
    variance = gains.var(axis=1) + 100 / gains.shape[1]
    doubt = 1 + variance * (EARLY_DOUBT + (LATE_DOUBT - EARLY_DOUBT) * played**2) ** 2
    noise = variance / gains.shape[1]
    trust = doubt / (doubt + noise)
    return trust * gains.mean(axis=1) + (1 - trust) * PRIOR_COST * log_odds, np.sqrt(trust * noise)


def _share_played(policy: Policy, infostate: np.ndarray) -> float:
    return int(infostate["table"]["plays"][0]) / (policy.rules.players * policy.rules.tricks)


def in_points(infostate: np.ndarray, results: Playouts) -> np.ndarray:
    """What play-outs are worth: mostly the chance of winning the game, on the scale of points, as in training."""
    points_a_win = 100 / swing_scale(win_chances(infostate))[0, 0]
    return np.asarray(WIN_SHARE * points_a_win * results.win_chance + (1 - WIN_SHARE) * results.margin)


def judge_moves(
    policy: Policy, infostate: np.ndarray, results: Playouts, chances: np.ndarray
) -> tuple[int, np.ndarray]:
    """Of some moves played out on the same deals: the index of the one to advise, and which are as good as that.

    It is the policy's favourite, unless another is better by more than noise can explain.
    """
    worth, usual = in_points(infostate, results), int(chances.argmax())
    log_odds = np.log(np.maximum(chances, 1e-9) / chances[usual])
    mean, _ = weigh_evidence(worth - worth[usual], log_odds, _share_played(policy, infostate))

    def lead_over(index: int) -> tuple[np.ndarray, np.ndarray]:
        gains = worth - worth[index]
        return gains.mean(axis=1), np.sqrt((gains.var(axis=1) + 100 / gains.shape[1]) / gains.shape[1])

    lead, noise = lead_over(usual)
    proven = (mean > NEGLIGIBLE) & (lead > CLEAR * noise)
    best = int(np.where(proven, mean, -np.inf).argmax()) if proven.any() else usual
    lead, noise = lead_over(best)
    as_good = (lead >= 0) | ((mean > mean[best] - NEGLIGIBLE) & (lead > -CLEAR * noise))
    return best, as_good


def check_budget(deals: int | None, seconds: float | None) -> tuple[int, float | None]:
    if deals is not None and seconds is not None:
        raise SpadesError("give deals or seconds, not both")
    if seconds is not None:
        return MAX_DEALS, real_number("seconds", seconds, 0, MAX_SECONDS, above=True)
    return DEFAULT_DEALS if deals is None else whole_number("deals", deals, 1, MAX_DEALS), None


class ExpertBot(Bot):
    deals_at_once = 4

    def __init__(
        self, name: str, bot: NeuralBot, seed: int | None = None, deals: int | None = None, seconds: float | None = None
    ) -> None:
        super().__init__(name, bot.rules)
        self.deals, self.seconds = check_budget(deals, seconds)
        self.source, self.searches_over = bot.source, bot.name
        self.policy = bot.policy
        self.probabilities = bot.probabilities
        self._bot = bot
        self._player = bot.without_search()
        self.reseed(seed)

    def current_settings(self) -> dict[str, Any]:
        return {"deals": self.deals if self.seconds is None else None, "seconds": self.seconds}

    def identity(self) -> dict[str, Any]:
        budget = {"deals": self.deals} if self.seconds is None else {"seconds": self.seconds}
        settings = {**budget, **self.policy.play_settings(), "policy": self.searches_over}
        return self._bot.identity() | {"settings": settings}

    def reseed(self, seed: int | None) -> None:
        self._streams = new_streams(seed)

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        chances = softmax(self._bot.scores(infostates))
        ranked = np.argsort(-chances, axis=1, kind="stable")[:, :MOST_MOVES]
        actions = ranked[:, 0].copy()
        for row, moves in enumerate(ranked):
            moves = moves[chances[row, moves] >= LEAST_PROBABILITY]
            if len(moves) > 1 and infostates["table"]["phase"][row] != BLIND_CHOICE:
                actions[row] = self._search(infostates[row : row + 1], moves, np.log(chances[row, moves]))
        return conventional_moves(infostates, actions) if self.policy.card_conventions else actions

    def _search(self, infostate: np.ndarray, moves: np.ndarray, log_chances: np.ndarray) -> int:
        """Races the rivals against the first move, in rounds, until none is left or the budget is spent."""
        started = time.perf_counter()
        odds = holder_odds(self.policy, infostate)
        usual, rivals, log_odds = moves[0], moves[1:], log_chances[1:] - log_chances[0]
        gains = np.zeros((len(rivals), 0))
        while True:
            round_started, played = time.perf_counter(), gains.shape[1]
            size = min(ROUND_DEALS if self.seconds else max(ROUND_DEALS, played // 2), self.deals - played)
            results = play_out(self._player, infostate, np.append(usual, rivals), size, odds, self._streams)
            worth = in_points(infostate, results)
            worth -= MANNERS * are_resented(take_games(infostate, [0] * len(worth)), results.actions)[:, None]
            gains = np.hstack([gains, worth[1:] - worth[0]])
            mean, spread = weigh_evidence(gains, log_odds, _share_played(self.policy, infostate))
            now = time.perf_counter()
            hopeful = mean + HOPELESS * spread > max(mean.max(), 0)
            settled = hopeful.sum() + (mean - HOPELESS * spread < 0).all() <= 1
            if (
                settled
                or gains.shape[1] >= self.deals
                or 2 * now - round_started - started > (self.seconds or math.inf)
            ):
                return int(rivals[mean.argmax()] if mean.max() > 0 else usual)
            rivals, log_odds, gains = rivals[hopeful], log_odds[hopeful], gains[hopeful]
