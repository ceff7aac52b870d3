"""The names of a network's inputs and outputs, by which its weights move from one view to another."""

import numpy as np

from spades_agents.policy.factors import MARK_COLUMNS, factors_of
from spades_env.views.view import CanonicalView, View

Layers = list[tuple[np.ndarray, np.ndarray]]
"""Each layer's weight, which is (out, in), and bias."""
Names = tuple[list[str], list[str]]
"""Of a residual network's inputs, and of its outputs."""


def residual_columns(view: View) -> np.ndarray:
    """The columns that a residual network's first layer reads: all but the marks, which only choose its outputs."""
    first = MARK_COLUMNS if isinstance(view, CanonicalView) else 0
    return np.arange(first, view.size)


def policy_names(view: View) -> Names:
    """The names of the inputs and outputs of a residual policy on this view."""
    inputs = [view.feature_names[column] for column in residual_columns(view)]
    outputs = factors_of(view).names if isinstance(view, CanonicalView) else view.action_names
    return inputs, list(outputs)


def belief_names(view: View) -> Names:
    """The names of the inputs and outputs of a `Summary` belief. It has an output for each other seat and each card."""
    canonical = view.canonical
    inputs, _ = policy_names(canonical)
    cards = canonical.action_names[: canonical.cards]
    return inputs, [f"{seat}:{card}" for seat in range(1, view.rules.players) for card in cards]


def rows_by_name(array: np.ndarray, old: list[str], new: list[str]) -> np.ndarray:
    """An array whose rows have the `old` names, with a row for each of the `new` ones. Any that it lacks is zeros."""
    places = {name: index for index, name in enumerate(old)}
    with_zero_row = np.concatenate([array, np.zeros_like(array[:1])])
    return with_zero_row[[places.get(name, len(array)) for name in new]]


def columns_by_name(weight: np.ndarray, old: list[str], new: list[str]) -> np.ndarray:
    """A weight whose columns (inputs) have the `old` names, with one for each `new` name. Any it lacks is zeros."""
    return weight if old == new else rows_by_name(weight.T, old, new).T


def moved(layers: Layers, old: Names, new: Names) -> Layers:
    """A residual network with other inputs and outputs. Those that are new have weights of zero."""
    if not layers or old == new:
        return layers
    old_inputs, old_outputs = old
    new_inputs, new_outputs = new
    (first_weight, first_bias), *hidden, (last_weight, last_bias) = layers
    first = rows_by_name(first_weight.T, old_inputs, new_inputs).T, first_bias
    last = rows_by_name(last_weight, old_outputs, new_outputs), rows_by_name(last_bias, old_outputs, new_outputs)
    return [first, *hidden, last]
