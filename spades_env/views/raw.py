"""The raw view: all that a seat knows about the hand, card by card. `layout` names the parts.

It opens with rows of 52 numbers. Parts that only some rules need are at the end, the jokers' columns among them.
"""

import functools
from typing import NamedTuple

import numpy as np

from spades_env.core.bidding import partner_of, seat_after, wrapped
from spades_env.core.card_sets import PLAIN_CARDS
from spades_env.core.cards import CARD_NAMES, CARDS, FACE_NAMES, FACES, JOKERS
from spades_env.core.engine import hand_of, moves_open
from spades_env.core.hidden import MOVER, gave
from spades_env.core.moves import action_of, face_of, faces_of
from spades_env.core.rules import MAX_PASS, MAX_PLAYERS, Rules
from spades_env.core.scoring import bid_nil
from spades_env.core.state import NO_BID, NOBODY, PASSING, SCORED, Hand
from spades_env.errors import instance
from spades_env.jit.bits import has, lowest
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.vectors import bit_writer

SCORE_SCALE = 500
SCORE_BOUND = 1e9

HAND_ROW, TRICK_ROW, PLAYED_ROWS = range(3)
SEAT_FIELDS = (
    *("to_act", "dealer", "leader", "seen", "has_bid", "nil", "blind", "bid", "tricks"),
    *("void_clubs", "void_diamonds", "void_hearts", "void_spades"),
)
TO_ACT, DEALER, LEADER, SEEN, HAS_BID, BID_NIL, BID_BLIND, BID, TRICKS, VOIDS = range(10)
SEAT_SIZE = len(SEAT_FIELDS)
STATUS_FIELDS = ("blind_choice", "bidding", "playing", "spades_broken", "tiebreak")
BROKEN, TIEBREAK = 3, 4
STATUS_SIZE = len(STATUS_FIELDS)
JOKER_COLUMNS = len(JOKERS)

_write_cards, _write_seat, _write_status = map(bit_writer, (CARDS, SEAT_SIZE, STATUS_SIZE))
_write_jokers = bit_writer(JOKER_COLUMNS)


class Offsets(NamedTuple):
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
    return FACES if rules.jokers else CARDS


@helper
def order_row(rules: Record) -> int:
    return int(PLAYED_ROWS + rules.decks * rules.players)


@helper
def offsets(rules: Record) -> Offsets:
    rows = order_row(rules) + rules.decks
    scores = rows * CARDS + rules.players * SEAT_SIZE
    status = scores + 2 * rules.teams
    jokers = status + STATUS_SIZE
    passes = int(rules.nil_pass + rules.blind_nil_pass > 0)
    passing = jokers + (rows * JOKER_COLUMNS if rules.jokers else 0)
    given, faces = passing + passes * (1 + rules.players), passes * face_count(rules)
    hands_left = given + 2 * faces
    return Offsets(
        0, TRICK_ROW * CARDS, PLAYED_ROWS * CARDS, order_row(rules) * CARDS, rows * CARDS, scores, scores + rules.teams,
        status, jokers, passing, given, given + faces, hands_left, hands_left + int(rules.hand_limit > 0),
    )  # fmt: skip


@helper
def place_of(at: Offsets, row: int, face: int) -> int:
    return row * CARDS + face if face < CARDS else at.jokers + row * JOKER_COLUMNS + face - CARDS


def layout(rules: Rules) -> dict[str, slice]:
    """Where each part lies in the observation."""
    at = offsets(instance("rules", rules, Rules))
    return {name: slice(*at[i : i + 2]) for i, name in enumerate(Offsets._fields[:-1]) if at[i] < at[i + 1]}


@functools.lru_cache(maxsize=64)
def observation_size(rules: Rules) -> int:
    return offsets(rules).size


def state_size(rules: Rules) -> int:
    return observation_size(rules) + rules.players * face_count(rules)


def feature_names(rules: Rules) -> tuple[str, ...]:
    entries = {"seats": [f"{seat},{name}" for seat in range(rules.players) for name in SEAT_FIELDS]}
    entries |= {"hand": [*CARD_NAMES], "trick": [*CARD_NAMES], "status": [*STATUS_FIELDS]}
    entries |= {"gave": [*FACE_NAMES], "received": [*FACE_NAMES]}
    return tuple(
        f"{name}[{entries[name][index] if name in entries else index}]"
        for name, part in layout(rules).items()
        for index in range(part.stop - part.start)
    )


def bounds(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest values of an observation."""
    at = offsets(rules)
    low, high = np.zeros(at.size, np.float32), np.ones(at.size, np.float32)
    high[: at.played_by] = high[at.gave : at.hands_left] = rules.decks
    high[at.jokers : at.passing][: PLAYED_ROWS * JOKER_COLUMNS] = rules.decks
    low[at.scores : at.bags], high[at.scores : at.bags] = -SCORE_BOUND, SCORE_BOUND
    return low, high


@helper
def _put(out: np.ndarray, index: int, value: float | np.float32) -> None:
    """An unsigned index spares the check for a negative one."""
    out[np.uint64(index)] = value


@helper
def _write_plays(table: Record, observer: int, players: int, decks: int, out: np.ndarray) -> None:
    for copy in range(decks):
        for place in range(players):
            played = table.played_by[np.uint64(copy * MAX_PLAYERS + wrapped(observer + place, players))]
            _write_cards(out, (PLAYED_ROWS + copy * players + place) * CARDS, played)
        start = (PLAYED_ROWS + decks * players + copy) * CARDS
        cards = np.float32(players * table.rules.tricks)
        for face in range(CARDS):
            _put(out, start + face, np.float32(table.played_at[np.uint64(copy * FACES + face)]) / cards)


@helper
def _write_seats(table: Record, observer: int, players: int, first: int, out: np.ndarray) -> None:
    tricks = np.float32(table.rules.tricks)
    turn, dealer, leader = (table.turn if table.phase != SCORED else NOBODY), table.dealer, table.leader
    for place in range(players):
        seat, start = wrapped(observer + place, players), first + SEAT_SIZE * place
        bid, taken = table.bid[seat], table.tricks[seat]
        flags = (seat == turn) << TO_ACT | (seat == dealer) << DEALER | (seat == leader) << LEADER
        flags |= table.seen[seat] << SEEN | (bid != NO_BID) << HAS_BID | bid_nil(table, seat) << BID_NIL
        _write_seat(out, start, flags | table.blind[seat] << BID_BLIND | table.voids[seat] << VOIDS)
        _put(out, start + BID, np.float32(max(bid, 0)) / tricks)
        _put(out, start + TRICKS, np.float32(taken) / tricks)


@helper
def _write_plain(hand: Hand, start: int, out: np.ndarray) -> None:
    """The copies of each card up to the ace of spades."""
    _write_cards(out, start, hand[0])
    twins = hand[1] & PLAIN_CARDS
    while twins:
        _put(out, start + lowest(twins), 2.0)
        twins &= twins - 1


@helper
def _write_counts(rules: Record, hand: Hand, start: int, jokers: int, out: np.ndarray) -> None:
    """The copies of each face."""
    faces, twins = faces_of(rules, hand[0]), faces_of(rules, hand[1])
    _write_plain((faces, twins), start, out)
    for face in range(CARDS, face_count(rules)):
        _put(out, jokers + face - CARDS, has(faces, face) + has(twins, face))


@helper
def _write_joker_columns(
    table: Record, hand: Hand, observer: int, players: int, decks: int, first: int, out: np.ndarray
) -> None:
    """With no joker in the trick yet. `hand` is faces."""
    cards = np.float32(players * table.rules.tricks)
    _write_jokers(out, first + TRICK_ROW * JOKER_COLUMNS, 0)
    for copy in range(decks):
        for place in range(players):
            played = table.played_by[np.uint64(copy * MAX_PLAYERS + wrapped(observer + place, players))]
            _write_jokers(out, first + (PLAYED_ROWS + copy * players + place) * JOKER_COLUMNS, played >> CARDS)
        for column in range(JOKER_COLUMNS):
            order = np.float32(table.played_at[copy * FACES + CARDS + column]) / cards
            _put(out, first + (PLAYED_ROWS + decks * players + copy) * JOKER_COLUMNS + column, order)
    for column in range(JOKER_COLUMNS):
        _put(out, first + column, has(hand[0], CARDS + column) + has(hand[1], CARDS + column))


@helper
def _write_house_parts(game: Record, observer: int, out: np.ndarray) -> None:
    """Passing, and the hands that are left."""
    table, rules = game.table, game.table.rules
    at = offsets(rules)
    if at.passing < at.gave:
        _put(out, at.passing, table.phase == PASSING)
        for place in range(rules.players):
            _put(out, at.passing + 1 + place, table.passed[seat_after(table, observer, place)] / MAX_PASS)
        for start, seat in ((at.gave, observer), (at.received, partner_of(table, observer))):
            _write_counts(rules, gave(game, seat), start, start + CARDS, out)
    if rules.hand_limit:
        _put(out, at.hands_left, max(rules.hand_limit - table.hands_played, 0) / rules.hand_limit)


@helper
def _write_common_parts(game: Record, observer: int, players: int, teams: int, decks: int, out: np.ndarray) -> None:
    table, rules, hand = game.table, game.table.rules, hand_of(game, observer)
    seats = (PLAYED_ROWS + decks * (players + 1)) * CARDS
    scores = seats + players * SEAT_SIZE
    jokers = scores + 2 * teams + STATUS_SIZE
    if rules.promoted:
        hand = faces_of(rules, hand[0]), faces_of(rules, hand[1]) if decks > 1 else 0
    if rules.jokers:
        _write_joker_columns(table, hand, observer, players, decks, jokers, out)
    _write_plain(hand, HAND_ROW * CARDS, out)
    _write_cards(out, TRICK_ROW * CARDS, 0)
    for index in range(table.plays - table.trick_size, table.plays):
        face = face_of(rules, table.play_card[np.uint64(index)])
        out[np.uint64(TRICK_ROW * CARDS + face if face < CARDS else jokers + JOKER_COLUMNS + face - CARDS)] += 1
    _write_plays(table, observer, players, decks, out)
    _write_seats(table, observer, players, seats, out)
    for place in range(teams):
        team = np.uint64(observer + place) % np.uint64(teams)
        _put(out, scores + place, table.scores[team] * (1 / SCORE_SCALE))
        _put(out, scores + teams + place, table.bags[team] / table.rules.bag_limit)
    phase = (table.phase < SCORED) << table.phase
    _write_status(out, scores + 2 * teams, phase | table.broken << BROKEN | table.tiebreak << TIEBREAK)


@helper
def write_observation(game: Record, observer: int, out: np.ndarray) -> None:
    """Sets every number of the observation."""
    rules = game.table.rules
    if rules.players == 4 and rules.teams == 2 and rules.decks == 1:  # The same code, with its loops unrolled.
        _write_common_parts(game, observer & 7, 4, 2, 1, out)
    else:
        _write_common_parts(game, observer & 7, rules.players, rules.teams, rules.decks, out)
    if rules.nil_pass | rules.blind_nil_pass | rules.hand_limit:
        _write_house_parts(game, observer, out)


@helper
def write_mask(game: Record, seat: int, mask: np.ndarray) -> tuple[int, int]:
    """Returns the same moves in the form of `legal_moves`."""
    first, legal = moves_open(game) if seat == game.table.turn else (0, 0)
    for action in range(len(mask)):
        mask[action] = 0
    others = legal
    while others:
        mask[np.uint64(action_of(game.table.rules, first + lowest(others)))] = 1
        others &= others - 1
    return first, legal


@kernel
def observe_games(games: np.ndarray, seat: int, out: np.ndarray, masks: np.ndarray) -> None:
    """`out` and `masks` are flat, so that one game and many share one compilation."""
    size, actions = len(out) // max(len(games), 1), len(masks) // max(len(games), 1)
    for row in range(len(games)):
        game = games[row]
        observer = game.table.turn if seat == MOVER else seat
        write_observation(game, observer, out[row * size : (row + 1) * size])
        write_mask(game, observer, masks[row * actions : (row + 1) * actions])


@kernel
def write_hands(games: np.ndarray, first: np.ndarray, out: np.ndarray) -> None:
    """As many seats' cards as fit a row of `out`, going round from each game's `first` seat."""
    for row in range(len(games)):
        game = games[row]
        faces = face_count(game.table.rules)
        for place in range(out.shape[1] // faces):
            seat = seat_after(game.table, first[row], place)
            _write_counts(
                game.table.rules, (game.cards[seat], game.twins[seat]), place * faces, place * faces + CARDS, out[row]
            )
