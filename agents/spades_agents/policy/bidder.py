"""What the seat to bid knows, for the guard on bids.

Every bid is judged at once, by arithmetic with no branch on the position, so that the same code also writes an ONNX
graph. A truth is 1 or 0.
"""

import math
from typing import Any

import numpy as np

from spades_env import Rules
from spades_env.core.cards import FACE_NAMES
from spades_env.views import raw

US, THEM = 0, 1

Numbers = Any
"""A graph's `Value`, or an array whose last axis is the positions."""


def all_of(*truths: Numbers) -> Numbers:
    """In float32, so that what is worked out from it does not widen to float64, which is slower."""
    return math.prod(truths, start=np.float32(1))


def any_of(*truths: Numbers) -> Numbers:
    return sum(truths) > 0


def at_least(number: Numbers, least: Numbers) -> Numbers:
    """For whole numbers."""
    return number > least - 0.5


def at_most(number: Numbers, most: Numbers) -> Numbers:
    return number < most + 0.5


def some(truths: Numbers) -> Numbers:
    """Along the first axis."""
    return truths.max(0)


def bid_actions(rules: Rules) -> np.ndarray:
    """The raw actions of nil, of each number of tricks from 1, and of a bid of 0 where the rules have one."""
    names = ["nil", *(f"bid-{tricks}" for tricks in range(1, rules.tricks + 1)), *["bid-0"] * rules.zero_bid]
    return np.array(list(map(rules.action_names.index, names)))


class Bidder:
    """Read from the raw observation. What depends on the bid has a row for each of the `bid_actions`."""

    def __init__(self, rules: Rules, observation: Numbers, mask: Numbers) -> None:
        self.rules, self._observation, self._mask, self._at = rules, observation, mask, raw.offsets(rules)
        actions = bid_actions(rules)
        rows = np.arange(len(actions), dtype=np.float32)[:, None]
        self.bid, self.is_nil, self.is_number = rows % (rules.tricks + 1), rows == 0, rows > 0
        self.may_bid = mask[actions].reshape(len(actions), -1)
        self.our_contract = self.contract(US) + self.bid
        self.sure_tricks = self._sure_tricks()

    def only(self, positions: np.ndarray) -> "Bidder":
        return Bidder(self.rules, self._observation[:, positions], self._mask[:, positions])

    def of_seats(self, field: int, team: int) -> list[Numbers]:
        seats = range(team, self.rules.players, self.rules.teams)
        return [self._observation[self._at.seats + seat * raw.SEAT_SIZE + field] for seat in seats]

    def count(self, field: int, team: int) -> Numbers:
        return sum(self.of_seats(field, team))

    def blind_nils(self, team: int) -> Numbers:
        return sum(map(all_of, self.of_seats(raw.BID_BLIND, team), self.of_seats(raw.BID_NIL, team)))

    def contract(self, team: int) -> Numbers:
        """So far."""
        return (self.count(raw.BID, team) * self.rules.tricks).round()

    def score(self, team: int) -> Numbers:
        return (self._observation[self._at.scores + team] * raw.SCORE_SCALE).round()

    def bags(self, team: int) -> Numbers:
        return (self._observation[self._at.bags + team] * self.rules.bag_limit).round()

    def is_last_hand(self) -> Numbers:
        limit = self.rules.hand_limit
        return at_most(self._observation[self._at.hands_left] * limit, 1) if limit else 0

    def held(self, cards: list[str]) -> Numbers:
        places = [raw.place_of(self._at, raw.HAND_ROW, FACE_NAMES.index(card)) for card in cards]
        return self._observation[np.array(places, int)].reshape(len(cards), -1)

    def _sure_tricks(self) -> Numbers:
        """Each higher spade in another hand can beat only one of the seat's.

        So, counting down from the top spade, the hand is sure of as many tricks as it is ever ahead. Beside a
        partner's nil, cards may yet be passed, and none is sure.
        """
        rules = self.rules
        held = self.held([card for card in reversed(rules.deck) if card[1] == "S" or card in rules.promoted])
        so_far = np.tri(held.shape[0], dtype=np.float32).T[:, :, None]
        ahead = (so_far * (2 * held - rules.decks)[:, None]).sum(0).max(0)
        passes = self.count(raw.BID_NIL, US) * (rules.nil_pass + rules.blind_nil_pass)
        return all_of(ahead, ahead > 0, at_most(passes, 0))
