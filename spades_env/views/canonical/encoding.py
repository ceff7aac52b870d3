"""The compiled entry points of the canonical view."""

import numpy as np

from spades_env.core.bidding import seat_after
from spades_env.core.engine import hand_of
from spades_env.core.hidden import MOVER
from spades_env.core.moves import action_of, move_of
from spades_env.jit.bits import has, lowest
from spades_env.jit.compiler import kernel
from spades_env.jit.vectors import LANES, prefetch
from spades_env.views.canonical.choices import card_action, offered, representative, sort_suits
from spades_env.views.canonical.facts import note_facts
from spades_env.views.canonical.ramps import copy_levels, write_floats, write_levels

FREE_CHOICE = -1


@kernel
def encode(
    games: np.ndarray,
    rows: np.ndarray,
    seat: int,
    runs: int,
    bid_actions: np.ndarray,
    ramps: np.ndarray,
    facts: np.ndarray,
    numbers: np.ndarray,
    levels: np.ndarray,
    as_bytes: np.ndarray,
    as_floats: np.ndarray,
    masks: np.ndarray,
    raw_actions: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Shows some games to a seat. `facts`, `numbers` and `levels` are a `workspace`. Bytes or floats have no rows."""
    for index in range(len(rows)):
        game = games[rows[index]]
        table, mask, order = game.table, masks[index], slots[index]
        observer = (table.turn if seat == MOVER else seat) & 7
        hand = hand_of(game, observer)
        first, choices = offered(table, hand, runs) if observer == table.turn else (0, 0)
        prefetch(as_floats, index) if len(as_floats) else prefetch(as_bytes, index)
        sort_suits(table, hand, order)
        note_facts(game, observer, hand, 0 if first else choices, order, facts[0])
        for place in range(len(mask)):
            mask[place] = 0
        while choices:
            move = first + lowest(choices)
            choices &= choices - 1
            action = np.uint64(bid_actions[move] if first else card_action(table, order, move))
            mask[action], raw_actions[index, action] = 1, action_of(table.rules, move)
        prefetch(games, rows[min(index + 2, len(rows) - 1)])
        write_levels(ramps, numbers, levels)
        if len(as_floats):
            write_floats(levels, as_floats[index], len(levels) - LANES)
        else:
            copy_levels(levels, as_bytes[index])


@kernel
def write_representatives(games: np.ndarray, runs: int, actions: np.ndarray) -> None:
    """Replaces each game's legal raw action by the one that is offered for it."""
    for row in range(len(games)):
        table = games[row].table
        move = representative(table, hand_of(games[row], table.turn), move_of(table.rules, actions[row]), runs)
        actions[row] = action_of(table.rules, move)


@kernel
def write_forced(games: np.ndarray, rows: np.ndarray, runs: int, actions: np.ndarray) -> None:
    """The raw action of each of these games that offers only one, and FREE_CHOICE for the others."""
    for index in range(len(rows)):
        game = games[rows[index]]
        first, choices = offered(game.table, hand_of(game, game.table.turn), runs)
        actions[index] = (
            FREE_CHOICE if choices & (choices - 1) else action_of(game.table.rules, first + lowest(choices))
        )


@kernel
def write_other_hands(games: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    """Fills (games, other seats, card actions), which is all zeros, with the copies that each seat holds."""
    for row in range(len(games)):
        game = games[row]
        for other in range(out.shape[1]):
            seat = seat_after(game.table, game.table.turn, other + 1)
            cards = game.cards[seat]
            while cards:
                card = lowest(cards)
                cards &= cards - 1
                out[row, other, card_action(game.table, slots[row], card)] = 1 + has(game.twins[seat], card)
