"""Gymnasium spaces for a view."""

from typing import Any

import numpy as np
from gymnasium import spaces

from spades_env.core.rules import Rules
from spades_env.views.canonical.features import STEPS
from spades_env.views.raw import bounds, state_size
from spades_env.views.view import View


def observation_space(view: View, flat: bool = False, dtype: Any = np.float32) -> spaces.Space[Any]:
    box = spaces.Box(0, STEPS, (view.size,), np.uint8) if dtype == np.uint8 else spaces.Box(*view.bounds())
    return box if flat else spaces.Dict(action_mask=spaces.Box(0, 1, (view.actions,), np.int8), observation=box)


def action_space(view: View) -> spaces.Discrete:
    return spaces.Discrete(view.actions)


def state_space(rules: Rules) -> spaces.Box:
    low, high = bounds(rules)
    hands = (0, state_size(rules) - len(low))
    return spaces.Box(np.pad(low, hands), np.pad(high, hands, constant_values=rules.decks), dtype=np.float32)
