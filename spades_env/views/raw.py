"""What a seat sees, as floats, and the way back from those floats to a table.

`layout` names the parts. Compiled code finds the same offsets through `_offsets`.
"""

import functools
from typing import NamedTuple

import numpy as np

from spades_env.compiled.bits import lowest, scratch
from spades_env.compiled.jit import helper, kernel
from spades_env.compiled.vectors import bit_writer, write_card_flags, write_fractions
from spades_env.core.cards import CARDS
from spades_env.core.engine import call_next_bidder, give_card, hand_of, lay_card, legal_actions, open_hand
from spades_env.core.rules import MAX_PLAYERS, Rules
from spades_env.core.state import NO_BID, NOBODY, PLAYING, SCORED, Record

SCORE_SCALE = 500
SCORE_BOUND = 1e9

SEAT_FIELDS = (
    *("to_act", "dealer", "leader", "seen", "has_bid", "nil", "blind", "bid", "tricks"),
    *("void_clubs", "void_diamonds", "void_hearts", "void_spades"),
)
TO_ACT, DEALER, LEADER, SEEN, HAS_BID, BID_NIL, BID_BLIND, BID, TRICKS, VOIDS = range(10)
SEAT_SIZE = len(SEAT_FIELDS)
STATUS_FIELDS = ("blind_choice", "bidding", "playing", "spades_broken", "tiebreak")
BROKEN, TIEBREAK = 3, 4
STATUS_SIZE = len(STATUS_FIELDS)

_write_cards, _write_seat, _write_status = map(bit_writer, (CARDS, SEAT_SIZE, STATUS_SIZE))


class Offsets(NamedTuple):
    hand: int
    trick: int
    played_by: int
    play_order: int
    seats: int
    scores: int
    bags: int
    status: int
    size: int


@helper
def _offsets(rules: Record) -> Offsets:
    played_by = 2 * CARDS
    play_order = played_by + rules.decks * rules.players * CARDS
    seats = play_order + rules.decks * CARDS
    scores = seats + rules.players * SEAT_SIZE
    status = scores + 2 * rules.teams
    return Offsets(0, CARDS, played_by, play_order, seats, scores, scores + rules.teams, status, status + STATUS_SIZE)


@functools.lru_cache(maxsize=64)
def layout(rules: Rules) -> dict[str, slice]:
    """Where each part lies in the observation."""
    offsets = _offsets(rules)
    return {name: slice(*offsets[i : i + 2]) for i, name in enumerate(Offsets._fields[:-1])}


def observation_size(rules: Rules) -> int:
    return layout(rules)["status"].stop


def state_size(rules: Rules) -> int:
    return observation_size(rules) + rules.players * CARDS


def bounds(rules: Rules, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest values of an observation, or of the state that extends it to `size`."""
    low, high = np.zeros(size, np.float32), np.ones(size, np.float32)
    parts = layout(rules)
    high[parts["hand"]] = high[parts["trick"]] = high[observation_size(rules) :] = rules.decks
    low[parts["scores"]], high[parts["scores"]] = -SCORE_BOUND, SCORE_BOUND
    return low, high


@helper
def _put(out: np.ndarray, index: int, value: float | np.float32) -> None:
    """An unsigned index spares the check for a negative one."""
    out[np.uint64(index)] = value


@helper
def _write_hand(out: np.ndarray, start: int, cards: int, twins: int) -> None:
    _write_cards(out, start, cards)
    while twins:
        _put(out, start + lowest(twins), 2.0)
        twins &= twins - 1


@helper
def _relative(seat: int, observer: int, players: int) -> int:
    return seat - observer + (players if seat < observer else 0)


@helper
def _write_plays(table: Record, observer: int, at: Offsets, out: np.ndarray) -> None:
    players, plays = table.rules.players, table.plays
    for copy in range(table.rules.decks):
        for seat in range(players):
            row = copy * players + _relative(seat, observer, players)
            _write_cards(out, at.played_by + row * CARDS, table.played_by[copy * MAX_PLAYERS + seat])
        write_fractions(out, at.play_order + copy * CARDS, table.played_at, copy * CARDS, players * table.rules.tricks)
    _write_cards(out, at.trick, 0)
    for index in range(plays - table.trick_size, plays):
        out[np.uint64(at.trick + table.play_card[index])] += 1


@helper
def _write_seats(table: Record, observer: int, first: int, out: np.ndarray) -> None:
    players, tricks = table.rules.players, np.float32(table.rules.tricks)
    turn, dealer, leader = (table.turn if table.phase != SCORED else NOBODY), table.dealer, table.leader
    for seat in range(players):
        start, bid = first + SEAT_SIZE * _relative(seat, observer, players), table.bid[seat]
        flags = (seat == turn) << TO_ACT | (seat == dealer) << DEALER | (seat == leader) << LEADER
        flags |= table.seen[seat] << SEEN | (bid != NO_BID) << HAS_BID | (bid == 0) << BID_NIL
        _write_seat(out, start, flags | table.blind[seat] << BID_BLIND | table.voids[seat] << VOIDS)
        _put(out, start + BID, np.float32(max(bid, 0)) / tricks)
        _put(out, start + TRICKS, np.float32(table.tricks[seat]) / tricks)


@helper
def write_observation(game: Record, observer: int, out: np.ndarray) -> None:
    """Sets every number of the observation."""
    table = game.table
    teams = table.rules.teams
    at = _offsets(table.rules)
    _write_hand(out, at.hand, *hand_of(game, observer))
    _write_plays(table, observer, at, out)
    _write_seats(table, observer, at.seats, out)
    own_team = observer % teams
    for team in range(teams):
        place = _relative(team, own_team, teams)
        _put(out, at.scores + place, table.scores[team] * (1 / SCORE_SCALE))
        _put(out, at.bags + place, table.bags[team] / table.rules.bag_limit)
    phase = (table.phase != SCORED) << table.phase
    _write_status(out, at.status, phase | table.broken << BROKEN | table.tiebreak << TIEBREAK)


@helper
def write_mask(game: Record, seat: int, mask: np.ndarray) -> tuple[int, int]:
    """Returns the same actions in the form of `legal_actions`."""
    first, legal = legal_actions(game.table, game.cards[seat]) if seat == game.table.turn else (0, 0)
    write_card_flags(mask, 0 if first else legal)
    for action in range(CARDS, len(mask)):
        mask[action] = 0
    bids = legal if first else 0
    while bids:
        mask[np.uint64(first + lowest(bids))] = 1
        bids &= bids - 1
    return first, legal


@kernel
def observe_one(games: np.ndarray, seat: int, out: np.ndarray, mask: np.ndarray) -> None:
    write_observation(games[0], seat, out)
    write_mask(games[0], seat, mask)


@kernel
def observe_turns(games: np.ndarray, out: np.ndarray, masks: np.ndarray) -> None:
    """Each game as the seat to act sees it."""
    for row in range(len(games)):
        write_observation(games[row], games[row].table.turn, out[row])
        write_mask(games[row], games[row].table.turn, masks[row])


@kernel
def write_states(games: np.ndarray, out: np.ndarray) -> None:
    """Seat 0's observation, then every seat's cards."""
    for row in range(len(games)):
        game = games[row]
        write_observation(game, 0, out[row])
        for seat in range(game.table.rules.players):
            start = _offsets(game.table.rules).size + seat * CARDS
            _write_hand(out[row], start, game.cards[seat], game.twins[seat])


@helper
def _read_number(value: float, scale: int, low: int, high: int) -> int:
    """A whole number within bounds, whatever the float holds."""
    scaled = float(value) * scale
    return round(min(scaled, float(high))) if scaled >= low else low


@helper
def _read_bids(observation: np.ndarray, table: Record) -> None:
    rules = table.rules
    at = _offsets(rules)
    table.dealer = 0
    for seat in range(rules.players):
        if observation[at.seats + seat * SEAT_SIZE + DEALER] > 0:
            table.dealer = seat
    for team in range(rules.teams):
        table.scores[team] = _read_number(observation[at.scores + team], SCORE_SCALE, -(1 << 40), 1 << 40)
        table.bags[team] = _read_number(observation[at.bags + team], rules.bag_limit, 0, rules.bag_limit - 1)
    table.tiebreak = observation[at.status + TIEBREAK] > 0
    open_hand(table)
    for seat in range(rules.players):
        start = at.seats + seat * SEAT_SIZE
        table.seen[seat] = observation[start + SEEN] > 0
        table.blind[seat] = observation[start + BID_BLIND] > 0
        if observation[start + HAS_BID] > 0:
            table.bid[seat] = _read_number(observation[start + BID], rules.tricks, 0, rules.tricks)
    call_next_bidder(table)


@helper
def _read_plays(observation: np.ndarray, table: Record) -> bool:
    """Plays the cards again in their order. The order alone fixes who played each."""
    rules = table.rules
    start = _offsets(rules).play_order
    total = rules.players * rules.tricks
    card_at = scratch(105)
    for index in range(total + 1):
        card_at[index] = -1
    plays = 0
    for slot in range(rules.decks * CARDS):
        if observation[start + slot] != 0:
            card_at[_read_number(observation[start + slot], total, 0, total)] = slot % CARDS
            plays += 1
    if plays > total or (plays > 0 and table.phase != PLAYING):
        return False
    for index in range(1, plays + 1):
        if card_at[index] < 0 or not table.live >> card_at[index] & 1:
            return False
        lay_card(table, card_at[index])
    return bool(table.tricks_left > 0)


@helper
def read_observation(observation: np.ndarray, game: Record) -> bool:
    """Rebuilds what the observer knows, as seat 0 of an empty game. False if it is not a seat to act."""
    table = game.table
    _read_bids(observation, table)
    if not _read_plays(observation, table) or table.turn != 0:
        return False
    held = 0
    for card in range(CARDS):
        if observation[card] > 0:
            for _ in range(_read_number(observation[card], 1, 0, 2)):
                give_card(game, 0, card)
                held += 1
    expected = table.tricks_left if table.seen[0] else 0
    return held == expected and game.cards[0] & ~table.live == 0 and game.twins[0] & ~table.live_twice == 0


@kernel
def read_observations(observations: np.ndarray, games: np.ndarray) -> int:
    """Returns the first row that cannot be read, or -1."""
    for row in range(len(games)):
        if not read_observation(observations[row], games[row]):
            return row
    return -1
