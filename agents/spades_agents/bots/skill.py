"""Skill levels between `normal` and a policy. At some turns, a lower level makes a weak move: the one of `normal`."""

import numpy as np

from spades_agents.policy.bid_filter import PENALTY
from spades_agents.scripted.bot import ScriptedBot
from spades_agents.scripted.tactics import nil_bidder
from spades_env import Rules
from spades_env.core.state import NOBODY, PASSING, PLAYING
from spades_env.jit.compiler import kernel

WEAK_MOVE_CHANCES = (1.0, 0.92, 0.84, 0.75, 0.65, 0.54, 0.42, 0.3, 0.19, 0.09, 0.0)
"""The chance of a weak move at each tenth of skill. `benchmarks/skill.py` spaces them evenly in rating."""


def weak_move_chance(skill: float) -> float:
    """The chance that a bot of this skill makes the weak move, at a turn where one is allowed."""
    skills = np.linspace(0, 1, len(WEAK_MOVE_CHANCES))
    return float(np.interp(skill, skills, WEAK_MOVE_CHANCES))


@kernel
def _write_allowed(infostates: np.ndarray, scores: np.ndarray, weak_moves: np.ndarray, allowed: np.ndarray) -> None:
    for row in range(len(infostates)):
        table = infostates[row].table
        if table.phase == PLAYING:
            allowed[row] = nil_bidder(table, True) == NOBODY
        else:
            allowed[row] = table.phase != PASSING
            # The bid filter takes PENALTY from a score, which leaves that bid far behind some other.
            weak_score = scores[row, weak_moves[row]]
            for score in scores[row]:
                allowed[row] &= score - weak_score < PENALTY / 2


def weak_moves_in(rules: Rules, infostates: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weak move in each position, and whether it is allowed: a weak player's mistake, and not a senseless one.

    None is allowed while a partner's nil stands, in passing, or where the bid filter has ruled it out in the `scores`.
    """
    weak_moves = ScriptedBot("normal", rules, 0).choose(infostates)
    allowed = np.empty(len(infostates), bool)
    _write_allowed(infostates, scores, weak_moves, allowed)
    return weak_moves, allowed
