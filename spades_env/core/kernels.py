"""The engine's entry points for one game, or for an array of games that Python steps itself. They speak in actions."""

import numpy as np

from spades_env.core.bidding import call_next_passer, make_bid
from spades_env.core.engine import (
    allows,
    give_card,
    hand_of,
    make_move,
    moves_open,
    next_hand,
    open_hand,
    random_move,
    start_game,
)
from spades_env.core.moves import action_of, move_of
from spades_env.core.state import PASSING, SCORED
from spades_env.jit.bits import lowest
from spades_env.jit.compiler import kernel

ILLEGAL = -1
HAND_OVER = -2
ALL_LEGAL = -1


@kernel
def start_games(games: np.ndarray, scores: np.ndarray, bags: np.ndarray, dealer: int) -> None:
    for row in range(len(games)):
        start_game(games[row], scores[row], bags[row], dealer)


@kernel
def next_hands(games: np.ndarray) -> None:
    for game in games:
        next_hand(game)


@kernel
def set_hand(games: np.ndarray, seat: int, cards: np.ndarray) -> None:
    games[0].cards[seat] = games[0].twins[seat] = 0
    for card in cards:
        give_card(games[0], seat, card)


@kernel
def try_action(games: np.ndarray, action: int) -> int:
    """Makes the move if it is legal. Returns the next seat to act, ILLEGAL or HAND_OVER."""
    game = games[0]
    move, (first, bits) = move_of(game.table.rules, action), moves_open(game)
    if not allows(first, bits, move):
        return ILLEGAL
    make_move(game, move)
    return HAND_OVER if game.table.phase == SCORED else int(game.table.turn)


@kernel
def try_actions(games: np.ndarray, rows: np.ndarray, actions: np.ndarray) -> int:
    """Makes a move in each of the given games. Stops at one that is illegal and returns its index, or ALL_LEGAL."""
    for index in range(len(rows)):
        game = games[rows[index]]
        move, (first, bits) = move_of(game.table.rules, actions[index]), moves_open(game)
        if not allows(first, bits, move):
            return index
        make_move(game, move)
    return ALL_LEGAL


@kernel
def first_illegal(games: np.ndarray, rows: np.ndarray, actions: np.ndarray) -> int:
    """As `try_actions`, though no move is made."""
    for index in range(len(rows)):
        first, bits = moves_open(games[rows[index]])
        if not allows(first, bits, move_of(games[rows[index]].table.rules, actions[index])):
            return index
    return ALL_LEGAL


@kernel
def list_actions(games: np.ndarray, actions: np.ndarray) -> int:
    """Writes one game's legal actions, and returns how many there are."""
    first, bits = moves_open(games[0])
    size = 0
    while bits:
        actions[size] = action_of(games[0].table.rules, first + lowest(bits))
        bits &= bits - 1
        size += 1
    return size


@kernel
def list_opening(games: np.ndarray, moves: np.ndarray) -> int:
    """Writes the seat and the action of each look, bid and pass so far, by making them again on a spare copy."""
    game, table = games[0], games[1].table
    for team in range(table.rules.teams if table.phase == SCORED else 0):
        table.scores[team] -= table.points[team]
    open_hand(table)
    size = 0
    while size < len(game.calls) and game.calls[size]:
        moves[size, 0], moves[size, 1] = table.turn, action_of(table.rules, game.calls[size])
        make_bid(table, game.calls[size])
        size += 1
    while table.phase == PASSING and table.passed[table.turn] < game.table.passed[table.turn]:
        moves[size, 0], moves[size, 1] = (
            table.turn,
            action_of(table.rules, game.gave[table.turn, table.passed[table.turn]]),
        )
        table.passed[table.turn] += 1
        call_next_passer(table)
        size += 1
    return size


@kernel
def random_action(games: np.ndarray) -> int:
    """A random legal action, to be played in place of an illegal one."""
    game = games[0]
    return action_of(game.table.rules, random_move(game.table, hand_of(game, game.table.turn), game.chance))
