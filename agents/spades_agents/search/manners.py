"""Cards that a partner would hold against a player. One is played only where it gains enough to be worth that."""

import numpy as np

from spades_agents.scripted.tactics import is_partner, seats_behind
from spades_env.core.card_sets import ALL_SPADES
from spades_env.core.engine import playable, winners
from spades_env.core.moves import NIL, move_of
from spades_env.core.scoring import on_nil, team_of, tricks_needed
from spades_env.core.state import PLAYING
from spades_env.jit.bits import has
from spades_env.jit.compiler import Record, helper, kernel

MANNERS = 2.0
"""What search charges for one, in points."""
NEAR_TIE = 1.5
"""Before the search begins, one is played only if the policy prefers it by this much, in log-odds."""


@helper
def resented(table: Record, cards: int) -> int:
    """The legal cards that trump a winning partner, rescue an opposing nil or concede a contract's last trick."""
    if table.phase != PLAYING or table.trick_size == 0:
        return 0
    legal, ahead = playable(table, cards), table.best_seat
    taking = winners(table, legal)
    if is_partner(table, ahead):
        return 0 if on_nil(table, ahead) or not legal & ~ALL_SPADES else taking & ALL_SPADES
    if seats_behind(table) or taking == 0 or taking == legal or on_nil(table, table.turn):
        return 0
    if on_nil(table, ahead):
        return taking
    return legal & ~taking if tricks_needed(table, team_of(table.rules, ahead)) == 1 else 0


@kernel
def _write_resented(games: np.ndarray, actions: np.ndarray, found: np.ndarray) -> None:
    for row in range(len(games)):
        table, move = games[row].table, move_of(games[row].table.rules, actions[row])
        found[row] = move < NIL and has(resented(table, games[row].cards[table.turn]), move)


def are_resented(games: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """1 or 0, for one legal raw action in each game."""
    found = np.empty(len(games), np.float32)
    _write_resented(games, actions, found)
    return found


@kernel
def break_ties_kindly(infostates: np.ndarray, searched_tricks: int, scores: np.ndarray) -> None:
    for row in range(len(infostates)):
        table = infostates[row].table
        rude = resented(table, infostates[row].cards[table.turn]) if table.tricks_left > searched_tricks else 0
        for action in range(scores.shape[1] if rude else 0):
            if scores[row, action] > -np.inf and has(rude, move_of(table.rules, action)):
                scores[row, action] -= NEAR_TIE
