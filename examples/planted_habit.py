"""The control for `spades exploit`: hard-shipped with one flaw. Try: spades exploit planted_habit:Rattled"""

import numpy as np

import spades_agents
import spades_env

EXTRA_TRICKS = 4


class Rattled:
    """When the seat on its right has bid 1, it bids four tricks too many."""

    batched = True

    def __init__(self, rules, seed):
        self.rules = rules
        self.bot = spades_agents.load("hard-shipped", rules, seed)
        seat_on_right = rules.players - 1
        self.bid_column = spades_env.get_view("raw", rules).feature_names.index(f"seats[{seat_on_right},bid]")

    def act(self, observation):
        actions = self.bot.act(observation)
        bid_on_right = observation["observation"][:, self.bid_column] * self.rules.tricks
        provoked = np.isclose(bid_on_right, 1)

        tricks_bid = actions - self.rules.action_names.index("nil")  # The actions after nil bid 1, 2 and so on.
        can_bid_more = (tricks_bid >= 0) & (tricks_bid + EXTRA_TRICKS <= self.rules.tricks)
        return np.where(provoked & can_bid_more, actions + EXTRA_TRICKS, actions)
