"""The rules before the first card: whose turn it is to look, bid or pass, and which bids are open."""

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


@helper
def wrapped(seat: int, players: int) -> int:
    """A seat from less than two rounds of the table. The mask spares every index the check for a negative one."""
    return (seat - players if seat >= players else seat) & 7


@helper
def seat_after(table: Record, seat: int, steps: int) -> int:
    """The seat `steps` places to the left, for up to one round of the table."""
    return wrapped(seat + steps, table.rules.players)


@helper
def partner_of(table: Record, seat: int) -> int:
    """The team's next member, who in a team of two is the only other."""
    return seat_after(table, seat, table.rules.teams)


@helper
def may_bid_blind(table: Record, team: int) -> bool:
    rules = table.rules
    behind = best_other_score(table, team) - table.scores[team] >= rules.blind_deficit
    allowed = rules.blind == ALWAYS or (rules.blind == BEHIND and behind)
    return bool(allowed and (rules.nil or rules.blind_numbers))


@helper
def bids_count_spades(rules: Record) -> bool:
    return bool(rules.bidding == WHIZ or rules.bidding == MIRROR)


@helper
def open_bids(table: Record, hand: Hand) -> int:
    """The bids that the seat to act may make: bit `n` allows move `NIL + n`."""
    rules = table.rules
    if bids_count_spades(rules):
        return 1 << length(hand, SPADES) | int(rules.bidding == WHIZ)
    promised = waiting = 0
    for seat in range(table.turn % rules.teams, rules.players, rules.teams):
        promised += max(table.bid[seat], 0)
        waiting += seat != table.turn and table.bid[seat] == NO_BID
    nothing = int(rules.nil) | int(rules.zero_bid) << ZERO_BID - NIL
    most = rules.tricks - (promised + (0 if nothing else waiting) if rules.cap_contract else 0)
    least = 0 if waiting else rules.minimum_contract - promised
    if rules.bidding == SUICIDE:
        return int(waiting or promised > 0) | (0 if promised else (2 << most) - (1 << SUICIDE_BID))
    return int((2 << most) - (1 << least) if least > 0 else (2 << most) - 2 | nothing)


@helper
def pass_size(table: Record, seat: int) -> int:
    """How many cards the seat's own nil exchanges."""
    if not bid_nil(table, seat) or bid_nil(table, partner_of(table, seat)):
        return 0
    return int(table.rules.blind_nil_pass if table.blind[seat] else table.rules.nil_pass)


@helper
def call_next_passer(table: Record) -> None:
    """Gives the turn to whoever passes next, or to the leader once all have."""
    table.phase = PLAYING
    table.turn = table.leader
    for step in range(table.rules.players if table.rules.nil_pass or table.rules.blind_nil_pass else 0):
        bidder = seat_after(table, table.leader, step)
        size, partner = pass_size(table, bidder), partner_of(table, bidder)
        if table.passed[partner] < size:
            table.phase = PASSING
            table.turn = bidder if table.passed[bidder] < size else partner
            return


@helper
def call_next_bidder(table: Record) -> None:
    """Gives the turn to whoever bids or chooses next. If all have bid, the phase is left as PLAYING."""
    table.phase = PLAYING
    table.turn = table.leader
    for step in range(table.rules.players):
        seat = seat_after(table, table.leader, step)
        waiting = table.phase == PLAYING
        goes_first = table.rules.blind_first and table.phase == BIDDING and not table.seen[seat]
        if table.bid[seat] == NO_BID and (waiting or goes_first):
            table.turn = seat
            table.phase = BIDDING if table.seen[seat] else BLIND_CHOICE


@helper
def make_bid(table: Record, move: int) -> None:
    """A bid of any kind, or a look."""
    seat = table.turn
    table.seen[seat] = True
    if move != LOOK:
        table.blind[seat] = move > LOOK
        table.zero[seat] = move == ZERO_BID
        table.bid[seat] = 0 if move == ZERO_BID else move - (BLIND_NIL if move > LOOK else NIL)
    call_next_bidder(table)
    if table.phase == PLAYING:
        call_next_passer(table)
