"""What each bid and card of another seat may say about the cards that it still holds. For one deck.

A *clue* is one card that a seat played, or one suit of the hand that it bid on. It has truths, which a network reads,
and sets of cards that bear on it, such as the lower ones that would also have won. The network says how much likelier
each card of a set has become in that hand, and how much likelier it is that the hand has some of the set at all.
Trained networks depend on this layout, so a changed one gets a new name.
"""

import numpy as np

from spades_agents.scripted.evaluation import evaluate
from spades_agents.scripted.tactics import is_partner, nil_bidder, own_need, own_team, seats_behind, yet_to_play
from spades_env.core.bidding import bids_count_spades, partner_of, seat_after
from spades_env.core.card_sets import ALL_SPADES, above, below, suit_of, whole_suit
from spades_env.core.cards import SPADES, SUIT_COUNT
from spades_env.core.engine import hand_of, lay_card, take_back_cards, winners
from spades_env.core.hidden import played_by, unseen_cards
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.scoring import best_other_score, bid_nil, contract, on_nil, team_of, tricks_needed
from spades_env.core.state import GAME, NO_BID, NOBODY, SUICIDE
from spades_env.jit.bits import count, has, highest
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.vectors import bit_writer

SETS, COUNTED = 14, 6
"""The sets of a clue. Each of the first few also counts as a whole, once the hand has `least` of its cards."""
OUTPUTS = SETS + COUNTED
CLUE = np.dtype([("sets", "i8", SETS), ("least", "i4", COUNTED), ("seat", "i4"), ("position", "i4")], align=True)
_OF_A_CARD, _OF_A_SUIT, _OF_EITHER = 56, 32, 48
INPUTS = _OF_A_CARD + _OF_A_SUIT + _OF_EITHER
_write_card, _write_suit, _write_either = map(bit_writer, (_OF_A_CARD, _OF_A_SUIT, _OF_EITHER))


@helper
def _as_bits(truths: tuple[bool, ...]) -> int:
    bits = 0
    for truth in truths:
        bits = bits << 1 | truth
    return bits


@helper
def _steps(number: int, steps: tuple[int, ...]) -> int:
    """A bit for each step that the number has reached."""
    bits = 0
    for step in steps:
        bits = bits << 1 | (number >= step)
    return bits


@helper
def _top(cards: int, many: int) -> int:
    rest = cards
    for _ in range(many):
        rest &= ~(1 << highest(rest | 1))
    return cards & ~rest


@helper
def _foot(cards: int, many: int) -> int:
    rest = cards
    for _ in range(many):
        rest &= rest - 1
    return cards & ~rest


@helper
def _card_sets(table: Record, card: int, clue: Record) -> None:
    """`table` is as it stood before the card."""
    live, taking, suit = table.live, winners(table, table.live), suit_of(card)
    lower, higher, trumps = live & below(card), live & above(card), live & ALL_SPADES & ~whole_suit(suit)
    masters = honours = low = 0
    for other in range(SPADES):
        cards = live & whole_suit(other) & ~whole_suit(suit)
        masters, honours, low = masters | _top(cards, 1), honours | _top(cards, 3), low | _foot(cards, 3)
    sets = (
        *(lower & taking, lower & ~taking, higher & ~taking, higher & taking, trumps & taking, lower | higher),
        *(_foot(higher, 1), _top(lower, 1), _top(higher, 1), _top(higher, 3), _top(trumps, 1)),
        *(masters, honours & ~masters, low),
    )
    for index in range(SETS):
        clue.sets[index] = sets[index]
    for index in range(COUNTED):
        clue.least[index] = 1


@helper
def _card_truths(table: Record, card: int) -> int:
    seat, suit, follows, live = table.turn, suit_of(card), table.trick_size > 0, table.live
    led, left, need = table.led_suit if follows else suit, seat_after(table, seat, 1), own_need(table)
    ours, theirs = nil_bidder(table, True), nil_bidder(table, False)
    their_need = tricks_needed(table, team_of(table.rules, left))
    ahead, right = table.best_seat if follows else seat, seat_after(table, seat, table.rules.players - 1)
    bits = _as_bits((not follows, table.trick_size == 1, seats_behind(table) == 1, seats_behind(table) == 0))
    bits = bits << 4 | _as_bits((suit != led, suit == SPADES, winners(table, 1 << card) != 0, table.broken))
    ruffed, master = follows and suit_of(table.best_card) != led, follows and live & above(table.best_card) == 0
    bits = bits << 3 | _as_bits((is_partner(table, ahead), ruffed, master))
    bits = bits << 2 | _as_bits((on_nil(table, seat), table.tricks[seat] >= table.bid[seat]))
    for nil in (ours, theirs):
        bits = bits << 3 | _as_bits((nil != NOBODY, nil == ahead, nil != NOBODY and yet_to_play(table, nil)))
    for other in (left, partner_of(table, seat), right):
        bits = bits << 1 | has(table.voids[other], led)
    bag_room = table.rules.bag_limit - table.bags[own_team(table)] + min(need, 0)
    bits = bits << 2 | _as_bits((bag_room <= 2, table.rules.bag_penalty == 0))
    bits = bits << 5 | _steps(count(live & above(card)), (1, 2, 3, 5, 8))
    bits = bits << 4 | _steps(count(live & below(card)), (1, 2, 4, 7))
    bits = bits << 5 | _steps(need, (0, 1, 2, 3, 5))
    bits = bits << 4 | _steps(their_need, (1, 2, 3, 5))
    bits = bits << 5 | _steps(table.tricks_left - max(need, 0) - max(their_need, 0), (0, 1, 2, 3, 5))
    bits = bits << 5 | _steps(table.tricks_left, (4, 6, 8, 10, 12))
    return bits << 4 | _steps(count(live & whole_suit(suit)), (0, 4, 7, 10))


@helper
def _suit_sets(table: Record, suit: int, clue: Record) -> None:
    dealt, live = table.rules.deck & whole_suit(suit), table.live & whole_suit(suit)
    for index in range(COUNTED - 1):
        clue.sets[index], clue.least[index] = dealt, index + 1
    clue.sets[COUNTED - 1], clue.least[COUNTED - 1] = _top(dealt, 3), 1
    sets = (
        *(_top(dealt, 1), _top(dealt, 2), _top(dealt, 4), _top(dealt, 6)),
        *(_foot(dealt, 2), _foot(dealt, 5), _top(live, 1), _foot(live, 1)),
    )
    for index in range(COUNTED, SETS):
        clue.sets[index] = sets[index - COUNTED]


@helper
def _suit_truths(table: Record, seat: int, suit: int, shown: int) -> int:
    rules, team = table.rules, team_of(table.rules, seat)
    place = seat_after(table, seat, rules.players - seat_after(table, table.dealer, rules.opener_step))
    bits = _as_bits((suit == SPADES, table.bid[seat] != NO_BID, bid_nil(table, partner_of(table, seat))))
    bits = bits << 3 | _steps(place, (1, 2, 3))
    bits = bits << 5 | _steps(count(shown & whole_suit(suit)), (1, 2, 3, 4, 5))
    bits = bits << 4 | _steps(count(shown & ALL_SPADES), (1, 2, 3, 4))
    bits = bits << 7 | _steps(
        int(2 * (table.bid[seat] - evaluate(rules, (shown, 0))) + 20), (18, 19, 20, 21, 22, 24, 26)
    )
    bits = bits << 4 | _steps(contract(table, team) + contract(table, team_of(rules, seat + 1)), (9, 11, 12, 13))
    bits = bits << 3 | _steps(table.scores[team] - best_other_score(table, team), (-150, -50, 100))
    return bits << 3 | _steps(count(table.live & whole_suit(suit)), (0, 3, 6))


@helper
def _finish(table: Record, position: int, seat: int, shown: int, unseen: int, clue: Record, inputs: np.ndarray) -> None:
    """Adds what every clue has. The cards that the seat has since `shown` become truths, and leave the sets."""
    bits, rules = 0, table.rules
    for suit in range(SUIT_COUNT):
        unseen &= ~whole_suit(suit) if has(table.voids[seat], suit) else -1
    for index in range(SETS):
        bits = bits << 2 | _steps(count(clue.sets[index] & shown), (1, 2))
        clue.sets[index] &= unseen
    best = max(table.scores[team_of(rules, seat)], best_other_score(table, team_of(rules, seat)))
    may_end = best + 100 >= rules.target or 0 < rules.hand_limit <= table.hands_played + 1
    bits = bits << 3 | _as_bits((is_partner(table, seat), bid_nil(table, seat), table.blind[seat] != 0))
    bits = bits << 3 | _as_bits((table.passed[seat] > 0, bids_count_spades(rules), rules.promoted > 0))
    bits = bits << 3 | _as_bits((rules.bidding == SUICIDE, rules.nil, may_end))
    bits = bits << 6 | _steps(table.bid[seat], (1, 2, 3, 4, 5, 6))
    _write_either(inputs, _OF_A_CARD + _OF_A_SUIT, bits << 5 | _steps(table.tricks_left, (3, 5, 7, 9, 11)))
    clue.position, clue.seat = position, seat


@kernel
def _write_clues(games: np.ndarray, spare: np.ndarray, clues: np.ndarray, inputs: np.ndarray) -> int:
    size = 0
    for row in range(len(games)):
        spare[0] = games[row]
        table, then = games[row].table, spare[0].table
        unseen = unseen_cards(table, hand_of(games[row], table.turn))[0]
        for step in range(1, table.rules.players):
            seat = seat_after(table, table.turn, step)
            shown = played_by(table, seat)[0]
            for suit in range(SUIT_COUNT):
                _suit_sets(table, suit, clues[size])
                _write_card(inputs[size], 0, 0)
                _write_suit(inputs[size], _OF_A_CARD, _suit_truths(table, seat, suit, shown))
                _finish(table, row, seat, shown, unseen, clues[size], inputs[size])
                size += 1
        take_back_cards(then)
        for play in range(table.plays):
            card, seat = table.play_card[play], table.play_seat[play]
            if seat != table.turn:
                _card_sets(then, card, clues[size])
                _write_card(inputs[size], 0, _card_truths(then, card))
                _write_suit(inputs[size], _OF_A_CARD, 0)
                _finish(table, row, seat, played_by(table, seat)[0], unseen, clues[size], inputs[size])
                size += 1
            lay_card(then, card)
    return size


def find_clues(games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those that the seat to act has in each game, and a network's inputs for them."""
    most = int(games["table"]["plays"].sum()) + len(games) * SUIT_COUNT * (MAX_PLAYERS - 1)
    clues, inputs = np.empty(most, CLUE), np.empty((most, INPUTS), np.float32)
    size = _write_clues(games, np.empty(1, GAME), clues, inputs)
    return clues[:size], inputs[:size]
