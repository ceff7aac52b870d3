"""What a seat knows of the cards, and hiding the rest."""

import numpy as np

from spades_env.core.bidding import bids_count_spades, partner_of, seat_after
from spades_env.core.card_sets import minus, plus
from spades_env.core.moves import cards_of
from spades_env.core.rules import MAX_PASS, MAX_PLAYERS
from spades_env.core.scoring import bid_nil
from spades_env.core.state import MIRROR, NO_BID, Hand, take_games
from spades_env.jit.bits import lowest, only_lowest
from spades_env.jit.compiler import Record, helper, kernel

HIDDEN = -1
"""In place of a passed card that is not known."""
MOVER = -1
"""In place of a seat: whichever is to act."""


@helper
def unseen_cards(table: Record, hand: Hand) -> Hand:
    """Returns the unplayed cards outside this hand."""
    return minus((table.live, table.live_twice), hand)


@helper
def cards_left(table: Record, seat: int) -> int:
    """Returns how many cards the seat holds, which everyone can count."""
    place_in_trick = seat_after(table, seat, table.rules.players - table.leader)
    played_to_trick = 1 if place_in_trick < table.trick_size else 0
    return int(table.tricks_left - played_to_trick - table.passed[seat] + table.passed[partner_of(table, seat)])


@helper
def played_by(table: Record, seat: int) -> Hand:
    """Returns the cards that the seat has played in this hand."""
    first_copies = table.played_by[seat]
    second_copies = table.played_by[MAX_PLAYERS + seat]
    return cards_of(table.rules, first_copies | second_copies), cards_of(table.rules, first_copies & second_copies)


@helper
def passed_by(game: Record, seat: int) -> Hand:
    """Returns the cards that the seat has passed. Only it and its partner may know them."""
    cards = 0, 0
    for index in range(game.table.passed[seat]):
        card = game.gave[seat, index]
        if card != HIDDEN:
            cards = plus(cards, (1 << card, 0))
    return cards


@helper
def set_gave(game: Record, seat: int, cards: Hand) -> None:
    """Notes these as the cards that the seat has passed, weakest first. Places that are left over are HIDDEN."""
    for index in range(MAX_PASS):
        cards_to_note = cards[0]
        game.gave[seat, index] = lowest(cards_to_note) if cards_to_note else HIDDEN
        cards = minus(cards, (only_lowest(cards_to_note), 0))


@helper
def known_with_partner(game: Record, seat: int) -> Hand:
    """Returns the cards that the seat passed, and that its partner must still hold."""
    partner = partner_of(game.table, seat)
    given = passed_by(game, seat)
    if bid_nil(game.table, seat):  # The nil bidder passes first, so some of its cards may have come back.
        given = minus(given, passed_by(game, partner))
    return minus(given, played_by(game.table, partner))


@helper
def bid_shows_spades(table: Record, seat: int) -> bool:
    """Whether the seat's bid is the number of spades that it was dealt. A nil is so in Mirror, but not in Whiz."""
    bid = table.bid[seat]
    bid_is_a_count = bid > 0 or (bid != NO_BID and table.rules.bidding == MIRROR)
    return bool(bids_count_spades(table.rules) and bid_is_a_count)


@kernel
def _hide_cards(games: np.ndarray, seat: int) -> None:
    for game in games:
        table = game.table
        observer = table.turn if seat == MOVER else seat
        for other in range(table.rules.players):
            if other != observer or not table.seen[other]:
                game.cards[other] = game.twins[other] = 0
            is_opponent = (other - observer) % table.rules.teams != 0
            set_gave(game, other, (0, 0) if is_opponent else passed_by(game, other))
        game.games.state = game.deals.state = game.chance.state = 0
        # An observation shows neither of these, and an information state must be the same whichever it is made from.
        for index in range(len(game.calls)):
            game.calls[index] = 0
        table.hands_played = min(table.hands_played, table.rules.hand_limit)


def infostates_of(games: np.ndarray, rows: np.ndarray | list[int], seat: int = MOVER) -> np.ndarray:
    """Returns information states: copies of these rows of the games that hold only what the seat may know.

    Every bot, request and frame of the browser table starts from these.
    """
    infostates = take_games(games, rows)
    _hide_cards(infostates, seat)
    return infostates
