"""The engine's entry points for Python. They take and return public actions, and not the engine's moves.

Each takes an array of packed games, which are `state.GAME` records. Those that work on one game use the first.
"""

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
from spades_env.jit.bits import lowest, without_lowest
from spades_env.jit.compiler import Record, helper, kernel

ILLEGAL = -1
HAND_OVER = -2
ALL_LEGAL = -1


@helper
def _is_legal(game: Record, move: int) -> bool:
    first, bits = moves_open(game)
    return allows(first, bits, move)


@kernel
def start_games(games: np.ndarray, scores: np.ndarray, bags: np.ndarray, dealer: int) -> None:
    """Starts each game from its row of `scores` and `bags`. Each draws its own dealer if NOBODY is named."""
    for row in range(len(games)):
        start_game(games[row], scores[row], bags[row], dealer)


@kernel
def next_hands(games: np.ndarray) -> None:
    """Deals each game's next hand."""
    for game in games:
        next_hand(game)


@kernel
def set_hand(games: np.ndarray, seat: int, cards: np.ndarray) -> None:
    """Replaces a seat's cards in one game. `cards` are the engine's numbers."""
    game = games[0]
    game.cards[seat] = game.twins[seat] = 0
    for card in cards:
        give_card(game, seat, card)


@kernel
def try_action(games: np.ndarray, action: int) -> int:
    """Makes the move if it is legal. Returns the next seat to act, ILLEGAL or HAND_OVER."""
    game = games[0]
    move = move_of(game.table.rules, action)
    if not _is_legal(game, move):
        return ILLEGAL
    make_move(game, move)
    return HAND_OVER if game.table.phase == SCORED else int(game.table.turn)


@kernel
def try_actions(games: np.ndarray, rows: np.ndarray, actions: np.ndarray) -> int:
    """Makes a move in each of the given games. Stops at one that is illegal and returns its index, or ALL_LEGAL."""
    for index in range(len(rows)):
        game = games[rows[index]]
        move = move_of(game.table.rules, actions[index])
        if not _is_legal(game, move):
            return index
        make_move(game, move)
    return ALL_LEGAL


@kernel
def first_illegal(games: np.ndarray, rows: np.ndarray, actions: np.ndarray) -> int:
    """Returns what `try_actions` would, but makes no move."""
    for index in range(len(rows)):
        game = games[rows[index]]
        if not _is_legal(game, move_of(game.table.rules, actions[index])):
            return index
    return ALL_LEGAL


@kernel
def list_actions(games: np.ndarray, actions: np.ndarray) -> int:
    """Writes one game's legal actions, and returns how many there are."""
    first, bits = moves_open(games[0])
    size = 0
    while bits:
        actions[size] = action_of(games[0].table.rules, first + lowest(bits))
        bits = without_lowest(bits)
        size += 1
    return size


@kernel
def list_opening(games: np.ndarray, moves: np.ndarray) -> int:
    """Writes the seat and the action of each look, bid and pass so far, and returns how many there are.

    A game does not keep who made each. So `games` holds it twice, and the moves are made again on the second copy.
    """
    game = games[0]
    replay = games[1].table
    if replay.phase == SCORED:  # The scores at the deal decided who could bid blind.
        for team in range(replay.rules.teams):
            replay.scores[team] -= replay.points[team]
    open_hand(replay)
    size = 0
    while size < len(game.calls) and game.calls[size]:
        moves[size, 0] = replay.turn
        moves[size, 1] = action_of(replay.rules, game.calls[size])
        make_bid(replay, game.calls[size])
        size += 1
    while replay.phase == PASSING and replay.passed[replay.turn] < game.table.passed[replay.turn]:
        seat = replay.turn
        moves[size, 0] = seat
        moves[size, 1] = action_of(replay.rules, game.gave[seat, replay.passed[seat]])
        replay.passed[seat] += 1
        call_next_passer(replay)
        size += 1
    return size


@kernel
def random_action(games: np.ndarray) -> int:
    """Returns a random legal action of one game, to be played in place of an illegal one."""
    game = games[0]
    move = random_move(game.table, hand_of(game, game.table.turn), game.chance)
    return action_of(game.table.rules, move)
