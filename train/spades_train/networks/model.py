"""A run's networks: the policy, a critic that by default sees every hand, and the belief.

The *belief* estimates who holds the hidden cards. Search uses it to sample deals.
"""

from collections.abc import Callable, Iterator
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
    check_outputs,
    frozen_copy,
    make_module,
    runs_in_bfloat16,
    sample_games,
)
from spades_train.rollout.privileged import critic_features, judged_features
from spades_train.rollout.variety import widest, with_view_options

CHECKED_POSITIONS = 12
"""A new network is tried on this many positions."""


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Inside it, gradients are on and torch draws from the seed. Afterwards it goes on as if nothing had been drawn."""
    cuda_devices = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(cuda_devices), torch.enable_grad():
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
        """The policy's scores, in float32."""
        if self.shown is not None:
            observation = observation * self.shown
        return self.policy(observation).float()

    @torch.no_grad()
    def scores(self, observation: np.ndarray, _action_mask: np.ndarray) -> Tensor:
        """The policy's scores for a NumPy observation. It serves as the scoring function of a `Policy`."""
        return self(torch.from_numpy(observation))


def training_view(config: Config) -> View:
    """The run's view, with room for `network.view_options` and for the rules that `variety.house_rules` may draw."""
    rules = config.resolved_rules()
    if config.variety.house_rules:
        rules = widest(rules, config.variety.favourites)
    return get_view(config.network.view, with_view_options(rules, config.network.view_options))


class Model(nn.Module):
    """The three networks of a run, each made and checked: the modules `policy`, `critic` and `belief`.

    Args:
        config: The stage's config.
        policy: A user's function that makes the policy's module, if there is one.
        critic: The same for the critic.

    Attributes:
        rules: The run's own rules.
        view: What the policy reads.
        settings: The config's `network` section.
        shown: Which features the policy may see, or None for all. `shown_to_critic` is the same for the critic.
        covers: The other rules that the policy supports so far.
        believes: Whether the belief has been trained.
        belief_reads: CLUES if the belief reads each bid and card on its own, or else the name of the view it reads.
        allows_bfloat16: Whether the policy and the critic both run under bfloat16 autocast.
        exported: Gives the module that becomes the bot, if the method has a say in that. Otherwise it is the policy.
    """

    def __init__(self, config: Config, policy: Factory | None = None, critic: Factory | None = None) -> None:
        super().__init__()
        self.rules = config.resolved_rules()
        self.view = training_view(config)
        self.settings = config.network
        check_endgame(self.settings.endgame, self.rules)
        self.covers: Coverage = {}
        self.believes = False
        self.allows_bfloat16 = True
        self.exported: Callable[[], nn.Module] | None = None

        canonical = self.view.canonical
        critic_names = critic_features(self.view)
        self.shown = None if config.reward.see_score else shown_columns(self.view)
        is_public = np.arange(len(critic_names)) < canonical.size
        self.shown_to_critic = None if self.settings.critic_sees_all else is_public

        if self.settings.policy in MODULES:
            policy = self._built_in_policy
        if self.settings.critic == "residual":
            critic = self._built_in_critic
        critic_spec = Spec(len(critic_names), self.rules.teams, self.view.rules, canonical.name, critic_names)
        self.policy = self._checked_module("policy", self.settings.policy, policy, Spec.of(self.view))
        self.critic = self._checked_module("critic", self.settings.critic, critic, critic_spec)
        self.belief_reads = CLUES if self.settings.belief == CLUES else canonical.name
        self.belief = self._built_in_belief()

    def _built_in_policy(self, _spec: Spec) -> nn.Module:
        return MODULES[self.settings.policy](self.view, self.settings.width, self.settings.layers)

    def _built_in_critic(self, _spec: Spec) -> nn.Module:
        settings = self.settings
        inputs = len(judged_features(self.view))
        return Residual(residual_shapes(inputs, settings.critic_width, settings.critic_layers, self.rules.teams))

    def _built_in_belief(self) -> Residual:
        settings = self.settings
        if settings.belief == CLUES:
            if self.rules.decks > 1:
                raise SpadesError("network.belief = clues needs rules with one deck")
            inputs, outputs = INPUTS, OUTPUTS
        else:
            inputs, outputs = map(len, belief_names(self.view))
        return Residual(residual_shapes(inputs, settings.belief_width, settings.belief_layers, outputs)).float()

    def _checked_module(self, role: str, name: str, factory: Factory | None, spec: Spec) -> nn.Module:
        module = make_module(role, name, factory, spec).cpu().float()
        games = sample_games(self.rules, CHECKED_POSITIONS)
        observation = torch.from_numpy(get_view(spec.view, spec.rules).observe(games).observation)
        privileged_columns = spec.inputs - observation.shape[1]  # A critic is tried with zeros in them.
        inputs = functional.pad(observation, (0, privileged_columns))
        check_module(role, module, inputs, spec.actions)
        self.allows_bfloat16 &= runs_in_bfloat16(module, inputs)
        return module

    def bot_module(self) -> nn.Module:
        """The module that becomes the bot."""
        return self.policy if self.exported is None else self.exported()

    def check_bot_module(self) -> None:
        """Refuses a module for the bot that does not give a score for each action."""
        observation = self.view.observe(sample_games(self.rules, CHECKED_POSITIONS)).observation
        with torch.no_grad():
            check_outputs("exported module", self.frozen().policy, torch.from_numpy(observation), self.view.actions)

    def _is_like_the_policy(self, module: nn.Module) -> bool:
        """Whether the module's weights would do for the policy, as those of a copy would."""
        return type(module) is type(self.policy) and _shapes(module) == _shapes(self.policy)

    @property
    def bot_is_built_in(self) -> bool:
        """Whether the bot is a built-in network, which is stored as its weights and not as a graph."""
        return self.settings.policy in MODULES and self._is_like_the_policy(self.bot_module())

    def frozen(self) -> Masked:
        """A copy of the bot's module, which further training leaves alone."""
        return Masked(frozen_copy(self.bot_module()), self.shown).eval()

    def snapshot(self) -> Tensors:
        """The weights for a past policy: the bot's, unless they would not fit the policy's module."""
        module = self.bot_module()
        return arrays(module if self._is_like_the_policy(module) else self.policy)

    def player(self, view: View, weights: Tensors) -> Policy:
        """The policy with these weights. A built-in network plays in `view`, and then needs no torch."""
        architecture = self.settings.policy
        if architecture not in MODULES:
            frozen = Masked(frozen_copy(self.policy), self.shown).eval()
            load_arrays(frozen.policy, weights, "network")
            return function_policy(self.view, frozen.scores)
        layers = as_layers(weights)
        if self.shown is not None:  # With no weights on the features that it may not see, it needs no mask.
            first_weight, _ = layers[0]
            first_weight *= self.shown[ARCHITECTURES[architecture].columns(view)]
        return Policy(view, Network(view, architecture, layers), view.rules)

    def as_policy(self) -> Policy:
        """A copy of the bot as it stands, for the run's own rules, with its belief and a built-in critic."""
        view = self.view.under(self.rules)
        if self.bot_is_built_in:
            player = self.player(view, arrays(self.bot_module()))
        else:
            player = function_policy(self.view, self.frozen().scores)
        belief = None
        if self.believes:
            belief = make_belief(self.belief_reads, view.rules, as_layers(arrays(self.belief)))
        critic = as_layers(arrays(self.critic)) if self.settings.critic == "residual" else []
        return replace(
            player,
            rules=self.rules,
            covers=self.covers,
            sound_bids=self.settings.sound_bids,
            card_conventions=self.settings.card_conventions,
            endgame=self.settings.endgame,
            belief=belief,
            critic=critic,
        )


def _shapes(module: nn.Module) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in module.state_dict().items()}
