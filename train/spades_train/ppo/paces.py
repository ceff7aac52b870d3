"""The weights that learn faster than the rest."""

import torch
from torch import Tensor

from spades_agents.neural.layouts import policy_names
from spades_train.config import Config
from spades_train.networks.built_in import Residual
from spades_train.networks.model import Model
from spades_train.rollout.secrets import judged_features


def paces(model: Model, config: Config) -> dict[str, Tensor]:
    """Factors on the rate, by the optimizer's name for a matrix."""
    found, critic_pace = {}, config.ppo.critic_rate_factor
    if critic_pace != 1:
        found = {f"critic.{name}": one.new_tensor(critic_pace) for name, one in model.critic.named_parameters()}
    if config.variety.house_rules:
        readers = ("policy", policy_names(model.view)[0], 1.0), ("critic", judged_features(model.view), critic_pace)
        for role, features, usual in readers:
            if isinstance(network := getattr(model, role), Residual):
                of_rules = max(usual, config.variety.rule_rate_factor)
                columns = [of_rules if name.startswith("rule_") else usual for name in features]
                found[f"{role}.weight.0"] = torch.tensor(columns, device=network.weight[0].device)
    return found
