"""A player with a memory. From this folder: spades arena habit_counter:Counter planted_habit:Rattled

It plays as hard-scripted does, and watches how the seat on its left answers when it happens to bid 1. If that seat then
bids far more tricks than it takes, the player bids 1 whenever that can provoke it. `Forgetful` is the same player with
no memory.
"""

import statistics

import spades_agents
import spades_env

ME = 0
LEFT = 1  # In an observation and in a hand's result, seats are counted clockwise from one's own.
TELLING_SHORTFALL = 2  # A sound bidder seldom takes this many tricks fewer than it bid.


class Counter:
    stateful = True

    def __init__(self, rules, seed):
        self.rules = rules
        self.bot = spades_agents.load("hard-scripted", rules, seed)
        self.shortfalls = []  # For each hand in which LEFT bid after our 1: its bid, less its tricks.

    def act(self, observation):
        move = self.rules.action_names[self.bot.act(observation)]
        has_the_habit = self.shortfalls and statistics.mean(self.shortfalls) >= TELLING_SHORTFALL
        if not (has_the_habit and move.startswith("bid-")):
            return move
        game = spades_env.Game.from_observation(observation, self.rules, seed=0)
        can_provoke = game.bids[LEFT] is None and self.rules.find_action("bid-1") in game.legal_actions()
        return "bid-1" if can_provoke else move

    def hand_over(self, result):
        order = list(self.rules.bidders(result["dealer"]))
        was_provoked = result["bids"][ME] == "bid-1" and order.index(ME) < order.index(LEFT)
        if was_provoked and result["bids"][LEFT].startswith("bid-"):
            tricks_bid = int(result["bids"][LEFT].removeprefix("bid-"))
            self.shortfalls.append(tricks_bid - result["tricks"][LEFT])


class Forgetful(Counter):
    def hand_over(self, result):
        """Learns nothing, so every hand is like its first."""
