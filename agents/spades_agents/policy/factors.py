"""How the built-in networks turn their outputs, the *factors*, into a score for each action of the canonical view.

That view sorts the suits into *slots*, and knows a card by its *depth* from the top of its suit. Both are explained in
`spades_env.views.canonical`.

A card's score is the sum of three factors: its depth, its place in the holding, and its role in the trick. So what is
learned about "the cheapest winner" holds at every depth. A bid's score is its own factor, plus one that all bids share.

The observation begins with four *marks* for each suit's slot, which say what factors its cards have. A mark is a card's
depth plus one, or 0 for no card. The first pair, the lowest and the highest choice, gives each card's place. The second
pair, the cheapest winner and the highest loser, gives its role. Both are looked up in a table made for every pair.
"""

import functools
from typing import NamedTuple

import numpy as np

from spades_env.core.cards import MAX_SPADES, SIDE_CARDS, SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.jit.compiler import helper, kernel
from spades_env.views.canonical.facts import CHEAPEST_WINNER, HIGHEST_CHOICE, HIGHEST_LOSER, LOWEST_CHOICE, MARKS
from spades_env.views.canonical.features import MARK_SCALE
from spades_env.views.view import View

MARKS_PER_SLOT = len(MARKS)
MARK_COLUMNS = SUIT_COUNT * MARKS_PER_SLOT
PLACES = ("middle", "lowest", "highest", "only")
ROLES = ("loser", "highest-loser", "winner", "cheapest-winner")
ANY_BID_WEIGHT = 2
OUTPUT_MULTIPLE = 16
"""The outputs are padded to a multiple of this."""
_MARK_VALUES = MAX_SPADES + 1


class Factors(NamedTuple):
    """Where each action's factors are among a network's outputs.

    Attributes:
        names: The name of each output.
        mark_weights: A weight for each mark in the observation.
        key_bases: For each pair of marks, the number that its two weighted marks are added to. The sum is its *key*.
        by_depth: (keys, depths): the output that is the place, or the role, of the card at each depth.
        bids: The output of each action that is not a card.
        any_bid: The output that all of those share.
    """

    names: tuple[str, ...]
    mark_weights: np.ndarray
    key_bases: np.ndarray
    by_depth: np.ndarray
    bids: np.ndarray
    any_bid: int


def _factor_names(view: View) -> list[str]:
    names = list(view.action_names[: view.cards])
    for kinds in (PLACES, ROLES):
        for slot in range(SUIT_COUNT):
            names += [f"{kind}[{slot}]" for kind in kinds]
    numbers = range(1, view.rules.tricks + 1)
    names += ["any-bid", "nil"]
    names += [f"bid-{number}" for number in numbers]
    names += ["look", "blind-nil"]
    names += [f"blind-{number}" for number in numbers]
    names += view.canonical.extra_bids
    padding = -len(names) % OUTPUT_MULTIPLE
    names += [f"padding[{index}]" for index in range(padding)]
    return names


def _outputs_by_depth(view: View) -> np.ndarray:
    """`Factors.by_depth`. Its keys count through places then roles, the slots, a pair's first mark, and its second."""
    depths = view.cards - SIDE_CARDS
    first, second, card = np.ogrid[:_MARK_VALUES, :_MARK_VALUES, 1 : depths + 1]
    is_first, is_second = card == first, card == second

    # Each `select` takes the first case that holds.
    places = np.select(
        [is_first & is_second, is_first, is_second],
        [PLACES.index("only"), PLACES.index("lowest"), PLACES.index("highest")],
        default=PLACES.index("middle"),
    )
    roles = np.select(
        [is_first, card < first, is_second],
        [ROLES.index("cheapest-winner"), ROLES.index("winner"), ROLES.index("highest-loser")],
        default=ROLES.index("loser"),
    )

    first_place = view.cards
    first_role = first_place + SUIT_COUNT * len(PLACES)
    place_outputs = [first_place + slot * len(PLACES) + places for slot in range(SUIT_COUNT)]
    role_outputs = [first_role + slot * len(ROLES) + roles for slot in range(SUIT_COUNT)]
    return np.stack(place_outputs + role_outputs).reshape(-1, depths)


@functools.lru_cache(maxsize=64)
def factors_of(view: View) -> Factors:
    """Returns the layout of the outputs of a built-in network on this view."""
    names = _factor_names(view)
    groups_of_pairs = np.ravel([(slot, SUIT_COUNT + slot) for slot in range(SUIT_COUNT)])
    return Factors(
        names=tuple(names),
        mark_weights=np.tile([MARK_SCALE * _MARK_VALUES, MARK_SCALE], MARK_COLUMNS // 2),
        key_bases=groups_of_pairs * _MARK_VALUES**2,
        by_depth=_outputs_by_depth(view),
        bids=np.array([names.index(name) for name in view.action_names[view.cards :]]),
        any_bid=names.index("any-bid"),
    )


@helper
def _read_mark(feature: float) -> int:
    """The mark that a feature encodes. It is clipped, so that no observation can index outside the table."""
    return min(max(int(feature * MARK_SCALE), 0), MAX_SPADES)


@helper
def _key(group: int, first: float, second: float) -> int:
    """The row of `by_depth` for a pair of marks. The group is the slot for places, and follows all those for roles."""
    return (group * _MARK_VALUES + _read_mark(first)) * _MARK_VALUES + _read_mark(second)


@kernel
def _write_scores(
    observation: np.ndarray, outputs: np.ndarray, by_depth: np.ndarray, bids: np.ndarray, any_bid: int, out: np.ndarray
) -> None:
    for row in range(len(out)):
        marks = observation[row]
        factors = outputs[row]
        scores = out[row]
        for slot in range(SUIT_COUNT):
            start = MARKS_PER_SLOT * slot
            places = by_depth[_key(slot, marks[start + LOWEST_CHOICE], marks[start + HIGHEST_CHOICE])]
            roles = by_depth[_key(SUIT_COUNT + slot, marks[start + CHEAPEST_WINNER], marks[start + HIGHEST_LOSER])]
            depths = len(places) if slot == SPADES else SUIT_SIZE
            for depth in range(depths):
                card = np.uint64(SUIT_SIZE * slot + depth)
                place_and_role = factors[np.uint64(places[depth])] + factors[np.uint64(roles[depth])]
                scores[card] = factors[card] + place_and_role
        first_bid = len(scores) - len(bids)
        for index in range(len(bids)):
            scores[first_bid + index] = factors[bids[index]] + ANY_BID_WEIGHT * factors[any_bid]


def action_scores(view: View, observation: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Returns (positions, actions) scores, from a batch of observations and a network's outputs for them."""
    factors = factors_of(view)
    # One layout of array means one compilation of the kernel.
    observation = np.require(observation, np.float32, ("C", "W"))
    outputs = np.require(outputs, np.float32, ("C", "W"))
    scores = np.empty((len(observation), view.actions), np.float32)
    _write_scores(observation, outputs, factors.by_depth, factors.bids, factors.any_bid, scores)
    return scores


@kernel
def _spread_gradients(
    observation: np.ndarray, by_score: np.ndarray, by_depth: np.ndarray, bids: np.ndarray, any_bid: int, out: np.ndarray
) -> None:
    """The transpose of `_write_scores`. It adds to `out`, and passes over the illegal moves, whose gradients are 0."""
    first_bid = by_score.shape[1] - len(bids)
    for row in range(len(out)):
        marks = observation[row]
        for action in range(by_score.shape[1]):
            gradient = by_score[row, action]
            if gradient == 0:
                continue
            if action >= first_bid:
                out[row, bids[action - first_bid]] += gradient
                out[row, any_bid] += ANY_BID_WEIGHT * gradient
                continue
            slot = min(action // SUIT_SIZE, SPADES)
            depth = action - SUIT_SIZE * slot
            start = MARKS_PER_SLOT * slot
            place_key = _key(slot, marks[start + LOWEST_CHOICE], marks[start + HIGHEST_CHOICE])
            role_key = _key(SUIT_COUNT + slot, marks[start + CHEAPEST_WINNER], marks[start + HIGHEST_LOSER])
            out[row, action] += gradient
            out[row, by_depth[place_key, depth]] += gradient
            out[row, by_depth[role_key, depth]] += gradient


def output_gradients(view: View, observation: np.ndarray, score_gradients: np.ndarray) -> np.ndarray:
    """Returns the gradient of a loss for a network's outputs, from its gradient for their `action_scores`."""
    factors = factors_of(view)
    observation = np.require(observation, np.float32, ("C", "W"))
    score_gradients = np.require(score_gradients, np.float32, ("C", "W"))
    gradients = np.zeros((len(observation), len(factors.names)), np.float32)
    _spread_gradients(observation, score_gradients, factors.by_depth, factors.bids, factors.any_bid, gradients)
    return gradients
