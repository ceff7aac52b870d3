"""A search bot on public names alone: spades arena search_bot:SearchBot hard-scripted"""

import numpy as np

import spades_agents
import spades_env


class SearchBot:
    """Tries every move on the same deals of the hidden cards, and leaves the usual one only on good evidence."""

    def __init__(self, rules="standard", seed=0, deals=96):
        self.rules, self.deals, self.random = rules, deals, np.random.default_rng(seed)
        self.usual = spades_agents.load("hard-scripted", rules)

    def act(self, observation):
        usual = self.usual.act(observation)
        if observation["action_mask"].sum() == 1:
            return usual
        game = spades_env.Game.from_observation(observation, self.rules, seed=0)
        result = spades_agents.playouts(game, self.usual, self.deals, seed=self.random.integers(2**32))
        gains = result.margin - result.margin[result.actions == usual]
        cautious = gains.mean(axis=1) - gains.std(axis=1) / self.deals**0.5
        return result.actions[cautious.argmax()] if cautious.max() > 0 else usual


if __name__ == "__main__":
    from report import parser, report

    parser.set_defaults(games=200)
    args = parser.parse_args()
    report("search", SearchBot(seed=args.seed), args.games, ("hard-scripted",))
