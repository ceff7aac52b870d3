"""Skill levels between `normal` and a policy. At some turns, a lower level makes a weak move: the one of `normal`."""

import numpy as np

from spades_agents.policy.bid_filter import PENALTY
from spades_agents.scripted.bot import ScriptedBot
from spades_agents.scripted.tactics import own_team, yet_to_play
from spades_env import Rules
from spades_env.core.engine import winners
from spades_env.core.moves import move_of
from spades_env.core.scoring import on_nil, team_of
from spades_env.core.state import PASSING, PLAYING
from spades_env.jit.compiler import Record, helper, kernel

WEAK_MOVE_CHANCES = (1.0, 0.92, 0.84, 0.75, 0.65, 0.54, 0.42, 0.3, 0.19, 0.09, 0.0)
"""The chance of a weak move at each tenth of skill. `benchmarks/skill.py` spaces them evenly in rating."""


def weak_move_chance(skill: float) -> float:
    """The chance that a bot of this skill makes the weak move, at a turn where one is allowed."""
    skills = np.linspace(0, 1, len(WEAK_MOVE_CHANCES))
    return float(np.interp(skill, skills, WEAK_MOVE_CHANCES))


@helper
def _may_give_away_a_nil(table: Record, card: int) -> bool:
    """Whether a nil of the seat's own side stands, or the card beats one that could be left with an opposing nil."""
    overtakes = table.trick_size > 0 and winners(table, 1 << card) != 0
    for seat in range(table.rules.players):
        if not on_nil(table, seat):
            continue
        if team_of(table.rules, seat) == own_team(table):
            return True
        if overtakes and (seat == table.best_seat or yet_to_play(table, seat)):
            return True
    return False


@kernel
def _write_allowed(infostates: np.ndarray, scores: np.ndarray, weak_moves: np.ndarray, allowed: np.ndarray) -> None:
    for row in range(len(infostates)):
        table = infostates[row].table
        if table.phase == PLAYING:
            allowed[row] = not _may_give_away_a_nil(table, move_of(table.rules, weak_moves[row]))
        else:
            allowed[row] = table.phase != PASSING
            # The bid filter takes PENALTY from a score, which leaves that bid far behind some other.
            weak_score = scores[row, weak_moves[row]]
            for score in scores[row]:
                allowed[row] &= score - weak_score < PENALTY / 2


def weak_moves_in(rules: Rules, infostates: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weak move in each position, and whether it is allowed: a weak player's mistake, and not a senseless one.

    None is allowed where it may give away a nil, in passing, or where the bid filter has ruled it out in the `scores`.
    """
    weak_moves = ScriptedBot("normal", rules, 0).choose(infostates)
    allowed = np.empty(len(infostates), bool)
    _write_allowed(infostates, scores, weak_moves, allowed)
    return weak_moves, allowed
