"""The way back from a raw observation to what its seat knows, checked so that any floats are safe to read."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from spades_env.core.bidding import call_next_bidder, call_next_passer, partner_of, pass_size
from spades_env.core.card_sets import minus, plus
from spades_env.core.cards import CARDS, MAX_PACK
from spades_env.core.engine import lay_card, open_hand
from spades_env.core.hidden import cards_left, known_with_partner, set_gave
from spades_env.core.moves import card_of, cards_of
from spades_env.core.rules import MAX_PASS, Rules
from spades_env.core.state import PLAYING, Hand, empty_games
from spades_env.errors import SpadesError
from spades_env.jit.bits import count, has, scratch
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.views.raw import (
    BID,
    BID_BLIND,
    BID_NIL,
    DEALER,
    HAS_BID,
    SCORE_SCALE,
    SEAT_SIZE,
    SEEN,
    TIEBREAK,
    Offsets,
    face_count,
    observation_size,
    observe_games,
    offsets,
    order_row,
    place_of,
)


@helper
def _read_number(value: float, scale: int, low: int, high: int) -> int:
    """A whole number within bounds, whatever the float holds."""
    scaled = np.float64(value) * scale
    return round(min(scaled, float(high))) if scaled >= low else low


@helper
def _read_cards(observation: np.ndarray, rules: Record, start: int, jokers: int) -> Hand:
    faces = twins = 0
    for face in range(face_count(rules)):
        copies = observation[start + face if face < CARDS else jokers + face - CARDS]
        faces |= int(copies > 0.5) << face
        twins |= int(copies > 1.5) << face
    return cards_of(rules, faces), cards_of(rules, twins)


@helper
def _size(hand: Hand) -> int:
    return count(hand[0]) + count(hand[1])


@helper
def _read_bids(observation: np.ndarray, at: Offsets, table: Record) -> None:
    rules = table.rules
    table.dealer = 0
    for seat in range(rules.players):
        if observation[at.seats + seat * SEAT_SIZE + DEALER] > 0:
            table.dealer = seat
    for team in range(rules.teams):
        table.scores[team] = _read_number(observation[at.scores + team], SCORE_SCALE, -(1 << 40), 1 << 40)
        table.bags[team] = _read_number(observation[at.bags + team], rules.bag_limit, 0, rules.bag_limit - 1)
    table.tiebreak = observation[at.status + TIEBREAK] > 0
    limit = rules.hand_limit
    if limit:
        table.hands_played = limit - _read_number(observation[at.hands_left], limit, 0, limit)
    open_hand(table)
    for seat in range(rules.players):
        start = at.seats + seat * SEAT_SIZE
        table.seen[seat] = observation[start + SEEN] > 0
        table.blind[seat] = observation[start + BID_BLIND] > 0
        if observation[start + HAS_BID] > 0:
            table.bid[seat] = _read_number(observation[start + BID], rules.tricks, 0, rules.tricks)
            table.zero[seat] = rules.zero_bid and table.bid[seat] == 0 and not observation[start + BID_NIL] > 0
    call_next_bidder(table)


@helper
def _read_passes(observation: np.ndarray, at: Offsets, game: Record) -> bool:
    table, sound = game.table, True
    for seat in range(table.rules.players):
        size = pass_size(table, seat) + pass_size(table, partner_of(table, seat))
        table.passed[seat] = _read_number(observation[at.passing + 1 + seat], MAX_PASS, 0, size)
    for seat in range(table.rules.players):
        sound &= table.passed[seat] >= pass_size(table, seat) or not table.passed[partner_of(table, seat)]
    for start, seat in ((at.gave, 0), (at.received, partner_of(table, 0))):
        cards = _read_cards(observation, table.rules, start, start + CARDS)
        set_gave(game, seat, cards)
        sound &= _size(cards) == table.passed[seat]
    call_next_passer(table)
    return sound


@helper
def _read_plays(observation: np.ndarray, at: Offsets, table: Record) -> bool:
    """Plays the cards again in their order. The order alone fixes who played each."""
    rules = table.rules
    total = rules.players * rules.tricks
    card_at = scratch(MAX_PACK + 1)
    for index in range(total + 1):
        card_at[index] = -1
    plays = 0
    for copy in range(rules.decks):
        for face in range(face_count(rules)):
            order = observation[place_of(at, order_row(rules) + copy, face)]
            if order != 0:
                card_at[_read_number(order, total, 0, total)] = card_of(rules, face)
                plays += 1
    if plays > total or (plays > 0 and table.phase != PLAYING):
        return False
    for index in range(1, plays + 1):
        if card_at[index] < 0 or not has(table.live, card_at[index]):
            return False
        lay_card(table, card_at[index])
    return bool(table.tricks_left > 0)


@helper
def _read_observation(observation: np.ndarray, game: Record) -> bool:
    """Rebuilds what the observer knows, as seat 0 of an empty game. False if it is not a seat to act."""
    table = game.table
    at = offsets(table.rules)
    _read_bids(observation, at, table)
    if at.passing < at.gave and table.phase == PLAYING and not _read_passes(observation, at, game):
        return False
    if not _read_plays(observation, at, table) or table.turn != 0:
        return False
    game.cards[0], game.twins[0] = hand = _read_cards(observation, table.rules, at.hand, at.jokers)
    pinned = known_with_partner(game, 0)
    placed = plus(hand, pinned)
    return (
        _size(hand) == (cards_left(table, 0) if table.seen[0] else 0)
        and _size(pinned) <= cards_left(table, partner_of(table, 0))
        and _size(placed) == _size(hand) + _size(pinned)
        and _size(minus(placed, (table.live, table.live_twice))) == 0
    )


@kernel
def _read_observations(observations: np.ndarray, games: np.ndarray) -> int:
    """Returns the first row that cannot be read, or -1."""
    for row in range(len(games)):
        if not _read_observation(observations[row], games[row]):
            return row
    return -1


def _check_rules(rules: Rules, infostates: np.ndarray, observations: np.ndarray, masks: Any) -> None:
    """Refuses observations that these rules would have shown, or masked, in another way."""
    own, own_masks = np.empty_like(observations), np.empty((len(infostates), len(rules.action_names)), np.int8)
    observe_games(infostates, 0, own.ravel(), own_masks.ravel())
    with suppress(TypeError, ValueError, RuntimeError):
        same = np.array_equal(np.asarray(masks, bool).reshape(own_masks.shape), own_masks)
        table = slice(offsets(rules).seats, None)
        if same and (np.abs(own[:, table] - observations[:, table]) <= 0.02 * (1 + np.abs(own[:, table]))).all():
            return
    raise SpadesError(f"the observation and its mask are not from the {rules.name} rules: give the game's as rules=")


def read_infostates(rules: Rules, observation: Mapping[str, Any]) -> tuple[np.ndarray, bool]:
    """The infostates behind a raw observation, and whether it had a batch axis."""
    try:
        floats = np.ascontiguousarray(observation["observation"], np.float32)
    except (KeyError, IndexError, TypeError, ValueError, OverflowError):
        raise SpadesError("expected the environment's dict of 'observation' and 'action_mask'") from None
    size = observation_size(rules)
    if floats.ndim not in (1, 2) or floats.shape[-1] != size:
        raise SpadesError(f"expected the raw observation, of {size} numbers under these rules, not {floats.shape}")
    rows = floats.reshape(-1, size)
    infostates = empty_games(rules, len(rows))
    if (row := _read_observations(rows, infostates)) >= 0:
        raise SpadesError(f"observation {row} is not that of a seat to act under the {rules.name} rules")
    if isinstance(observation, Mapping) and "action_mask" in observation:
        _check_rules(rules, infostates, rows, observation["action_mask"])
    return infostates, floats.ndim == 2
