"""Valuing moves by letting a bot play each of them out on the same deals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spades_agents.base import Bot
from spades_agents.search.sampler import sample_deals
from spades_agents.search.values import margins
from spades_agents.seating import play_bots
from spades_env.core import kernels
from spades_env.core.chance import win_chances
from spades_env.core.state import take_games
from spades_env.views.canonical.encoding import write_representatives

GAMES_AT_ONCE = 4096


class Playouts(NamedTuple):
    """For the team that moves. The values are (actions, deals)."""

    actions: np.ndarray
    margin: np.ndarray
    """Points in this hand over the other teams, with each bag charged its share of the penalty."""
    win_chance: np.ndarray


def representatives(infostate: np.ndarray, legal: Sequence[int], runs: int) -> np.ndarray:
    """For each legal action, the one that is tried for its run of touching cards."""
    actions = np.array(legal, np.int64)
    write_representatives(take_games(infostate, [0] * len(actions)), runs, actions)
    return actions


def play_out(
    bot: Bot, infostate: np.ndarray, actions: np.ndarray, deals: int, odds: np.ndarray, streams: np.ndarray
) -> Playouts:
    """Deals again what the seat to act cannot see, makes each legal action, and lets the bot play every seat."""
    rules, step = bot.rules, max(GAMES_AT_ONCE // len(actions), 1)
    team = int(infostate["table"]["turn"][0]) % rules.teams
    found = Playouts(actions, *np.empty((2, len(actions), deals)))
    for start in range(0, deals, step):
        dealt = sample_deals(infostate, min(step, deals - start), odds, streams)
        games = take_games(dealt, np.tile(np.arange(len(dealt)), len(actions)))
        kernels.try_actions(games, np.arange(len(games)), np.repeat(actions, len(dealt)))
        play_bots(games, [bot], np.zeros((len(games), rules.players), np.int64), games["chance"].copy())
        found.margin[:, start : start + step] = margins(rules, games)[:, team].reshape(len(actions), -1)
        found.win_chance[:, start : start + step] = win_chances(games)[:, team].reshape(len(actions), -1)
    return found
