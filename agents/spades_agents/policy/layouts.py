"""The names of a network's inputs and outputs, by which its weights move from one view to another."""

import numpy as np

from spades_agents.policy.factors import MARK_COLUMNS, factors_of
from spades_env.views.view import CanonicalView, View

Layers = list[tuple[np.ndarray, np.ndarray]]
"""Each layer's weight, which is (out, in), and bias."""
Names = tuple[list[str], list[str]]
"""Of a residual network's inputs, and of its outputs."""


def residual_columns(view: View) -> np.ndarray:
    return np.arange(MARK_COLUMNS if isinstance(view, CanonicalView) else 0, view.size)


def policy_names(view: View) -> Names:
    outputs = factors_of(view).names if isinstance(view, CanonicalView) else view.action_names
    return [view.feature_names[column] for column in residual_columns(view)], list(outputs)


def belief_names(view: View) -> Names:
    ladder = view.slotted
    cards = [f"{seat}:{card}" for seat in range(1, view.rules.players) for card in ladder.action_names[: ladder.cards]]
    return policy_names(ladder)[0], cards


def rows_by_name(array: np.ndarray, old: list[str], new: list[str]) -> np.ndarray:
    places = {name: index for index, name in enumerate(old)}
    return np.concatenate([array, np.zeros_like(array[:1])])[[places.get(name, -1) for name in new]]


def moved(layers: Layers, old: Names, new: Names) -> Layers:
    """The network with other inputs and outputs. Those that are new have weights of zero."""
    if not layers or old == new:
        return layers
    (first, first_bias), *hidden, (last, last_bias) = layers
    ends = rows_by_name(last, old[1], new[1]), rows_by_name(last_bias, old[1], new[1])
    return [(rows_by_name(first.T, old[0], new[0]).T, first_bias), *hidden, ends]
