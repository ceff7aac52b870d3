"""The compiled entry points of the canonical view.

For each game, `encode` sorts the suits into slots, notes whole-number *facts* about the position, writes the action
mask, and scales the facts into features by their *ramps*. This package's `__init__.py` explains slots and depths.
"""

import numpy as np

from spades_env.core.bidding import SEAT_MASK, seat_after
from spades_env.core.engine import hand_of
from spades_env.core.hidden import MOVER
from spades_env.core.moves import action_of, move_of
from spades_env.jit.bits import has, lowest, without_lowest
from spades_env.jit.compiler import kernel
from spades_env.jit.vectors import LANES, prefetch
from spades_env.views.canonical.choices import card_action, offered, representative, sort_suits
from spades_env.views.canonical.facts import note_facts
from spades_env.views.canonical.ramps import copy_feature_bytes, write_feature_bytes, write_floats

FREE_CHOICE = -1
"""In place of a forced action, where more than one is offered."""
_GAMES_AHEAD = 2
"""A game is fetched into the cache this many rows before it is needed."""


@kernel
def encode(
    games: np.ndarray,
    rows: np.ndarray,
    seat: int,
    offer: int,
    bid_actions: np.ndarray,
    ramps: np.ndarray,
    facts: np.ndarray,
    numbers: np.ndarray,
    feature_bytes: np.ndarray,
    as_bytes: np.ndarray,
    as_floats: np.ndarray,
    masks: np.ndarray,
    raw_actions: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Shows some games to a seat. The arguments from `as_bytes` on are outputs, with a row for each of `rows`.

    Args:
        games: Packed games.
        rows: Which of them to show.
        seat: The observer, or MOVER.
        offer: Which cards of a sequence of touching cards are offered: EACH, LOWEST or HIGHEST.
        bid_actions: The view's action for each move that is not a card.
        ramps: The view's features, as `ramp_blocks` packs them.
        facts: Scratch from `workspace`: one record, in which the facts of a position are noted.
        numbers: Scratch from `workspace`: the same memory as `facts`, read as int16 numbers.
        feature_bytes: Scratch from `workspace`: one position's quantised features.
        as_bytes: The quantised features. It has no rows if floats are wanted.
        as_floats: The features. It has no rows if bytes are wanted.
        masks: The action masks.
        raw_actions: The raw action that each offered action stands for.
        slots: Each suit's slot.
    """
    for index in range(len(rows)):
        game = games[rows[index]]
        table = game.table
        mask = masks[index]
        suit_slots = slots[index]
        observer = (table.turn if seat == MOVER else seat) & SEAT_MASK
        hand = hand_of(game, observer)
        # Bit `n` of `choices` offers the move `first + n`.
        first, choices = offered(table, hand, offer) if observer == table.turn else (0, 0)
        choices_are_cards = first == 0
        if len(as_floats):
            prefetch(as_floats, index)
        else:
            prefetch(as_bytes, index)

        sort_suits(table, hand, suit_slots)
        note_facts(game, observer, hand, choices if choices_are_cards else 0, suit_slots, facts[0])

        for column in range(len(mask)):
            mask[column] = 0
        while choices:
            move = first + lowest(choices)
            choices = without_lowest(choices)
            action = np.uint64(card_action(table, suit_slots, move) if choices_are_cards else bid_actions[move])
            mask[action] = 1
            raw_actions[index, action] = action_of(table.rules, move)

        prefetch(games, rows[min(index + _GAMES_AHEAD, len(rows) - 1)])
        write_feature_bytes(ramps, numbers, feature_bytes)
        if len(as_floats):
            write_floats(feature_bytes, as_floats[index], len(feature_bytes) - LANES)
        else:
            copy_feature_bytes(feature_bytes, as_bytes[index])


@kernel
def write_representatives(games: np.ndarray, offer: int, actions: np.ndarray) -> None:
    """Replaces each game's legal raw action by the one that is offered for it."""
    for row in range(len(games)):
        table = games[row].table
        hand = hand_of(games[row], table.turn)
        move = move_of(table.rules, actions[row])
        actions[row] = action_of(table.rules, representative(table, hand, move, offer))


@kernel
def write_forced(games: np.ndarray, rows: np.ndarray, offer: int, actions: np.ndarray) -> None:
    """Writes the raw action of each of these games that offers only one, and FREE_CHOICE for the others."""
    for index in range(len(rows)):
        game = games[rows[index]]
        first, choices = offered(game.table, hand_of(game, game.table.turn), offer)
        has_several = without_lowest(choices) != 0
        if has_several:
            actions[index] = FREE_CHOICE
        else:
            actions[index] = action_of(game.table.rules, first + lowest(choices))


@kernel
def write_other_hands(games: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    """Counts each waiting seat's copies of each card into `out`: (games, other seats, card actions), all zeros."""
    for row in range(len(games)):
        game = games[row]
        for other in range(out.shape[1]):
            seat = seat_after(game.table, game.table.turn, other + 1)
            cards = game.cards[seat]
            while cards:
                card = lowest(cards)
                cards = without_lowest(cards)
                copies = 2 if has(game.twins[seat], card) else 1
                out[row, other, card_action(game.table, slots[row], card)] = copies
