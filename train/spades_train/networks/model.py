"""A run's networks: the policy, a critic that sees every hand, and the belief."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spades_agents.formats.tensor_file import Tensors, as_layers
from spades_agents.policy.beliefs import CLUES, make_belief
from spades_agents.policy.clues import INPUTS, OUTPUTS
from spades_agents.policy.coverage import Coverage
from spades_agents.policy.layouts import belief_names
from spades_agents.policy.networks import ARCHITECTURES, Network, residual_shapes, shown_columns
from spades_agents.policy.policy import Policy, check_endgame, function_policy
from spades_env import get_view
from spades_env.errors import SpadesError
from spades_env.views.view import View
from spades_train.config import Config
from spades_train.networks.built_in import MODULES, Residual, arrays, load_arrays
from spades_train.networks.checks import (
    Factory,
    Spec,
    check_module,
    frozen_copy,
    make_module,
    runs_in_bfloat16,
    sample_games,
)
from spades_train.rollout.privileged import critic_features, judged_features
from spades_train.rollout.variety import widest


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """torch's random numbers come from the seed, and afterwards go on as if nothing had been drawn."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield


class Masked(nn.Module):
    """A policy that sees only the `shown` features, or all of them."""

    shown: Tensor | None

    def __init__(self, policy: nn.Module, shown: np.ndarray | None = None) -> None:
        super().__init__()
        self.policy = policy
        self.register_buffer("shown", None if shown is None else torch.tensor(shown))

    def forward(self, observation: Tensor) -> Tensor:
        return self.policy(observation if self.shown is None else observation * self.shown).float()

    @torch.no_grad()
    def scores(self, observation: np.ndarray, _action_mask: np.ndarray) -> Tensor:
        return self(torch.from_numpy(observation))


def training_view(config: Config) -> View:
    """Under `house_rules`, one with the actions of all the rules that may be drawn."""
    rules = config.resolved_rules()
    if config.variety.house_rules:
        rules = widest(rules, config.variety.favourites)
    return get_view(config.network.view, rules)


class Model(nn.Module):
    def __init__(self, config: Config, policy: Factory | None = None, critic: Factory | None = None) -> None:
        super().__init__()
        self.rules, self.view, self.settings = config.resolved_rules(), training_view(config), config.network
        view, shape, teams = self.view, config.network, self.rules.teams
        check_endgame(shape.endgame, self.rules)
        self.covers: Coverage = {}
        self.believes, self.allows_bfloat16 = False, True
        self.shown = None if config.reward.see_score else shown_columns(view)
        names = critic_features(view)
        self.shown_to_critic = None if shape.critic_sees_all else np.arange(len(names)) < view.slotted.size

        if shape.policy in MODULES:
            policy = lambda _: MODULES[shape.policy](view, shape.width, shape.layers)  # noqa: E731
        if shape.critic == "residual":
            sizes = len(judged_features(view)), shape.critic_width, shape.critic_layers, teams
            critic = lambda _: Residual(residual_shapes(*sizes))  # noqa: E731
        self.policy = self._made("policy", shape.policy, policy, Spec.of(view))
        self.critic = self._made(
            "critic", shape.critic, critic, Spec(len(names), teams, view.rules, view.slotted.name, names)
        )
        if shape.belief == CLUES and self.rules.decks > 1:
            raise SpadesError("network.belief = clues needs rules with one deck")
        self.belief_reads = CLUES if shape.belief == CLUES else view.slotted.name
        inputs, outputs = (INPUTS, OUTPUTS) if shape.belief == CLUES else map(len, belief_names(view))
        self.belief = Residual(residual_shapes(inputs, shape.belief_width, shape.belief_layers, outputs)).float()

    def _made(self, role: str, name: str, factory: Factory | None, spec: Spec) -> nn.Module:
        module = make_module(role, name, factory, spec).cpu().float()
        seen = torch.from_numpy(get_view(spec.view, spec.rules).observe(sample_games(self.rules, 12)).observation)
        inputs = functional.pad(seen, (0, spec.inputs - seen.shape[1]))
        check_module(role, module, inputs, spec.actions)
        self.allows_bfloat16 &= runs_in_bfloat16(module, inputs)
        return module

    def frozen(self) -> Masked:
        """A copy of the policy, which further training leaves alone."""
        return Masked(frozen_copy(self.policy), self.shown).eval()

    def player(self, view: View, weights: Tensors) -> Policy:
        """The policy with these weights. A built-in network then needs no torch."""
        if (name := self.settings.policy) not in MODULES:
            load_arrays((frozen := self.frozen()).policy, weights, "network")
            return function_policy(self.view, frozen.scores)
        (weight, bias), *rest = as_layers(weights)
        weight *= True if self.shown is None else self.shown[ARCHITECTURES[name].columns(view)]
        return Policy(view, Network(view, name, [(weight, bias), *rest]), view.rules)

    def as_policy(self) -> Policy:
        """As it stands."""
        view, settings = self.view.under(self.rules), self.settings
        return replace(
            self.player(view, arrays(self.policy)),
            rules=self.rules,
            covers=self.covers,
            sound_bids=settings.sound_bids,
            card_conventions=settings.card_conventions,
            endgame=settings.endgame,
            belief=make_belief(self.belief_reads, view.rules, as_layers(arrays(self.belief)))
            if self.believes
            else None,
            critic=as_layers(arrays(self.critic)) if settings.critic == "residual" else [],
        )
