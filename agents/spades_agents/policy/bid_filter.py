"""The bid filter: bids that are wrong whatever the other hands hold. A policy with `sound_bids` never prefers one.

Any bidder is checked for each of the MISTAKES. The last bidder of two teams is also checked against the `Outcomes`.

The same code runs on NumPy arrays and writes the ONNX graph of an exported policy, so it cannot branch on a position or
on the rules. A truth is 1 or 0: `all_of` is "and", `any_of` is "or", `1 - x` is "not", and `some` is "for any bid".
Each check returns a truth for every bid and position, shaped (bids, positions).
"""

from types import SimpleNamespace

import numpy as np

from spades_agents.policy.bidder import US, Bidder, all_of, any_of, at_least, at_most, differs, some
from spades_agents.policy.outcomes import Outcomes, can_be_worked_out
from spades_env import Rules
from spades_env.core.cards import FACE_NAMES
from spades_env.core.points import TRICK_POINTS, Numbers, nil_points
from spades_env.core.state import SUICIDE
from spades_env.views import raw

PENALTY = 1000.0
"""What an unsound bid's score loses, in log-odds."""
SMALL_NIL = 50
"""A nil that costs less than this may be worth failing, to keep the contract low."""
TOO_MANY_ACES = 3
_ACES = [face for face, name in enumerate(FACE_NAMES) if name[0] == "A"]
POSITIONS_AT_ONCE = 32
"""The outcomes are worked out for this many positions at a time, so that they stay in the processor's cache."""


def more_tricks_than_there_are(seat: Bidder) -> Numbers:
    """The team's contract could not be made, and a lower number can be bid."""
    can_bid_lower = some(all_of(seat.may_bid[:, None], seat.is_number[:, None], seat.bid[:, None] < seat.bid))
    return all_of(seat.our_contract > seat.rules.tricks, can_bid_lower)


def hopeless_nil(seat: Bidder) -> Numbers:
    """A nil with a sure trick or three aces, unless they can be passed, or Suicide would force nil on the partner."""
    rules = seat.rules
    cost_of_failing = -nil_points(rules, blind=0, failed=1)
    applies = all_of(at_least(cost_of_failing, SMALL_NIL), at_most(rules.nil_pass, 0), differs(rules.bidding, SUICIDE))
    aces = seat.held(_ACES).sum(0)
    can_bid_a_number = some(all_of(seat.may_bid, seat.is_number, seat.our_contract < rules.tricks + 1))
    too_strong = any_of(seat.sure_tricks, at_least(aces, TOO_MANY_ACES * seat.layout.decks))
    return all_of(applies, seat.is_nil, too_strong, can_bid_a_number)


def sure_tricks_left_unbid(seat: Bidder) -> Numbers:
    """The team's contract would be less than the seat's spades take alone, so the rest would only be bags."""
    bidding_them_pays = seat.rules.overtrick_points < TRICK_POINTS
    partners_have_bid = at_least(seat.count(raw.HAS_BID, US), seat.layout.team_size - 1)
    too_low = seat.our_contract < seat.sure_tricks
    can_bid_them = some(all_of(seat.may_bid, seat.is_number, 1 - too_low, seat.our_contract < seat.sure_tricks + 1))
    return all_of(bidding_them_pays, seat.is_number, too_low, partners_have_bid, can_bid_them)


MISTAKES = (more_tricks_than_there_are, hopeless_nil, sure_tricks_left_unbid)


def _as_last_bidder(seat: Bidder, mistaken: Numbers) -> Numbers:
    """The last bidder's unsound bids.

    A bid that another beats in the `Outcomes` is always unsound. Bids that are too low to win are added next, and then
    the `mistaken` ones, but each group only if that still leaves a sound legal bid.
    """
    outcomes = Outcomes(seat)
    wrong = outcomes.beaten()
    for doubtful in (outcomes.too_low_to_win(), mistaken):
        another_is_left = some(all_of(seat.may_bid, 1 - wrong, 1 - doubtful))
        wrong = any_of(wrong, all_of(doubtful, another_is_left))
    return wrong


def unsound_bids(layout: Rules, observation: Numbers, mask: Numbers, rules: SimpleNamespace | None = None) -> Numbers:
    """Whether each of the `bid_actions` is unsound. One legal bid is always left. The arguments are a `Bidder`'s."""
    seat = Bidder(layout, observation, mask, rules)
    wrong = any_of(*(mistake(seat) for mistake in MISTAKES))
    if layout.teams == 2:
        is_last = can_be_worked_out(seat)
        if isinstance(is_last, np.ndarray):
            positions = np.flatnonzero(is_last)
            for start in range(0, len(positions), POSITIONS_AT_ONCE):
                block = positions[start : start + POSITIONS_AT_ONCE]
                wrong[:, block] = _as_last_bidder(seat.only(block), wrong[:, block])
        else:  # An ONNX graph cannot pick out positions, so it works out both answers for all of them.
            wrong = is_last.choose(_as_last_bidder(seat, wrong), wrong)
    return wrong * seat.may_bid
