"""Bids that are wrong whatever the other hands hold, which a policy with `sound_bids` never prefers.

It is arithmetic on the raw observation, with no branch on its values, so that the same code also writes an ONNX graph.
"""

from typing import Any

import numpy as np

from spades_env.core.cards import FACE_NAMES
from spades_env.core.rules import Rules
from spades_env.core.scoring import BIG_CONTRACT, BIG_CONTRACT_BONUS, TRICK_POINTS
from spades_env.views import raw

PENALTY = 1000.0
"""In log-odds."""
SMALL_NIL = 50
"""A nil that costs less than this may be worth failing, to keep the contract low."""

Numbers = Any
"""A graph's `Value`, or an array whose last axis is the positions."""


def bid_actions(rules: Rules) -> np.ndarray:
    """The raw actions of nil and of each number of tricks."""
    return rules.action_names.index("nil") + np.arange(rules.tricks + 1)


class _Position:
    def __init__(self, rules: Rules, observation: Numbers) -> None:
        self.rules, self._observation, self._at = rules, observation, raw.offsets(rules)

    def total(self, field: int, team: int) -> Numbers:
        """Over a team's seats. The observer's team is 0."""
        return sum(self.seat(seat, field) for seat in range(team, self.rules.players, self.rules.teams))

    def seat(self, seat: int, field: int) -> Numbers:
        return self._observation[self._at.seats + seat * raw.SEAT_SIZE + field]

    def contract(self, team: int) -> Numbers:
        return (self.total(raw.BID, team) * self.rules.tricks).round()

    def bids_alone(self) -> Numbers:
        """Any partners have bid, and bid no tricks."""
        partners = self.rules.players // self.rules.teams - 1
        return (self.total(raw.HAS_BID, 0) > partners - 0.5) * (self.contract(0) < 0.5)

    def score(self, team: int) -> Numbers:
        return (self._observation[self._at.scores + team] * raw.SCORE_SCALE).round()

    def bags(self, team: int) -> Numbers:
        return (self._observation[self._at.bags + team] * self.rules.bag_limit).round()

    def is_last_hand(self) -> Numbers:
        limit = self.rules.hand_limit
        return self._observation[self._at.hands_left] * limit < 1.5 if limit else 0

    def is_sure_of_more(self, bids: np.ndarray) -> Numbers:
        """Counting down from the top spade, the hand at some point leads the other hands by more than the bid."""
        rules, lead, found = self.rules, 0, 0
        for card in reversed([card for card in rules.deck if card[1] == "S" or card in rules.promoted]):
            held = self._observation[raw.place_of(self._at, raw.HAND_ROW, FACE_NAMES.index(card))]
            lead = lead + 2 * held - rules.decks
            found = found + (lead - bids > 0)
        return found > 0


def _made(rules: Rules, contract: Numbers) -> Numbers:
    return TRICK_POINTS * contract + (contract > BIG_CONTRACT - 1) * (BIG_CONTRACT_BONUS * rules.ten_for_200)


def _too_low(position: _Position, legal: Numbers, bids: np.ndarray) -> Numbers:
    """The last bids that lose the game unless the other team is set, when one that a set would also make can win it."""
    rules, ours, theirs = position.rules, position.contract(0) + bids, position.contract(1)
    last = position.total(raw.HAS_BID, 0) + position.total(raw.HAS_BID, 1) > rules.players - 1.5
    plain = position.total(raw.BID_NIL, 1) + position.total(raw.BID_BLIND, 0) + position.total(raw.BID_BLIND, 1) < 0.5
    spare = rules.tricks - theirs - ours
    their_least = position.score(1) + _made(rules, theirs) + min(rules.overtrick_points, 0) * spare
    nils = position.total(raw.BID_NIL, 0) + (bids == 0)
    exactly = position.score(0) + _made(rules, ours) + nils * rules.nil_bonus
    our_most = exactly + max(rules.overtrick_points, rules.nil_trick_points, 0) * spare
    ends = (their_least > rules.target - 1) * 1.0 + position.is_last_hand() > 0
    no_bag_out = position.bags(1) + spare < (rules.bag_limit if rules.bag_penalty else np.inf)
    winning = legal * (bids > 0) * (spare > -1) * (exactly > their_least + abs(rules.overtrick_points) * spare)
    lost = (nils < 1.5) * (spare > -1) * ends * no_bag_out * (our_most < their_least)
    return last * plain * lost * winning.max(0)


def unsound_bids(rules: Rules, observation: Numbers, mask: Numbers) -> Numbers:
    """For each of the `bid_actions`, a row that is 1 where the bid is unsound. Some legal bid never is."""
    position, actions, bids = _Position(rules, observation), bid_actions(rules), np.arange(rules.tricks + 1)[:, None]
    neighbours = actions, actions - 1, np.minimum(actions + 1, actions[-1])
    legal, one_less, one_more = (mask[places].reshape(len(bids), -1) for places in neighbours)
    too_high, sure_of_more = position.contract(0) + bids > rules.tricks, position.is_sure_of_more(bids)
    unsound = too_high * one_less * (bids > 1)
    if rules.nil_bonus >= SMALL_NIL and not rules.nil_pass and rules.bidding != "suicide":
        unsound = unsound + (bids == 0) * sure_of_more * (legal * (bids > 0) * (1 - too_high)).max(0)
    if rules.overtrick_points < TRICK_POINTS and not rules.nil_pass and not rules.blind_nil_pass:
        unsound = unsound + (bids > 0) * sure_of_more * one_more * position.bids_alone()
    if rules.teams == 2:
        unsound = unsound + _too_low(position, legal, bids)
    return unsound * legal
