"""What a strategy wins in a `GameTree`, and what each seat's best response to it would.

A *strategy* is an array with the chance of each sequence's move at its information state. Three passes value it:

1. Down the tree, a sequence's *reach* is the product of the chances of the seat's own moves.
2. Each ending pays each seat's last sequence its team's margin, times the reach of all the other seats. These are the
   counterfactual values.
3. Up the tree, an information state passes to the sequence before it the value of its best move, or else the mean
   value under the strategy. All the histories of a state are summed before the choice, so no hidden card affects it.
"""

import numpy as np

from spades_agents.equilibrium.tree import GameTree
from spades_env.jit.compiler import kernel


@kernel
def _write_reach(states: np.ndarray, strategy: np.ndarray, reach: np.ndarray) -> None:
    for state in states:
        for sequence in range(state.first_sequence, state.first_sequence + state.choices):
            reach[sequence] = reach[state.parent] * strategy[sequence]


def reach_of(tree: GameTree, strategy: np.ndarray) -> np.ndarray:
    """For each sequence, the chance that its seat makes all of its moves, if the deal and the others allow them."""
    reach = np.ones(len(strategy))
    _write_reach(tree.states, strategy, reach)
    return reach


@kernel
def _pay_endings(endings: np.ndarray, points: np.ndarray, reach: np.ndarray, values: np.ndarray) -> None:
    players = endings.shape[1]
    teams = points.shape[1]
    for ending in range(len(endings)):
        all_points = 0
        for team in range(teams):
            all_points += points[ending, team]
        for seat in range(players):
            others_reach = 1.0
            for other in range(players):
                if other != seat:
                    others_reach *= reach[endings[ending, other]]
            if others_reach > 0:
                team_points = points[ending, seat % teams]
                margin = team_points - (all_points - team_points) / (teams - 1)
                values[endings[ending, seat]] += others_reach * margin


@kernel
def _back_up(states: np.ndarray, strategy: np.ndarray, responds: np.ndarray, values: np.ndarray) -> None:
    for index in range(len(states) - 1, -1, -1):
        state = states[index]
        best_value = -np.inf
        mean_value = 0.0
        for sequence in range(state.first_sequence, state.first_sequence + state.choices):
            best_value = max(best_value, values[sequence])
            mean_value += strategy[sequence] * values[sequence]
        values[state.parent] += best_value if responds[index] else mean_value


def counterfactual_values(tree: GameTree, strategy: np.ndarray, responds: np.ndarray | bool = False) -> np.ndarray:
    """The counterfactual value of each sequence. That of a seat's empty sequence is the seat's expected margin.

    Args:
        tree: The game.
        strategy: What every seat plays, as the others meet it.
        responds: Whether the seat that is valued takes its best move instead: for each information state, or for all.
    """
    values = np.zeros(len(strategy))
    _pay_endings(tree.endings, tree.points, reach_of(tree, strategy), values)
    _back_up(tree.states, strategy, np.full(len(tree.states), responds), values)
    return values / len(tree.deals)


def best_response_gains(tree: GameTree, strategy: np.ndarray, responds: np.ndarray | bool = True) -> np.ndarray:
    """What each seat gains by taking its best move wherever it `responds`, while all the others keep the strategy."""
    seats = slice(tree.rules.players)
    gains = counterfactual_values(tree, strategy, responds)[seats] - counterfactual_values(tree, strategy)[seats]
    return np.asarray(np.maximum(gains, 0))  # Rounding alone can leave a gain below 0.


@kernel
def _mark_states(
    states: np.ndarray, endings: np.ndarray, reach: np.ndarray, sequence_matters: np.ndarray, state_matters: np.ndarray
) -> None:
    for ending in range(len(endings)):
        deviating_seats = 0
        for seat in range(endings.shape[1]):
            if reach[endings[ending, seat]] == 0:
                deviating_seats += 1
        if deviating_seats <= 1:
            for seat in range(endings.shape[1]):
                sequence = endings[ending, seat]
                sequence_matters[sequence] |= reach[sequence] > 0
    for index in range(len(states) - 1, -1, -1):
        state = states[index]
        for sequence in range(state.first_sequence, state.first_sequence + state.choices):
            state_matters[index] |= sequence_matters[sequence]
        sequence_matters[state.parent] |= state_matters[index]


def states_that_matter(tree: GameTree, strategy: np.ndarray) -> np.ndarray:
    """Whether each information state can arise while its own seat, and all but one of the others, keep the strategy.

    What is played at the other states changes no seat's gain from a full best response.
    """
    sequence_matters = np.zeros(len(strategy), bool)
    state_matters = np.zeros(len(tree.states), bool)
    _mark_states(tree.states, tree.endings, reach_of(tree, strategy), sequence_matters, state_matters)
    return state_matters
