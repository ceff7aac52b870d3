"""What a seat knows of the cards, and hiding the rest."""

import numpy as np

from spades_env.core.bidding import bids_count_spades, partner_of, seat_after
from spades_env.core.card_sets import minus, plus
from spades_env.core.moves import cards_of
from spades_env.core.rules import MAX_PASS, MAX_PLAYERS
from spades_env.core.scoring import bid_nil
from spades_env.core.state import MIRROR, NO_BID, Hand, take_games
from spades_env.jit.bits import lowest
from spades_env.jit.compiler import Record, helper, kernel

HIDDEN = -1
MOVER = -1
"""In place of a seat: whichever is to act."""


@helper
def unseen_cards(table: Record, hand: Hand) -> Hand:
    """The unplayed cards outside this hand, and those of which both copies are."""
    return minus((table.live, table.live_twice), hand)


@helper
def cards_left(table: Record, seat: int) -> int:
    has_played = seat_after(table, seat, table.rules.players - table.leader) < table.trick_size
    return int(table.tricks_left - has_played - table.passed[seat] + table.passed[partner_of(table, seat)])


@helper
def played_by(table: Record, seat: int) -> Hand:
    first, second = table.played_by[seat], table.played_by[MAX_PLAYERS + seat]
    return cards_of(table.rules, first | second), cards_of(table.rules, first & second)


@helper
def gave(game: Record, seat: int) -> Hand:
    """The cards that the seat has passed. Only it and its partner may know them."""
    cards = 0, 0
    for index in range(game.table.passed[seat]):
        card = game.gave[seat, index]
        cards = cards if card == HIDDEN else plus(cards, (1 << card, 0))
    return cards


@helper
def set_gave(game: Record, seat: int, cards: Hand) -> None:
    """Weakest first. Places that are left over are HIDDEN."""
    for index in range(MAX_PASS):
        game.gave[seat, index] = lowest(cards[0]) if cards[0] else HIDDEN
        cards = minus(cards, (cards[0] & -cards[0], 0))


@helper
def known_with_partner(game: Record, seat: int) -> Hand:
    """The cards that the seat passed, and that its partner must still hold."""
    partner = partner_of(game.table, seat)
    kept = minus(gave(game, seat), gave(game, partner)) if bid_nil(game.table, seat) else gave(game, seat)
    return minus(kept, played_by(game.table, partner))


@helper
def bid_shows_spades(table: Record, seat: int) -> bool:
    """The seat's bid is the number of spades that it was dealt."""
    told = table.bid[seat] > 0 or (table.bid[seat] != NO_BID and table.rules.bidding == MIRROR)
    return bool(bids_count_spades(table.rules) and told)


@kernel
def _hide_cards(games: np.ndarray, seat: int) -> None:
    for game in games:
        table = game.table
        observer = table.turn if seat == MOVER else seat
        for other in range(table.rules.players):
            if other != observer or not table.seen[other]:
                game.cards[other] = game.twins[other] = 0
            set_gave(game, other, (0, 0) if (other - observer) % table.rules.teams else gave(game, other))
        game.games.state = game.deals.state = game.chance.state = 0
        for index in range(len(game.calls)):
            game.calls[index] = 0
        table.hands_played = min(table.hands_played, table.rules.hand_limit)


def infostates_of(games: np.ndarray, rows: np.ndarray | list[int], seat: int = MOVER) -> np.ndarray:
    """Copies of some games that hold only what the seat may know. Every bot, request and frame starts from these."""
    infostates = take_games(games, rows)
    _hide_cards(infostates, seat)
    return infostates
