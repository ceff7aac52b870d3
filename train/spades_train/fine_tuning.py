"""Starting a run from a trained policy, without undoing what that policy knows."""

from spades_agents.hard_tier import find_hard, policy_path
from spades_agents.neural.policy import Policy
from spades_env.core.rules import Rules
from spades_train.config import Config

GENTLE = {"learning_rate": 5e-4, "entropy": 0.02, "final_entropy": 0.01}
"""The usual values suit a policy that has everything to learn, and would blur a trained one."""
WHOLE_RETURNS = {"trace_decay": 1.0}
"""A new critic sees only that higher bids score more. A policy that trusted it would bid up without end."""


def starting_policy(name: str, rules: Rules) -> Policy:
    """Where these rules have no `hard`, the standard one is the start."""
    return Policy.load(policy_path(name, rules if find_hard(rules) else Rules()))


def fine_tuning(config: Config, start: Policy) -> Config:
    """The config with networks at least as large as those of `start`, and careful values for the keys it left out."""
    given = {"": start.layers, "belief_": start.belief, "critic_": start.critic}
    shape = {f"{name}width": len(layers[0][1]) for name, layers in given.items() if layers}
    shape |= {f"{name}layers": len(layers) - 1 for name, layers in given.items() if layers}
    shape = {name: max(size, getattr(config.network, name)) for name, size in shape.items()}
    careful = GENTLE if start.critic else GENTLE | WHOLE_RETURNS
    return config.changed(
        network=config.network.model_dump() | shape, ppo=careful | config.ppo.model_dump(exclude_unset=True)
    )
