"""The built-in architectures: their shapes, and their forward passes without torch, so that playing needs none.

Each repeats a module in `spades_train.networks`, and a test holds the two together. Stored policies name
their architecture, so a changed one gets a new name.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spades_agents.policy.factors import PLACES, ROLES, action_scores, factors_of
from spades_agents.policy.layouts import Layers, columns_by_name, moved, policy_names, residual_columns, rows_by_name
from spades_agents.policy.residual import Forward
from spades_env.core.cards import SIDE_CARDS, SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.errors import SpadesError
from spades_env.views.canonical.facts import BY_OTHER_SEAT_AND_SLOT, BY_SLOT
from spades_env.views.canonical.features import STANDING
from spades_env.views.view import CanonicalView, View

Shapes = list[tuple[int, int]]


class Architecture(NamedTuple):
    columns: Callable[[View], np.ndarray]  # those of the observation that the first layer reads
    other_layers: int  # beside the hidden ones that a config counts
    shapes: Callable[[View, int, int], Shapes]  # from a width and a number of layers
    ready: Callable[[Layers], Any]  # the layers as `scores` takes them
    scores: Callable[[View, Any, np.ndarray], np.ndarray]


def shown_columns(view: View) -> np.ndarray:
    """False for each feature that tells of the scores, the bags or the game's end."""
    hidden = (*STANDING, "scores", "bags", "status[tiebreak]")
    return np.array([not name.startswith(hidden) for name in view.feature_names])


def _linear(inputs: np.ndarray, layer: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    outputs = inputs @ layer[0].T
    outputs += layer[1]
    return np.asarray(outputs)


def _relu(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(values, 0, out=values))


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def residual_shapes(inputs: int, width: int, layers: int, outputs: int) -> Shapes:
    return [(width, inputs), *[(width, width)] * (layers - 1), (outputs, width)]


def _residual_shapes(view: View, width: int, layers: int) -> Shapes:
    outputs = len(factors_of(view).names) if isinstance(view, CanonicalView) else view.actions
    return residual_shapes(len(residual_columns(view)), width, layers, outputs)


def _residual_scores(view: View, forward: Forward, observation: np.ndarray) -> np.ndarray:
    outputs = forward(observation)
    return action_scores(view, observation, outputs) if isinstance(view, CanonicalView) else outputs


@functools.lru_cache(maxsize=64)
def suit_columns(view: View) -> tuple[np.ndarray, np.ndarray]:
    """The features of the table as a whole, and (slots, features) for those that every suit has."""
    if not isinstance(view, CanonicalView) or "moves" in view.parts:
        raise SpadesError(f"the suits architecture needs the canonical view, not {view.name}")
    table: list[int] = []
    slots: list[list[int]] = [[] for _ in range(SUIT_COUNT)]
    for column, (fact, entry, _, _) in enumerate(view.features):
        if fact in BY_OTHER_SEAT_AND_SLOT:
            slots[entry[1]].append(column)
        elif fact in (*BY_SLOT, "marks", "held_low") or (fact == "held" and entry[1] < SUIT_SIZE):
            slots[entry[0]].append(column)
        else:
            table.append(column)
    return np.array(table), np.array(slots)


def _suits_shapes(view: View, width: int, layers: int) -> Shapes:
    table, slots = suit_columns(view)
    suit, suit_factors = width // 2, len(PLACES) + len(ROLES)
    return [
        (width, len(table)),
        (suit, slots.shape[1]),
        (width, SUIT_COUNT * suit),
        *[(width, width)] * (layers - 1),
        (SUIT_COUNT * suit, width),
        (len(factors_of(view).names) - factors_of(view).any_bid, width),
        (view.cards - SIDE_CARDS + suit_factors, suit),
    ]


def _suits_scores(view: View, layers: Layers, observation: np.ndarray) -> np.ndarray:
    (table_columns, slot_columns), rows, depths = suit_columns(view), len(observation), view.cards - SIDE_CARDS
    read_table, read_suit, mix, *trunk, advise, bid, play = layers
    suits = _relu(_linear(observation[:, slot_columns].reshape(rows * SUIT_COUNT, -1), read_suit)).reshape(rows, -1)
    hidden = _relu(_linear(observation[:, table_columns], read_table) + _linear(suits, mix))
    for layer in trunk:
        hidden += _relu(_linear(hidden, layer))
    advised = _relu(suits + _linear(hidden, advise)).reshape(rows * SUIT_COUNT, -1)
    cards, places, roles = np.split(_linear(advised, play).reshape(rows, SUIT_COUNT, -1), [depths, -len(ROLES)], 2)
    parts = cards[:, :SPADES, :SUIT_SIZE], cards[:, SPADES], places, roles, _linear(hidden, bid)
    return action_scores(view, observation, np.concatenate([part.reshape(rows, -1) for part in parts], axis=1))


ARCHITECTURES = {
    "residual": Architecture(residual_columns, 1, _residual_shapes, Forward, _residual_scores),
    "suits": Architecture(lambda view: suit_columns(view)[0], 5, _suits_shapes, list, _suits_scores),
}


def _check(network: str, layers: Layers, shapes: Shapes) -> None:
    if len(layers) != len(shapes):
        raise SpadesError(f"the {network} has too few layers")
    for index, ((weight, bias), shape) in enumerate(zip(layers, shapes, strict=True)):
        if weight.shape != shape or bias.shape != shape[:1]:
            raise SpadesError(f"layer {index} of the {network} has the wrong shape")
        if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            raise SpadesError(f"layer {index} of the {network} holds a NaN or an infinity")


def check_residual(network: str, layers: Layers, inputs: int, outputs: int) -> None:
    _check(network, layers, residual_shapes(inputs, layers[0][1].size, len(layers) - 1, outputs))


class Network:
    """The scoring function of a built-in architecture."""

    def __init__(self, view: View, architecture: str, layers: Layers) -> None:
        design = ARCHITECTURES[architecture]
        self.view, self.architecture = view, architecture
        self.width, self.depth = layers[0][1].size, max(len(layers) - design.other_layers, 1)
        _check("policy", layers, design.shapes(view, self.width, self.depth))
        self.layers, self._ready = layers, design.ready(layers)

    def __call__(self, observation: np.ndarray, _action_mask: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return ARCHITECTURES[self.architecture].scores(self.view, self._ready, observation)

    def on(self, view: View) -> "Network":
        """The same network on the view of other rules."""
        old, new = policy_names(self.view), policy_names(view)
        if self.architecture == "residual":
            return Network(view, self.architecture, moved(self.layers, old, new))
        (table_weight, table_bias), *trunk, (weight, bias), cards = self.layers
        inputs = [[shown.feature_names[column] for column in suit_columns(shown)[0]] for shown in (self.view, view)]
        trunk.insert(0, (columns_by_name(table_weight, *inputs), table_bias))
        bids = [names[names.index("any-bid") :] for _, names in (old, new)]
        return Network(
            view, self.architecture, [*trunk, (rows_by_name(weight, *bids), rows_by_name(bias, *bids)), cards]
        )
