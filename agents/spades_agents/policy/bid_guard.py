"""Four kinds of bid that are wrong whatever the other hands hold. A policy with `sound_bids` never prefers one.

Every bid is judged at once, from nil up, by arithmetic with no branch on the position, so that the same code also
writes an ONNX graph. A truth is 1 or 0.
"""

import math
from typing import Any

import numpy as np

from spades_env import Rules
from spades_env.packed import BIG_CONTRACT, BIG_CONTRACT_BONUS, FACE_NAMES, TRICK_POINTS, raw

PENALTY = 1000.0
"""In log-odds."""
SMALL_NIL = 50
"""A nil that costs less than this may be worth failing, to keep the contract low."""
US, THEM = 0, 1

Numbers = Any
"""A graph's `Value`, or an array whose last axis is the positions."""


def all_of(*truths: Numbers) -> Numbers:
    return math.prod(truths)


def any_of(*truths: Numbers) -> Numbers:
    return sum(truths) > 0


def at_least(number: Numbers, least: Numbers) -> Numbers:
    """For whole numbers."""
    return number > least - 0.5


def at_most(number: Numbers, most: Numbers) -> Numbers:
    return number < most + 0.5


def some_bid(truths: Numbers) -> Numbers:
    return truths.max(0)


def bid_actions(rules: Rules) -> np.ndarray:
    """The raw actions of nil and of each number of tricks."""
    return rules.action_names.index("nil") + np.arange(rules.tricks + 1)


class Bidder:
    """What the seat to bid knows, read from its raw observation."""

    def __init__(self, rules: Rules, observation: Numbers, mask: Numbers) -> None:
        self.rules, self._observation, self._at = rules, observation, raw.offsets(rules)
        self.bid = np.arange(rules.tricks + 1)[:, None]
        self.is_nil, self.is_number = self.bid == 0, self.bid > 0
        actions = bid_actions(rules)
        self.may_bid, self.may_bid_one_less, self.may_bid_one_more = (
            mask[places].reshape(len(actions), -1)
            for places in (actions, actions - 1, np.minimum(actions + 1, actions[-1]))
        )
        self.overbids = self.contract(US) + self.bid > rules.tricks
        self.spades_win_more = self._spades_win_more()

    def count(self, field: int, team: int) -> Numbers:
        """The total over a team's seats."""
        seats = range(team, self.rules.players, self.rules.teams)
        return sum(self._observation[self._at.seats + seat * raw.SEAT_SIZE + field] for seat in seats)

    def contract(self, team: int) -> Numbers:
        """So far."""
        return (self.count(raw.BID, team) * self.rules.tricks).round()

    def score(self, team: int) -> Numbers:
        return (self._observation[self._at.scores + team] * raw.SCORE_SCALE).round()

    def bags(self, team: int) -> Numbers:
        return (self._observation[self._at.bags + team] * self.rules.bag_limit).round()

    def score_if_made(self, team: int, contract: Numbers) -> Numbers:
        wheels = at_least(contract, BIG_CONTRACT) * (BIG_CONTRACT_BONUS * self.rules.ten_for_200)
        return self.score(team) + TRICK_POINTS * contract + wheels

    def is_last_hand(self) -> Numbers:
        limit = self.rules.hand_limit
        return at_most(self._observation[self._at.hands_left] * limit, 1) if limit else 0

    def _spades_win_more(self) -> Numbers:
        """Whether the spades must take more tricks than the bid.

        Each higher spade in another hand can beat only one of them. So, counting down from the top spade, the hand is
        sure of as many tricks as it is ever ahead.
        """
        rules, ahead, times = self.rules, 0, 0
        for spade in reversed([card for card in rules.deck if card[1] == "S" or card in rules.promoted]):
            held = self._observation[raw.place_of(self._at, raw.HAND_ROW, FACE_NAMES.index(spade))]
            ahead = ahead + held - (rules.decks - held)
            times = times + (ahead - self.bid > 0)
        return times > 0


def more_tricks_than_there_are(seat: Bidder) -> Numbers:
    return all_of(seat.overbids, seat.may_bid_one_less, seat.bid > 1)


def nil_with_a_sure_trick(seat: Bidder) -> Numbers:
    """Unless the spades can be passed away, or Suicide would force the nil on the partner."""
    rules = seat.rules
    if rules.nil_bonus < SMALL_NIL or rules.nil_pass or rules.bidding == "suicide":
        return 0
    can_bid_a_number = some_bid(all_of(seat.may_bid, seat.is_number, 1 - seat.overbids))
    return all_of(seat.is_nil, seat.spades_win_more, can_bid_a_number)


def sure_tricks_left_unbid(seat: Bidder) -> Numbers:
    """With no partner's contract for them to help, they would only be bags."""
    rules = seat.rules
    if rules.overtrick_points >= TRICK_POINTS or rules.nil_pass or rules.blind_nil_pass:
        return 0
    partners_have_bid = at_least(seat.count(raw.HAS_BID, US), rules.players // rules.teams - 1)
    alone = all_of(partners_have_bid, at_most(seat.contract(US), 0))
    return all_of(seat.is_number, seat.spades_win_more, seat.may_bid_one_more, alone)


def last_bid_that_cannot_win(seat: Bidder) -> Numbers:
    """The others win the game if they make their contract, and a higher bid, which a set would make too, can win it."""
    rules = seat.rules
    if rules.teams != 2:
        return 0
    bids_last = at_least(seat.count(raw.HAS_BID, US) + seat.count(raw.HAS_BID, THEM), rules.players - 1)
    wild_bids = seat.count(raw.BID_NIL, THEM) + seat.count(raw.BID_BLIND, US) + seat.count(raw.BID_BLIND, THEM)
    ours, theirs = seat.contract(US) + seat.bid, seat.contract(THEM)
    spare_tricks, our_nils = rules.tricks - theirs - ours, seat.count(raw.BID_NIL, US) + seat.is_nil
    both_can_make = at_least(spare_tricks, 0)

    their_least = seat.score_if_made(THEM, theirs) + min(rules.overtrick_points, 0) * spare_tricks
    ours_exactly = seat.score_if_made(US, ours) + our_nils * rules.nil_bonus
    our_most = ours_exactly + max(rules.overtrick_points, rules.nil_trick_points, 0) * spare_tricks
    game_ends = any_of(at_least(their_least, rules.target), seat.is_last_hand())
    they_cannot_bag_out = seat.bags(THEM) + spare_tricks < (rules.bag_limit if rules.bag_penalty else np.inf)

    loses = all_of(both_can_make, at_most(our_nils, 1), game_ends, they_cannot_bag_out, our_most < their_least)
    ahead_however_the_bags_fall = ours_exactly > their_least + abs(rules.overtrick_points) * spare_tricks
    wins = all_of(seat.may_bid, seat.is_number, both_can_make, ahead_however_the_bags_fall)
    return all_of(bids_last, at_most(wild_bids, 0), loses, some_bid(wins))


MISTAKES = (more_tricks_than_there_are, nil_with_a_sure_trick, sure_tricks_left_unbid, last_bid_that_cannot_win)


def unsound_bids(rules: Rules, observation: Numbers, mask: Numbers) -> Numbers:
    """For each of the `bid_actions`, a row with the number of mistakes that it would be. Some legal bid is none."""
    seat = Bidder(rules, observation, mask)
    return sum(mistake(seat) for mistake in MISTAKES) * seat.may_bid
