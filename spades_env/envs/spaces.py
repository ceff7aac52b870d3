"""Gymnasium spaces for a set of rules."""

import numpy as np
from gymnasium import spaces

from spades_env.core.rules import Rules
from spades_env.views.raw import bounds, observation_size, state_size


def observation_space(rules: Rules) -> spaces.Dict:
    return spaces.Dict(
        action_mask=spaces.Box(0, 1, (len(rules.action_names),), np.int8),
        observation=spaces.Box(*bounds(rules, observation_size(rules)), dtype=np.float32),
    )


def action_space(rules: Rules) -> spaces.Discrete:
    return spaces.Discrete(len(rules.action_names))


def state_space(rules: Rules) -> spaces.Box:
    return spaces.Box(*bounds(rules, state_size(rules)), dtype=np.float32)
