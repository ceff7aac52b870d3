"""Bots seated at many games."""

from collections.abc import Sequence

import numpy as np

from spades_agents.base import ASKED, Bot, make_moves
from spades_agents.scripted.bot import play_scripted
from spades_env.jit.compiler import kernel
from spades_env.packed import NOBODY, SCORED


@kernel
def _advance(games: np.ndarray, seats: np.ndarray, levels: np.ndarray, streams: np.ndarray, asked: np.ndarray) -> None:
    for row in range(len(games)):
        table = games[row].table
        play_scripted(games[row], levels[row], streams[row])
        asked[row] = NOBODY if table.phase == SCORED else seats[row, table.turn]


def levels_of(bots: Sequence[Bot], seats: np.ndarray) -> np.ndarray:
    """The scripted level in each seat. `seats` holds indices into `bots`, or NOBODY for the caller's own seats."""
    return np.array([*(bot.level for bot in bots), ASKED], np.int64)[seats]


def play_bots(games: np.ndarray, bots: Sequence[Bot], seats: np.ndarray, streams: np.ndarray) -> None:
    """Plays each game until its hand is over or the turn comes to a seat that no bot holds.

    `seats` is (games, players), and `streams` has one stream a game for the scripted bots.
    """
    levels = levels_of(bots, seats)
    asked = np.empty(len(games), np.int64)
    while True:
        _advance(games, seats, levels, streams, asked)
        if asked.max(initial=NOBODY) == NOBODY:
            return
        for index, bot in enumerate(bots):
            if bot.level == ASKED and len(rows := np.flatnonzero(asked == index)):
                make_moves(bot, games, rows)
