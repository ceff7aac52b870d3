"""The bot that plays a policy.

A move is chosen in steps. The network scores the moves that its view offers. The bid filter and the search of the last
tricks adjust those scores. The best move is taken, or one is sampled. At a lower skill a weak move may replace it.
Last, the card conventions choose among touching cards.
"""

import copy
import math
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from spades_agents.base import Bot
from spades_agents.bots.exclusion import NO_STAND_IN, stand_ins
from spades_agents.bots.skill import weak_move_chance, weak_moves_in
from spades_agents.formats.hard_tier import HARD_NAMES
from spades_agents.policy.bid_filter import PENALTY, unsound_bids
from spades_agents.policy.bidder import bid_actions
from spades_agents.policy.conventions import conventional_chances, conventional_moves
from spades_agents.policy.networks import softmax
from spades_agents.policy.policy import Policy
from spades_agents.search.endgame import search_endgames
from spades_env import Game, get_view
from spades_env.core.hidden import infostates_of
from spades_env.core.state import BIDDING
from spades_env.errors import real_number
from spades_env.jit.compiler import kernel
from spades_env.jit.rng import seed_sequence
from spades_env.views.canonical.encoding import FREE_CHOICE
from spades_env.views.reading import read_infostates

BLOCK = 512
"""Positions go through the network this many at a time, which stays in the processor's cache."""
COLDEST = 1e-30
"""Any lower temperature counts as this one, so that dividing by it cannot overflow."""
LARGEST_SCORE = 1e30


@kernel
def _write_raw_scores(
    view_scores: np.ndarray, masks: np.ndarray, raw_actions: np.ndarray, rows: np.ndarray, raw_scores: np.ndarray
) -> None:
    """Copies the score of each action that the view offers to its raw action, in these rows of `raw_scores`."""
    for index in range(len(rows)):
        for action in range(masks.shape[1]):
            if masks[index, action]:
                # Weights that overflow, even to NaN, must not make a legal move look like an illegal one.
                score = view_scores[index, action]
                finite_score = min(score, LARGEST_SCORE) if score > -LARGEST_SCORE else -LARGEST_SCORE
                raw_scores[rows[index], raw_actions[index, action]] = finite_score


def _in_blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, len(rows), BLOCK):
        yield rows[start : start + BLOCK]


class NeuralBot(Bot):
    """Plays the policy's best move, or samples at a `temperature` above 0. Below a `skill` of 1 it has weak moves."""

    def __init__(
        self, name: str, policy: Policy, seed: int | None = None, temperature: float = 0.0, skill: float = 1.0
    ) -> None:
        super().__init__(name, policy.rules)
        self.policy = policy
        self.source = policy.source
        self.temperature = real_number("temperature", temperature, 0, sys.float_info.max)
        self.skill = real_number("skill", skill, 0, 1)
        self.reseed(seed)

    def current_settings(self) -> dict[str, Any]:
        """Its temperature and skill. The policy holds the other settings."""
        return {"temperature": self.temperature, "skill": self.skill}

    def identity(self) -> dict[str, Any]:
        """The policy's hash, and every setting of the bot and of the policy."""
        settings = self.current_settings() | self.policy.play_settings()
        return {"sha256": self.policy.sha256, "installed": self.policy.installed, "settings": settings}

    def without_search(self) -> "NeuralBot":
        """A copy of the bot with no search of the last tricks, which is quick enough for play-outs."""
        bot = copy.copy(self)
        bot.policy = replace(self.policy, endgame=0)
        bot._random = copy.deepcopy(self._random)
        bot._forget_other_rules()
        if self.loaded_from:
            bot.loaded_from = self.loaded_from.changed(endgame=0)
        if self.name in HARD_NAMES:
            bot.name += "-network"
        return bot

    def reseed(self, seed: int | None) -> None:
        """Restarts the sampling of moves and of weak moves."""
        self._random = np.random.default_rng(seed_sequence(seed))

    def scores(self, infostates: np.ndarray, excluded: np.ndarray | None = None) -> np.ndarray:
        """Log-odds with shape (positions, raw actions), and minus infinity for all that its view does not offer.

        `excluded` has a truth for each raw action. Those actions get minus infinity too, and are not searched.
        """
        view = self.policy.view
        all_rows = np.arange(len(infostates))
        scores = np.full((len(infostates), len(self.rules.action_names)), -math.inf, np.float32)
        forced_actions = view.forced(infostates, all_rows)
        has_choice = forced_actions == FREE_CHOICE
        scores[all_rows, forced_actions] = np.where(has_choice, -math.inf, 0)

        choosing_rows = all_rows[has_choice]
        for rows in _in_blocks(choosing_rows):
            seen = view.observe(infostates, rows=rows)
            view_scores = self.policy.scores(seen.observation, seen.action_mask)
            view_scores = np.require(view_scores, np.float32, ("C_CONTIGUOUS", "WRITEABLE"))
            _write_raw_scores(view_scores, seen.action_mask, seen.raw_action, rows, scores)
        if self.policy.sound_bids:
            is_bidding = infostates["table"]["phase"][choosing_rows] == BIDDING
            self._filter_bids(infostates, choosing_rows[is_bidding], scores)
        if excluded is not None:
            scores[:, excluded] = -math.inf
        if self.policy.endgame:
            search_endgames(self.policy, infostates, scores)
        return scores

    def _filter_bids(self, infostates: np.ndarray, bidding_rows: np.ndarray, scores: np.ndarray) -> None:
        """Lowers the score of each bid that is surely wrong."""
        for rows in _in_blocks(bidding_rows):
            seen = get_view("raw", self.rules).observe(infostates, rows=rows)
            unsound = unsound_bids(self.rules, seen.observation.T, seen.action_mask.T)
            scores[rows[:, None], bid_actions(self.rules)] -= PENALTY * unsound.T

    def _tempered(self, scores: np.ndarray) -> np.ndarray:
        """The log-odds at its temperature. At 0 they are the policy's own."""
        temperature = max(self.temperature or 1, COLDEST)
        below_best = scores.astype(float) - scores.max(axis=1, keepdims=True)
        return np.asarray(below_best / temperature)

    def _sample(self, log_odds: np.ndarray) -> np.ndarray:
        """Draws an action for each row, by the Gumbel-max trick."""
        return np.asarray((log_odds + self._random.gumbel(size=log_odds.shape)).argmax(axis=1))

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        """The move in each position, at its temperature and skill."""
        return self._choose_by(infostates, self.scores(infostates))

    def _choose_among(self, game: Game, allowed: list[int]) -> int:
        infostate = infostates_of(game.packed, [0])
        played_for = stand_ins(game, allowed)
        excluded = played_for == NO_STAND_IN
        scores = self.scores(infostate, excluded)
        (action,) = self._choose_by(infostate, scores, excluded)
        return int(played_for[action])

    def _choose_by(self, infostates: np.ndarray, scores: np.ndarray, excluded: np.ndarray | None = None) -> np.ndarray:
        actions = self._sample(self._tempered(scores)) if self.temperature else scores.argmax(axis=1)
        if self.skill < 1:
            weak_moves, allowed = weak_moves_in(self.rules, infostates, scores)
            if excluded is not None:
                allowed &= ~excluded[weak_moves]
            plays_weakly = self._random.random(len(weak_moves)) < weak_move_chance(self.skill)
            actions = np.where(allowed & plays_weakly, weak_moves, actions)
        if self.policy.card_conventions:
            return self._by_convention(infostates, actions)
        return np.asarray(actions)

    def _by_convention(self, infostates: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """For each action, the one of its touching cards that is played."""
        if not self.temperature:
            return conventional_moves(infostates, actions)
        chances = conventional_chances(self.rules, infostates, self._one_hot(actions), self.temperature)
        with np.errstate(divide="ignore"):
            return self._sample(np.log(chances))

    def _one_hot(self, actions: np.ndarray) -> np.ndarray:
        return np.asarray(np.eye(len(self.rules.action_names))[actions])

    def probabilities(self, observation: Mapping[str, Any]) -> np.ndarray:
        """The probability of each action.

        At a temperature above 0, these are exactly the chances with which `act` plays. At 0, where it plays its
        favourite, they are the policy's own odds, with those of touching cards on the card that it would play.

        Args:
            observation: One observation or a batch, as for `act`.

        Returns:
            An array with an entry for each action, and a leading axis for a batch.
        """
        infostates, batched = read_infostates(self.rules, observation)
        scores = self.scores(infostates)
        chances = softmax(self._tempered(scores))
        if self.skill < 1:
            weak_moves, allowed = weak_moves_in(self.rules, infostates, scores)
            weak_chance = np.where(allowed, weak_move_chance(self.skill), 0.0)
            chances += weak_chance[:, None] * (self._one_hot(weak_moves) - chances)
        if self.policy.card_conventions:
            chances = conventional_chances(self.rules, infostates, chances, self.temperature)
        return chances if batched else chances[0]
