"""The built-in architectures: their shapes, and their forward passes without torch, so that playing needs none.

`residual` is a plain residual network over all the features (see `residual.py`). `suits` reads every suit with the same
weights, mixes the four with the rest of the table in a residual trunk, and scores each suit's cards with shared weights
again. On the canonical view, both put out the factors that `factors.py` turns into scores.

A *factor* is one of the terms that add up to an action's score (its logit). A *slot* is a suit's position once the
view has sorted the suits. A card's *depth* is the number of cards above it that are unplayed or winning the trick.

Each network repeats a module in `spades_train.networks`, and a test checks that they agree. Stored policies name their
architecture, so a changed one gets a new name.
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
"""The (outputs, inputs) of each layer."""


class Architecture(NamedTuple):
    """All that differs between the built-in networks.

    Attributes:
        columns: Gives the columns of a view's observation that the first layer reads.
        other_layers: How many layers it has beside the hidden ones that a config counts.
        shapes: Gives the layers' shapes for a view, a width and a number of hidden layers.
        prepare: Puts the layers in the form that `scores` takes.
        scores: Gives the actions' scores for a view, the prepared layers and a batch of observations.
    """

    columns: Callable[[View], np.ndarray]
    other_layers: int
    shapes: Callable[[View, int, int], Shapes]
    prepare: Callable[[Layers], Any]
    scores: Callable[[View, Any, np.ndarray], np.ndarray]


def shown_columns(view: View) -> np.ndarray:
    """Returns a mask of the features, which is False for each that tells of the scores, the bags or the game's end."""
    hidden_prefixes = (*STANDING, "scores", "bags", "status[tiebreak]")
    return np.array([not name.startswith(hidden_prefixes) for name in view.feature_names])


def _linear(inputs: np.ndarray, layer: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    weight, bias = layer
    outputs = inputs @ weight.T
    outputs += bias
    return np.asarray(outputs)


def _relu(values: np.ndarray) -> np.ndarray:
    """ReLU, in place."""
    return np.asarray(np.maximum(values, 0, out=values))


def softmax(scores: np.ndarray) -> np.ndarray:
    """Turns scores into probabilities along the last axis."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def residual_shapes(inputs: int, width: int, layers: int, outputs: int) -> Shapes:
    """Returns the shapes of a residual network that has `layers` hidden layers of `width` units."""
    residual_layers = [(width, width)] * (layers - 1)
    return [(width, inputs), *residual_layers, (outputs, width)]


def _residual_shapes(view: View, width: int, layers: int) -> Shapes:
    outputs = len(factors_of(view).names) if isinstance(view, CanonicalView) else view.actions
    return residual_shapes(len(residual_columns(view)), width, layers, outputs)


def _residual_scores(view: View, forward: Forward, observation: np.ndarray) -> np.ndarray:
    outputs = forward(observation)
    if isinstance(view, CanonicalView):
        return action_scores(view, observation, outputs)
    return outputs


def _slot_of(fact: str, entry: tuple[int, ...]) -> int | None:
    """The slot of the suit that a feature is about, or None unless every suit has such a feature."""
    if fact in BY_OTHER_SEAT_AND_SLOT:
        return entry[1]
    if fact in (*BY_SLOT, "marks", "held_low"):
        return entry[0]
    if fact == "held" and entry[1] < SUIT_SIZE:  # Only spades can go deeper.
        return entry[0]
    return None


@functools.lru_cache(maxsize=64)
def suit_columns(view: View) -> tuple[np.ndarray, np.ndarray]:
    """Returns the columns about the table as a whole, and as (slots, features) the columns that every suit has."""
    if not isinstance(view, CanonicalView) or "moves" in view.parts:
        raise SpadesError(f"the suits architecture needs the canonical view, not {view.name}")
    table_columns: list[int] = []
    slot_columns: list[list[int]] = [[] for _ in range(SUIT_COUNT)]
    for column, (fact, entry, _, _) in enumerate(view.features):
        slot = _slot_of(fact, entry)
        if slot is None:
            table_columns.append(column)
        else:
            slot_columns[slot].append(column)
    return np.array(table_columns), np.array(slot_columns)


def _table_columns(view: View) -> np.ndarray:
    return suit_columns(view)[0]


def _suits_shapes(view: View, width: int, layers: int) -> Shapes:
    table_columns, slot_columns = suit_columns(view)
    factors = factors_of(view)
    suit_width = width // 2
    depths = view.cards - SIDE_CARDS

    read_settings = (width, len(table_columns))
    read_suit = (suit_width, slot_columns.shape[1])
    suits_to_trunk = (width, SUIT_COUNT * suit_width)
    trunk = [(width, width)] * (layers - 1)
    trunk_to_suits = (SUIT_COUNT * suit_width, width)
    bid_head = (len(factors.names) - factors.any_bid, width)
    card_head = (depths + len(PLACES) + len(ROLES), suit_width)
    return [read_settings, read_suit, suits_to_trunk, *trunk, trunk_to_suits, bid_head, card_head]


def _suits_scores(view: View, layers: Layers, observation: np.ndarray) -> np.ndarray:
    read_settings, read_suit, suits_to_trunk, *trunk, trunk_to_suits, bid_head, card_head = layers
    table_columns, slot_columns = suit_columns(view)
    rows = len(observation)

    # A layer that the suits share takes each suit as a row of its own.
    suit_features = observation[:, slot_columns].reshape(rows * SUIT_COUNT, -1)
    suits = _relu(_linear(suit_features, read_suit)).reshape(rows, -1)
    hidden = _relu(_linear(observation[:, table_columns], read_settings) + _linear(suits, suits_to_trunk))
    for layer in trunk:
        hidden += _relu(_linear(hidden, layer))
    suits_in_context = _relu(suits + _linear(hidden, trunk_to_suits)).reshape(rows * SUIT_COUNT, -1)
    suit_factors = _linear(suits_in_context, card_head).reshape(rows, SUIT_COUNT, -1)

    # The factors are put in the order of `Factors.names`.
    depths = view.cards - SIDE_CARDS
    cards, places, roles = np.split(suit_factors, [depths, depths + len(PLACES)], axis=2)
    side_cards = cards[:, :SPADES, :SUIT_SIZE]
    spades = cards[:, SPADES]
    bids = _linear(hidden, bid_head)
    outputs = np.concatenate([part.reshape(rows, -1) for part in (side_cards, spades, places, roles, bids)], axis=1)
    return action_scores(view, observation, outputs)


ARCHITECTURES = {
    "residual": Architecture(
        columns=residual_columns, other_layers=1, shapes=_residual_shapes, prepare=Forward, scores=_residual_scores
    ),
    "suits": Architecture(
        columns=_table_columns, other_layers=5, shapes=_suits_shapes, prepare=list, scores=_suits_scores
    ),
}


def _width_of(layers: Layers) -> int:
    _, first_bias = layers[0]
    return first_bias.size


def _check_layers(network: str, layers: Layers, shapes: Shapes) -> None:
    if len(layers) != len(shapes):
        raise SpadesError(f"the {network} has too few layers")
    for index, ((weight, bias), shape) in enumerate(zip(layers, shapes, strict=True)):
        if weight.shape != shape or bias.shape != shape[:1]:
            raise SpadesError(f"layer {index} of the {network} has the wrong shape")
        if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
            raise SpadesError(f"layer {index} of the {network} holds a NaN or an infinity")


def check_residual(network: str, layers: Layers, inputs: int, outputs: int) -> None:
    """Refuses layers that are not a finite residual network of this size. `network` is its name in the message."""
    _check_layers(network, layers, residual_shapes(inputs, _width_of(layers), len(layers) - 1, outputs))


def _table_features(view: View) -> list[str]:
    """The names of the features that the first layer of `suits` reads."""
    table_columns = suit_columns(view)[0]
    return [view.feature_names[column] for column in table_columns]


def _bid_factors(names: list[str]) -> list[str]:
    return names[names.index("any-bid") :]


class Network:
    """The scoring function of a built-in architecture.

    Args:
        view: The view whose observations it reads, and whose actions it scores.
        architecture: A key of `ARCHITECTURES`.
        layers: Its weights, from which its `width` and its `depth`, the number of hidden layers, are worked out.
    """

    def __init__(self, view: View, architecture: str, layers: Layers) -> None:
        design = ARCHITECTURES[architecture]
        self.view = view
        self.architecture = architecture
        self.layers = layers
        self.width = _width_of(layers)
        self.depth = max(len(layers) - design.other_layers, 1)
        _check_layers("policy", layers, design.shapes(view, self.width, self.depth))
        self._prepared = design.prepare(layers)

    def __call__(self, observation: np.ndarray, _action_mask: np.ndarray) -> np.ndarray:
        """Returns (positions, actions) scores for a batch of observations. Illegal actions are scored too."""
        with np.errstate(over="ignore", invalid="ignore"):
            return ARCHITECTURES[self.architecture].scores(self.view, self._prepared, observation)

    def on(self, view: View) -> "Network":
        """Returns the same network on the view of other rules."""
        old_names, new_names = policy_names(self.view), policy_names(view)
        if self.architecture == "residual":
            return Network(view, self.architecture, moved(self.layers, old_names, new_names))

        # In `suits`, only the inputs about the table and the outputs for the bids are moved.
        (table_weight, table_bias), *trunk, (bid_weight, bid_bias), card_head = self.layers
        table_weight = columns_by_name(table_weight, _table_features(self.view), _table_features(view))
        old_bids, new_bids = _bid_factors(old_names[1]), _bid_factors(new_names[1])
        bid_head = rows_by_name(bid_weight, old_bids, new_bids), rows_by_name(bid_bias, old_bids, new_bids)
        return Network(view, self.architecture, [(table_weight, table_bias), *trunk, bid_head, card_head])
