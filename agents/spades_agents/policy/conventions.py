"""Which of some touching cards a card player would choose: the highest to lead, and otherwise the lowest.

Cards of one suit touch, and make a *sequence*, when no card in another hand and no card that is winning the trick lies
between them or equals one of them. Each then wins and loses just the tricks that the others would, so the choice only
changes what the other seats can infer. Passed cards make no sequences, because passing splits them between two hands.
"""

import math

import numpy as np

from spades_agents.habits import conventional_move
from spades_env import Rules, get_view
from spades_env.core.moves import action_of, move_of
from spades_env.core.state import take_games
from spades_env.jit.compiler import kernel

HABIT = 2.0
"""The log-odds of the conventional card against each other of its sequence. A temperature divides it, as any score."""


@kernel
def _write_conventional(infostates: np.ndarray, actions: np.ndarray) -> None:
    for row in range(len(infostates)):
        rules = infostates[row].table.rules
        move = move_of(rules, actions[row])
        actions[row] = action_of(rules, conventional_move(infostates[row], move))


def conventional_moves(infostates: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Given a legal action for each position, returns the conventional card of its sequence.

    A bid or a pass stays as it is.
    """
    conventional = np.array(actions, np.int64)
    _write_conventional(infostates, conventional)
    return conventional


def conventional_chances(rules: Rules, infostates: np.ndarray, chances: np.ndarray, temperature: float) -> np.ndarray:
    """Returns the (positions, actions) chances, with each sequence's total shared among its cards by the convention.

    At a temperature of 0 the conventional card has all of it.
    """
    rows, actions = np.nonzero(get_view("raw", rules).observe(infostates).action_mask)
    conventional = conventional_moves(take_games(infostates, rows), actions)
    unconventional_weight = math.exp(-HABIT / temperature) if temperature else 0.0
    weights = np.where(actions == conventional, 1.0, unconventional_weight)

    # A sequence's totals are kept in the place of its conventional card.
    sequences = rows, conventional
    total_chances = np.zeros(chances.shape)
    total_weights = np.zeros(chances.shape)
    np.add.at(total_chances, sequences, chances[rows, actions])
    np.add.at(total_weights, sequences, weights)

    shared_chances = np.zeros(chances.shape)
    shared_chances[rows, actions] = total_chances[sequences] * weights / total_weights[sequences]
    return shared_chances
