"""Partners that play unlike any bot in training. Each is `hard-scripted` with one habit.

They have no names that `load` knows, so that no recipe can train beside them. Their play is frozen with the suite.
"""

import numpy as np

from spades_agents.base import Bot
from spades_agents.scripted.bidding import nearest_bid
from spades_agents.scripted.bot import EASY, HARD, move_of_tier, scripted_move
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
TIMID_SHIFT = -0.7
BOLD_SHIFT = 1.9
"""The tricks that these two add to their estimate of a hand before they bid."""
LOVED_NIL_RISK = 1.0
"""The nil lover bids nil on any hand whose risk is below this."""
SLIP_CHANCE = 0.3
"""The erratic partner makes this share of its moves as `easy` would."""
LAST_TRICKS = 2
"""The bag dodger leaves this many tricks of the contract to its partner."""


@helper
def _habitual_bid(habit: int, table: Record, hand: Hand) -> int:
    bids = open_bids(table, hand)
    if habit == TIMID:
        return nearest_bid(bids, evaluate(table.rules, hand) + TIMID_SHIFT)
    if habit == BOLD:
        return nearest_bid(bids, evaluate(table.rules, hand) + BOLD_SHIFT)
    may_bid_nil = bids & 1  # Nil is the lowest bit of a set of bids.
    if habit == NIL_LOVER and may_bid_nil and nil_risk(table.rules, hand) < LOVED_NIL_RISK:
        return NIL
    return NO_MOVE


@helper
def _habitual_move(habit: int, table: Record, hand: Hand, stream: Record) -> int:
    """The move that the habit calls for, or NO_MOVE where it plays as `hard-scripted` does."""
    if habit == ERRATIC and draw_fraction(stream) < SLIP_CHANCE:
        return scripted_move(EASY, table, hand, stream)
    if table.phase == BIDDING:
        return _habitual_bid(habit, table, hand)
    if habit == BAG_DODGER and table.phase == PLAYING:
        has_made_its_bid = table.tricks[table.turn] >= table.bid[table.turn]
        if has_made_its_bid or own_need(table) <= LAST_TRICKS:
            return duck(table, playable(table, hand[0]))
    return NO_MOVE


@kernel
def _choose(habit: int, infostates: np.ndarray, streams: np.ndarray, actions: np.ndarray) -> None:
    for row in range(len(infostates)):
        game = infostates[row]
        table = game.table
        move = _habitual_move(habit, table, hand_of(game, table.turn), streams[0])
        if move == NO_MOVE:
            move = move_of_tier(HARD, game, streams[0])
        actions[row] = action_of(table.rules, move)


class Partner(Bot):
    """The unfamiliar partner of this name, which is one of PARTNERS."""

    def __init__(self, name: str, rules: Rules) -> None:
        super().__init__(name, rules)
        self.reseed(0)

    def reseed(self, seed: int | None) -> None:
        """Restarts the erratic partner's slips."""
        self._streams = new_streams(seed)

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        """The move of its habit where that calls for one, and otherwise that of `hard-scripted`."""
        actions = np.empty(len(infostates), np.int64)
        _choose(PARTNERS.index(self.name), infostates, self._streams, actions)
        return actions
