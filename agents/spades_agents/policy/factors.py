"""How the built-in networks turn their outputs into a score for each action.

A card's score is the sum of three factors: its depth, its place in the holding, and its role in the trick.
So what is learned about "the cheapest winner" holds at every depth. The view's marks say which factors a card has.
"""

import functools
from typing import NamedTuple

import numpy as np

from spades_env.core.cards import MAX_SPADES, SIDE_CARDS, SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.jit.compiler import helper, kernel
from spades_env.views.canonical.facts import MARKS
from spades_env.views.canonical.features import MARK_SCALE
from spades_env.views.view import View

MARK_COLUMNS = SUIT_COUNT * len(MARKS)
PLACES = ("middle", "lowest", "highest", "only")
ROLES = ("loser", "highest-loser", "winner", "cheapest-winner")
_MARK_VALUES = MAX_SPADES + 1


class Factors(NamedTuple):
    """Each pair of marks, times `mark_weights` and added to its `key_bases`, is a row of `by_depth`."""

    names: tuple[str, ...]
    mark_weights: np.ndarray
    key_bases: np.ndarray
    by_depth: np.ndarray
    bids: np.ndarray
    any_bid: int


@functools.lru_cache(maxsize=64)
def factors_of(view: View) -> Factors:
    numbers = range(1, view.rules.tricks + 1)
    names = [*view.action_names[: view.cards]]
    names += [f"{kind}[{slot}]" for kinds in (PLACES, ROLES) for slot in range(SUIT_COUNT) for kind in kinds]
    names += ["any-bid", "nil", *(f"bid-{n}" for n in numbers), "look", "blind-nil", *(f"blind-{n}" for n in numbers)]
    names += view.slotted.extra_bids
    names += [f"padding[{index}]" for index in range(-len(names) % 16)]

    # The marks come in pairs: the lowest and highest choice, then the cheapest winner and the highest loser.
    first, second, mark = np.ogrid[:_MARK_VALUES, :_MARK_VALUES, 1 : view.cards - SIDE_CARDS + 1]
    places = (mark == first) + 2 * (mark == second)
    roles = np.where(mark <= first, 2 + (mark == first), mark == second)
    starts = view.cards + len(PLACES) * np.arange(2 * SUIT_COUNT).reshape(2, SUIT_COUNT, 1, 1, 1)
    by_depth = (starts + np.stack([places, roles])[:, None]).reshape(-1, mark.size)
    weights = np.tile([MARK_SCALE * _MARK_VALUES, MARK_SCALE], MARK_COLUMNS // 2)
    bases = np.arange(2 * SUIT_COUNT).reshape(2, -1).T.ravel() * _MARK_VALUES**2
    bids = np.array([names.index(name) for name in view.action_names[view.cards :]])
    return Factors(tuple(names), weights, bases, by_depth, bids, names.index("any-bid"))


@helper
def _key(kind: int, first: float, second: float) -> int:
    one, other = min(max(int(first * MARK_SCALE), 0), MAX_SPADES), min(max(int(second * MARK_SCALE), 0), MAX_SPADES)
    return (kind * _MARK_VALUES + one) * _MARK_VALUES + other


@kernel
def _write_scores(
    observation: np.ndarray, outputs: np.ndarray, by_depth: np.ndarray, bids: np.ndarray, any_bid: int, out: np.ndarray
) -> None:
    for row in range(len(out)):
        seen, own, scores = observation[row], outputs[row], out[row]
        for slot in range(SUIT_COUNT):
            lowest, highest, winner, loser = seen[4 * slot], seen[4 * slot + 1], seen[4 * slot + 2], seen[4 * slot + 3]
            places = by_depth[_key(slot, lowest, highest)]
            roles = by_depth[_key(SUIT_COUNT + slot, winner, loser)]
            for depth in range(len(places) if slot == SPADES else SUIT_SIZE):
                card = np.uint64(SUIT_SIZE * slot + depth)
                scores[card] = own[card] + (own[np.uint64(places[depth])] + own[np.uint64(roles[depth])])
        for index in range(len(bids)):
            scores[len(scores) - len(bids) + index] = own[bids[index]] + 2 * own[any_bid]


def action_scores(view: View, observation: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    factors, scores = factors_of(view), np.empty((len(observation), view.actions), np.float32)
    marks, outputs = (np.require(array, np.float32, ("C", "W")) for array in (observation, outputs))
    _write_scores(marks, outputs, factors.by_depth, factors.bids, factors.any_bid, scores)
    return scores
