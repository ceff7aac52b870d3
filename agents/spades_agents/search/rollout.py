"""`rollout`: Monte Carlo with no network. It is kept out of training, as the test of whether strength carries over."""

import numpy as np

from spades_agents.base import Bot
from spades_agents.neural.choices import offered, stand_in
from spades_agents.scripted.bot import HARD, move_at_level
from spades_env.compiled.bits import count, nth
from spades_env.compiled.jit import inlined, kernel
from spades_env.compiled.rng import new_streams
from spades_env.core.engine import apply_action, hand_of
from spades_env.core.hidden import EVEN_ODDS, redeal
from spades_env.core.rules import Rules
from spades_env.core.scoring import charged_margin
from spades_env.core.state import BIDDING, BLIND_CHOICE, GAME, NIL, SCORED, Record
from spades_env.errors import whole_number

DEFAULT_DEALS = 128
MAX_DEALS = 100_000
BIDS_ABOVE_USUAL = 3


@inlined
def _play_out(game: Record, action: int) -> float:
    team = game.table.turn % game.table.rules.teams
    apply_action(game, action)
    while game.table.phase != SCORED:
        apply_action(game, move_at_level(HARD, game, game.chance))
    return charged_margin(game.table, team)


@kernel
def _search(
    views: np.ndarray,
    deals: int,
    odds: np.ndarray,
    streams: np.ndarray,
    spare: np.ndarray,
    totals: np.ndarray,
    actions: np.ndarray,
) -> None:
    for row in range(len(views)):
        view = views[row]
        table, hand = view.table, hand_of(view, view.table.turn)
        usual = actions[row] = stand_in(table, hand, move_at_level(HARD, view, streams[0]))
        first, choices = offered(table, hand)
        if table.phase == BIDDING:
            choices &= (2 << (usual - NIL + BIDS_ABOVE_USUAL)) - 1
        if table.phase == BLIND_CHOICE or count(choices) == 1:
            continue
        for action in range(len(totals)):
            totals[action] = 0
        for _ in range(deals):
            spare[0] = view
            if not redeal(spare[0], table.turn, odds, streams[0]):
                break
            for index in range(count(choices)):
                spare[1] = spare[0]
                action = first + nth(choices, index)
                totals[action] += _play_out(spare[1], action)
        for index in range(count(choices)):
            action = first + nth(choices, index)
            if totals[action] > totals[actions[row]]:
                actions[row] = action


class RolloutBot(Bot):
    """Tries each move on the same sampled deals, with `hard-scripted` playing on, and keeps the best margin."""

    deals_at_once = 20

    def __init__(self, name: str, rules: Rules, seed: int | None = None, deals: int | None = None) -> None:
        super().__init__(name, rules)
        self.deals = DEFAULT_DEALS if deals is None else whole_number("deals", deals, 1, MAX_DEALS)
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._streams = new_streams(seed)

    def choose(self, views: np.ndarray) -> np.ndarray:
        actions, totals = np.empty(len(views), np.int64), np.empty(len(self.rules.action_names))
        _search(views, self.deals, EVEN_ODDS, self._streams, np.zeros(2, GAME), totals, actions)
        return actions
