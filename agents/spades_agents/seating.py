"""Bots seated at many games.

Scripted bots move inside compiled code, which plays each game on until it meets a seat that has to be asked. Each
other bot is then asked once, for all the games that wait for it, and the two steps repeat.
"""

from collections.abc import Sequence

import numpy as np

from spades_agents.base import ASKED, Bot, make_moves
from spades_agents.habits import AS_OFFERED, by_habit
from spades_agents.referee import Referee
from spades_agents.scripted.bot import move_of_tier
from spades_env.core.engine import hand_of, make_move
from spades_env.core.state import NOBODY, SCORED
from spades_env.jit.bits import lowest
from spades_env.jit.compiler import kernel
from spades_env.views.canonical.choices import offered

HAND_OVER = -2
"""Stands in `asked` for a game whose hand has been scored."""
ASKS_ALWAYS = -1
"""Given as `sequences`, it has the caller asked even for a forced move."""


@kernel
def advance(
    games: np.ndarray,
    seats: np.ndarray,
    tiers: np.ndarray,
    habits: np.ndarray,
    streams: np.ndarray,
    sequences: int,
    asked: np.ndarray,
) -> None:
    """Plays the scripted seats and the caller's forced moves, until each game needs an answer from outside.

    Args:
        games: The games, which are changed in place.
        seats: (games, players): the index of the bot in each seat, or NOBODY for the caller's own seats.
        tiers: (games, players): the scripted tier in each seat, or ASKED.
        habits: (games, players): how each of the caller's seats chooses among touching cards when it is forced.
        streams: One random stream for each game.
        sequences: Which of some touching cards the caller's view offers, or ASKS_ALWAYS. A move is forced when the
            view offers only one.
        asked: Receives, for each game, the entry of `seats` that must move next, or HAND_OVER.
    """
    for row in range(len(asked)):
        game = games[row]
        table = game.table
        while table.phase != SCORED:
            seat = table.turn
            if tiers[row, seat] != ASKED:
                move = move_of_tier(tiers[row, seat], game, streams[row])
            elif seats[row, seat] != NOBODY or sequences == ASKS_ALWAYS:
                break
            else:
                first_move, choices = offered(table, hand_of(game, seat), sequences)
                has_a_choice = choices & (choices - 1) != 0
                if has_a_choice:
                    break
                move = by_habit(game, first_move + lowest(choices), habits[row, seat], streams[row])
            make_move(game, move)
        asked[row] = HAND_OVER if table.phase == SCORED else seats[row, table.turn]


def tiers_of(bots: Sequence[Bot], seats: np.ndarray) -> np.ndarray:
    """Returns the scripted tier in each seat, or ASKED. `seats` holds indices into `bots`, or NOBODY."""
    tiers = [bot.tier for bot in bots]
    tiers.append(ASKED)  # NOBODY is -1, and so picks the last.
    return np.array(tiers, np.int64)[seats]


def play_bots(
    games: np.ndarray, bots: Sequence[Bot], seats: np.ndarray, streams: np.ndarray, referee: Referee | None = None
) -> None:
    """Plays each game until its hand is over or the turn comes to a seat that no bot holds.

    Args:
        games: The games, which are changed in place.
        bots: The bots that hold seats in them.
        seats: (games, players): the index of the bot in each seat, or NOBODY.
        streams: One random stream for each game, which the scripted bots draw from.
        referee: It asks the bots, and a game that is forfeited to it stops there. With None, each position stands
            alone, and an illegal move is an error.
    """
    move = make_moves if referee is None else referee.make_moves
    tiers = tiers_of(bots, seats)
    habits = np.full_like(tiers, AS_OFFERED)
    asked = np.empty(len(games), np.int64)
    while True:
        advance(games, seats, tiers, habits, streams, ASKS_ALWAYS, asked)
        if referee is not None and referee.forfeits:
            asked[referee.is_forfeited()] = HAND_OVER
        last_bot_asked = asked.max(initial=NOBODY)
        if last_bot_asked == NOBODY:
            return
        for index in range(last_bot_asked + 1):
            waiting_rows = np.flatnonzero(asked == index)
            if len(waiting_rows):
                move(bots[index], games, waiting_rows)
