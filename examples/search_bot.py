"""A search bot that uses only the public interface: spades arena search_bot:SearchBot hard-scripted"""

import numpy as np

import spades_agents
import spades_env


class SearchBot:
    """Tries every move on the same deals of the hidden cards. It plays as hard-scripted, unless a move beats that."""

    def __init__(self, rules="standard", seed=0, deals=96):
        self.rules = rules
        self.deals = deals
        self.random = np.random.default_rng(seed)
        self.scripted = spades_agents.load("hard-scripted", rules)

    def act(self, observation):
        scripted_move = self.scripted.act(observation)
        if observation["action_mask"].sum() == 1:
            return scripted_move

        game = spades_env.Game.from_observation(observation, self.rules, seed=0)
        result = spades_agents.playouts(game, self.scripted, self.deals, seed=self.random.integers(2**32))
        gains = result.margin - result.margin[result.actions == scripted_move]
        standard_errors = gains.std(axis=1) / self.deals**0.5
        cautious_gains = gains.mean(axis=1) - standard_errors
        if cautious_gains.max() > 0:
            return result.actions[cautious_gains.argmax()]
        return scripted_move


if __name__ == "__main__":
    from report import parser, report

    parser.set_defaults(games=200)
    args = parser.parse_args()
    report("search", SearchBot(seed=args.seed), args.games, ("hard-scripted",))
