"""Dealing afresh the cards that a seat cannot see, in keeping with all that it knows.

Cards are dealt to *holders*. Each seat is one. A seat whose bid told how many spades it has is two: holder `seat`
takes its side cards, and holder `players + seat` its spades.
"""

import math

import numpy as np

from spades_env.core.bidding import bids_count_spades, partner_of, wrapped
from spades_env.core.card_sets import ALL_SPADES, length, minus, plus, suit_of
from spades_env.core.cards import MAX_PACK, SPADES, STRENGTHS, SUIT_COUNT
from spades_env.core.engine import SIDE_SUITS, give_card, hand_of
from spades_env.core.hidden import (
    bid_shows_spades,
    cards_left,
    gave,
    known_with_partner,
    played_by,
    set_gave,
    unseen_cards,
)
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.scoring import bid_nil
from spades_env.core.state import Hand
from spades_env.errors import SpadesError
from spades_env.jit.bits import count, lowest, scratch
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.rng import draw, draw_below, draw_fraction, draw_member

SUIT_SETS = 1 << SUIT_COUNT
SWAPS_A_CARD = 2
WEIGHTED_SWAPS_A_CARD = 12
MOST_SETS = 40
ODDS = np.dtype(
    [
        ("weighted", "?"),
        ("cards", "f4", (MAX_PLAYERS, STRENGTHS)),
        ("sets", "i8", (MAX_PLAYERS, MOST_SETS)),
        ("least", "i4", (MAX_PLAYERS, MOST_SETS)),
        ("log_odds", "f4", (MAX_PLAYERS, MOST_SETS)),
        ("set_count", "i4", MAX_PLAYERS),
    ],
    align=True,
)
"""A deal's weight: a factor for each card where it lies, and for each set of which a seat has at `least` so many."""
EVEN_ODDS = np.zeros(1, ODDS)
GUESSES = 20_000
"""How often the spades in unseen passes are guessed at. Two such passes allow at most 625 guesses."""


@helper
def _hall_slack(lacks: np.ndarray, room: np.ndarray, pack: np.ndarray, slack: np.ndarray) -> bool:
    """For each set of suits, the room that can take them less their cards. A deal exists if none is short."""
    for suits in range(SUIT_SETS):
        slack[suits] = 0
        for holder in range(len(room)):
            slack[suits] += room[holder] if suits & ~lacks[holder] else 0
    for card in pack:
        for suits in range(SUIT_SETS):
            slack[suits] -= suits >> suit_of(card) & 1
    for suits in range(SUIT_SETS):
        if slack[suits] < 0:
            return False
    return True


@helper
def _share_out(lacks: np.ndarray, room: np.ndarray, pack: np.ndarray, owner: np.ndarray, stream: Record) -> bool:
    """Gives each card to a holder that may have it, never so that a later card has nowhere to go."""
    slack, weight = scratch(SUIT_SETS), scratch(len(room))
    if not _hall_slack(lacks, room, pack, slack):
        return False
    for index in range(len(pack)):
        suit = suit_of(pack[index])
        reserved = 0  # suits whose takers have no room to spare for this one
        for suits in range(SUIT_SETS):
            reserved |= suits if slack[suits] == 0 and not suits >> suit & 1 else 0
        total = 0
        for holder in range(len(room)):
            if not lacks[holder] >> suit & 1 and not reserved & ~lacks[holder]:
                total += room[holder]
            weight[holder] = total
        pick = draw_below(stream, total)
        taker = 0
        for holder in range(len(room) - 1):
            taker += weight[holder] <= pick
        owner[index] = taker
        room[taker] -= 1
        for suits in range(SUIT_SETS):
            slack[suits] += (suits >> suit & 1) - (suits & ~lacks[taker] != 0)
    return True


@helper
def _fit(odds: Record, seat: int, cards: int) -> float:
    """The log-odds that its sets give to a seat's hand."""
    total = np.float32(0)
    for index in range(np.uint64(odds.set_count[seat])):
        total += odds.log_odds[seat, index] * np.float32(
            count(cards & odds.sets[seat, index]) >= odds.least[seat, index]
        )
    return float(total)


@helper
def _flip(game: Record, pack: np.ndarray, owner: np.ndarray) -> None:
    """Puts the cards into their holders' hands, or takes them out again."""
    for index in range(len(pack)):
        game.cards[wrapped(owner[index], game.table.rules.players)] ^= 1 << pack[index]


@helper
def _stir(game: Record, lacks: np.ndarray, pack: np.ndarray, owner: np.ndarray, odds: Record, stream: Record) -> None:
    """Metropolis swaps that respect the voids. They wear away the bias of dealing card by card."""
    weighted = min(WEIGHTED_SWAPS_A_CARD, len(pack) // 3 + SWAPS_A_CARD)  # A small pack mixes sooner.
    hands, players = game.cards, game.table.rules.players
    _flip(game, pack, owner)
    for _ in range(weighted if odds.weighted else SWAPS_A_CARD):
        for one in range(len(pack)):
            other = draw_below(stream, len(pack))
            first, second, luck = owner[one], owner[other], draw_fraction(stream) if odds.weighted else 0.0
            if first == second or (lacks[first] >> suit_of(pack[other]) | lacks[second] >> suit_of(pack[one])) & 1:
                continue
            here, there, both = wrapped(first, players), wrapped(second, players), 1 << pack[one] ^ 1 << pack[other]
            if odds.weighted:
                if odds.set_count[here] | odds.set_count[there]:
                    lost = _fit(odds, here, hands[here]) - _fit(odds, here, hands[here] ^ both)
                    luck *= math.exp(lost + _fit(odds, there, hands[there]) - _fit(odds, there, hands[there] ^ both))
                kept = odds.cards[here, pack[one]] * odds.cards[there, pack[other]]
                if luck * kept >= odds.cards[there, pack[one]] * odds.cards[here, pack[other]]:
                    continue
            owner[one], owner[other] = second, first
            hands[here] ^= both
            hands[there] ^= both
    _flip(game, pack, owner)


@helper
def _shuffle(hidden: Hand, pack: np.ndarray, stream: Record) -> int:
    size = 0
    for cards in hidden:
        while cards:
            place = draw_below(stream, size + 1)
            pack[size] = pack[place]
            pack[place] = lowest(cards)
            cards &= cards - 1
            size += 1
    return size


@helper
def _size_holders(game: Record, spades_passed: np.ndarray, lacks: np.ndarray, room: np.ndarray) -> bool:
    """What each holder lacks, and its room beside the cards in the hands already. False if a count cannot be."""
    table, players = game.table, game.table.rules.players
    possible = True
    for holder in range(len(room)):
        room[holder], lacks[holder] = 0, SIDE_SUITS
    for seat in range(players):
        held = game.cards[seat], game.twins[seat]
        room[seat] = cards_left(table, seat) - count(held[0]) - count(held[1])
        lacks[seat] = table.voids[seat] if room[seat] else 0
        if bid_shows_spades(table, seat):
            spades = table.bid[seat] - spades_passed[seat] + spades_passed[partner_of(table, seat)]
            spades -= length(plus(held, played_by(table, seat)), SPADES)
            possible &= 0 <= spades <= room[seat]
            room[players + seat], lacks[players + seat] = spades, lacks[seat] | SIDE_SUITS
            room[seat] -= spades
            lacks[seat] |= 1 << SPADES
    return bool(possible)


@helper
def _draw_pass(game: Record, seat: int, source: Hand, spades: int, stream: Record) -> bool:
    """Draws the cards that the seat passed from `source`: that many spades among them, if the bids count spades."""
    drawn = 0, 0
    for index in range(game.table.passed[seat]):
        cards = minus(source, drawn)[0]
        if bids_count_spades(game.table.rules):
            cards &= ALL_SPADES if index < spades else ~ALL_SPADES
        if not cards:
            return False
        drawn = plus(drawn, (1 << draw_member(stream, cards), 0))
    set_gave(game, seat, drawn)
    return True


@helper
def _draw_passes(game: Record, observer: int, spades_passed: np.ndarray, stream: Record) -> bool:
    """Makes up the passes of other teams, so that they lead to the hands as they now are."""
    table, fits = game.table, True
    for bidder in range(table.rules.players):
        if table.passed[bidder] and bid_nil(table, bidder) and (bidder - observer) % table.rules.teams:
            source, giver = (0, 0), bidder
            for _ in range(2):  # The return first, since it may have been made of the cards given.
                source = plus(source, plus((game.cards[giver], game.twins[giver]), played_by(table, giver)))
                giver = partner_of(table, giver)
                fits = fits and _draw_pass(game, giver, source, spades_passed[giver], stream)
                source = gave(game, giver)
    return fits


@kernel
def redeal(game: Record, observer: int, odds: Record, stream: Record) -> bool:
    """Deals again all that the observer cannot see. False if nothing fits."""
    table, players = game.table, game.table.rules.players
    hand, pinned, counted = hand_of(game, observer), known_with_partner(game, observer), bids_count_spades(table.rules)
    holders = 2 * players if counted else players
    whole_pack, owner, spades_passed = scratch(MAX_PACK), scratch(MAX_PACK), scratch(players)
    room, lacks = scratch(holders), scratch(holders)
    pack = whole_pack[: _shuffle(minus(unseen_cards(table, hand), pinned), whole_pack, stream)]
    for _ in range(GUESSES if counted else 1):
        for seat in range(players):
            known = hand if seat == observer else pinned if seat == partner_of(table, observer) else (0, 0)
            game.cards[seat], game.twins[seat] = known
            spades_passed[seat] = length(gave(game, seat), SPADES)
            if table.passed[seat] and (seat - observer) % table.rules.teams:
                spades_passed[seat] = draw_below(stream, table.passed[seat] + 1)
        if not _size_holders(game, spades_passed, lacks, room):
            continue
        filled = limits = 0
        for holder in range(holders):
            limits |= lacks[holder]
            for _ in range(room[holder]):
                owner[filled] = holder
                filled += 1
        if limits and not _share_out(lacks, room, pack, owner, stream):
            continue
        if limits or odds.weighted:
            _stir(game, lacks, pack, owner, odds, stream)
        for index in range(len(pack)):
            give_card(game, owner[index] % players, pack[index])
        if _draw_passes(game, observer, spades_passed, stream):
            game.games.state, game.deals.state, game.chance.state = draw(stream), draw(stream), draw(stream)
            return True
    return False


@kernel
def _redeal_games(games: np.ndarray, observer: int, odds: np.ndarray, streams: np.ndarray) -> bool:
    for game in games:
        if not redeal(game, observer, odds[0], streams[0]):
            return False
    return True


def redeal_games(games: np.ndarray, observer: int, odds: np.ndarray, streams: np.ndarray) -> None:
    if not _redeal_games(games, observer, odds, streams):
        raise SpadesError("no deal of the hidden cards fits what the players' bids and cards have shown")
