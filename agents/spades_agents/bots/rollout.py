"""`rollout`: Monte Carlo with no network. It is kept out of training, as the test of whether strength carries over.

At each turn it deals the hidden cards many times, with no regard to the bids. It plays each of its moves out on those
deals with `hard-scripted` in every seat, and leaves the scripted move only for one with a better total margin.
"""

from typing import Any

import numpy as np

from spades_agents.base import MAX_DEALS, Bot
from spades_agents.bots.exclusion import stand_ins
from spades_agents.nearest import nearest_move
from spades_agents.scripted.bot import ScriptedBot
from spades_agents.search.playouts import play_out, representatives
from spades_env import Game, Rules
from spades_env.core.hidden import infostates_of
from spades_env.core.redeal import EVEN_ODDS
from spades_env.core.state import BIDDING, BLIND_CHOICE
from spades_env.errors import whole_number
from spades_env.jit.rng import new_streams
from spades_env.views.canonical.choices import LOWEST
from spades_env.views.canonical.encoding import write_representatives

DEFAULT_DEALS = 128
MOST_EXTRA_TRICKS = 3
"""No bid is tried that is more than this above the scripted one."""


def _tricks_bid(action_name: str) -> int:
    return int(action_name.removeprefix("bid-")) if action_name.startswith("bid-") else 0


class RolloutBot(Bot):
    """Tries each move on the same sampled deals, with `hard-scripted` playing on, and keeps the best margin."""

    deals_at_once = 20

    def __init__(self, name: str, rules: Rules, seed: int | None = None, deals: int | None = None) -> None:
        super().__init__(name, rules)
        self.deals = DEFAULT_DEALS if deals is None else whole_number("deals", deals, 1, MAX_DEALS)
        self._scripted = ScriptedBot("hard-scripted", rules, 0)
        self._tricks_bid = np.array([_tricks_bid(action_name) for action_name in rules.action_names])
        self.reseed(seed)

    def current_settings(self) -> dict[str, Any]:
        """The deals that it samples for a move."""
        return {"deals": self.deals}

    def identity(self) -> dict[str, Any]:
        """What a result records of this bot: its budget, and no weights."""
        return super().identity() | {"settings": self.current_settings()}

    def reseed(self, seed: int | None) -> None:
        """Restarts the sampling of deals."""
        self._streams = new_streams(seed)

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        """The best move in each position. The choice of whether to bid blind is the scripted bot's."""
        actions = self._scripted.choose(infostates)
        write_representatives(infostates, LOWEST, actions)
        for row, phase in enumerate(infostates["table"]["phase"].tolist()):
            if phase != BLIND_CHOICE:
                infostate = infostates[row : row + 1]
                legal = Game.unpack(self.rules, infostate.tobytes()).legal_actions()
                actions[row] = self._best_move(infostate, phase, actions[row], legal)
        return actions

    def _choose_among(self, game: Game, allowed: list[int]) -> int:
        infostate = infostates_of(game.packed, [0])
        scripted_move = nearest_move(game, int(self._scripted.choose(infostate)[0]), allowed)
        phase = int(infostate["table"]["phase"][0])
        if phase == BLIND_CHOICE:
            return scripted_move
        (lowest_touching,) = representatives(infostate, [scripted_move], LOWEST)
        best = self._best_move(infostate, phase, lowest_touching, allowed)
        return int(stand_ins(game, allowed)[best])

    def _best_move(self, infostate: np.ndarray, phase: int, scripted_move: int, allowed: list[int]) -> int:
        moves = np.unique(representatives(infostate, allowed, LOWEST))  # Of touching cards, only the lowest is tried.
        if phase == BIDDING:
            moves = moves[self._tricks_bid[moves] <= self._tricks_bid[scripted_move] + MOST_EXTRA_TRICKS]
        if len(moves) <= 1:
            return scripted_move
        margins = play_out(self._scripted, infostate, moves, self.deals, EVEN_ODDS, self._streams).margin
        # Unlike `sum`, `cumsum` adds strictly in order. The rounding decides ties, and this bot's moves never change.
        totals = margins.cumsum(axis=1)[:, -1]
        scripted_total = totals[moves == scripted_move][0]
        return int(moves[totals.argmax()]) if totals.max() > scripted_total else scripted_move
