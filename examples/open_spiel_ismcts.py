"""OpenSpiel's own ISMCTS, unchanged, in our arena: spades arena open_spiel_ismcts:IsmctsBot easy --hands 20"""

import numpy as np
from open_spiel.python.algorithms import ismcts, mcts

import spades_env.open_spiel
from spades_agents import play_match


class IsmctsBot:
    def __init__(self, rules="standard", seed=0, simulations=100):
        self.game = spades_env.open_spiel.load_game(rules)
        random = np.random.RandomState(seed)
        evaluator = mcts.RandomRolloutEvaluator(n_rollouts=1, random_state=random)
        self.search = ismcts.ISMCTSBot(
            self.game, evaluator, uct_c=1.0, max_simulations=simulations, random_state=random
        )

    def act(self, observation):
        position = spades_env.Game.from_observation(observation, self.game.rules)
        return self.search.step(self.game.state_of(position))


if __name__ == "__main__":
    from report import parser

    parser.set_defaults(games=20)
    args = parser.parse_args()
    match = play_match(IsmctsBot(seed=args.seed), "random", hands=args.games)
    print(f"ISMCTS against random: {match.margin_per_hand:+.0f} points a hand over {match.hands} hands")
