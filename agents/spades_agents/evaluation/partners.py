"""Partners that play unlike any bot in training. Each is `hard-scripted` with one habit.

They have no names that `load` knows, so that no recipe can train beside them. Their play is frozen with the suite.
"""

import numpy as np

from spades_agents.base import Bot
from spades_agents.scripted.bidding import nearest_bid
from spades_agents.scripted.bot import EASY, HARD, move_at_level, scripted_move
from spades_agents.scripted.evaluation import evaluate, nil_risk
from spades_agents.scripted.tactics import duck, own_need
from spades_env import Rules
from spades_env.core.bidding import open_bids
from spades_env.core.engine import hand_of, playable
from spades_env.core.moves import NIL, NO_MOVE, action_of
from spades_env.core.state import BIDDING, PLAYING, Hand
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.rng import draw_fraction, new_streams

PARTNERS = ("timid", "bold", "nil-lover", "bag-dodger", "erratic")
TIMID, BOLD, NIL_LOVER, BAG_DODGER, ERRATIC = range(5)
LOVED_NIL_RISK = 1.0
SLIP_CHANCE = 0.3
LAST_TRICKS = 2
"""The bag dodger leaves so many of the contract to its partner."""


@helper
def _habit(kind: int, table: Record, hand: Hand, stream: Record) -> int:
    """The move that the habit calls for, or NO_MOVE."""
    if kind == ERRATIC and draw_fraction(stream) < SLIP_CHANCE:
        return scripted_move(EASY, table, hand, stream)
    if table.phase == BIDDING:
        bids, tricks = open_bids(table, hand), evaluate(table.rules, hand)
        if kind in (TIMID, BOLD):
            return nearest_bid(bids, tricks + (-0.7 if kind == TIMID else 1.9))
        if kind == NIL_LOVER and bids & 1 and nil_risk(table.rules, hand) < LOVED_NIL_RISK:
            return NIL
    if (
        kind == BAG_DODGER
        and table.phase == PLAYING
        and (table.tricks[table.turn] >= table.bid[table.turn] or own_need(table) <= LAST_TRICKS)
    ):
        return duck(table, playable(table, hand[0]))
    return NO_MOVE


@kernel
def _choose(kind: int, infostates: np.ndarray, streams: np.ndarray, actions: np.ndarray) -> None:
    for row in range(len(infostates)):
        table = infostates[row].table
        move = _habit(kind, table, hand_of(infostates[row], table.turn), streams[0])
        actions[row] = action_of(
            table.rules, move_at_level(HARD, infostates[row], streams[0]) if move == NO_MOVE else move
        )


class Partner(Bot):
    def __init__(self, name: str, rules: Rules) -> None:
        super().__init__(name, rules)
        self.reseed(0)

    def reseed(self, seed: int | None) -> None:
        self._streams = new_streams(seed)

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        actions = np.empty(len(infostates), np.int64)
        _choose(PARTNERS.index(self.name), infostates, self._streams, actions)
        return actions
