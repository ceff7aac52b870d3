"""Gymnasium spaces for a view."""

from typing import Any

import numpy as np
from gymnasium import spaces

from spades_env.core.rules import Rules
from spades_env.views.canonical.features import STEPS
from spades_env.views.raw import bounds, state_size
from spades_env.views.view import View


def observation_space(view: View, flat: bool = False, dtype: Any = np.float32) -> spaces.Space[Any]:
    """Returns the space of a dict of features and mask, or with `flat` that of the features alone.

    With a `dtype` of uint8, the features are quantised: 0 to STEPS stands for 0 to 1.
    """
    features: spaces.Space[Any]
    if dtype == np.uint8:
        features = spaces.Box(0, STEPS, (view.size,), np.uint8)
    else:
        low, high = view.bounds()
        features = spaces.Box(low, high)
    if flat:
        return features
    return spaces.Dict(action_mask=spaces.Box(0, 1, (view.actions,), np.int8), observation=features)


def action_space(view: View) -> spaces.Discrete:
    """Returns the space of the view's actions."""
    return spaces.Discrete(view.actions)


def state_space(rules: Rules) -> spaces.Box:
    """Returns the space of the whole state: a raw observation, then how many copies of each card each seat holds."""
    low, high = bounds(rules)
    hand_columns = state_size(rules) - len(low)
    low = np.pad(low, (0, hand_columns))
    high = np.pad(high, (0, hand_columns), constant_values=rules.decks)
    return spaces.Box(low, high, dtype=np.float32)
