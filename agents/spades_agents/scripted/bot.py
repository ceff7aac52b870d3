"""The scripted tiers, and compiled play of every seat that one of them holds."""

import numpy as np

from spades_agents.base import Bot
from spades_agents.scripted.bidding import easy_bid, hard_bid, hard_blind_choice, normal_bid
from spades_agents.scripted.evaluation import evaluate
from spades_agents.scripted.hard_play import hard_card
from spades_agents.scripted.passing import card_to_pass
from spades_agents.scripted.simple_play import easy_card, normal_card
from spades_env import Rules
from spades_env.core.bidding import open_bids
from spades_env.core.engine import hand_of, playable, random_move
from spades_env.core.moves import LOOK, action_of
from spades_env.core.state import BLIND_CHOICE, PASSING, PLAYING, Hand
from spades_env.jit.bits import lowest
from spades_env.jit.compiler import Record, helper, kernel, large_helper
from spades_env.jit.rng import new_streams

SCRIPTED = ("random", "easy", "normal", "hard-scripted")
RANDOM, EASY, NORMAL, HARD = range(4)


@large_helper
def scripted_move(level: int, table: Record, hand: Hand, stream: Record) -> int:
    if level == RANDOM:
        return random_move(table, hand, stream)
    if table.phase == PASSING:
        return card_to_pass(table, hand, level != EASY)
    if table.phase != PLAYING:
        bids = open_bids(table, hand)
        if table.phase == BLIND_CHOICE:
            return hard_blind_choice(table, bids) if level == HARD else LOOK
        tricks = evaluate(table.rules, hand)
        if level == EASY:
            return easy_bid(table, hand, bids, tricks, stream)
        return hard_bid(table, hand, bids, tricks) if level == HARD else normal_bid(table, hand, bids, tricks)
    legal = playable(table, hand[0])
    if legal & (legal - 1) == 0:
        return lowest(legal)
    if level == EASY:
        return easy_card(table, legal, stream)
    return hard_card(table, hand, legal) if level == HARD else normal_card(table, legal)


@helper
def move_at_level(level: int, game: Record, stream: Record) -> int:
    return scripted_move(level, game.table, hand_of(game, game.table.turn), stream)


@kernel
def _choose(level: int, infostates: np.ndarray, streams: np.ndarray, actions: np.ndarray) -> None:
    for row in range(len(infostates)):
        actions[row] = action_of(infostates[row].table.rules, move_at_level(level, infostates[row], streams[0]))


class ScriptedBot(Bot):
    def __init__(self, name: str, rules: Rules, seed: int | None = None) -> None:
        super().__init__(name, rules)
        self.level = SCRIPTED.index(name)
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._streams = new_streams(seed)

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        actions = np.empty(len(infostates), np.int64)
        _choose(self.level, infostates, self._streams, actions)
        return actions
