"""Questions about the table and simple choices of card, shared by the scripted bots."""

from spades_env.core.bidding import seat_after
from spades_env.core.card_sets import ALL_SPADES, highest_rank, lowest_rank
from spades_env.core.engine import winners
from spades_env.core.scoring import on_nil, team_of, tricks_needed
from spades_env.core.state import NOBODY
from spades_env.jit.compiler import Record, helper


@helper
def own_team(table: Record) -> int:
    return team_of(table.rules, table.turn)


@helper
def is_partner(table: Record, seat: int) -> bool:
    return bool(seat != table.turn and team_of(table.rules, seat) == own_team(table))


@helper
def nil_bidder(table: Record, partner: bool) -> int:
    """The first partner, or opponent, to the left whose nil still stands."""
    for step in range(1, table.rules.players):
        seat = seat_after(table, table.turn, step)
        if on_nil(table, seat) and is_partner(table, seat) == partner:
            return seat
    return NOBODY


@helper
def seats_behind(table: Record) -> int:
    """How many seats play to this trick after the one to act."""
    return int(table.rules.players - 1 - table.trick_size)


@helper
def yet_to_play(table: Record, seat: int) -> bool:
    return seat_after(table, seat, table.rules.players - table.turn) <= seats_behind(table)


@helper
def own_need(table: Record) -> int:
    return tricks_needed(table, own_team(table))


@helper
def cheapest(cards: int) -> int:
    """The lowest card, a spade only if there is nothing else."""
    return lowest_rank(cards & ~ALL_SPADES if cards & ~ALL_SPADES else cards)


@helper
def highest_side(cards: int) -> int:
    """The highest card, a spade only if there is nothing else."""
    return highest_rank(cards & ~ALL_SPADES if cards & ~ALL_SPADES else cards)


@helper
def duck(table: Record, legal: int) -> int:
    """Sheds the highest losing card. A trick that cannot be avoided is taken with a high one."""
    losers = legal & ~winners(table, legal)
    if losers:
        return highest_rank(losers & ALL_SPADES if losers & ALL_SPADES else losers)
    return highest_rank(legal) if seats_behind(table) == 0 else cheapest(legal)
