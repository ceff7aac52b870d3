"""Bids that are wrong whatever the other hands hold. A policy with `sound_bids` never prefers one."""

import numpy as np

from spades_agents.policy.bidder import US, Bidder, Numbers, all_of, any_of, at_least, some
from spades_agents.policy.endings import Endings, can_be_worked_out
from spades_env import Rules
from spades_env.core.scoring import TRICK_POINTS
from spades_env.views import raw

PENALTY = 1000.0
"""In log-odds."""
SMALL_NIL = 50
"""A nil that costs less than this may be worth failing, to keep the contract low."""
TOO_MANY_ACES = 3
ENDINGS_AT_ONCE = 32
"""So many positions' tables stay in the processor's cache."""


def more_tricks_than_there_are(seat: Bidder) -> Numbers:
    lower_bid = some(all_of(seat.may_bid[:, None], seat.is_number[:, None], seat.bid[:, None] < seat.bid))
    return all_of(seat.our_contract > seat.rules.tricks, lower_bid)


def hopeless_nil(seat: Bidder) -> Numbers:
    """With a sure trick, or three aces. Unless they can be passed away, or Suicide would force nil on the partner."""
    rules = seat.rules
    if rules.nil_bonus < SMALL_NIL or rules.nil_pass or rules.bidding == "suicide":
        return 0
    aces = seat.held([card for card in rules.deck if card[0] == "A"]).sum(0)
    can_bid_a_number = some(all_of(seat.may_bid, seat.is_number, seat.our_contract < rules.tricks + 1))
    return all_of(seat.is_nil, any_of(seat.sure_tricks, at_least(aces, TOO_MANY_ACES * rules.decks)), can_bid_a_number)


def sure_tricks_left_unbid(seat: Bidder) -> Numbers:
    """The team's contract would be less than the seat's spades take alone, so the rest would only be bags."""
    rules = seat.rules
    if rules.overtrick_points >= TRICK_POINTS:
        return 0
    partners_have_bid = at_least(seat.count(raw.HAS_BID, US), rules.players // rules.teams - 1)
    too_low = seat.our_contract < seat.sure_tricks
    can_bid_them = some(all_of(seat.may_bid, seat.is_number, 1 - too_low, seat.our_contract < seat.sure_tricks + 1))
    return all_of(seat.is_number, too_low, partners_have_bid, can_bid_them)


MISTAKES = (more_tricks_than_there_are, hopeless_nil, sure_tricks_left_unbid)


def _as_last_bidder(seat: Bidder, mistaken: Numbers) -> Numbers:
    """What the endings show comes first: a mistake stands only while some other bid is left."""
    endings = Endings(seat)
    wrong = endings.beaten()
    for doubtful in (endings.too_low_to_win(), mistaken):
        wrong = any_of(wrong, all_of(doubtful, some(all_of(seat.may_bid, 1 - wrong, 1 - doubtful))))
    return wrong


def unsound_bids(rules: Rules, observation: Numbers, mask: Numbers) -> Numbers:
    """A row of truths for each of the `bid_actions`. Some legal bid is always sound."""
    seat = Bidder(rules, observation, mask)
    wrong = any_of(*(mistake(seat) for mistake in MISTAKES))
    if rules.teams == 2:
        last = can_be_worked_out(seat)
        if not isinstance(last, np.ndarray):
            wrong = last.choose(_as_last_bidder(seat, wrong), wrong)
        else:
            positions = np.flatnonzero(last)
            for start in range(0, len(positions), ENDINGS_AT_ONCE):
                few = positions[start : start + ENDINGS_AT_ONCE]
                wrong[:, few] = _as_last_bidder(seat.only(few), wrong[:, few])
    return wrong * seat.may_bid
