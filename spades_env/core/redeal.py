"""Dealing afresh the cards that a seat cannot see, in keeping with all that it knows.

Cards are dealt to *holders*. Each seat is one. A seat whose bid told how many spades it has is two: holder `seat`
takes its side cards, and holder `players + seat` its spades. A holder's `room` is how many cards it takes, and
`lacks` is the suits that it cannot have, as a set with a bit for each. `owner` says which holder has each card of the
`pack`.

1. The hidden cards are shuffled into the pack.
2. Each goes to a holder that may have it. Hall's marriage theorem tells which holders can take it without leaving a
   later card nowhere to go, so the dealing never has to start again.
3. That favours some deals, so pairs of cards are then swapped by the Metropolis rule. The deals tend to be equally
   likely, or as likely as the given ODDS make them.
4. The cards that other teams passed are made up to fit. Where bids count spades, the spades in those passes are
   guessed before step 2, and guessed again if no deal fits.
"""

import math

import numpy as np

from spades_env.core.bidding import bids_count_spades, partner_of, wrapped
from spades_env.core.card_sets import ALL_SPADES, hand_size, length, minus, plus, suit_of
from spades_env.core.cards import MAX_PACK, SPADES, STRENGTHS, SUIT_COUNT
from spades_env.core.engine import SIDE_SUITS, give_card, hand_of
from spades_env.core.hidden import (
    bid_shows_spades,
    cards_left,
    known_with_partner,
    passed_by,
    played_by,
    set_gave,
    unseen_cards,
)
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.scoring import bid_nil
from spades_env.core.state import Hand
from spades_env.errors import SpadesError
from spades_env.jit.bits import bit_at, count, has, lowest, scratch, without_lowest
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.rng import draw, draw_below, draw_fraction, draw_member

SUIT_SETS = 1 << SUIT_COUNT
"""How many sets of suits there are."""
SWAPS_A_CARD = 2
WEIGHTED_SWAPS_A_CARD = 12
MOST_SETS = 40
ODDS = np.dtype(
    [
        ("weighted", "?"),  # If false, all deals weigh the same, and the other fields are not read.
        ("cards", "f4", (MAX_PLAYERS, STRENGTHS)),  # the factor for a seat's holding a card
        ("sets", "i8", (MAX_PLAYERS, MOST_SETS)),  # sets of cards, for each seat
        ("least", "i4", (MAX_PLAYERS, MOST_SETS)),  # how many of a set's cards the seat must hold for it to count
        ("log_odds", "f4", (MAX_PLAYERS, MOST_SETS)),  # the logarithm of the set's factor
        ("set_count", "i4", MAX_PLAYERS),  # how many of a seat's sets are in use
    ],
    align=True,
)
"""How likely each deal is. Its weight is the product of a factor for each card, and one for each set that counts."""
EVEN_ODDS = np.zeros(1, ODDS)
GUESSES = 20_000
"""How often the spades in unseen passes are guessed at. Two such passes allow at most 625 guesses."""


@helper
def _takes_any(lacked_suits: int, suits: int) -> bool:
    """Whether a holder that lacks some suits may have a card of any of these."""
    return suits & ~lacked_suits != 0


@helper
def _find_slack(lacks: np.ndarray, room: np.ndarray, pack: np.ndarray, slack: np.ndarray) -> bool:
    """Writes, for each set of suits, the room that can take them less their cards. Returns whether a deal exists."""
    for suits in range(SUIT_SETS):
        slack[suits] = 0
        for holder in range(len(room)):
            slack[suits] += room[holder] if _takes_any(lacks[holder], suits) else 0
    for card in pack:
        for suits in range(SUIT_SETS):
            slack[suits] -= bit_at(suits, suit_of(card))
    for suits in range(SUIT_SETS):
        if slack[suits] < 0:
            return False
    return True


@helper
def _reserved_suits(slack: np.ndarray, suit: int) -> int:
    """The other suits that need all the room of their holders, who therefore have none for a card of this suit."""
    reserved = 0
    for suits in range(SUIT_SETS):
        if slack[suits] == 0 and not has(suits, suit):
            reserved |= suits
    return reserved


@helper
def _share_out(lacks: np.ndarray, room: np.ndarray, pack: np.ndarray, owner: np.ndarray, stream: Record) -> bool:
    """Gives each card to a holder that may have it, drawn in proportion to its room. False if no deal exists."""
    slack = scratch(SUIT_SETS)
    running_room = scratch(len(room))
    if not _find_slack(lacks, room, pack, slack):
        return False
    for index in range(len(pack)):
        suit = suit_of(pack[index])
        reserved = _reserved_suits(slack, suit)
        open_room = 0
        for holder in range(len(room)):
            if not has(lacks[holder], suit) and not _takes_any(lacks[holder], reserved):
                open_room += room[holder]
            running_room[holder] = open_room

        pick = draw_below(stream, open_room)
        taker = 0
        for holder in range(len(room) - 1):
            taker += running_room[holder] <= pick  # Counting needs no branch, as a search would.
        owner[index] = taker
        room[taker] -= 1
        for suits in range(SUIT_SETS):
            # A set has one card fewer to place if it has this suit, and less room if the taker served it.
            slack[suits] += bit_at(suits, suit) - _takes_any(lacks[taker], suits)
    return True


@helper
def _log_odds_of_sets(odds: Record, seat: int, cards: int) -> float:
    """The sum over the seat's sets that count, were it to hold these cards."""
    total = np.float32(0)
    for index in range(np.uint64(odds.set_count[seat])):
        holds_enough = count(cards & odds.sets[seat, index]) >= odds.least[seat, index]
        total += odds.log_odds[seat, index] * np.float32(holds_enough)
    return float(total)


@helper
def _toggle_in_hands(game: Record, pack: np.ndarray, owner: np.ndarray) -> None:
    """Puts the cards into their holders' hands, or takes them out again."""
    for index in range(len(pack)):
        seat = wrapped(owner[index], game.table.rules.players)
        game.cards[seat] ^= 1 << pack[index]


@helper
def _rejects_swap(
    odds: Record, hands: np.ndarray, seat: int, card: int, other_seat: int, other_card: int, threshold: float
) -> bool:
    """The Metropolis rule: the deal's weight after the swap, over its weight now, must beat a uniform `threshold`."""
    if odds.set_count[seat] | odds.set_count[other_seat]:
        both_cards = (1 << card) ^ (1 << other_card)
        log_odds_lost = _log_odds_of_sets(odds, seat, hands[seat])
        log_odds_lost -= _log_odds_of_sets(odds, seat, hands[seat] ^ both_cards)
        log_odds_lost += _log_odds_of_sets(odds, other_seat, hands[other_seat])
        log_odds_lost -= _log_odds_of_sets(odds, other_seat, hands[other_seat] ^ both_cards)
        threshold *= math.exp(log_odds_lost)
    weight_now = odds.cards[seat, card] * odds.cards[other_seat, other_card]
    weight_after = odds.cards[other_seat, card] * odds.cards[seat, other_card]
    return bool(threshold * weight_now >= weight_after)


@helper
def _swap_cards(
    game: Record, lacks: np.ndarray, pack: np.ndarray, owner: np.ndarray, odds: Record, stream: Record
) -> None:
    """Offers each card a few swaps that respect the voids. They wear away the bias of dealing card by card."""
    hands = game.cards
    players = game.table.rules.players
    weighted_sweeps = min(WEIGHTED_SWAPS_A_CARD, len(pack) // 3 + SWAPS_A_CARD)  # A small pack mixes sooner.
    _toggle_in_hands(game, pack, owner)
    for _ in range(weighted_sweeps if odds.weighted else SWAPS_A_CARD):
        for index in range(len(pack)):
            other_index = draw_below(stream, len(pack))
            holder, other_holder = owner[index], owner[other_index]
            threshold = draw_fraction(stream) if odds.weighted else 0.0
            if holder == other_holder:
                continue
            card, other_card = pack[index], pack[other_index]
            breaks_a_void = bit_at(lacks[holder], suit_of(other_card)) | bit_at(lacks[other_holder], suit_of(card))
            if breaks_a_void:
                continue
            seat, other_seat = wrapped(holder, players), wrapped(other_holder, players)
            if odds.weighted and _rejects_swap(odds, hands, seat, card, other_seat, other_card, threshold):
                continue
            owner[index], owner[other_index] = other_holder, holder
            both_cards = (1 << card) ^ (1 << other_card)
            hands[seat] ^= both_cards
            hands[other_seat] ^= both_cards
    _toggle_in_hands(game, pack, owner)


@helper
def _shuffle(hidden: Hand, pack: np.ndarray, stream: Record) -> int:
    """Writes the cards into `pack` in a random order (Fisher-Yates, inside out), and returns how many there are."""
    size = 0
    for cards in hidden:
        while cards:
            place = draw_below(stream, size + 1)
            pack[size] = pack[place]
            pack[place] = lowest(cards)
            cards = without_lowest(cards)
            size += 1
    return size


@helper
def _is_opponent(table: Record, seat: int, observer: int) -> bool:
    return bool((seat - observer) % table.rules.teams != 0)


@helper
def _keep_known_cards(game: Record, observer: int, hand: Hand, with_partner: Hand) -> None:
    """Empties the hands of all but the observer's own cards, and those that it knows its partner to hold."""
    for seat in range(game.table.rules.players):
        if seat == observer:
            game.cards[seat], game.twins[seat] = hand
        elif seat == partner_of(game.table, observer):
            game.cards[seat], game.twins[seat] = with_partner
        else:
            game.cards[seat] = game.twins[seat] = 0


@helper
def _guess_spades_passed(game: Record, observer: int, spades_passed: np.ndarray, stream: Record) -> None:
    """Writes how many spades each seat passed: the truth for the observer's team, and a guess for the others."""
    table = game.table
    for seat in range(table.rules.players):
        spades_passed[seat] = length(passed_by(game, seat), SPADES)
        if table.passed[seat] and _is_opponent(table, seat, observer):
            spades_passed[seat] = draw_below(stream, table.passed[seat] + 1)


@helper
def _size_holders(game: Record, spades_passed: np.ndarray, lacks: np.ndarray, room: np.ndarray) -> bool:
    """Writes what each holder lacks, and its room beside the known cards. False if a count of spades cannot be."""
    table = game.table
    players = table.rules.players
    possible = True
    for holder in range(len(room)):
        room[holder] = 0
        lacks[holder] = SIDE_SUITS
    for seat in range(players):
        known_cards = game.cards[seat], game.twins[seat]
        room[seat] = cards_left(table, seat) - hand_size(known_cards)
        lacks[seat] = table.voids[seat] if room[seat] else 0
        if bid_shows_spades(table, seat):
            spades_after_passing = table.bid[seat] - spades_passed[seat] + spades_passed[partner_of(table, seat)]
            hidden_spades = spades_after_passing - length(plus(known_cards, played_by(table, seat)), SPADES)
            possible &= 0 <= hidden_spades <= room[seat]
            spade_holder = players + seat
            room[spade_holder] = hidden_spades
            lacks[spade_holder] = lacks[seat] | SIDE_SUITS
            room[seat] -= hidden_spades
            lacks[seat] |= 1 << SPADES
    return bool(possible)


@helper
def _deal_in_order(lacks: np.ndarray, room: np.ndarray, owner: np.ndarray) -> bool:
    """Fills one holder after another. Returns whether any holder lacks a suit, in which case that will not do."""
    dealt = 0
    lacked_suits = 0
    for holder in range(len(room)):
        lacked_suits |= lacks[holder]
        for _ in range(room[holder]):
            owner[dealt] = holder
            dealt += 1
    return lacked_suits != 0


@helper
def _draw_pass(game: Record, seat: int, source: Hand, spades: int, stream: Record) -> bool:
    """Draws the cards that the seat passed from `source`: that many spades among them, if the bids count spades."""
    drawn = 0, 0
    for index in range(game.table.passed[seat]):
        candidates = minus(source, drawn)[0]
        if bids_count_spades(game.table.rules):
            candidates &= ALL_SPADES if index < spades else ~ALL_SPADES
        if not candidates:
            return False
        card = draw_member(stream, candidates)
        drawn = plus(drawn, (1 << card, 0))
    set_gave(game, seat, drawn)
    return True


@helper
def _draw_passes(game: Record, observer: int, spades_passed: np.ndarray, stream: Record) -> bool:
    """Makes up the passes of other teams, so that they lead to the hands as they now are. False if none can."""
    table = game.table
    fits = True
    for bidder in range(table.rules.players):
        if not (table.passed[bidder] and bid_nil(table, bidder) and _is_opponent(table, bidder, observer)):
            continue
        # The exchange is undone from its end: the partner's pass, and then the bidder's. A pass is among the cards
        # that its receiver holds, has played or has passed back.
        receiver = bidder
        passed_back = 0, 0
        for _ in range(2):
            held_or_played = plus((game.cards[receiver], game.twins[receiver]), played_by(table, receiver))
            giver = partner_of(table, receiver)
            fits = fits and _draw_pass(game, giver, plus(passed_back, held_or_played), spades_passed[giver], stream)
            passed_back = passed_by(game, giver)
            receiver = giver
    return fits


@kernel
def redeal(game: Record, observer: int, odds: Record, stream: Record) -> bool:
    """Deals again all that the observer cannot see, later deals included. Returns False if nothing fits."""
    table = game.table
    players = table.rules.players
    hand = hand_of(game, observer)
    with_partner = known_with_partner(game, observer)
    spades_are_counted = bids_count_spades(table.rules)
    holders = 2 * players if spades_are_counted else players

    pack_space = scratch(MAX_PACK)
    owner = scratch(MAX_PACK)
    spades_passed = scratch(players)
    room = scratch(holders)
    lacks = scratch(holders)
    hidden = minus(unseen_cards(table, hand), with_partner)
    pack_size = _shuffle(hidden, pack_space, stream)
    pack = pack_space[:pack_size]

    for _ in range(GUESSES if spades_are_counted else 1):
        _keep_known_cards(game, observer, hand, with_partner)
        _guess_spades_passed(game, observer, spades_passed, stream)
        if not _size_holders(game, spades_passed, lacks, room):
            continue
        has_voids = _deal_in_order(lacks, room, owner)
        if has_voids and not _share_out(lacks, room, pack, owner, stream):
            continue
        if has_voids or odds.weighted:
            _swap_cards(game, lacks, pack, owner, odds, stream)
        for index in range(len(pack)):
            give_card(game, owner[index] % players, pack[index])
        if _draw_passes(game, observer, spades_passed, stream):
            game.games.state = draw(stream)
            game.deals.state = draw(stream)
            game.chance.state = draw(stream)
            return True
    return False


@kernel
def _redeal_games(games: np.ndarray, observer: int, odds: np.ndarray, streams: np.ndarray) -> bool:
    for game in games:
        if not redeal(game, observer, odds[0], streams[0]):
            return False
    return True


def redeal_games(games: np.ndarray, observer: int, odds: np.ndarray, streams: np.ndarray) -> None:
    """Redeals each game in place, by the first record of `odds` and the first of `streams`."""
    if not _redeal_games(games, observer, odds, streams):
        raise SpadesError("no deal of the hidden cards fits what the players' bids and cards have shown")
