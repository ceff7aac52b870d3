"""Matching a stored network to a view by the names of the features that it reads.

A file lists the name of each input of each layer that reads features. When it is opened, those weights move to the
columns that the view now has under the same names, and a column that the file does not name gets weights of zero. So a
view may gain a feature without spoiling stored policies. A file with no names reads the view of its release, whose
columns under released rules never change.
"""

from collections.abc import Sequence

from spades_agents.policy.beliefs import CLUES, Belief, Summary, make_belief
from spades_agents.policy.layouts import Layers, belief_names, columns_by_name
from spades_agents.policy.networks import ARCHITECTURES, suit_columns
from spades_env import Rules, get_view
from spades_env.core.rules import ADDED_OPTIONS, using
from spades_env.errors import LaterVersionError, SpadesError, brief
from spades_env.views.canonical.features import option_features
from spades_env.views.view import View

InputNames = list[list[str]]
"""For each of a network's first layers that read features, the name of each input."""


def policy_inputs(view: View, architecture: str) -> InputNames:
    """What a built-in network reads in this view."""
    layers = [ARCHITECTURES[architecture].columns(view)]
    if architecture == "suits":  # Its second layer reads each suit in turn, and takes the first suit's names.
        _, slots = suit_columns(view)
        layers.append(slots[0])
    return [[view.feature_names[column] for column in columns] for columns in layers]


def belief_inputs(belief: Belief) -> InputNames | None:
    """The input names of a `Summary` belief, or None for a `Reader`, whose inputs are clues (see `clues.py`)."""
    return [belief_names(belief.view)[0]] if isinstance(belief, Summary) else None


def view_with(name: str, rules: Rules, inputs: InputNames | None) -> View:
    """The view for these rules that has all the `inputs`.

    A network that was trained across house rules may read an added option that its own rules do not use. An added
    option is one of the `ADDED_OPTIONS`, for which a view has columns only under rules that use it.
    """
    features = {feature for layer in inputs or [] for feature in layer}
    options = [option for option in ADDED_OPTIONS if features & {feature.name for feature in option_features(option)}]
    view = get_view(name, using(rules, options))
    unknown = features - set(view.feature_names)
    if unknown:
        raise LaterVersionError(f"the policy reads the feature {brief(min(unknown))}, which the {name} view lacks")
    return view


def check_inputs(names: Sequence[str], count: int) -> None:
    """Refuses `names` unless they are `count` distinct names, one for each input of a layer."""
    if len(names) != count or len(set(names)) != count:
        raise SpadesError(f"a layer has the wrong shape: it has {count} inputs, and {len(set(names))} names for them")


def matched(layers: Layers, stored: InputNames | None, wanted: InputNames) -> Layers:
    """The layers of a network that read the `stored` inputs, made to read the `wanted` ones."""
    if stored is None:
        return layers
    layers = list(layers)
    for index, (stored_names, wanted_names) in enumerate(zip(stored, wanted, strict=True)):
        weight, bias = layers[index]
        check_inputs(stored_names, weight.shape[1])
        layers[index] = columns_by_name(weight, stored_names, wanted_names), bias
    return layers


def matched_belief(reads: str, rules: Rules, layers: Layers, inputs: InputNames | None) -> Belief:
    """Rebuilds a stored belief for these rules. `reads` is CLUES, or the name of the view that it reads."""
    if reads == CLUES:
        return make_belief(reads, rules, layers)
    view = view_with(reads, rules, inputs)
    return Summary(view, matched(layers, inputs, [belief_names(view)[0]]))
