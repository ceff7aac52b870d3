"""The rules of a hand: dealing, playing, and which moves are legal. Nothing here checks its input."""

import numpy as np

from spades_env.core.bidding import (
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
from spades_env.core.moves import LOOK, NIL, ZERO_BID, face_of
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.scoring import at_a_limit, score_hand, sole_leader
from spades_env.core.state import BIDDING, NO_BID, NOBODY, PASSING, PLAYING, SCORED, Hand
from spades_env.jit.bits import has, lowest, scratch
from spades_env.jit.compiler import Record, helper
from spades_env.jit.rng import draw, draw_below, draw_member

SIDE_SUITS = (1 << SPADES) - 1


@helper
def hand_of(game: Record, seat: int) -> Hand:
    """The cards that the seat can see: none before a blind choice."""
    return (game.cards[seat], game.twins[seat]) if game.table.seen[seat] else (0, 0)


@helper
def give_card(game: Record, seat: int, card: int) -> None:
    game.twins[seat] |= game.cards[seat] & 1 << card
    game.cards[seat] |= 1 << card


@helper
def deal(game: Record) -> None:
    rules = game.table.rules
    for index in range(len(game.calls)):
        game.calls[index] = 0
    pack = scratch(MAX_PACK)
    size = 0
    for _ in range(rules.decks):
        cards = rules.deck
        while cards:
            pack[size] = lowest(cards)
            cards &= cards - 1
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
    drawn = draw_below(game.deals, table.rules.players)
    table.dealer = drawn if dealer == NOBODY else dealer
    deal(game)
    open_hand(table)


@helper
def next_hand(game: Record) -> None:
    game.table.dealer = seat_after(game.table, game.table.dealer, 1)
    deal(game)
    open_hand(game.table)


@helper
def playable(table: Record, cards: int) -> int:
    if table.trick_size:
        allowed = cards & whole_suit(table.led_suit)
    else:
        allowed = cards & ~ALL_SPADES if table.rules.break_spades and not table.broken else cards
    return allowed if allowed else cards


@helper
def legal_moves(table: Record, hand: Hand) -> tuple[int, int]:
    """What the seat to act may do with this hand, as (first, bits): bit `n` allows move `first + n`."""
    if table.phase == PLAYING:
        return 0, playable(table, hand[0])
    if table.phase == SCORED or table.phase == PASSING:
        return 0, hand[0] if table.phase == PASSING else 0
    bids = open_bids(table, hand)
    if table.phase == BIDDING:
        return NIL, bids
    return LOOK, 1 | (bids & ~(1 << ZERO_BID - NIL) if table.rules.blind_numbers else bids & 1) << 1


@helper
def moves_open(game: Record) -> tuple[int, int]:
    return legal_moves(game.table, hand_of(game, game.table.turn & 7))


@helper
def allows(first: int, bits: int, move: int) -> bool:
    return first <= move < first + 63 and has(bits, move - first)


@helper
def random_move(table: Record, hand: Hand, stream: Record) -> int:
    first, bits = legal_moves(table, hand)
    return first + draw_member(stream, bits)


@helper
def beating(table: Record, card: int) -> int:
    """The cards that would take the trick from `card`, if played after it."""
    trumps = ALL_SPADES if suit_of(card) != SPADES else 0
    twin = 1 << card if table.rules.last_twin_wins else 0
    return above(card) | trumps | twin


@helper
def winners(table: Record, cards: int) -> int:
    """Those of the cards that would be winning the trick so far."""
    return cards & beating(table, table.best_card) if table.trick_size else cards


@helper
def lay_card(table: Record, card: int) -> None:
    """The public side of playing a card: the trick, the turn, and what it shows about the player."""
    seat, plays = table.turn & 7, np.uint64(table.plays)
    suit = suit_of(card)
    if table.trick_size == 0:
        table.led_suit = suit
        if suit == SPADES and table.rules.break_spades and not table.broken:
            table.voids[seat] |= SIDE_SUITS
    elif suit != table.led_suit:
        table.voids[seat] |= 1 << table.led_suit
    if table.trick_size == 0 or has(beating(table, table.best_card), card):
        table.best_card = card
        table.best_seat = seat
    table.broken |= suit == SPADES
    table.live &= ~(1 << card) | table.live_twice
    table.live_twice &= ~(1 << card)
    table.play_card[plays] = card
    table.play_seat[plays] = seat
    table.plays += 1
    face = face_of(table.rules, card) & 63
    copy = table.played_at[face] > 0
    table.played_by[copy * MAX_PLAYERS + seat] |= 1 << face
    table.played_at[copy * FACES + face] = table.plays
    table.trick_size += 1
    table.turn = seat_after(table, seat, 1)
    if table.trick_size == table.rules.players:
        table.tricks[table.best_seat] += 1
        table.tricks_left -= 1
        table.trick_size = 0
        table.turn = table.leader = table.best_seat


@helper
def open_with(game: Record, move: int) -> None:
    """A look, a bid or a pass, less the handing over of a card."""
    table, seat = game.table, game.table.turn
    if move >= NIL:
        made = 0
        while game.calls[made]:
            made += 1
        game.calls[made] = move
        make_bid(table, move)
    else:
        game.gave[seat, table.passed[seat]] = move
        table.passed[seat] += 1
        call_next_passer(table)


@helper
def make_move(game: Record, move: int) -> None:
    """Makes a legal move. The last card scores the hand, and leaves it on the table until `next_hand`."""
    table, seat = game.table, game.table.turn & 7
    if move < NIL:
        game.cards[seat], game.twins[seat] = minus((game.cards[seat], game.twins[seat]), (1 << move, 0))
    if table.phase != PLAYING:
        if move < NIL:
            give_card(game, partner_of(table, seat), move)
        open_with(game, move)
        return
    lay_card(table, move)
    if table.tricks_left == 0:
        table.phase = SCORED
        score_hand(table)
