"""A run's networks: the policy, a critic that sees every hand, the outlook on the game, and the belief."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from spades_agents.neural.architectures import ladder_view, residual_columns, residual_shapes, shown_columns
from spades_agents.neural.foreign_policy import AnyPolicy, FunctionPolicy
from spades_agents.neural.policy import Policy, belief_size, check_endgame
from spades_agents.neural.tensor_file import Tensors
from spades_env.views.view import View, get_view
from spades_train.config import Config
from spades_train.networks.built_in import POLICIES, Outlook, Residual, Stack
from spades_train.networks.checks import Factory, Spec, check_module, make_module, runs_in_bfloat16, sample_games
from spades_train.networks.replica import Acting, frozen_copy
from spades_train.rollout.secrets import critic_features, judged_features
from spades_train.rollout.variety import coverage, widest


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """torch's random numbers come from the seed, and afterwards go on as if nothing had been drawn."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield


def arrays(module: nn.Module) -> Tensors:
    """A copy of its state."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


class Model(nn.Module):
    believes: Tensor
    shown: Tensor | None

    def __init__(self, config: Config, policy: Factory | None = None, critic: Factory | None = None) -> None:
        super().__init__()
        self.rules, shape = config.resolved_rules(), config.network
        self.view: View = get_view(shape.view, widest(self.rules) if config.variety.house_rules else self.rules)
        self._covers = coverage(self.rules) if config.variety.house_rules else {}
        self.architecture = shape.policy if shape.policy in POLICIES else None
        self.sound_bids, self._endgame = shape.sound_bids, check_endgame(shape.endgame, self.rules)
        self.has_state, self.allows_bfloat16 = False, True
        ladder, names = ladder_view(self.view), critic_features(self.view)
        if self.architecture:
            self.policy: nn.Module = POLICIES[self.architecture](self.view, shape.width, shape.layers)
        else:
            spec = Spec(self.view.size, self.view.actions, self.rules, self.view.name, self.view.feature_names)
            self.policy = self._checked("policy", make_module("policy", shape.policy, policy, spec), spec)
        if shape.critic == "residual":
            inputs = len(judged_features(self.view))
            self.critic: nn.Module = Residual(
                residual_shapes(inputs, shape.critic_width, shape.critic_layers, self.rules.teams)
            )
        else:
            spec = Spec(len(names), self.rules.teams, self.rules, ladder.name, names)
            self.critic = self._checked("critic", make_module("critic", shape.critic, critic, spec), spec)
        self.outlook = Outlook(self.rules)
        inputs = len(residual_columns(ladder))
        self.belief = Residual(residual_shapes(inputs, shape.belief_width, shape.belief_layers, belief_size(self.view)))
        self.register_buffer("believes", torch.tensor(False))
        self.register_buffer(
            "shown", None if config.reward.see_score else torch.tensor(shown_columns(self.view)), False
        )
        self.float()

    def _checked(self, role: str, module: nn.Module, spec: Spec) -> nn.Module:
        seen = torch.from_numpy(get_view(spec.view, self.rules).observe(sample_games(self.rules, 12)).observation)
        inputs = nn.functional.pad(seen, (0, spec.inputs - seen.shape[1]))
        self.has_state |= check_module(role, module.cpu().float(), inputs, spec.actions)
        self.allows_bfloat16 &= runs_in_bfloat16(module, inputs)
        return module

    def acting(self) -> Acting:
        """A frozen copy of the policy."""
        return Acting(frozen_copy(self.policy), None if self.shown is None else self.shown.cpu()).eval()

    def export(self) -> Policy:
        """Only a built-in policy has this form."""
        own_critic = () if isinstance(self.critic, Stack) else ("critic.",)
        state = {name: array for name, array in arrays(self).items() if not name.startswith(own_critic)}
        policy = Policy.from_training(
            get_view(self.view.name, self.rules), str(self.architecture), self.shown is None, state
        )
        policy.covers, policy.sound_bids, policy.endgame = self._covers, self.sound_bids, self._endgame
        return policy

    def player(self, weights: Tensors | None = None) -> AnyPolicy:
        """The policy as it is now, or with some earlier `weights`. Further training leaves it alone."""
        if weights is None and self.architecture:
            return self.export()
        weights = arrays(self.policy) if weights is None else weights
        if self.architecture:
            parts = {"policy": weights, "outlook": arrays(self.outlook)}
            state = {f"{part}.{name}": array for part, own in parts.items() for name, array in own.items()}
            return Policy.from_training(self.view, self.architecture, self.shown is None, state)
        acting = self.acting()
        acting.policy.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return FunctionPolicy(self.view, acting.scores)
