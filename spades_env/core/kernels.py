"""The engine's entry points for one game, or for an array of games that Python steps itself."""

import numpy as np

from spades_env.compiled.jit import kernel
from spades_env.core.engine import (
    apply_action,
    give_card,
    is_legal,
    legal_actions,
    next_hand,
    random_action,
    rewind,
    start_game,
)
from spades_env.core.state import SCORED

ILLEGAL = -1
HAND_OVER = -2


@kernel
def start_games(games: np.ndarray, scores: np.ndarray, bags: np.ndarray, dealer: int) -> None:
    for row in range(len(games)):
        start_game(games[row], scores[row], bags[row], dealer)


@kernel
def next_hands(games: np.ndarray) -> None:
    for game in games:
        next_hand(game)


@kernel
def rewind_hand(games: np.ndarray) -> None:
    """Takes one game back to the deal of its present hand, and to the scores before it."""
    rewind(games[0])


@kernel
def set_hand(games: np.ndarray, seat: int, cards: np.ndarray) -> None:
    games[0].cards[seat] = games[0].twins[seat] = 0
    for card in cards:
        give_card(games[0], seat, card)


@kernel
def try_action(games: np.ndarray, action: int) -> int:
    """Makes the move if it is legal. Returns the next seat to act, ILLEGAL or HAND_OVER."""
    game = games[0]
    if not is_legal(game, action):
        return ILLEGAL
    apply_action(game, action)
    return HAND_OVER if game.table.phase == SCORED else int(game.table.turn)


@kernel
def apply_actions(games: np.ndarray, rows: np.ndarray, actions: np.ndarray) -> None:
    """Makes a move, already known to be legal, in each of the given games."""
    for index in range(len(rows)):
        apply_action(games[rows[index]], actions[index])


@kernel
def legal_bits(games: np.ndarray) -> tuple[int, int]:
    return legal_actions(games[0].table, games[0].cards[games[0].table.turn])


@kernel
def stand_in_action(games: np.ndarray) -> int:
    """A random legal action, to be played in place of an illegal one."""
    game = games[0]
    return random_action(game.table, game.cards[game.table.turn], game.chance)
