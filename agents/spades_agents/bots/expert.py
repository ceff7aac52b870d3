"""`expert`: the policy, overruled when play-outs on sampled deals show a better move.

The policy's likeliest few moves race its favourite. In each round, all that are left are played out on the same new
deals, and `evidence.py` estimates what each rival gains. A rival that is far behind drops out. The race ends when one
move is left or the budget is spent.
"""

import time
from typing import Any

import numpy as np

from spades_agents.base import MAX_DEALS, Bot
from spades_agents.bots.evidence import in_points, share_played, weigh_evidence
from spades_agents.bots.exclusion import NO_STAND_IN, stand_ins
from spades_agents.bots.neural import NeuralBot
from spades_agents.policy.conventions import conventional_moves
from spades_agents.policy.networks import softmax
from spades_agents.search.courtesy import DISCOURTESY_POINTS, are_discourteous
from spades_agents.search.playouts import play_out
from spades_agents.search.sampler import holder_odds
from spades_env import Game
from spades_env.core.hidden import infostates_of
from spades_env.core.state import BLIND_CHOICE, take_games
from spades_env.errors import SpadesError, real_number, whole_number
from spades_env.jit.rng import new_streams

DEFAULT_DEALS = 64
MAX_SECONDS = 3600
ROUND_DEALS = 32
"""The deals of a round. Under a budget of deals, later rounds are larger."""
MOST_MOVES = 4
LEAST_PROBABILITY = 0.003
"""Only the MOST_MOVES likeliest moves race, and only those to which the policy gives at least this."""
HOPELESS = 1.5
"""A move drops out once it trails by this many standard deviations."""


def _checked_budget(deals: int | None, seconds: float | None) -> tuple[int, float | None]:
    """The most deals for a move, and the most seconds if they are limited."""
    if deals is not None and seconds is not None:
        raise SpadesError("give deals or seconds, not both")
    if seconds is not None:
        return MAX_DEALS, real_number("seconds", seconds, 0, MAX_SECONDS, above=True)
    if deals is not None:
        return whole_number("deals", deals, 1, MAX_DEALS), None
    return DEFAULT_DEALS, None


class ExpertBot(Bot):
    """Searches over the policy of `bot`, with a budget of `deals` or `seconds` for each move."""

    deals_at_once = 4

    def __init__(
        self, name: str, bot: NeuralBot, seed: int | None = None, deals: int | None = None, seconds: float | None = None
    ) -> None:
        super().__init__(name, bot.rules)
        self.deals, self.seconds = _checked_budget(deals, seconds)
        self.source = bot.source
        self.searches_over = bot.name
        self.policy = bot.policy
        self.probabilities = bot.probabilities
        self._searched = bot
        self._playout_bot = bot.without_search()
        self.reseed(seed)

    def current_settings(self) -> dict[str, Any]:
        """Its budget. One of the two settings is None."""
        return {"deals": self.deals if self.seconds is None else None, "seconds": self.seconds}

    def identity(self) -> dict[str, Any]:
        """The weights of the policy that it searches over, with its own settings."""
        budget = {"deals": self.deals} if self.seconds is None else {"seconds": self.seconds}
        settings = {**budget, **self.policy.play_settings(), "policy": self.searches_over}
        return self._searched.identity() | {"settings": settings}

    def reseed(self, seed: int | None) -> None:
        """Restarts the sampling of deals."""
        self._streams = new_streams(seed)

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        """The winner of the race in each position. The choice of whether to bid blind is the policy's."""
        return self._choose_by(infostates, self._searched.scores(infostates))

    def _choose_among(self, game: Game, allowed: list[int]) -> int:
        infostate = infostates_of(game.packed, [0])
        played_for = stand_ins(game, allowed)
        scores = self._searched.scores(infostate, excluded=played_for == NO_STAND_IN)
        (action,) = self._choose_by(infostate, scores)
        return int(played_for[action])

    def _choose_by(self, infostates: np.ndarray, scores: np.ndarray) -> np.ndarray:
        chances = softmax(scores)
        likeliest = np.argsort(-chances, axis=1, kind="stable")[:, :MOST_MOVES]
        actions = likeliest[:, 0].copy()
        for row, candidates in enumerate(likeliest):
            moves = candidates[chances[row, candidates] >= LEAST_PROBABILITY]
            if len(moves) > 1 and infostates["table"]["phase"][row] != BLIND_CHOICE:
                actions[row] = self._race(infostates[row : row + 1], moves, np.log(chances[row, moves]))
        if self.policy.card_conventions:
            return conventional_moves(infostates, actions)
        return actions

    def _race(self, infostate: np.ndarray, moves: np.ndarray, log_chances: np.ndarray) -> int:
        """The best of these moves, of which the first is the policy's favourite."""
        started = time.perf_counter()
        odds = holder_odds(self.policy, infostate)
        favourite, rivals = moves[0], moves[1:]
        log_odds = log_chances[1:] - log_chances[0]
        gains = np.zeros((len(rivals), 0))  # (rivals, deals so far)
        while True:
            round_started = time.perf_counter()
            worth = self._play_round(infostate, np.append(favourite, rivals), odds, deals_played=gains.shape[1])
            gains = np.hstack([gains, worth[1:] - worth[0]])
            mean, deviation = weigh_evidence(gains, log_odds, share_played(self.rules, infostate))

            # The favourite's gain is 0 by definition.
            hopeful = mean + HOPELESS * deviation > max(mean.max(), 0)
            moves_left = np.count_nonzero(hopeful)
            if (mean - HOPELESS * deviation < 0).all():  # No rival is clearly better than the favourite.
                moves_left += 1
            if moves_left <= 1 or gains.shape[1] >= self.deals or self._is_out_of_time(started, round_started):
                return int(rivals[mean.argmax()] if mean.max() > 0 else favourite)
            rivals, log_odds, gains = rivals[hopeful], log_odds[hopeful], gains[hopeful]

    def _play_round(self, infostate: np.ndarray, moves: np.ndarray, odds: np.ndarray, deals_played: int) -> np.ndarray:
        """The worth of each move on some new deals, in points. A discourteous card pays a price."""
        round_deals = ROUND_DEALS if self.seconds else max(ROUND_DEALS, deals_played // 2)
        round_deals = min(round_deals, self.deals - deals_played)
        results = play_out(self._playout_bot, infostate, moves, round_deals, odds, self._streams)
        worth = in_points(infostate, results)
        discourteous = are_discourteous(take_games(infostate, [0] * len(moves)), results.actions)
        worth -= DISCOURTESY_POINTS * discourteous[:, None]
        return worth

    def _is_out_of_time(self, started: float, round_started: float) -> bool:
        """Whether another round as long as the last would pass the budget of seconds."""
        if self.seconds is None:
            return False
        now = time.perf_counter()
        return (now - started) + (now - round_started) > self.seconds
