"""Discourteous cards: those that a partner would hold against a player.

One is played only where it gains enough to be worth that.
"""

import numpy as np

from spades_agents.scripted.tactics import is_partner, seats_behind
from spades_env.core.card_sets import ALL_SPADES
from spades_env.core.engine import playable, winners
from spades_env.core.moves import NIL, move_of
from spades_env.core.scoring import on_nil, team_of, tricks_needed
from spades_env.core.state import PLAYING
from spades_env.jit.bits import has
from spades_env.jit.compiler import Record, helper, kernel

DISCOURTESY_POINTS = 2.0
"""What search charges for a discourteous card, in points."""
NEAR_TIE = 1.5
"""Before the search begins, a discourteous card is played only if the policy prefers it by this much, in log-odds."""


@helper
def discourteous_cards(table: Record, cards: int) -> int:
    """Returns the discourteous ones among the seat's legal `cards`.

    They trump a winning partner, rescue an opposing nil, or concede the last trick that a contract needs. A card is
    never discourteous when the seat has no other kind to play.
    """
    if table.phase != PLAYING or table.trick_size == 0:
        return 0
    legal = playable(table, cards)
    winning = winners(table, legal)
    winning_seat = table.best_seat

    if is_partner(table, winning_seat):
        has_only_spades = legal & ~ALL_SPADES == 0
        if on_nil(table, winning_seat) or has_only_spades:
            return 0
        return winning & ALL_SPADES

    decides_the_trick = seats_behind(table) == 0 and winning != 0 and winning != legal
    if not decides_the_trick or on_nil(table, table.turn):
        return 0
    if on_nil(table, winning_seat):
        return winning
    if tricks_needed(table, team_of(table.rules, winning_seat)) == 1:
        return legal & ~winning
    return 0


@kernel
def _flag_discourteous(games: np.ndarray, actions: np.ndarray, flags: np.ndarray) -> None:
    for row in range(len(games)):
        table = games[row].table
        move = move_of(table.rules, actions[row])
        is_card = move < NIL
        flags[row] = is_card and has(discourteous_cards(table, games[row].cards[table.turn]), move)


def are_discourteous(games: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Given one legal raw action for each game, returns 1.0 where it is a discourteous card and 0.0 elsewhere."""
    flags = np.empty(len(games), np.float32)
    _flag_discourteous(games, actions, flags)
    return flags


@kernel
def penalise_discourteous_cards(infostates: np.ndarray, searched_tricks: int, scores: np.ndarray) -> None:
    """Lowers the (positions, raw actions) scores of discourteous cards, except in the tricks that are searched."""
    for row in range(len(infostates)):
        table = infostates[row].table
        if table.tricks_left <= searched_tricks:
            continue
        discourteous = discourteous_cards(table, infostates[row].cards[table.turn])
        if not discourteous:
            continue
        for action in range(scores.shape[1]):
            if scores[row, action] > -np.inf and has(discourteous, move_of(table.rules, action)):
                scores[row, action] -= NEAR_TIE
