"""The rules before the first card: whose turn it is to look, bid or pass, and which bids are open.

Bidding goes once round the table from the opener. A seat that may bid blind first chooses between a blind bid and a
look at its cards. Under rules with passing, each nil bidder then gives cards to its partner, and gets as many back.
A set of bids is an integer in which bit `n` allows the move `NIL + n`.
"""

from spades_env.core.card_sets import length
from spades_env.core.cards import SPADES
from spades_env.core.moves import BLIND_NIL, LOOK, NIL, ZERO_BID
from spades_env.core.rules import SUICIDE_BID
from spades_env.core.scoring import best_other_score, bid_nil
from spades_env.core.state import (
    ALWAYS,
    BEHIND,
    BIDDING,
    BLIND_CHOICE,
    MIRROR,
    NO_BID,
    PASSING,
    PLAYING,
    SUICIDE,
    WHIZ,
    Hand,
)
from spades_env.jit.compiler import Record, helper

SEAT_MASK = 7
"""`seat & SEAT_MASK` is the same seat. It shows the compiler that an index is not negative, which saves a check."""
NIL_BIT = 1
ZERO_BID_BIT = 1 << (ZERO_BID - NIL)


@helper
def wrapped(seat: int, players: int) -> int:
    """Returns `seat % players` without dividing, for a number under twice the number of players."""
    return (seat - players if seat >= players else seat) & SEAT_MASK


@helper
def seat_after(table: Record, seat: int, steps: int) -> int:
    """Returns the seat `steps` places to the left, for up to one round of the table."""
    return wrapped(seat + steps, table.rules.players)


@helper
def partner_of(table: Record, seat: int) -> int:
    """Returns the team's next member, who in a team of two is the only other."""
    return seat_after(table, seat, table.rules.teams)


@helper
def may_bid_blind(table: Record, team: int) -> bool:
    """Whether the team's seats are offered a blind bid, at the scores as they stand."""
    rules = table.rules
    is_far_behind = best_other_score(table, team) - table.scores[team] >= rules.blind_deficit
    is_allowed = rules.blind == ALWAYS or (rules.blind == BEHIND and is_far_behind)
    return bool(is_allowed and (rules.nil or rules.blind_numbers))


@helper
def bids_count_spades(rules: Record) -> bool:
    """Whether a seat must bid the number of spades that it holds, as in Whiz and Mirror."""
    return bool(rules.bidding == WHIZ or rules.bidding == MIRROR)


@helper
def bids_between(least: int, most: int) -> int:
    """Returns the set of the bids from `least` to `most` tricks, both included."""
    return (2 << most) - (1 << least)


@helper
def _spade_count_bids(rules: Record, hand: Hand) -> int:
    """A seat bids its number of spades. Whiz also lets it bid nil."""
    bids = 1 << length(hand, SPADES)
    if rules.bidding == WHIZ:
        bids |= NIL_BIT
    return bids


@helper
def _suicide_bids(team_bid: int, partners_to_bid: int, most: int) -> int:
    """One partner must bid nil, and the other at least SUICIDE_BID."""
    if team_bid > 0:
        return NIL_BIT
    bids = bids_between(SUICIDE_BID, most)
    if partners_to_bid:
        bids |= NIL_BIT
    return bids


@helper
def _bids_of_no_tricks(rules: Record) -> int:
    bids = NIL_BIT if rules.nil else 0
    if rules.zero_bid:
        bids |= ZERO_BID_BIT
    return bids


@helper
def open_bids(table: Record, hand: Hand) -> int:
    """Returns the set of the bids that the seat to act may make with this hand."""
    rules = table.rules
    if bids_count_spades(rules):
        return _spade_count_bids(rules, hand)

    team_bid = 0
    partners_to_bid = 0
    for seat in range(table.turn % rules.teams, rules.players, rules.teams):
        team_bid += max(table.bid[seat], 0)
        if seat != table.turn and table.bid[seat] == NO_BID:
            partners_to_bid += 1

    bids_of_no_tricks = _bids_of_no_tricks(rules)
    most = rules.tricks
    if rules.cap_contract:
        most -= team_bid
        if not bids_of_no_tricks:
            most -= partners_to_bid  # Each of them will have to bid at least one trick.
    if rules.bidding == SUICIDE:
        return _suicide_bids(team_bid, partners_to_bid, most)

    # The team's last bidder must bring the contract up to the minimum.
    least = 0 if partners_to_bid else rules.minimum_contract - team_bid
    if least > 0:
        return bids_between(least, most)
    return bids_between(1, most) | bids_of_no_tricks


@helper
def pass_size(table: Record, seat: int) -> int:
    """Returns how many cards the seat's own nil exchanges. Partners who both bid nil exchange none."""
    if not bid_nil(table, seat) or bid_nil(table, partner_of(table, seat)):
        return 0
    return int(table.rules.blind_nil_pass if table.blind[seat] else table.rules.nil_pass)


@helper
def call_next_passer(table: Record) -> None:
    """Gives the turn to whoever passes next, or to the leader once all have."""
    table.phase = PLAYING
    table.turn = table.leader
    if not (table.rules.nil_pass or table.rules.blind_nil_pass):
        return
    for step in range(table.rules.players):
        bidder = seat_after(table, table.leader, step)
        size = pass_size(table, bidder)
        partner = partner_of(table, bidder)
        if table.passed[partner] < size:  # The partner passes last, so this exchange is not over.
            table.phase = PASSING
            table.turn = bidder if table.passed[bidder] < size else partner
            return


@helper
def call_next_bidder(table: Record) -> None:
    """Gives the turn to whoever bids or chooses next. If all have bid, the phase is left as PLAYING.

    That is the first seat from the opener that has not bid. Where blind bids come first, a seat that has not seen its
    cards goes before one that has.
    """
    table.phase = PLAYING
    table.turn = table.leader
    for step in range(table.rules.players):
        seat = seat_after(table, table.leader, step)
        nobody_called = table.phase == PLAYING
        goes_first = table.rules.blind_first and table.phase == BIDDING and not table.seen[seat]
        if table.bid[seat] == NO_BID and (nobody_called or goes_first):
            table.turn = seat
            table.phase = BIDDING if table.seen[seat] else BLIND_CHOICE


@helper
def make_bid(table: Record, move: int) -> None:
    """Makes a bid of any kind, or a look, and moves the turn on."""
    seat = table.turn
    table.seen[seat] = True
    if move != LOOK:
        is_blind = move >= BLIND_NIL
        table.blind[seat] = is_blind
        table.zero[seat] = move == ZERO_BID
        if move == ZERO_BID:
            table.bid[seat] = 0
        elif is_blind:
            table.bid[seat] = move - BLIND_NIL
        else:
            table.bid[seat] = move - NIL
    call_next_bidder(table)
    if table.phase == PLAYING:
        call_next_passer(table)
