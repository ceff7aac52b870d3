"""Bots seated at many games, and the one place where a bot's move is checked and made."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spades_agents.base import ASKED, Bot, BotError
from spades_agents.scripted.bot import play_scripted
from spades_env.compiled.jit import kernel
from spades_env.core import kernels
from spades_env.core.hidden import views_of
from spades_env.core.state import NOBODY, SCORED
from spades_env.errors import brief
from spades_env.game import Game


@kernel
def _advance(games: np.ndarray, seats: np.ndarray, levels: np.ndarray, streams: np.ndarray, asked: np.ndarray) -> None:
    for row in range(len(games)):
        table = games[row].table
        play_scripted(games[row], levels[row], streams[row])
        asked[row] = NOBODY if table.phase == SCORED else seats[row, table.turn]


def make_moves(bot: Bot, games: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Asks the bot to move in each of these games, showing it only what that seat knows. Returns its actions."""
    answers: Any = bot.choose(views_of(games, rows))
    many = bool(np.iterable(answers))
    if many and not isinstance(answers, np.ndarray):
        answers = list(answers)
    if not many or len(answers) != len(rows):
        raise BotError(f"bot {bot.name} answered {brief(answers)}, not one action for each of {len(rows)} positions")
    if isinstance(answers, np.ndarray) and answers.dtype == np.int64 and answers.ndim == 1:
        actions = np.array(answers)
    else:
        numbers = (bot.rules.find_action(answer) for answer in answers)
        actions = np.array([n if n is not None and 0 <= n < 256 else -1 for n in numbers], np.int64)
    if (index := kernels.try_actions(games, rows, actions)) != kernels.ALL_LEGAL:
        refusal = Game.unpack(bot.rules, games[rows[index]].tobytes()).refusal(answers[index])
        raise BotError(f"bot {bot.name} made an illegal move: {refusal}")
    return actions


def bot_action(bot: Bot, game: Game) -> int:
    """The bot's checked action in one game, which is left as it is."""
    return int(make_moves(bot, game.copy().packed, np.zeros(1, np.int64))[0])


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
