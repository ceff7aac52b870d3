"""Valuing moves by letting a bot play each of them out, to the end of the hand.

Every move is tried on the same deals and with the same random numbers, so the differences between moves are far less
noisy than their values.
"""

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
    """What each move led to on each deal, for the team that moves.

    Attributes:
        actions: The raw actions that were tried.
        margin: (actions, deals): the points in this hand over the other teams, with each bag charged its share of the
            penalty.
        win_chance: (actions, deals): the chance of winning the game once the hand is scored.
    """

    actions: np.ndarray
    margin: np.ndarray
    win_chance: np.ndarray


def representatives(infostate: np.ndarray, legal: Sequence[int], sequences: int) -> np.ndarray:
    """Returns, for each legal action, the one that is tried in place of it and of the cards that touch it.

    `sequences` says which of some touching cards that is: `LOWEST`, `HIGHEST`, or `EACH` for itself.
    """
    actions = np.array(legal, np.int64)
    copies = take_games(infostate, [0] * len(actions))
    write_representatives(copies, sequences, actions)
    return actions


def _play_each_action(bot: Bot, dealt: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """The scored games for every deal after the first action, then for every deal after the second, and so on."""
    games = take_games(dealt, np.tile(np.arange(len(dealt)), len(actions)))
    kernels.try_actions(games, np.arange(len(games)), np.repeat(actions, len(dealt)))
    bot_in_every_seat = np.zeros((len(games), bot.rules.players), np.int64)
    play_bots(games, [bot], bot_in_every_seat, games["chance"].copy())
    return games


def play_out(
    bot: Bot, infostate: np.ndarray, actions: np.ndarray, deals: int, odds: np.ndarray, streams: np.ndarray
) -> Playouts:
    """Deals again what the seat to act cannot see, makes each action, and lets the bot finish the hand.

    Args:
        bot: It plays every seat.
        infostate: An array of one information state.
        actions: The legal raw actions to try.
        deals: How many deals each is tried on.
        odds: How the deals are weighted, as from `holder_odds`.
        streams: The random stream that the deals are drawn from.
    """
    team = int(infostate["table"]["turn"][0]) % bot.rules.teams
    deals_at_once = max(GAMES_AT_ONCE // len(actions), 1)
    margin = np.empty((len(actions), deals))
    win_chance = np.empty((len(actions), deals))
    for start in range(0, deals, deals_at_once):
        stop = min(start + deals_at_once, deals)
        dealt = sample_deals(infostate, stop - start, odds, streams)
        games = _play_each_action(bot, dealt, actions)
        margin[:, start:stop] = margins(bot.rules, games)[:, team].reshape(len(actions), -1)
        win_chance[:, start:stop] = win_chances(games)[:, team].reshape(len(actions), -1)
    return Playouts(actions, margin, win_chance)
