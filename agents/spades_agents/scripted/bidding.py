"""How the scripted bots bid. They are fixed yardsticks, so no number here may change.

Each tier first decides whether to bid nil. If not, it adjusts what the hand is worth, and bids the whole part of that.
`easy` adds a random error, `normal` leaves out doubtful tricks, and `hard-scripted` also weighs the other bids, the
bags and the score. On a deck of fewer than ten tricks, `hard-scripted` bids by `short_deck_bidding` instead.

Throughout, `bids` is the set of open bids, in which bit `n` allows the move `NIL + n`, and `tricks` is what the hand
is worth by `hand_worth`.
"""

import math

from spades_agents.scripted.evaluation import nil_risk, safe_for_nil, trump_length
from spades_agents.scripted.passing import after_passing
from spades_agents.scripted.short_deck import FULL_DECK_TRICKS, is_short
from spades_agents.scripted.tactics import is_partner, own_team
from spades_env.core.card_sets import length
from spades_env.core.cards import SPADES
from spades_env.core.moves import BLIND_NIL, LOOK, NIL, ZERO_BID
from spades_env.core.points import TRICK_POINTS
from spades_env.core.rules import SUICIDE_BID
from spades_env.core.scoring import best_other_score, contract
from spades_env.core.state import NO_BID, SUICIDE, WHIZ, Hand
from spades_env.jit.bits import has, highest, lowest
from spades_env.jit.compiler import Record, helper, large_helper
from spades_env.jit.rng import draw_fraction

# The bits of a set of open bids.
NIL_BIT = 0
ZERO_BIT = ZERO_BID - NIL
NUMBER_BIDS = (1 << ZERO_BIT) - (1 << 1)
"""Every bit between those two: the bids of one trick or more."""

# What speaks for a nil, or against it.
LONG_SUIT = 5
STRONG_PARTNER_BID = 3
NIL_DEFICIT = 100
LEAST_NIL_APPEAL = -3
"""Every reason is against a nil."""
NIL_RISK_TAKEN = 0.24
NIL_RISK_PER_APPEAL = 0.04

# What is added to the hand's worth, in tricks, before it is rounded down.
NORMAL_ROUNDING = 0.25
HARD_ROUNDING_ALONE = 0.4
HARD_ROUNDING_WITH_PARTNER = 0.6
PER_UNCLAIMED_TRICK = 0.15
PER_LONG_TRUMP = 0.1
PER_CARD_RECEIVED = 0.5
AGAINST_BAGS = 0.2

USUAL_SHARE_BID = 0.9
"""The share of a hand's tricks that the table's bids usually add up to."""
NEAR_BAG_LIMIT = 3
SAFE_LEAD = 60

# When a blind nil is tried.
BLIND_NIL_DEFICIT = 200
BLIND_NIL_PARTNER_BID = 6
BLIND_NIL_CARDS_PASSED = 2
NEAR_TARGET = 60


@helper
def nearest_bid(bids: int, tricks: float) -> int:
    """Returns the move that bids the whole part of `tricks`, or the nearest to it among the open `bids`."""
    numbers = bids & NUMBER_BIDS
    if has(bids, ZERO_BIT) and (tricks < 1 or not numbers):
        return ZERO_BID
    if not numbers:
        return NIL
    return NIL + min(max(int(tricks), lowest(numbers)), highest(numbers))


@helper
def _deficit(table: Record) -> int:
    """The points by which the bidder's team trails the best other. It is negative for a lead."""
    team = own_team(table)
    return int(best_other_score(table, team) - table.scores[team])


@helper
def _partner_bid(table: Record) -> int:
    """The lowest bid that a partner has made, or NO_BID. A bid of zero counts as 1, so that 0 is nil."""
    lowest_bid = NO_BID
    for seat in range(table.rules.players):
        if is_partner(table, seat) and table.bid[seat] != NO_BID:
            bid = 1 if table.zero[seat] else table.bid[seat]
            if lowest_bid == NO_BID or bid < lowest_bid:
                lowest_bid = bid
    return lowest_bid


@helper
def _partner_bid_nil(table: Record) -> bool:
    return _partner_bid(table) == 0


@helper
def _nil_appeal(table: Record, hand: Hand) -> int:
    """The reasons for a nil less those against, from -3 to 3. The shape, the partner and the score each give one."""
    longest_side_suit = max(length(hand, 0), length(hand, 1), length(hand, 2))
    appeal = 1 if longest_side_suit >= LONG_SUIT else -1

    partner_bid = _partner_bid(table)
    if partner_bid >= STRONG_PARTNER_BID:
        appeal += 1
    elif partner_bid > 0:
        appeal -= 1

    deficit = _deficit(table)
    if deficit >= NIL_DEFICIT:
        appeal += 1
    elif deficit < 0:
        appeal -= 1
    return appeal


@helper
def _may_try_nil(table: Record, bids: int) -> bool:
    """A partner's nil rules out another, except on a short deck, where many hands can take no trick."""
    partner_allows_it = is_short(table.rules) or not _partner_bid_nil(table)
    return bool(has(bids, NIL_BIT) and table.rules.nil_bonus > 0 and partner_allows_it)


@helper
def easy_errors(rules: Record) -> tuple[float, float]:
    """Returns the least error by which `easy` misjudges its hand, and the width of the range of its errors.

    They run from half a trick under to one and a half over. On a short deck the range shrinks about its middle.
    """
    spread = 2 * math.sqrt(min(rules.tricks / FULL_DECK_TRICKS, 1.0))
    return 0.5 - spread / 2, spread


@helper
def easy_bid_for(table: Record, hand: Hand, bids: int, estimate: float) -> int:
    """Returns the bid of `easy` when it takes the hand to be worth `estimate`, of which only the whole part counts."""
    if table.rules.bidding == SUICIDE:
        wants_nil = estimate < SUICIDE_BID
    else:
        wants_nil = estimate < 1 and safe_for_nil(table.rules, hand)
    if wants_nil and has(bids, NIL_BIT):
        return NIL
    return nearest_bid(bids, estimate)


@large_helper
def easy_bid(table: Record, hand: Hand, bids: int, tricks: float, stream: Record) -> int:
    """Returns the bid of `easy`, which misjudges its hand at random."""
    least_error, spread = easy_errors(table.rules)
    return easy_bid_for(table, hand, bids, tricks + spread * draw_fraction(stream) + least_error)


@large_helper
def normal_bid(table: Record, hand: Hand, bids: int, tricks: float) -> int:
    """Returns the bid of `normal`: nil on a safe hand unless all else is against it, or the tricks that are likely."""
    rules = table.rules
    has_some_appeal = is_short(rules) or _nil_appeal(table, hand) > LEAST_NIL_APPEAL
    nil_is_sound = has_some_appeal and safe_for_nil(rules, after_passing(rules, hand))
    too_weak_for_suicide_bid = rules.bidding == SUICIDE and tricks < SUICIDE_BID - 0.5
    if _may_try_nil(table, bids) and (nil_is_sound or too_weak_for_suicide_bid):
        return NIL
    return nearest_bid(bids, tricks + NORMAL_ROUNDING)


@helper
def _plays_alone(rules: Record) -> bool:
    return bool(rules.players == rules.teams)


@helper
def _nil_risk_limit(table: Record, hand: Hand, tricks: float) -> float:
    """The `nil_risk` below which `hard-scripted` bids nil."""
    rules = table.rules
    limit = 0.0
    if not _plays_alone(rules):
        limit = NIL_RISK_TAKEN + NIL_RISK_PER_APPEAL * _nil_appeal(table, hand)

    # In Suicide and Whiz a nil is worth more risk, as far as the only other bid is a poor one.
    if rules.bidding == SUICIDE:  # The other bid also forces a nil on the partner, whatever it holds.
        shortfall = SUICIDE_BID - 1 - tricks
        limit += 0.9 + 0.3 * shortfall
    elif rules.bidding == WHIZ:
        shortfall = max(length(hand, SPADES) - tricks, 0.0)
        limit += 0.15 * shortfall
    return limit


@helper
def _unclaimed_tricks(table: Record) -> float:
    """How far the bids so far fall short of those of average hands. A nil counts as 1, and a blind bid says nothing."""
    usual_bid = USUAL_SHARE_BID * table.rules.tricks / table.rules.players
    unclaimed = 0.0
    for seat in range(table.rules.players):
        if table.bid[seat] != NO_BID and not table.blind[seat]:
            unclaimed += usual_bid - max(table.bid[seat], 1)
    return unclaimed


@helper
def _near_bag_penalty(table: Record) -> bool:
    rules = table.rules
    return bool(rules.bag_penalty > 0 and table.bags[own_team(table)] >= rules.bag_limit - NEAR_BAG_LIMIT)


@helper
def _wins_game_with(table: Record, bid: int) -> bool:
    """Whether the team has a safe lead, and would reach the target by making its contract with this bid in it."""
    team = own_team(table)
    score_if_made = table.scores[team] + TRICK_POINTS * (contract(table, team) + bid)
    return bool(score_if_made >= table.rules.target and _deficit(table) < -SAFE_LEAD)


@large_helper
def hard_bid(table: Record, hand: Hand, bids: int, tricks: float) -> int:
    """Returns the bid of `hard-scripted`, once it has seen its cards."""
    rules = table.rules
    risk_limit = _nil_risk_limit(table, hand, tricks)
    if _may_try_nil(table, bids) and nil_risk(rules, after_passing(rules, hand)) < risk_limit:
        return NIL

    long_trumps = max(trump_length(rules, hand) - 3, 0.0)
    estimate = tricks + PER_UNCLAIMED_TRICK * _unclaimed_tricks(table) + PER_LONG_TRUMP * long_trumps
    estimate += HARD_ROUNDING_ALONE if _plays_alone(rules) else HARD_ROUNDING_WITH_PARTNER
    if _partner_bid_nil(table):  # Its high cards will be passed to this hand.
        estimate += PER_CARD_RECEIVED * rules.nil_pass
    if _near_bag_penalty(table):
        estimate += AGAINST_BAGS
    elif _wins_game_with(table, int(estimate) - 1):  # There is no need to risk the last trick.
        estimate -= 1
    return nearest_bid(bids, estimate)


@helper
def hard_blind_choice(table: Record, bids: int) -> int:
    """Returns BLIND_NIL or LOOK, for `hard-scripted` before it has seen its cards.

    It bids blind only far behind, and with a strong partner, cards to pass, or the game about to be lost.
    """
    rules = table.rules
    if not has(bids, NIL_BIT) or _plays_alone(rules) or _partner_bid_nil(table):
        return LOOK
    deficit = _deficit(table)
    if rules.blind_nil_pass >= BLIND_NIL_CARDS_PASSED and deficit >= BLIND_NIL_DEFICIT // 2:
        return BLIND_NIL
    partner_is_strong = _partner_bid(table) >= BLIND_NIL_PARTNER_BID
    is_last_chance = best_other_score(table, own_team(table)) >= rules.target - NEAR_TARGET
    if deficit >= BLIND_NIL_DEFICIT and (partner_is_strong or is_last_chance):
        return BLIND_NIL
    return LOOK
