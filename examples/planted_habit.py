"""The control for `spades exploit`: hard-shipped with one flaw. Try: spades exploit planted_habit:Rattled"""

import numpy as np

import spades_agents
import spades_env


class Rattled:
    """After a bid of 1 on its right, it bids four tricks too many."""

    batched = True

    def __init__(self, rules, seed):
        self.bot, self.rules = spades_agents.load("hard-shipped", rules, seed), rules
        self.bid_on_right = spades_env.get_view("raw", rules).feature_names.index(f"seats[{rules.players - 1},bid]")

    def act(self, observation):
        actions, nil = self.bot.act(observation), self.rules.action_names.index("nil")
        provoked = np.isclose(observation["observation"][:, self.bid_on_right] * self.rules.tricks, 1)
        return np.where(provoked & (actions >= nil) & (actions <= nil + self.rules.tricks - 4), actions + 4, actions)
