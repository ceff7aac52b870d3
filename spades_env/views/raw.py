"""The raw view: all that a seat knows about the hand, card by card.

Seats and teams count from the observer's, and a seat's number in that order is its *place*. The parts are:

| part | columns | holds |
|---|---|---|
| hand | 52 | the copies held of each face |
| trick | 52 | the cards of the unfinished trick |
| played_by | 52 for each deck and seat | the cards that the seat has played |
| play_order | 52 for each deck | when each card was played, from 1, over the number of cards dealt |
| seats | 13 for each seat | SEAT_FIELDS. The bid and the tricks are over the tricks in a hand |
| scores | 1 for each team | the score, over SCORE_SCALE |
| bags | 1 for each team | the bags, over `bag_limit` |
| status | 5 | STATUS_FIELDS |
| jokers | 2 for each *row* of 52 above | the same as that row, for the two jokers |
| passing | 1, and 1 for each seat | whether cards are being passed; how many the seat has passed, over MAX_PASS |
| gave, received | 52 each, or 54 with jokers | the cards that the observer, and its partner, have passed |
| hands_left | 1 | the hands still to be scored, over `hand_limit` |

The parts from `jokers` on are there only under rules that need them.
"""

import functools
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spades_env.core.bidding import SEAT_MASK, partner_of, seat_after, wrapped
from spades_env.core.card_sets import PLAIN_CARDS
from spades_env.core.cards import CARD_NAMES, CARDS, FACE_NAMES, FACES, JOKERS
from spades_env.core.engine import hand_of, moves_open
from spades_env.core.hidden import MOVER, passed_by
from spades_env.core.moves import action_of, face_of, faces_of
from spades_env.core.rules import MAX_PASS, MAX_PLAYERS, Rules
from spades_env.core.scoring import bid_nil
from spades_env.core.state import NO_BID, NOBODY, PASSING, SCORED, Hand
from spades_env.errors import instance
from spades_env.jit.bits import has, lowest, without_lowest
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.vectors import bit_writer

SCORE_SCALE = 500
SCORE_BOUND = 1e9
"""The bound that the observation space gives for a scaled score."""

HAND_ROW, TRICK_ROW, PLAYED_ROWS = range(3)
SEAT_FIELDS = (
    *("to_act", "dealer", "leader", "seen", "has_bid", "nil", "blind", "bid", "tricks"),
    *("void_clubs", "void_diamonds", "void_hearts", "void_spades"),
)
TO_ACT, DEALER, LEADER, SEEN, HAS_BID, BID_NIL, BID_BLIND, BID, TRICKS, VOIDS = range(10)
SEAT_SIZE = len(SEAT_FIELDS)
STATUS_FIELDS = ("blind_choice", "bidding", "playing", "spades_broken", "tiebreak")
BROKEN = STATUS_FIELDS.index("spades_broken")
TIEBREAK = STATUS_FIELDS.index("tiebreak")
STATUS_SIZE = len(STATUS_FIELDS)
JOKER_COLUMNS = len(JOKERS)

# Each is called as `write(out, start, bits)`, and sets that many columns to 0 or 1.
_write_cards = bit_writer(CARDS)
_write_seat = bit_writer(SEAT_SIZE)
_write_status = bit_writer(STATUS_SIZE)
_write_jokers = bit_writer(JOKER_COLUMNS)


class Offsets(NamedTuple):
    """The column at which each part starts, and the size of the whole. A part that the rules lack is empty."""

    hand: int
    trick: int
    played_by: int
    play_order: int
    seats: int
    scores: int
    bags: int
    status: int
    jokers: int
    passing: int
    gave: int
    received: int
    hands_left: int
    size: int


@helper
def face_count(rules: Record) -> int:
    """Returns how many faces a seat's cards are told by: 52, or 54 with jokers."""
    return FACES if rules.jokers else CARDS


@helper
def order_row(rules: Record) -> int:
    """Returns the first row of `play_order`."""
    return int(PLAYED_ROWS + rules.decks * rules.players)


@helper
def offsets(rules: Record) -> Offsets:
    """Returns where each part starts. It takes a `Rules` from Python, or the packed rules from compiled code."""
    rows = order_row(rules) + rules.decks
    has_passing = rules.nil_pass + rules.blind_nil_pass > 0
    passed_card_columns = face_count(rules) if has_passing else 0

    seats = rows * CARDS
    scores = seats + rules.players * SEAT_SIZE
    bags = scores + rules.teams
    status = bags + rules.teams
    jokers = status + STATUS_SIZE
    passing = jokers + (rows * JOKER_COLUMNS if rules.jokers else 0)
    given = passing + (1 + rules.players if has_passing else 0)
    received = given + passed_card_columns
    hands_left = received + passed_card_columns
    return Offsets(
        hand=HAND_ROW * CARDS,
        trick=TRICK_ROW * CARDS,
        played_by=PLAYED_ROWS * CARDS,
        play_order=order_row(rules) * CARDS,
        seats=seats,
        scores=scores,
        bags=bags,
        status=status,
        jokers=jokers,
        passing=passing,
        gave=given,
        received=received,
        hands_left=hands_left,
        size=hands_left + (1 if rules.hand_limit > 0 else 0),
    )


@helper
def _card_column(jokers_start: int, row: int, face: int) -> int:
    if face < CARDS:
        return row * CARDS + face
    return jokers_start + row * JOKER_COLUMNS + face - CARDS


@helper
def column_of(at: Offsets, row: int, face: int) -> int:
    """Returns the column of a face in one of the rows of cards. A joker's lies apart from the rest of its row."""
    return _card_column(at.jokers, row, face)


def layout(rules: Rules) -> dict[str, slice]:
    """Says where each part lies in the raw observation.

    Args:
        rules: The rules of the game, on which the sizes of the parts depend.

    Returns:
        A slice for each part that these rules have, by name and in order.
    """
    starts = offsets(instance("rules", rules, Rules))
    parts = {}
    for name, (start, stop) in zip(Offsets._fields, pairwise(starts), strict=False):
        if start < stop:
            parts[name] = slice(start, stop)
    return parts


@functools.lru_cache(maxsize=64)
def observation_size(rules: Rules) -> int:
    """Returns how many numbers an observation has."""
    return offsets(rules).size


def state_size(rules: Rules) -> int:
    """Returns how many numbers a whole state has: an observation, and then every seat's cards."""
    return observation_size(rules) + rules.players * face_count(rules)


def feature_names(rules: Rules) -> tuple[str, ...]:
    """Returns a name for each column, such as `hand[QS]`. The columns of a part that has no labels are numbered."""
    labels: dict[str, Sequence[str]] = {
        "hand": CARD_NAMES,
        "trick": CARD_NAMES,
        "seats": [f"{seat},{field}" for seat in range(rules.players) for field in SEAT_FIELDS],
        "status": STATUS_FIELDS,
        "gave": FACE_NAMES,
        "received": FACE_NAMES,
    }
    names = []
    for part, columns in layout(rules).items():
        for index in range(columns.stop - columns.start):
            label = labels[part][index] if part in labels else index
            names.append(f"{part}[{label}]")
    return tuple(names)


def bounds(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """Returns the lowest and the highest value of each column."""
    at = offsets(rules)
    low = np.zeros(at.size, np.float32)
    high = np.ones(at.size, np.float32)
    # The hand, the trick and the passed cards count copies.
    high[at.hand : at.played_by] = rules.decks
    high[at.gave : at.hands_left] = rules.decks
    if rules.jokers:
        high[at.jokers : at.jokers + PLAYED_ROWS * JOKER_COLUMNS] = rules.decks
    low[at.scores : at.bags] = -SCORE_BOUND
    high[at.scores : at.bags] = SCORE_BOUND
    return low, high


@helper
def _put(out: np.ndarray, column: int, value: float | np.float32) -> None:
    """Sets one column. An unsigned index spares the check for a negative one."""
    out[np.uint64(column)] = value


@helper
def _faces_played(table: Record, copy: int, seat: int) -> int:
    """The faces of which the seat played the first copy, or the second."""
    return int(table.played_by[np.uint64(copy * MAX_PLAYERS + seat)])


@helper
def _write_plays(table: Record, observer: int, players: int, decks: int, out: np.ndarray) -> None:
    """Writes `played_by` and `play_order`."""
    for copy in range(decks):
        for place in range(players):
            row = PLAYED_ROWS + copy * players + place
            _write_cards(out, row * CARDS, _faces_played(table, copy, wrapped(observer + place, players)))
        order_start = (PLAYED_ROWS + decks * players + copy) * CARDS
        cards_dealt = np.float32(players * table.rules.tricks)
        for face in range(CARDS):
            played_at = np.float32(table.played_at[np.uint64(copy * FACES + face)])
            _put(out, order_start + face, played_at / cards_dealt)


@helper
def _write_seats(table: Record, observer: int, players: int, seats_start: int, out: np.ndarray) -> None:
    tricks_in_hand = np.float32(table.rules.tricks)
    turn = table.turn if table.phase != SCORED else NOBODY
    dealer = table.dealer
    leader = table.leader
    for place in range(players):
        seat = wrapped(observer + place, players)
        start = seats_start + SEAT_SIZE * place
        bid = table.bid[seat]
        tricks_taken = table.tricks[seat]
        flags = (seat == turn) << TO_ACT
        flags |= (seat == dealer) << DEALER
        flags |= (seat == leader) << LEADER
        flags |= table.seen[seat] << SEEN
        flags |= (bid != NO_BID) << HAS_BID
        flags |= bid_nil(table, seat) << BID_NIL
        flags |= table.blind[seat] << BID_BLIND
        flags |= table.voids[seat] << VOIDS
        _write_seat(out, start, flags)
        _put(out, start + BID, np.float32(max(bid, 0)) / tricks_in_hand)
        _put(out, start + TRICKS, np.float32(tricks_taken) / tricks_in_hand)


@helper
def _copies(hand: Hand, face: int) -> int:
    faces, twins = hand
    return has(faces, face) + has(twins, face)


@helper
def _write_row(hand_by_face: Hand, start: int, out: np.ndarray) -> None:
    """Writes the copies of each of the 52 faces."""
    faces, twins = hand_by_face
    _write_cards(out, start, faces)
    twins &= PLAIN_CARDS
    while twins:
        _put(out, start + lowest(twins), 2.0)
        twins = without_lowest(twins)


@helper
def _write_all_faces(rules: Record, hand: Hand, start: int, out: np.ndarray) -> None:
    """Writes the copies of each of the 52 faces, and straight after them those of any jokers."""
    cards, twins = hand
    hand_by_face = faces_of(rules, cards), faces_of(rules, twins)
    _write_row(hand_by_face, start, out)
    for joker in range(CARDS, face_count(rules)):
        _put(out, start + joker, _copies(hand_by_face, joker))


@helper
def _write_joker_columns(
    table: Record, hand_by_face: Hand, observer: int, players: int, decks: int, start: int, out: np.ndarray
) -> None:
    """Writes the part `jokers`. It leaves the trick's columns at 0, for the caller to add to."""
    cards_dealt = np.float32(players * table.rules.tricks)
    _write_jokers(out, start + TRICK_ROW * JOKER_COLUMNS, 0)
    for copy in range(decks):
        for place in range(players):
            row = PLAYED_ROWS + copy * players + place
            jokers_played = _faces_played(table, copy, wrapped(observer + place, players)) >> CARDS
            _write_jokers(out, start + row * JOKER_COLUMNS, jokers_played)
        order_start = start + (PLAYED_ROWS + decks * players + copy) * JOKER_COLUMNS
        for joker in range(JOKER_COLUMNS):
            played_at = np.float32(table.played_at[copy * FACES + CARDS + joker])
            _put(out, order_start + joker, played_at / cards_dealt)
    for joker in range(JOKER_COLUMNS):
        _put(out, start + HAND_ROW * JOKER_COLUMNS + joker, _copies(hand_by_face, CARDS + joker))


@helper
def _write_house_parts(game: Record, observer: int, out: np.ndarray) -> None:
    """Writes the parts from `passing` on."""
    table = game.table
    rules = table.rules
    at = offsets(rules)
    has_passing = at.passing < at.gave
    if has_passing:
        _put(out, at.passing, table.phase == PASSING)
        for place in range(rules.players):
            _put(out, at.passing + 1 + place, table.passed[seat_after(table, observer, place)] / MAX_PASS)
        for start, giver in ((at.gave, observer), (at.received, partner_of(table, observer))):
            _write_all_faces(rules, passed_by(game, giver), start, out)
    if rules.hand_limit:
        hands_left = max(rules.hand_limit - table.hands_played, 0)
        _put(out, at.hands_left, hands_left / rules.hand_limit)


@helper
def _write_common_parts(game: Record, observer: int, players: int, teams: int, decks: int, out: np.ndarray) -> None:
    """Writes the parts up to `jokers`. Their starts are worked out here, so that constant sizes make them constants."""
    table = game.table
    rules = table.rules
    seats_start = (PLAYED_ROWS + decks * (players + 1)) * CARDS
    scores_start = seats_start + players * SEAT_SIZE
    bags_start = scores_start + teams
    status_start = bags_start + teams
    jokers_start = status_start + STATUS_SIZE

    faces, twins = hand_of(game, observer)
    if rules.promoted:  # Otherwise each card's number is its face already.
        faces = faces_of(rules, faces)
        twins = faces_of(rules, twins) if decks > 1 else 0
    if rules.jokers:
        _write_joker_columns(table, (faces, twins), observer, players, decks, jokers_start, out)
    _write_row((faces, twins), HAND_ROW * CARDS, out)

    _write_cards(out, TRICK_ROW * CARDS, 0)
    for play in range(table.plays - table.trick_size, table.plays):
        face = face_of(rules, table.play_card[np.uint64(play)])
        out[np.uint64(_card_column(jokers_start, TRICK_ROW, face))] += 1

    _write_plays(table, observer, players, decks, out)
    _write_seats(table, observer, players, seats_start, out)
    for place in range(teams):
        team = np.uint64(observer + place) % np.uint64(teams)
        _put(out, scores_start + place, table.scores[team] * (1 / SCORE_SCALE))
        _put(out, bags_start + place, table.bags[team] / rules.bag_limit)

    status = (table.phase < SCORED) << table.phase  # The phases before SCORED are the first three STATUS_FIELDS.
    status |= table.broken << BROKEN
    status |= table.tiebreak << TIEBREAK
    _write_status(out, status_start, status)


@helper
def write_observation(game: Record, observer: int, out: np.ndarray) -> None:
    """Sets every number of the observation."""
    rules = game.table.rules
    if rules.players == 4 and rules.teams == 2 and rules.decks == 1:
        # With constants for the usual sizes, the compiler unrolls the loops.
        _write_common_parts(game, observer & SEAT_MASK, 4, 2, 1, out)
    else:
        _write_common_parts(game, observer & SEAT_MASK, rules.players, rules.teams, rules.decks, out)
    if rules.nil_pass | rules.blind_nil_pass | rules.hand_limit:
        _write_house_parts(game, observer, out)


@helper
def write_mask(game: Record, seat: int, mask: np.ndarray) -> tuple[int, int]:
    """Writes the seat's action mask, which is empty out of turn. Returns the same moves as `legal_moves` has them."""
    first, legal = moves_open(game) if seat == game.table.turn else (0, 0)
    for action in range(len(mask)):
        mask[action] = 0
    unwritten = legal
    while unwritten:
        move = first + lowest(unwritten)
        mask[np.uint64(action_of(game.table.rules, move))] = 1
        unwritten = without_lowest(unwritten)
    return first, legal


@kernel
def observe_games(games: np.ndarray, seat: int, out: np.ndarray, masks: np.ndarray) -> None:
    """Writes each game's observation and mask for a seat, or for the MOVER.

    `out` and `masks` are flat, so that one game and many share one compilation.
    """
    size = len(out) // max(len(games), 1)
    actions = len(masks) // max(len(games), 1)
    for row in range(len(games)):
        game = games[row]
        observer = game.table.turn if seat == MOVER else seat
        write_observation(game, observer, out[row * size : (row + 1) * size])
        write_mask(game, observer, masks[row * actions : (row + 1) * actions])


@kernel
def write_hands(games: np.ndarray, first_seats: np.ndarray, out: np.ndarray) -> None:
    """Writes as many seats' cards as fit a row of `out`, going round from each game's first seat."""
    for row in range(len(games)):
        game = games[row]
        faces = face_count(game.table.rules)
        for place in range(out.shape[1] // faces):
            seat = seat_after(game.table, first_seats[row], place)
            hand = game.cards[seat], game.twins[seat]
            _write_all_faces(game.table.rules, hand, place * faces, out[row])
