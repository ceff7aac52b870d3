"""The exact chances of the moves of `random` and `easy`, which are the scripted bots that draw random numbers."""

import math

import numpy as np

from spades_agents.scripted.bidding import easy_bid_for, easy_errors
from spades_agents.scripted.bot import EASY, RANDOM, SCRIPTED, ScriptedBot
from spades_agents.scripted.evaluation import hand_worth
from spades_agents.scripted.simple_play import easy_tosses_a_coin, normal_card
from spades_env.core.bidding import open_bids
from spades_env.core.engine import hand_of, legal_moves
from spades_env.core.moves import action_of
from spades_env.core.scoring import on_nil
from spades_env.core.state import BIDDING, PLAYING, Hand
from spades_env.jit.bits import count, nth
from spades_env.jit.compiler import Record, helper, kernel


@helper
def _share_evenly(table: Record, hand: Hand, total: float, chances: np.ndarray) -> None:
    """Shares a `total` chance among the legal moves."""
    first, bits = legal_moves(table, hand)
    for choice in range(count(bits)):
        chances[action_of(table.rules, first + nth(bits, choice))] += total / count(bits)


@helper
def _add_easy_bids(table: Record, hand: Hand, chances: np.ndarray) -> None:
    """The estimate of `easy` is uniform over a range, and its bid depends only on the whole part of that."""
    least_error, spread = easy_errors(table.rules)
    least = hand_worth(table.rules, hand) + least_error
    most = least + spread
    for whole_part in range(math.floor(least), math.ceil(most)):
        overlap = min(most, whole_part + 1.0) - max(least, float(whole_part))
        bid = easy_bid_for(table, hand, open_bids(table, hand), float(whole_part))
        chances[action_of(table.rules, bid)] += overlap / spread


@helper
def _add_easy_cards(table: Record, hand: Hand, chances: np.ndarray) -> None:
    careful_share = 0.5 if easy_tosses_a_coin(table.rules) else 0.0
    _, legal = legal_moves(table, hand)
    chances[action_of(table.rules, normal_card(table, legal))] += careful_share
    _share_evenly(table, hand, 1 - careful_share, chances)


@kernel
def _write_chances(tier: int, infostates: np.ndarray, actions: np.ndarray, chances: np.ndarray) -> None:
    """Fills `chances`, which are all 0. `actions` has one move of the tier's for each row."""
    for row in range(len(infostates)):
        table = infostates[row].table
        hand = hand_of(infostates[row], table.turn)
        if tier == RANDOM:
            _share_evenly(table, hand, 1.0, chances[row])
        elif tier == EASY and table.phase == BIDDING:
            _add_easy_bids(table, hand, chances[row])
        elif tier == EASY and table.phase == PLAYING and not on_nil(table, table.turn):
            _add_easy_cards(table, hand, chances[row])
        else:
            chances[row, actions[row]] = 1.0


def scripted_chances(bot: ScriptedBot, infostates: np.ndarray) -> np.ndarray:
    """Returns the (positions, raw actions) chances of a scripted bot's moves. Its own random stream is left alone."""
    actions = ScriptedBot(SCRIPTED[bot.tier], bot.rules, 0).choose(infostates)
    chances = np.zeros((len(infostates), len(bot.rules.action_names)))
    _write_chances(bot.tier, infostates, actions, chances)
    return chances
