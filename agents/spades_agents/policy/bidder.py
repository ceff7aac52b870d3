"""What the seat to bid knows, for the bid filter.

Every bid is judged at once, by arithmetic with no branch on the position or the rules, so that the same code also
writes an ONNX graph. `Numbers` are a graph's `Value`, or an array whose last axis is the positions. A truth is 1 or 0.
"""

import math
from types import SimpleNamespace

import numpy as np

from spades_agents.policy.rule_row import numbers_of
from spades_env import Rules
from spades_env.core.cards import FACE_NAMES, JOKERS, SIDE_CARDS
from spades_env.core.points import Numbers
from spades_env.views import raw

US, THEM = 0, 1
_MAY_BE_SPADES = [face for face, name in enumerate(FACE_NAMES) if name[1] == "S" or name[0] == "2" or name in JOKERS]


def all_of(*truths: Numbers) -> Numbers:
    """Whether all are true. It is float32, so that what follows from it does not widen to the slower float64."""
    return math.prod(truths, start=np.float32(1))


def any_of(*truths: Numbers) -> Numbers:
    """Whether any is true, or is a count above 0."""
    return sum(truths) > 0


def at_least(number: Numbers, least: Numbers) -> Numbers:
    """`number >= least`, for whole numbers that may be a little off from rounding."""
    return number > least - 0.5


def at_most(number: Numbers, most: Numbers) -> Numbers:
    """`number <= most`, for whole numbers that may be a little off from rounding."""
    return number < most + 0.5


def differs(number: Numbers, other: Numbers) -> Numbers:
    """`number != other`, for numbers that are exact."""
    return any_of(number < other, number > other)


def some(truths: Numbers) -> Numbers:
    """Whether any is true along the first axis."""
    return truths.max(0)


def bid_actions(rules: Rules) -> np.ndarray:
    """The raw actions of nil, of each number of tricks from 1, and of a bid of 0 where the rules have one."""
    names = ["nil", *(f"bid-{tricks}" for tricks in range(1, rules.tricks + 1))]
    if rules.zero_bid:
        names.append("bid-0")
    return np.array([rules.action_names.index(name) for name in names])


class Bidder:
    """The seat to bid, read from its raw observation. What depends on the bid has a row for each of the `bid_actions`.

    Args:
        layout: The rules that the observation and the mask are laid out for. `rule_row` explains layouts.
        observation: The raw observation.
        mask: Its action mask.
        rules: The `named_numbers` of the rules that are being played. By default they are the layout's.

    Attributes:
        bid: The tricks that each bid promises.
        may_bid: Whether each is legal.
        our_contract: The team's contract so far, with each bid added.
        sure_tricks: The tricks that the seat's spades take however the cards are played.
    """

    def __init__(
        self, layout: Rules, observation: Numbers, mask: Numbers, rules: SimpleNamespace | None = None
    ) -> None:
        self.layout = layout
        self.rules = rules or numbers_of(layout)
        self._observation = observation
        self._mask = mask
        self._at = raw.offsets(layout)
        actions = bid_actions(layout)
        rows = np.arange(len(actions), dtype=np.float32)[:, None]
        self.bid = rows % (layout.tricks + 1)  # The row after the highest number is the bid of 0.
        self.is_nil = rows == 0
        self.is_number = rows > 0
        self.may_bid = mask[actions].reshape(len(actions), -1)
        self.our_contract = self.contract(US) + self.bid
        self.sure_tricks = self._sure_tricks()

    def only(self, positions: np.ndarray) -> "Bidder":
        """A `Bidder` for some of the positions. It works on arrays only, and not in an ONNX graph."""
        return Bidder(self.layout, self._observation[:, positions], self._mask[:, positions], self.rules)

    def of_seats(self, field: int, team: int) -> list[Numbers]:
        """One of the observation's fields for each seat of a team."""
        seats = range(team, self.layout.players, self.layout.teams)
        return [self._observation[self._at.seats + seat * raw.SEAT_SIZE + field] for seat in seats]

    def count(self, field: int, team: int) -> Numbers:
        """The sum of a field over a team's seats."""
        return sum(self.of_seats(field, team))

    def blind_nils(self, team: int) -> Numbers:
        """The number of blind nils that a team has bid."""
        return sum(map(all_of, self.of_seats(raw.BID_BLIND, team), self.of_seats(raw.BID_NIL, team)))

    def contract(self, team: int) -> Numbers:
        """A team's contract so far."""
        return (self.count(raw.BID, team) * self.rules.tricks).round()

    def score(self, team: int) -> Numbers:
        """A team's score."""
        return (self._observation[self._at.scores + team] * raw.SCORE_SCALE).round()

    def bags(self, team: int) -> Numbers:
        """A team's bags."""
        return (self._observation[self._at.bags + team] * self.rules.bag_limit).round()

    def is_last_hand(self) -> Numbers:
        """Whether a `hand_limit` ends the game after this hand."""
        if not self.layout.hand_limit:
            return 0
        limit = self.rules.hand_limit
        return all_of(limit > 0, at_most(self._observation[self._at.hands_left] * limit, 1))

    def held(self, faces: list[int]) -> Numbers:
        """A row for each face, with the copies of it in the hand."""
        places = [raw.column_of(self._at, raw.HAND_ROW, face) for face in faces]
        return self._observation[np.array(places, int)].reshape(len(faces), -1)

    def _sure_tricks(self) -> Numbers:
        """Each higher spade in another hand can beat only one of the seat's.

        So, counting down from the top spade, the hand is sure of as many tricks as it is ever ahead. Beside a
        partner's nil, cards may yet be passed, and none is sure.
        """
        rules = self.rules
        faces = [face for face in _MAY_BE_SPADES if face < raw.face_count(self.layout)]
        cards = rules.cards[faces]  # The engine numbers the spades last, from the weakest up.
        is_spade = cards >= SIDE_CARDS
        held_less_others = is_spade[:, None] * (2 * self.held(faces) - self.layout.decks)
        # Our ONNX graphs have no running sum, so the sums down to each spade are taken with a matrix of ones and zeros.
        down_to_each = (cards[:, None] >= cards)[:, :, None]
        furthest_ahead = (down_to_each * held_less_others[:, None]).sum(0).max(0)
        cards_to_pass = self.count(raw.BID_NIL, US) * (rules.nil_pass + rules.blind_nil_pass)
        return all_of(furthest_ahead, furthest_ahead > 0, at_most(cards_to_pass, 0))
