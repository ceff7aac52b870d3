"""The scripted bots, from `random` to `hard-scripted`. Each is a *tier*, which compiled code knows by its number."""

import numpy as np

from spades_agents.base import Bot
from spades_agents.scripted.bidding import easy_bid, hard_bid, hard_blind_choice, normal_bid
from spades_agents.scripted.evaluation import hand_worth
from spades_agents.scripted.hard_play import hard_card
from spades_agents.scripted.passing import card_to_pass
from spades_agents.scripted.short_deck import is_short
from spades_agents.scripted.short_deck_bidding import short_deck_bid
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
"""The name of each tier."""
RANDOM, EASY, NORMAL, HARD = range(len(SCRIPTED))


@helper
def _scripted_bid(tier: int, table: Record, hand: Hand, stream: Record) -> int:
    bids = open_bids(table, hand)
    if table.phase == BLIND_CHOICE:
        return hard_blind_choice(table, bids) if tier == HARD else LOOK
    tricks = hand_worth(table.rules, hand)
    if tier == EASY:
        return easy_bid(table, hand, bids, tricks, stream)
    if tier == HARD and is_short(table.rules):
        return short_deck_bid(table, hand, bids, tricks)
    if tier == HARD:
        return hard_bid(table, hand, bids, tricks)
    return normal_bid(table, hand, bids, tricks)


@helper
def _scripted_card(tier: int, table: Record, hand: Hand, stream: Record) -> int:
    legal = playable(table, hand[0])
    is_forced = legal & (legal - 1) == 0
    if is_forced:
        return lowest(legal)
    if tier == EASY:
        return easy_card(table, legal, stream)
    if tier == HARD:
        return hard_card(table, hand, legal)
    return normal_card(table, legal)


@large_helper
def scripted_move(tier: int, table: Record, hand: Hand, stream: Record) -> int:
    """Returns the tier's move with this hand, in any phase. Its random choices come from the stream."""
    if tier == RANDOM:
        return random_move(table, hand, stream)
    if table.phase == PASSING:
        return card_to_pass(table, hand, tier != EASY)
    if table.phase == PLAYING:
        return _scripted_card(tier, table, hand, stream)
    return _scripted_bid(tier, table, hand, stream)


@helper
def move_of_tier(tier: int, game: Record, stream: Record) -> int:
    """Returns the tier's move for the seat to act, which is shown only the table and its own hand."""
    return scripted_move(tier, game.table, hand_of(game, game.table.turn), stream)


@kernel
def _choose(tier: int, infostates: np.ndarray, streams: np.ndarray, actions: np.ndarray) -> None:
    for row in range(len(infostates)):
        move = move_of_tier(tier, infostates[row], streams[0])
        actions[row] = action_of(infostates[row].table.rules, move)


class ScriptedBot(Bot):
    """A bot that follows written rules.

    Args:
        name: One of `SCRIPTED`.
        rules: The rules that it plays.
        seed: The seed of its random choices. Only `random` and `easy` make any.
    """

    def __init__(self, name: str, rules: Rules, seed: int | None = None) -> None:
        super().__init__(name, rules)
        self.tier = SCRIPTED.index(name)
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        """Restarts the bot's random choices."""
        self._streams = new_streams(seed)

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        """Returns one legal action for each information state."""
        actions = np.empty(len(infostates), np.int64)
        _choose(self.tier, infostates, self._streams, actions)
        return actions
