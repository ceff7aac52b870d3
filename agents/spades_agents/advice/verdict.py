"""Which move to advise, and the numbers to show beside each, which never contradict that.

1. Every move is played out on the same deals. The advice is the policy's favourite, unless another is better by more
   than noise can explain.
2. If a few moves came out well ahead of the advice, but not clearly so, they meet it again on more and new deals.
3. Any move that is still ahead is so only by luck, as far as is known. It shares one figure with the advised move,
   which is the mean of theirs. That is the least-squares fit in which the advised move is best (isotonic regression).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spades_agents.bots.evidence import gain_variance, in_points, points_per_win, share_played, weigh_evidence
from spades_agents.search.playouts import Playouts
from spades_env import Rules

CLEAR = 3.0
"""Advice leaves the policy only for a lead of this many standard errors."""
NEGLIGIBLE = 1.0
"""A gain of fewer points than this is not worth advising."""
VISIBLE = 0.01
"""A difference in the chance of winning that shows in a whole percentage."""
WORTH_A_REMATCH = 0.02
"""A move that leads the advice by this much of the chance of winning is tried again."""
MOST_CHALLENGERS = 2
_LEAST_CHANCE = 1e-9


class Verdict(NamedTuple):
    """What play-outs say of some moves. Each array has an entry for each move."""

    best: int
    as_good: np.ndarray
    win_chances: np.ndarray
    margins: np.ndarray


def _lead_over(worth: np.ndarray, move: int) -> tuple[np.ndarray, np.ndarray]:
    """Each move's mean lead over this one, and the standard error of that."""
    gains = worth - worth[move]
    return gains.mean(axis=1), np.sqrt(gain_variance(gains) / gains.shape[1])


def _judge(rules: Rules, infostate: np.ndarray, results: Playouts, chances: np.ndarray) -> Verdict:
    """The verdict of one set of deals, with the plain means of its play-outs."""
    worth = in_points(infostate, results)
    favourite = int(chances.argmax())
    log_odds = np.log(np.maximum(chances, _LEAST_CHANCE) / chances[favourite])
    true_gain, _ = weigh_evidence(worth - worth[favourite], log_odds, share_played(rules, infostate))

    lead, standard_error = _lead_over(worth, favourite)
    clearly_better = (true_gain > NEGLIGIBLE) & (lead > CLEAR * standard_error)
    best = favourite
    if clearly_better.any():
        best = int(np.where(clearly_better, true_gain, -np.inf).argmax())

    # The worth counts the hand's margin too, but no margin makes up for a chance of winning that is clearly lower.
    win_chances = results.win_chance.mean(axis=1)
    lead, standard_error = _lead_over(points_per_win(infostate) * results.win_chance, best)
    clearly_wins_more = (win_chances > win_chances[best] + VISIBLE) & (lead > CLEAR * standard_error)
    if clearly_wins_more.any():
        best = int(np.where(clearly_wins_more, win_chances, -np.inf).argmax())

    lead, standard_error = _lead_over(points_per_win(infostate) * results.win_chance, best)
    clearly_wins_less = (win_chances < win_chances[best] - VISIBLE) & (lead < -CLEAR * standard_error)
    lead, standard_error = _lead_over(worth, best)
    too_close_to_tell = (true_gain > true_gain[best] - NEGLIGIBLE) & (lead > -CLEAR * standard_error)
    as_good = ((lead >= 0) | too_close_to_tell) & ~clearly_wins_less
    return Verdict(best, as_good, win_chances, results.margin.mean(axis=1))


def _challengers(verdict: Verdict) -> list[int]:
    leads = verdict.win_chances - verdict.win_chances[verdict.best]
    leaders = np.argsort(-leads, kind="stable")[:MOST_CHALLENGERS]
    return [int(move) for move in leaders if leads[move] >= WORTH_A_REMATCH]


def _after_rematch(first: Verdict, moves: list[int], rematch: Verdict) -> Verdict:
    """The first verdict, with the figures of these moves replaced by those of their rematch."""
    best = moves[rematch.best]
    as_good = first.as_good & (best == first.best)
    win_chances = first.win_chances.copy()
    margins = first.margins.copy()
    as_good[moves] = rematch.as_good
    win_chances[moves] = rematch.win_chances
    margins[moves] = rematch.margins
    return Verdict(best, as_good, win_chances, margins)


def _pooled(values: np.ndarray, best: int, may_pool: np.ndarray) -> np.ndarray:
    """The values, with the best move's and those above it replaced by their mean, so that none of them is higher."""
    pool = [best]
    for move in np.argsort(-values, kind="stable"):
        if may_pool[move] and move != best and values[move] > values[pool].mean():
            pool.append(int(move))
    pooled = values.copy()
    pooled[pool] = values[pool].mean()
    return pooled


def _without_contradiction(verdict: Verdict) -> Verdict:
    """A move keeps a higher margin than the advised one only where it pays for that in its chance of winning."""
    best = verdict.best
    win_chances = _pooled(verdict.win_chances, best, may_pool=np.ones_like(verdict.as_good))
    wins_as_often = win_chances > win_chances[best] - VISIBLE
    margins = _pooled(verdict.margins, best, may_pool=wins_as_often)
    looks_the_same = (win_chances == win_chances[best]) & (margins == margins[best])
    return Verdict(best, verdict.as_good | looks_the_same, win_chances, margins)


def judge_moves(
    rules: Rules,
    infostate: np.ndarray,
    results: Playouts,
    chances: np.ndarray,
    play_again: Callable[[np.ndarray, np.ndarray], Playouts] | None = None,
) -> Verdict:
    """Returns the verdict on some moves.

    Args:
        rules: The rules of the game.
        infostate: An array of one information state.
        results: The play-outs of every move, on the same deals.
        chances: The policy's probability of each move.
        play_again: Given some actions and their chances, it plays them out on new deals. None means no rematch.
    """
    verdict = _judge(rules, infostate, results, chances)
    challengers = _challengers(verdict)
    if challengers and play_again:
        favourite = int(chances.argmax())
        moves = sorted({favourite, verdict.best, *challengers})
        new_results = play_again(results.actions[moves], chances[moves])
        rematch = _judge(rules, infostate, new_results, chances[moves])
        verdict = _after_rematch(verdict, moves, rematch)
    return _without_contradiction(verdict)


def preferences_for(chances: np.ndarray, best: int) -> np.ndarray:
    """The policy's chances, shared out again so that the advised move has the largest. The rest keep their order."""
    by_chance = np.argsort(-chances, kind="stable")
    by_preference = [best, *by_chance[by_chance != best]]
    preferences = np.empty_like(chances)
    preferences[by_preference] = chances[by_chance]
    return preferences
