"""The cards that a seat cannot see: hiding them, and dealing them afresh."""

import numpy as np

from spades_env.compiled.bits import lowest, scratch
from spades_env.compiled.jit import helper, kernel
from spades_env.compiled.rng import draw, draw_below, draw_fraction
from spades_env.core.cards import CARDS
from spades_env.core.engine import give_card, hand_of, seat_after
from spades_env.core.state import Hand, Record

SUIT_SETS = 16
SWAPS_A_CARD = 2
WEIGHTED_SWAPS_A_CARD = 12
EVEN_ODDS = np.zeros((0, CARDS), np.float32)


@helper
def unseen_cards(table: Record, hand: Hand) -> Hand:
    """The unplayed cards outside this hand, and those of which both copies are."""
    cards, twins = hand
    return (table.live & ~cards) | (table.live_twice & ~twins), table.live_twice & ~cards


@helper
def cards_left(table: Record, seat: int) -> int:
    has_played = seat_after(table, seat, table.rules.players - table.leader) < table.trick_size
    return int(table.tricks_left - has_played)


@helper
def _hall_slack(table: Record, room: np.ndarray, pack: np.ndarray, slack: np.ndarray) -> bool:
    """For each set of suits, the room that can take them less their cards. A deal exists if none is short."""
    for suits in range(SUIT_SETS):
        slack[suits] = 0
        for seat in range(table.rules.players):
            slack[suits] += room[seat] if suits & ~table.voids[seat] else 0
    for card in pack:
        for suits in range(SUIT_SETS):
            slack[suits] -= suits >> (card // 13) & 1
    for suits in range(SUIT_SETS):
        if slack[suits] < 0:
            return False
    return True


@helper
def _share_out(table: Record, pack: np.ndarray, room: np.ndarray, owner: np.ndarray, stream: Record) -> bool:
    """Gives each card to a seat that may hold it, never so that a later card has nowhere to go."""
    slack, weight = scratch(SUIT_SETS), scratch(table.rules.players)
    if not _hall_slack(table, room, pack, slack):
        return False
    for index in range(len(pack)):
        suit = pack[index] // 13
        reserved = 0  # suits whose takers have no room to spare for this one
        for suits in range(SUIT_SETS):
            reserved |= suits if slack[suits] == 0 and not suits >> suit & 1 else 0
        total = 0
        for seat in range(table.rules.players):
            if not table.voids[seat] >> suit & 1 and not reserved & ~table.voids[seat]:
                total += room[seat]
            weight[seat] = total
        pick = draw_below(stream, total)
        taker = 0
        for seat in range(table.rules.players - 1):
            taker += weight[seat] <= pick
        owner[index] = taker
        room[taker] -= 1
        for suits in range(SUIT_SETS):
            slack[suits] += (suits >> suit & 1) - (suits & ~table.voids[taker] != 0)
    return True


@helper
def _stir(table: Record, pack: np.ndarray, owner: np.ndarray, odds: np.ndarray, stream: Record) -> None:
    """Metropolis swaps that respect the voids. They wear away the bias of dealing card by card."""
    for _ in range(WEIGHTED_SWAPS_A_CARD if len(odds) else SWAPS_A_CARD):
        for one in range(len(pack)):
            other = draw_below(stream, len(pack))
            first, second = owner[one], owner[other]
            clash = table.voids[first] >> (pack[other] // 13) | table.voids[second] >> (pack[one] // 13)
            if len(odds):
                kept = odds[first, pack[one]] * odds[second, pack[other]]
                clash |= draw_fraction(stream) * kept >= odds[second, pack[one]] * odds[first, pack[other]]
            owner[one], owner[other] = (first, second) if clash & 1 else (second, first)


@kernel
def redeal(game: Record, observer: int, odds: np.ndarray, stream: Record) -> bool:
    """Deals again all that the observer cannot see, in keeping with the voids shown. False if nothing fits.

    `odds` weights each (seat, card), or is EVEN_ODDS.
    """
    table = game.table
    hand = hand_of(game, observer)
    pack, owner, room = scratch(104), scratch(104), scratch(table.rules.players)
    size = 0
    for cards in unseen_cards(table, hand):
        while cards:
            place = draw_below(stream, size + 1)
            pack[size] = pack[place]
            pack[place] = lowest(cards)
            cards &= cards - 1
            size += 1
    filled = voids = 0
    for seat in range(table.rules.players):
        known = seat == observer and table.seen[seat] != 0
        game.cards[seat], game.twins[seat] = hand if known else (0, 0)
        room[seat] = 0 if known else cards_left(table, seat)
        voids |= 0 if known else table.voids[seat]
        for _ in range(room[seat]):
            owner[filled] = seat
            filled += 1
    if voids and not _share_out(table, pack[:size], room, owner, stream):
        return False
    if voids or len(odds):
        _stir(table, pack[:size], owner, odds, stream)
    for index in range(size):
        give_card(game, owner[index], pack[index])
    game.games.state, game.deals.state, game.chance.state = draw(stream), draw(stream), draw(stream)
    return True


@kernel
def redeal_games(games: np.ndarray, observer: int, odds: np.ndarray, streams: np.ndarray) -> bool:
    fits = True
    for game in games:
        fits &= redeal(game, observer, odds, streams[0])
    return fits


@kernel
def hide_secrets(games: np.ndarray) -> None:
    """Turns copies of games into views, which hold only what the seat to act may know."""
    for game in games:
        table = game.table
        for seat in range(table.rules.players):
            if seat != table.turn or not table.seen[seat]:
                game.cards[seat] = game.twins[seat] = 0
        game.games.state = game.deals.state = game.chance.state = 0
        table.hands_played = 0
