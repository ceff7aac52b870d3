"""The residual policy in 8-bit integers, which plays hands out faster where the CPU multiplies in them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from spades_agents.neural.tags import MARK_COLUMNS, action_scores
from spades_env.compiled.jit import kernel
from spades_env.views.canonical.features import STEPS
from spades_env.views.view import LadderView, View
from spades_train.config import Config
from spades_train.networks.built_in import ResidualPolicy, relu_layer, residual_layer
from spades_train.networks.checks import play_part
from spades_train.networks.model import Model
from spades_train.rollout.tables import Tables
from spades_train.rollout.variety import odd_standings

SAMPLE, HEADROOM = 2048, 1.15
ROWS_MULTIPLE = 128
"""Each new shape costs the library a set-up."""


def multiplies_integers() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_vnni_supported())


@kernel
def _write_levels(observation: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(observation)):
        source, target = observation[row, MARK_COLUMNS:], out[row]
        for column in range(len(target)):
            target[column] = np.int32(source[column] * np.float32(STEPS))


class IntegerPolicy:
    """Each unit of the residual stream counts in steps of its own, from its largest value over a `sample`."""

    @torch.no_grad()
    def __init__(self, view: View, module: ResidualPolicy, sample: Tensor) -> None:
        first, *trunk, last = module.layers()
        hidden = relu_layer(sample[:, MARK_COLUMNS:], *first)
        for layer in trunk:
            hidden = residual_layer(hidden, *layer)
        largest = hidden.amax(0)
        steps = largest.clamp(min=float(largest.median()) / 2 + 1e-6) * (HEADROOM / 255)
        scaled = [(first[0] / STEPS / steps[:, None], first[1] / steps)]
        scaled += [(weight * steps / steps[:, None], bias / steps) for weight, bias in trunk]
        self._view, self._layers = view, [_packed(*layer) for layer in (*scaled, (last[0] * steps, last[1].clone()))]

    def scores(self, observation: np.ndarray) -> np.ndarray:
        first, *trunk, last = self._layers
        rows = len(observation)
        levels = np.empty((rows + -rows % ROWS_MULTIPLE, self._view.size - MARK_COLUMNS), np.uint8)
        _write_levels(observation, levels)
        hidden = _product(torch.from_numpy(levels), first, None, "relu")
        for layer in trunk:
            hidden += torch.minimum(_product(hidden, layer, None, "relu"), ~hidden)
        return action_scores(self._view, observation, _product(hidden, last, torch.float32, "none").numpy()[:rows])


class Integers:
    """Makes integer copies of a run's policy as it learns."""

    def __init__(self, model: Model, config: Config) -> None:
        self._model, self._variety = model, config.variety
        wanted = (config.precision, config.device) == ("auto", "cpu") and config.reward.see_score
        self._possible = wanted and isinstance(model.view, LadderView) and multiplies_integers()

    def scorer(self) -> Callable[[np.ndarray], np.ndarray] | None:
        """None where play-outs must run the network as it is."""
        view, policy = self._model.view, self._model.policy
        return (
            IntegerPolicy(view, policy, self._sample).scores
            if self._possible and isinstance(policy, ResidualPolicy)
            else None
        )

    @cached_property
    def _sample(self) -> Tensor:
        """Positions of every kind that the run meets."""
        rules, random = self._model.rules, np.random.default_rng(0)
        tables = Tables(rules, SAMPLE, self._variety, random)
        tables.standing[::2] = odd_standings(tables.games, rules.teams, random)[::2]
        tables.deal(random)
        return torch.from_numpy(self._model.view.observe(play_part(rules, tables.games)).observation)


def _packed(weight: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
    scales = weight.abs().amax(1).clamp(min=1e-12) / 127
    whole = (weight / scales[:, None]).round().to(torch.int8)
    return torch.ops.onednn.qlinear_prepack(whole, None), scales, torch.zeros(len(scales), dtype=torch.int64), bias


def _product(inputs: Tensor, layer: tuple[Tensor, ...], dtype: torch.dtype | None, activation: str) -> Tensor:
    return torch.ops.onednn.qlinear_pointwise(inputs, 1.0, 0, *layer, 1.0, 0, dtype, activation, [], "")
