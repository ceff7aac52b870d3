"""The rules of a hand: dealing, bidding and playing. Nothing here checks its input."""

from spades_env.compiled.bits import ALL_SPADES, above, has, lowest, scratch, whole_suit
from spades_env.compiled.jit import helper
from spades_env.compiled.rng import draw, draw_below, draw_member
from spades_env.core.cards import CARDS, SPADES
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.scoring import at_a_limit, best_other_score, contract, score_hand, sole_leader
from spades_env.core.state import (
    ALWAYS,
    BEHIND,
    BIDDING,
    BLIND_CHOICE,
    NIL,
    NO_BID,
    NOBODY,
    PLAYING,
    SCORED,
    Hand,
    Record,
)

SIDE_SUITS = 0b0111


@helper
def seat_after(table: Record, seat: int, steps: int) -> int:
    """The seat `steps` places to the left, for up to one round of the table."""
    seat += steps
    return seat - table.rules.players if seat >= table.rules.players else seat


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
    pack = scratch(104)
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
def _may_bid_blind(table: Record, team: int) -> bool:
    rules = table.rules
    behind = best_other_score(table, team) - table.scores[team] >= rules.blind_deficit
    allowed = rules.blind == ALWAYS or (rules.blind == BEHIND and behind)
    return bool(allowed and (rules.nil or rules.blind_numbers))


@helper
def call_next_bidder(table: Record) -> None:
    """Gives the turn to whoever bids or chooses next, or to the leader once all have bid."""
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
def open_hand(table: Record) -> None:
    """Clears the table for a new hand under the present dealer and scores."""
    rules = table.rules
    table.live = rules.deck
    table.live_twice = rules.deck if rules.decks == 2 else 0
    table.plays = table.trick_size = table.led_suit = table.best_card = table.best_seat = 0
    table.tricks_left = rules.tricks
    table.broken = False
    for index in range(2 * MAX_PLAYERS):
        table.played_by[index] = 0
    for index in range(2 * CARDS):
        table.played_at[index] = 0
    table.winner = NOBODY
    table.leader = seat_after(table, table.dealer, rules.opener_step)
    for seat in range(rules.players):
        table.bid[seat] = NO_BID
        table.blind[seat] = False
        table.tricks[seat] = table.voids[seat] = 0
        table.seen[seat] = not _may_bid_blind(table, seat % rules.teams)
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
def rewind(game: Record) -> None:
    """Returns the played cards to their hands, and takes back the hand's bids and any score for it."""
    table = game.table
    if table.phase == SCORED:
        table.hands_played -= 1
        for team in range(table.rules.teams):
            table.scores[team] -= table.points[team]
            table.bags[team] = (table.bags[team] - table.new_bags[team]) % table.rules.bag_limit
    for index in range(table.plays):
        give_card(game, table.play_seat[index], table.play_card[index])
    open_hand(table)


@helper
def highest_bid(table: Record) -> int:
    """The largest number that the seat to act may bid."""
    rules = table.rules
    if not rules.cap_contract:
        return int(rules.tricks)
    team = table.turn % rules.teams
    room = rules.tricks - contract(table, team)
    for seat in range(team, rules.players, rules.teams):
        if seat != table.turn and table.bid[seat] == NO_BID and not rules.nil:
            room -= 1
    return int(room)


@helper
def playable(table: Record, cards: int) -> int:
    if table.trick_size:
        allowed = cards & whole_suit(table.led_suit)
    else:
        allowed = cards & ~ALL_SPADES if table.rules.break_spades and not table.broken else cards
    return allowed if allowed else cards


@helper
def legal_actions(table: Record, cards: int) -> tuple[int, int]:
    """What the seat to act may do with these cards, as (first, bits): bit `n` allows action `first + n`."""
    if table.phase == PLAYING:
        return 0, playable(table, cards)
    if table.phase == SCORED:
        return 0, 0
    nil = 1 if table.rules.nil else 0
    numbers = (2 << highest_bid(table)) - 2
    if table.phase == BIDDING:
        return NIL, nil | numbers
    return int(table.rules.look), 1 | (nil | (numbers if table.rules.blind_numbers else 0)) << 1


@helper
def allows(first: int, bits: int, action: int) -> bool:
    return first <= action < first + 63 and has(bits, action - first)


@helper
def is_legal(game: Record, action: int) -> bool:
    first, bits = legal_actions(game.table, game.cards[game.table.turn])
    return allows(first, bits, action)


@helper
def random_action(table: Record, cards: int, stream: Record) -> int:
    first, bits = legal_actions(table, cards)
    return first + draw_member(stream, bits)


@helper
def beating(table: Record, card: int) -> int:
    """The cards that would take the trick from `card`, if played after it."""
    trumps = ALL_SPADES if card // 13 != SPADES else 0
    twin = 1 << card if table.rules.last_twin_wins else 0
    return above(card) | trumps | twin


@helper
def _make_bid(table: Record, action: int) -> None:
    seat = table.turn
    table.seen[seat] = True
    if action != table.rules.look:
        table.blind[seat] = action > table.rules.look
        table.bid[seat] = action - (table.rules.look + 1 if table.blind[seat] else NIL)
    call_next_bidder(table)


@helper
def lay_card(table: Record, card: int) -> None:
    """The public side of playing a card: the trick, the turn, and what it shows about the player."""
    seat = table.turn
    suit = card // 13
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
    table.play_card[table.plays] = card
    table.play_seat[table.plays] = seat
    table.plays += 1
    copy = table.played_at[card] > 0
    table.played_by[copy * MAX_PLAYERS + seat] |= 1 << card
    table.played_at[copy * CARDS + card] = table.plays
    table.trick_size += 1
    table.turn = seat_after(table, seat, 1)
    if table.trick_size == table.rules.players:
        table.tricks[table.best_seat] += 1
        table.tricks_left -= 1
        table.trick_size = 0
        table.turn = table.leader = table.best_seat


@helper
def apply_action(game: Record, action: int) -> None:
    """Makes a legal move. The last card scores the hand, and leaves it on the table until `next_hand`."""
    table = game.table
    if action >= NIL:
        _make_bid(table, action)
        return
    seat = table.turn
    game.cards[seat] &= ~(1 << action) | game.twins[seat]
    game.twins[seat] &= ~(1 << action)
    lay_card(table, action)
    if table.tricks_left == 0:
        table.phase = SCORED
        score_hand(table)
