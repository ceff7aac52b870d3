"""The way back from a raw observation to the information state of its seat, which becomes seat 0.

The scores and bids are read into an empty game, and the cards are then played again in their order. Every number is
clipped or checked, so that any floats are safe to read: compiled code does not check its indices.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spades_env.core.bidding import call_next_bidder, call_next_passer, partner_of, pass_size
from spades_env.core.card_sets import hand_size, minus, plus
from spades_env.core.cards import CARDS, MAX_PACK
from spades_env.core.engine import lay_card, open_hand
from spades_env.core.hidden import cards_left, known_with_partner, set_gave
from spades_env.core.moves import NO_MOVE, card_of, cards_of
from spades_env.core.rules import MAX_PASS, Rules
from spades_env.core.state import PLAYING, Hand, empty_games
from spades_env.errors import SpadesError
from spades_env.jit.bits import has, scratch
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
    column_of,
    face_count,
    observation_size,
    observe_games,
    offsets,
    order_row,
)

_OBSERVER = 0
_ALL_READ = -1
_SCORE_LIMIT = 1 << 40
_TOLERANCE = 0.02
"""How far a number may be from its true value, absolutely and relatively. It may have been stored less precisely."""


@helper
def _read_number(value: float, scale: int, low: int, high: int) -> int:
    """A whole number within bounds, whatever the float holds. NaN reads as `low`."""
    scaled = np.float64(value) * scale
    return round(min(scaled, float(high))) if scaled >= low else low


@helper
def _read_cards(observation: np.ndarray, rules: Record, start: int, jokers_start: int) -> Hand:
    faces = 0
    twins = 0
    for face in range(face_count(rules)):
        column = start + face if face < CARDS else jokers_start + face - CARDS
        copies = observation[column]
        faces |= int(copies > 0.5) << face
        twins |= int(copies > 1.5) << face
    return cards_of(rules, faces), cards_of(rules, twins)


@helper
def _read_standing(observation: np.ndarray, at: Offsets, table: Record) -> None:
    """Reads what was settled before the deal: the dealer, the scores, the bags and the hands that are left."""
    rules = table.rules
    table.dealer = 0
    for seat in range(rules.players):
        if observation[at.seats + seat * SEAT_SIZE + DEALER] > 0:
            table.dealer = seat
    for team in range(rules.teams):
        table.scores[team] = _read_number(observation[at.scores + team], SCORE_SCALE, -_SCORE_LIMIT, _SCORE_LIMIT)
        table.bags[team] = _read_number(observation[at.bags + team], rules.bag_limit, 0, rules.bag_limit - 1)
    table.tiebreak = observation[at.status + TIEBREAK] > 0
    if rules.hand_limit:
        hands_left = _read_number(observation[at.hands_left], rules.hand_limit, 0, rules.hand_limit)
        table.hands_played = rules.hand_limit - hands_left


@helper
def _read_bids(observation: np.ndarray, at: Offsets, table: Record) -> None:
    rules = table.rules
    for seat in range(rules.players):
        start = at.seats + seat * SEAT_SIZE
        table.seen[seat] = observation[start + SEEN] > 0
        table.blind[seat] = observation[start + BID_BLIND] > 0
        if observation[start + HAS_BID] > 0:
            table.bid[seat] = _read_number(observation[start + BID], rules.tricks, 0, rules.tricks)
            is_nil = observation[start + BID_NIL] > 0
            table.zero[seat] = rules.zero_bid and table.bid[seat] == 0 and not is_nil
    call_next_bidder(table)


@helper
def _read_passes(observation: np.ndarray, at: Offsets, game: Record) -> bool:
    """Returns whether the passes are possible."""
    table = game.table
    possible = True
    for seat in range(table.rules.players):
        cards_to_pass = pass_size(table, seat) + pass_size(table, partner_of(table, seat))
        table.passed[seat] = _read_number(observation[at.passing + 1 + seat], MAX_PASS, 0, cards_to_pass)
    for seat in range(table.rules.players):
        # No card comes back before the nil bidder has passed all of its own.
        possible &= table.passed[seat] >= pass_size(table, seat) or not table.passed[partner_of(table, seat)]
    for start, giver in ((at.gave, _OBSERVER), (at.received, partner_of(table, _OBSERVER))):
        cards = _read_cards(observation, table.rules, start, start + CARDS)
        set_gave(game, giver, cards)
        possible &= hand_size(cards) == table.passed[giver]
    call_next_passer(table)
    return possible


@helper
def _read_plays(observation: np.ndarray, at: Offsets, table: Record) -> bool:
    """Plays the cards again in their order, which alone fixes who played each. Returns whether that is possible."""
    rules = table.rules
    cards_dealt = rules.players * rules.tricks
    card_of_play = scratch(MAX_PACK + 1)  # Plays count from 1.
    for play in range(cards_dealt + 1):
        card_of_play[play] = NO_MOVE
    plays = 0
    for copy in range(rules.decks):
        for face in range(face_count(rules)):
            order = observation[column_of(at, order_row(rules) + copy, face)]
            if order != 0:
                card_of_play[_read_number(order, cards_dealt, 0, cards_dealt)] = card_of(rules, face)
                plays += 1
    if plays > cards_dealt or (plays > 0 and table.phase != PLAYING):
        return False
    for play in range(1, plays + 1):
        card = card_of_play[play]
        if card == NO_MOVE or not has(table.live, card):
            return False
        lay_card(table, card)
    return bool(table.tricks_left > 0)


@helper
def _hand_is_possible(game: Record, hand: Hand) -> bool:
    table = game.table
    expected_size = cards_left(table, _OBSERVER) if table.seen[_OBSERVER] else 0
    with_partner = known_with_partner(game, _OBSERVER)
    known_cards = plus(hand, with_partner)

    has_its_size = hand_size(hand) == expected_size
    partner_has_room = hand_size(with_partner) <= cards_left(table, partner_of(table, _OBSERVER))
    has_no_third_copy = hand_size(known_cards) == hand_size(hand) + hand_size(with_partner)
    all_are_unplayed = hand_size(minus(known_cards, (table.live, table.live_twice))) == 0
    return has_its_size and partner_has_room and has_no_third_copy and all_are_unplayed


@helper
def _read_observation(observation: np.ndarray, game: Record) -> bool:
    """Rebuilds what the observer knows, in an empty game. False if it is not the observation of a seat to act."""
    table = game.table
    at = offsets(table.rules)
    _read_standing(observation, at, table)
    open_hand(table)
    _read_bids(observation, at, table)
    has_passing = at.passing < at.gave
    bidding_is_over = table.phase == PLAYING
    if has_passing and bidding_is_over and not _read_passes(observation, at, game):
        return False
    if not _read_plays(observation, at, table) or table.turn != _OBSERVER:
        return False
    hand = _read_cards(observation, table.rules, at.hand, at.jokers)
    game.cards[_OBSERVER], game.twins[_OBSERVER] = hand
    return _hand_is_possible(game, hand)


@kernel
def _read_observations(observations: np.ndarray, games: np.ndarray) -> int:
    """Returns the first row that cannot be read, or _ALL_READ."""
    for row in range(len(games)):
        if not _read_observation(observations[row], games[row]):
            return row
    return _ALL_READ


def _fit_the_rules(rules: Rules, infostates: np.ndarray, observations: np.ndarray, masks: Any) -> bool:
    """Whether these rules would have given the same masks, and the same parts from `seats` on."""
    expected = np.empty_like(observations)
    expected_masks = np.empty((len(infostates), len(rules.action_names)), np.int8)
    observe_games(infostates, _OBSERVER, expected.ravel(), expected_masks.ravel())
    try:
        given_masks = np.asarray(masks, bool).reshape(expected_masks.shape)
    except (TypeError, ValueError, RuntimeError):
        return False
    if not np.array_equal(given_masks, expected_masks):
        return False
    start = offsets(rules).seats
    errors = np.abs(expected[:, start:] - observations[:, start:])
    return bool((errors <= _TOLERANCE * (1 + np.abs(expected[:, start:]))).all())


def read_infostates(rules: Rules, observation: Mapping[str, Any]) -> tuple[np.ndarray, bool]:
    """Returns the information states behind a raw observation or a batch of them, and whether it was a batch."""
    try:
        floats = np.ascontiguousarray(observation["observation"], np.float32)
    except (KeyError, IndexError, TypeError, ValueError, OverflowError):
        raise SpadesError("expected the environment's dict of 'observation' and 'action_mask'") from None
    size = observation_size(rules)
    if floats.ndim not in (1, 2) or floats.shape[-1] != size:
        raise SpadesError(f"expected the raw observation, of {size} numbers under these rules, not {floats.shape}")
    rows = floats.reshape(-1, size)
    infostates = empty_games(rules, len(rows))
    bad_row = _read_observations(rows, infostates)
    if bad_row != _ALL_READ:
        raise SpadesError(f"observation {bad_row} is not that of a seat to act under the {rules.name} rules")
    has_mask = isinstance(observation, Mapping) and "action_mask" in observation
    if has_mask and not _fit_the_rules(rules, infostates, rows, observation["action_mask"]):
        raise SpadesError(
            f"the observation and its mask are not from the {rules.name} rules: give the game's as rules="
        )
    return infostates, floats.ndim == 2
