"""Bots seated at many games."""

from collections.abc import Sequence

import numpy as np

from spades_agents.base import ASKED, Bot, make_moves
from spades_agents.habits import AS_OFFERED, by_habit
from spades_agents.scripted.bot import move_at_level
from spades_env.core.engine import hand_of, make_move
from spades_env.core.state import NOBODY, SCORED
from spades_env.jit.bits import lowest
from spades_env.jit.compiler import kernel
from spades_env.views.canonical.choices import offered

HAND_OVER, ASKS_ALWAYS = -2, -1


@kernel
def advance(
    games: np.ndarray,
    seats: np.ndarray,
    levels: np.ndarray,
    habits: np.ndarray,
    streams: np.ndarray,
    runs: int,
    asked: np.ndarray,
) -> None:
    """Plays scripted seats and the moves that a view's `runs` force on the caller, and writes who is asked next.

    `seats`, `levels` and `habits` are (games, players). The caller's forced cards are played by its seats' habits.
    """
    for row in range(len(asked)):
        game, table = games[row], games[row].table
        while table.phase != SCORED:
            if levels[row, table.turn] != ASKED:
                move = move_at_level(levels[row, table.turn], game, streams[row])
            elif seats[row, table.turn] != NOBODY or runs == ASKS_ALWAYS:
                break
            else:
                first, choices = offered(table, hand_of(game, table.turn), runs)
                if choices & (choices - 1):
                    break
                move = by_habit(game, first + lowest(choices), habits[row, table.turn], streams[row])
            make_move(game, move)
        asked[row] = HAND_OVER if table.phase == SCORED else seats[row, table.turn]


def levels_of(bots: Sequence[Bot], seats: np.ndarray) -> np.ndarray:
    """The scripted level in each seat. `seats` holds indices into `bots`, or NOBODY for the caller's own seats."""
    return np.array([*(bot.level for bot in bots), ASKED], np.int64)[seats]


def play_bots(games: np.ndarray, bots: Sequence[Bot], seats: np.ndarray, streams: np.ndarray) -> None:
    """Plays each game until its hand is over or the turn comes to a seat that no bot holds.

    `seats` is (games, players), and `streams` has one stream a game for the scripted bots.
    """
    levels, asked = levels_of(bots, seats), np.empty(len(games), np.int64)
    habits = np.full_like(levels, AS_OFFERED)
    while True:
        advance(games, seats, levels, habits, streams, ASKS_ALWAYS, asked)
        if (last := asked.max(initial=NOBODY)) == NOBODY:
            return
        for index in range(last + 1):
            if len(rows := np.flatnonzero(asked == index)):
                make_moves(bots[index], games, rows)
