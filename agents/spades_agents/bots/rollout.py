"""`rollout`: Monte Carlo with no network. It is kept out of training, as the test of whether strength carries over."""

from typing import Any

import numpy as np

from spades_agents.base import MAX_DEALS, Bot
from spades_agents.scripted.bot import ScriptedBot
from spades_agents.search.playouts import play_out, representatives
from spades_env import Game, Rules
from spades_env.core.redeal import EVEN_ODDS
from spades_env.core.state import BIDDING, BLIND_CHOICE
from spades_env.errors import whole_number
from spades_env.jit.rng import new_streams
from spades_env.views.canonical.choices import LOWEST
from spades_env.views.canonical.encoding import write_representatives

DEFAULT_DEALS = 128
BIDS_ABOVE_USUAL = 3


class RolloutBot(Bot):
    """Tries each move on the same sampled deals, with `hard-scripted` playing on, and keeps the best margin."""

    deals_at_once = 20

    def __init__(self, name: str, rules: Rules, seed: int | None = None, deals: int | None = None) -> None:
        super().__init__(name, rules)
        self.deals = DEFAULT_DEALS if deals is None else whole_number("deals", deals, 1, MAX_DEALS)
        self._player = ScriptedBot("hard-scripted", rules, 0)
        self._tricks = np.array([int(name[4:]) if name.startswith("bid-") else 0 for name in rules.action_names])
        self.reseed(seed)

    def current_settings(self) -> dict[str, Any]:
        return {"deals": self.deals}

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"settings": self.current_settings()}

    def reseed(self, seed: int | None) -> None:
        self._streams = new_streams(seed)

    def choose(self, infostates: np.ndarray) -> np.ndarray:
        actions = self._player.choose(infostates)
        write_representatives(infostates, LOWEST, actions)
        for row, phase in enumerate(infostates["table"]["phase"].tolist()):
            infostate, usual = infostates[row : row + 1], actions[row]
            choices = np.unique(
                representatives(infostate, Game.unpack(self.rules, infostate.tobytes()).legal_actions(), LOWEST)
            )
            if phase == BIDDING:
                choices = choices[self._tricks[choices] <= self._tricks[usual] + BIDS_ABOVE_USUAL]
            if phase != BLIND_CHOICE and len(choices) > 1:
                totals = play_out(self._player, infostate, choices, self.deals, EVEN_ODDS, self._streams).margin.cumsum(
                    1
                )[:, -1]
                actions[row] = choices[totals.argmax()] if totals.max() > totals[choices == usual][0] else usual
        return actions
