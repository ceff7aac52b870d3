"""Valuing moves by letting a policy play each of them out on the same deals."""

from typing import NamedTuple

import numpy as np

from spades_agents.neural.bot import NeuralBot
from spades_agents.neural.outlook import margins, standing_after, win_chances
from spades_env.core import kernels
from spades_env.core.state import SCORED, take_games


class Results(NamedTuple):
    """(moves, deals), for the team that moves."""

    chances: np.ndarray  # of winning the game
    margins: np.ndarray  # points in this hand


def play_out(bot: NeuralBot, deals: np.ndarray, moves: np.ndarray) -> Results:
    """Every seat then plays the policy's best move. The policy's features never read another seat's hand."""
    team = int(deals["table"]["turn"][0]) % bot.rules.teams
    games = take_games(deals, np.tile(np.arange(len(deals)), len(moves)))
    rows = np.arange(len(games))
    kernels.apply_actions(games, rows, np.repeat(moves, len(deals)))
    phases = games["table"]["phase"]
    while len(rows := np.flatnonzero(phases != SCORED)):
        going = games if len(rows) == len(games) else take_games(games, rows)
        kernels.apply_actions(games, rows, bot.scores(going).argmax(axis=1))
    chances = win_chances(bot.policy.outlook, *standing_after(bot.rules, games))
    shape = len(moves), len(deals)
    return Results(chances[:, team].reshape(shape), margins(bot.rules, games)[:, team].reshape(shape))
