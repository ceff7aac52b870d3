"""What matters in `tiny`, and how near equilibrium a view lets a policy come: python benchmarks/equilibrium.py

Equilibria are approached by counterfactual regret minimisation (CFR+), with all the seats updated at once. Among four
seats that has no guarantee, so each result is measured by its exact best responses.
"""

import time

import numpy as np

from spades_agents import load, nash_conv
from spades_agents.equilibrium.best_response import best_response_gains, counterfactual_values, reach_of
from spades_agents.equilibrium.distance import STATES_AT_ONCE, strategy_of
from spades_agents.equilibrium.tree import GameTree, game_tree
from spades_env import Rules, get_view

ITERATIONS = 100
BIDS = ("nil", "bid-1", "bid-2")


def shared_moves(tree: GameTree, view_name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sequences that a view offers, the view's move for each, and the observation at which each move is made.

    Information states that the view shows alike are one observation, and so must share their moves.
    """
    view = get_view(view_name, tree.rules)
    observation_numbers: dict[int, int] = {}
    offered, moves = [], []
    for start in range(0, len(tree.states), STATES_AT_ONCE):
        states = np.arange(start, min(start + STATES_AT_ONCE, len(tree.states)))
        seen = view.observe(tree.positions(states))
        hashes = [hash(row.tobytes()) for row in np.hstack([seen.observation, seen.action_mask])]
        observations = np.array([observation_numbers.setdefault(key, len(observation_numbers)) for key in hashes])
        rows, sequences = tree.sequences_at(states)
        stands_for_it = (seen.raw_action[rows] == tree.actions[sequences, None]) & (seen.action_mask[rows] > 0)
        places, view_actions = np.nonzero(stands_for_it)
        offered.append(sequences[places])
        moves.append(observations[rows[places]] * view.actions + view_actions)
    distinct_moves, move_of_sequence = np.unique(np.concatenate(moves), return_inverse=True)
    return np.concatenate(offered), move_of_sequence, distinct_moves // view.actions


def solve(tree: GameTree, view_name: str, iterations: int = ITERATIONS) -> np.ndarray:
    """The average strategy of CFR+, among the strategies that a policy on this view can play."""
    offered, move_of_sequence, observation_of_move = shared_moves(tree, view_name)

    def total_at_observation(by_move: np.ndarray) -> np.ndarray:
        return np.bincount(observation_of_move, by_move)[observation_of_move]

    def in_proportion(weights: np.ndarray) -> np.ndarray:
        positive_weights = weights + 1e-30
        return positive_weights / total_at_observation(positive_weights)

    def as_strategy(chances: np.ndarray) -> np.ndarray:
        strategy = np.zeros(len(tree.actions))
        strategy[offered] = chances[move_of_sequence]
        return strategy

    regrets = np.zeros(len(observation_of_move))
    total_reach = np.zeros(len(observation_of_move))
    for iteration in range(1, iterations + 1):
        chances = in_proportion(regrets)
        strategy = as_strategy(chances)
        values = np.bincount(move_of_sequence, counterfactual_values(tree, strategy)[offered])
        regrets = np.maximum(regrets + values - total_at_observation(chances * values), 0)
        total_reach += iteration**2 * np.bincount(move_of_sequence, reach_of(tree, strategy)[offered])
    return as_strategy(in_proportion(total_reach))


def bidding_sequences(tree: GameTree) -> np.ndarray:
    """Whether each sequence ends in a bid."""
    is_bid = np.zeros(len(tree.actions), bool)
    is_bid[tree.sequences_at(np.flatnonzero(tree.states["is_bid"]))[1]] = True
    return is_bid


def report(name: str, tree: GameTree, strategy: np.ndarray) -> None:
    """Prints the NashConv, and what best responses gain if they may change only their bids, or only their cards."""
    is_bid = tree.states["is_bid"]
    gains = [best_response_gains(tree, strategy, responds).sum() for responds in (True, is_bid, ~is_bid)]
    print("| {} | {:.3f} | {:.3f} | {:.3f} |".format(name, *gains), flush=True)


def report_bid_shares(tree: GameTree, strategy: np.ndarray) -> None:
    """Prints how often each bid is made, when every seat plays the strategy."""
    chance_of_ending = reach_of(tree, strategy)[tree.endings].prod(axis=1) / len(tree.deals)
    rows, sequences = tree.sequences_at(np.arange(len(tree.states)))
    parents = tree.states["parent"][rows]
    bid_behind = tree.actions.copy()  # Each seat bids once, and then has at most one choice of card.
    is_card = ~tree.states["is_bid"][rows]
    bid_behind[sequences[is_card]] = tree.actions[parents[is_card]]
    for bid in BIDS:
        is_this_bid = bid_behind[tree.endings] == tree.rules.parse_action(bid)
        print(f"{bid}: {chance_of_ending @ is_this_bid.mean(axis=1):.1%}")


if __name__ == "__main__":
    rules = Rules.preset("tiny")
    nash_conv("easy", Rules.preset("tiny", bidding="mirror"))  # This loads the compiled code.
    for call in ("first", "second"):
        started = time.process_time()
        nash_conv("random", rules)
        print(f"the {call} call took {time.process_time() - started:.1f} s")
    tree = game_tree(rules)
    print(f"{len(tree.deals):,} deals, {len(tree.endings):,} endings, {len(tree.states):,} information states")

    strategies = {}
    for name in ("random", "easy", "normal", "hard-scripted"):
        strategies[name] = strategy_of(load(name, rules), tree, everywhere=True)
        report(f"`{name}`", tree, strategies[name])
    for view_name in ("raw", "canonical"):
        strategies[view_name] = solve(tree, view_name)
        report(f"CFR+ on the {view_name} view", tree, strategies[view_name])

    solution = strategies["raw"]
    is_bid = bidding_sequences(tree)
    report("its bids, with random cards", tree, np.where(is_bid, solution, strategies["random"]))
    report("its cards, with random bids", tree, np.where(is_bid, strategies["random"], solution))
    for bid in BIDS:
        report(
            f"its cards, always bidding `{bid}`",
            tree,
            np.where(is_bid, tree.actions == rules.parse_action(bid), solution),
        )
    report_bid_shares(tree, solution)
