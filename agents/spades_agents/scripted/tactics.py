"""Questions about the table and simple choices of card, shared by the scripted bots.

Each is asked from the point of view of the seat to act.
"""

from spades_env.core.bidding import seat_after
from spades_env.core.card_sets import ALL_SPADES, highest_rank, lowest_rank
from spades_env.core.engine import winners
from spades_env.core.scoring import on_nil, team_of, tricks_needed
from spades_env.core.state import NOBODY
from spades_env.jit.compiler import Record, helper


@helper
def own_team(table: Record) -> int:
    """Returns the team of the seat to act."""
    return team_of(table.rules, table.turn)


@helper
def is_partner(table: Record, seat: int) -> bool:
    """Says whether the seat is another member of the team to act."""
    return bool(seat != table.turn and team_of(table.rules, seat) == own_team(table))


@helper
def nil_bidder(table: Record, partner: bool) -> int:
    """Returns the first `partner`, or else opponent, to the left whose nil still stands. It is NOBODY if none does."""
    for step in range(1, table.rules.players):
        seat = seat_after(table, table.turn, step)
        if on_nil(table, seat) and is_partner(table, seat) == partner:
            return seat
    return NOBODY


@helper
def seats_behind(table: Record) -> int:
    """Returns how many seats play to this trick after the one to act."""
    return int(table.rules.players - 1 - table.trick_size)


@helper
def yet_to_play(table: Record, seat: int) -> bool:
    """Says whether the seat has still to play to this trick."""
    places_to_the_left = seat_after(table, seat, table.rules.players - table.turn)
    return places_to_the_left <= seats_behind(table)


@helper
def own_need(table: Record) -> int:
    """Returns the tricks that the team to act lacks of its contract. Overtricks make it negative."""
    return tricks_needed(table, own_team(table))


@helper
def _sparing_spades(cards: int) -> int:
    side_cards = cards & ~ALL_SPADES
    return side_cards if side_cards else cards


@helper
def cheapest(cards: int) -> int:
    """Returns the lowest of the cards, which is a spade only if there is nothing else."""
    return lowest_rank(_sparing_spades(cards))


@helper
def highest_side(cards: int) -> int:
    """Returns the highest of the cards, which is a spade only if there is nothing else."""
    return highest_rank(_sparing_spades(cards))


@helper
def duck(table: Record, legal: int) -> int:
    """Returns the highest losing card, a spade first. A trick that cannot be avoided is taken with a high card."""
    losers = legal & ~winners(table, legal)
    if losers:
        losing_spades = losers & ALL_SPADES
        return highest_rank(losing_spades if losing_spades else losers)
    if seats_behind(table) == 0:
        return highest_rank(legal)
    return cheapest(legal)  # A later seat may still beat it.
