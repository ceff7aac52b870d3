"""The rules of a hand: dealing, playing, and which moves are legal. Nothing here checks its input.

`start_game` deals the first hand, `make_move` plays it move by move, and `next_hand` deals the next. A function that
takes a `table` uses only what everyone may see, so a bot can call it. One that takes a `game` also sees the hands.
"""

import numpy as np

from spades_env.core.bidding import (
    NIL_BIT,
    SEAT_MASK,
    ZERO_BID_BIT,
    call_next_bidder,
    call_next_passer,
    make_bid,
    may_bid_blind,
    open_bids,
    partner_of,
    seat_after,
)
from spades_env.core.card_sets import ALL_SPADES, above, minus, suit_of, whole_suit
from spades_env.core.cards import FACES, MAX_PACK, SPADES
from spades_env.core.moves import LOOK, NIL, face_of
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.scoring import at_a_limit, score_hand, sole_leader
from spades_env.core.state import BIDDING, NO_BID, NOBODY, PASSING, PLAYING, SCORED, Hand
from spades_env.jit.bits import TOP_BIT, has, lowest, scratch, without_lowest
from spades_env.jit.compiler import Record, helper
from spades_env.jit.rng import draw, draw_below, draw_member

SIDE_SUITS = (1 << SPADES) - 1
"""Clubs, diamonds and hearts, as a set with a bit for each suit."""
_FACE_MASK = 63
"""A mask that does for a face what SEAT_MASK does for a seat."""


@helper
def hand_of(game: Record, seat: int) -> Hand:
    """Returns the cards that the seat can see, which are none before a blind choice."""
    return (game.cards[seat], game.twins[seat]) if game.table.seen[seat] else (0, 0)


@helper
def give_card(game: Record, seat: int, card: int) -> None:
    """Adds a card to the seat's hand, as a twin if it has a copy already."""
    game.twins[seat] |= game.cards[seat] & (1 << card)
    game.cards[seat] |= 1 << card


@helper
def deal(game: Record) -> None:
    """Deals a new hand from the game's stream of deals, and forgets the looks and bids of the last."""
    rules = game.table.rules
    for index in range(len(game.calls)):
        game.calls[index] = 0
    pack = scratch(MAX_PACK)
    size = 0
    for _ in range(rules.decks):
        cards = rules.deck
        while cards:
            pack[size] = lowest(cards)
            cards = without_lowest(cards)
            size += 1
    for seat in range(rules.players):
        game.cards[seat] = game.twins[seat] = 0
        for _ in range(rules.tricks):
            pick = draw_below(game.deals, size)
            give_card(game, seat, pack[pick])
            size -= 1
            pack[pick] = pack[size]


@helper
def take_back_cards(table: Record) -> None:
    """Leaves the table as it stood before the first card."""
    rules = table.rules
    table.live = rules.deck
    table.live_twice = rules.deck if rules.decks == 2 else 0
    table.plays = table.trick_size = table.led_suit = table.best_card = table.best_seat = 0
    table.tricks_left = rules.tricks
    table.broken = False
    for index in range(2 * MAX_PLAYERS):
        table.played_by[index] = 0
    for index in range(2 * FACES):
        table.played_at[index] = 0
    for seat in range(MAX_PLAYERS):
        table.tricks[seat] = table.voids[seat] = 0
    table.turn = table.leader = seat_after(table, table.dealer, rules.opener_step)


@helper
def open_hand(table: Record) -> None:
    """Clears the table for a new hand under the present dealer and scores."""
    rules = table.rules
    take_back_cards(table)
    table.winner = NOBODY
    for seat in range(rules.players):
        table.bid[seat] = NO_BID
        table.blind[seat] = table.zero[seat] = False
        table.passed[seat] = 0
        table.seen[seat] = not may_bid_blind(table, seat % rules.teams)
    call_next_bidder(table)


@helper
def start_game(game: Record, scores: Record, bags: Record, dealer: int) -> None:
    """Starts from the given scores and bags. The dealer is drawn if NOBODY is named."""
    table = game.table
    for team in range(MAX_PLAYERS):
        table.scores[team] = scores[team] if team < table.rules.teams else 0
        table.bags[team] = bags[team] if team < table.rules.teams else 0
    table.hands_played = 0
    table.tiebreak = at_a_limit(table) and sole_leader(table) == NOBODY
    # Each game's deals come from a fresh stream, so they do not depend on how long the last game ran.
    game.deals.state = draw(game.games)
    game.chance.state = draw(game.games)
    # It is drawn even if a dealer is named, so that naming one does not change the cards.
    random_dealer = draw_below(game.deals, table.rules.players)
    table.dealer = random_dealer if dealer == NOBODY else dealer
    deal(game)
    open_hand(table)


@helper
def next_hand(game: Record) -> None:
    """Passes the deal to the left, and deals."""
    game.table.dealer = seat_after(game.table, game.table.dealer, 1)
    deal(game)
    open_hand(game.table)


@helper
def playable(table: Record, cards: int) -> int:
    """Returns those of a hand's cards that may be played now. A hand that cannot keep to the rule may play any."""
    if table.trick_size:
        allowed = cards & whole_suit(table.led_suit)
    elif table.rules.break_spades and not table.broken:
        allowed = cards & ~ALL_SPADES
    else:
        allowed = cards
    return allowed if allowed else cards


@helper
def legal_moves(table: Record, hand: Hand) -> tuple[int, int]:
    """Returns what the seat to act may do with this hand, as (first, bits): bit `n` allows move `first + n`.

    `first` is 0 when the moves are cards.
    """
    cards, _ = hand
    if table.phase == PLAYING:
        return 0, playable(table, cards)
    if table.phase == SCORED or table.phase == PASSING:
        return 0, cards if table.phase == PASSING else 0
    bids = open_bids(table, hand)
    if table.phase == BIDDING:
        return NIL, bids
    blind_bids = bids & ~ZERO_BID_BIT if table.rules.blind_numbers else bids & NIL_BIT
    return LOOK, 1 | (blind_bids << 1)  # Bit 0 is the look, and the blind bids follow it.


@helper
def moves_open(game: Record) -> tuple[int, int]:
    """Returns the `legal_moves` of the seat to act."""
    return legal_moves(game.table, hand_of(game, game.table.turn & SEAT_MASK))


@helper
def allows(first: int, bits: int, move: int) -> bool:
    """Whether a move is among those that `legal_moves` returned."""
    return first <= move < first + TOP_BIT and has(bits, move - first)


@helper
def random_move(table: Record, hand: Hand, stream: Record) -> int:
    """Returns a legal move, each as likely as any other."""
    first, bits = legal_moves(table, hand)
    return first + draw_member(stream, bits)


@helper
def beating(table: Record, card: int) -> int:
    """Returns the cards that would take the trick from `card`, if played after it."""
    trumps = ALL_SPADES if suit_of(card) != SPADES else 0
    twin = 1 << card if table.rules.last_twin_wins else 0
    return above(card) | trumps | twin


@helper
def winners(table: Record, cards: int) -> int:
    """Returns those of the cards that would be winning the trick so far."""
    return cards & beating(table, table.best_card) if table.trick_size else cards


@helper
def _note_play(table: Record, seat: int, card: int) -> None:
    """Takes the card out of the unplayed ones, and adds it to both histories of the hand."""
    table.live &= ~(1 << card) | table.live_twice  # A card stays live while its twin is unplayed.
    table.live_twice &= ~(1 << card)

    place = np.uint64(table.plays)
    table.play_card[place] = card
    table.play_seat[place] = seat
    table.plays += 1

    face = face_of(table.rules, card) & _FACE_MASK
    copy = 1 if table.played_at[face] > 0 else 0
    table.played_by[copy * MAX_PLAYERS + seat] |= 1 << face
    table.played_at[copy * FACES + face] = table.plays


@helper
def lay_card(table: Record, card: int) -> None:
    """Does the public side of playing a card: the trick, the turn, and the voids that it shows."""
    seat = table.turn & SEAT_MASK
    suit = suit_of(card)
    if table.trick_size == 0:
        table.led_suit = suit
        if suit == SPADES and table.rules.break_spades and not table.broken:
            table.voids[seat] |= SIDE_SUITS  # Only a hand of nothing but spades may lead one now.
    elif suit != table.led_suit:
        table.voids[seat] |= 1 << table.led_suit
    if table.trick_size == 0 or has(beating(table, table.best_card), card):
        table.best_card = card
        table.best_seat = seat
    table.broken |= suit == SPADES
    _note_play(table, seat, card)

    table.trick_size += 1
    table.turn = seat_after(table, seat, 1)
    if table.trick_size == table.rules.players:
        table.tricks[table.best_seat] += 1
        table.tricks_left -= 1
        table.trick_size = 0
        table.turn = table.leader = table.best_seat


@helper
def make_opening_move(game: Record, move: int) -> None:
    """Makes a look, a bid or a pass. A passed card is noted, but the hands are left as they are."""
    table = game.table
    seat = table.turn
    if move >= NIL:
        calls_made = 0
        while game.calls[calls_made]:
            calls_made += 1
        game.calls[calls_made] = move
        make_bid(table, move)
    else:
        game.gave[seat, table.passed[seat]] = move
        table.passed[seat] += 1
        call_next_passer(table)


@helper
def make_move(game: Record, move: int) -> None:
    """Makes a legal move. The last card scores the hand, and leaves it on the table until `next_hand`."""
    table = game.table
    seat = table.turn & SEAT_MASK
    is_card = move < NIL
    if is_card:
        hand = game.cards[seat], game.twins[seat]
        game.cards[seat], game.twins[seat] = minus(hand, (1 << move, 0))
    if table.phase != PLAYING:
        if is_card:
            give_card(game, partner_of(table, seat), move)
        make_opening_move(game, move)
        return
    lay_card(table, move)
    if table.tricks_left == 0:
        table.phase = SCORED
        score_hand(table)
