"""Levels between `normal` and a policy. At some turns a weaker level has a lapse, and moves as `normal` would."""

import numpy as np

from spades_agents.policy.bid_guard import PENALTY
from spades_agents.scripted.bot import ScriptedBot
from spades_agents.scripted.tactics import nil_bidder
from spades_env import Rules
from spades_env.core.state import NOBODY, PASSING, PLAYING
from spades_env.jit.compiler import kernel

LAPSES = (1.0, 0.92, 0.84, 0.75, 0.65, 0.54, 0.42, 0.3, 0.19, 0.09, 0.0)
"""The chance of one at each tenth of skill. `benchmarks/skill.py` spaces them evenly in `hard-shipped`'s rating."""


def lapse_chance(skill: float) -> float:
    return float(np.interp(skill, np.linspace(0, 1, len(LAPSES)), LAPSES))


@kernel
def _may_lapse(infostates: np.ndarray, scores: np.ndarray, actions: np.ndarray, allowed: np.ndarray) -> None:
    for row in range(len(infostates)):
        table = infostates[row].table
        if table.phase == PLAYING:
            allowed[row] = nil_bidder(table, True) == NOBODY
        else:
            allowed[row] = table.phase != PASSING
            for score in scores[row]:
                allowed[row] &= score - scores[row, actions[row]] < PENALTY / 2


def lapses(rules: Rules, infostates: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`normal`'s moves, and where one would be a weak player's mistake and not a senseless one.

    That is never while a partner's nil stands, in passing, or where the guard has ruled that bid out in the `scores`.
    """
    actions, allowed = ScriptedBot("normal", rules, 0).choose(infostates), np.empty(len(infostates), bool)
    _may_lapse(infostates, scores, actions, allowed)
    return actions, allowed
