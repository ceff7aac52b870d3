"""The forms in which a module is run: by one thread of the trainer, and frozen as a player."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from spades_agents.neural.tags import action_scores
from spades_env.errors import SpadesError, fault
from spades_env.views.view import LadderView, View
from spades_train.networks.built_in import Stack
from spades_train.rollout.rows import Rows


def trainable(module: nn.Module) -> dict[str, Tensor]:
    return {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}


def frozen_copy(module: nn.Module) -> nn.Module:
    """On the CPU, in float32 and in eval mode."""
    try:
        return copy.deepcopy(module).cpu().float().eval().requires_grad_(False)
    except Exception as error:
        raise SpadesError(f"the module cannot be copied: {fault(error)}") from error


class Acting(nn.Module):
    """A policy that sees only the `shown` features, or all of them."""

    shown: Tensor | None

    def __init__(self, policy: nn.Module, shown: Tensor | None) -> None:
        super().__init__()
        self.policy = policy
        self.register_buffer("shown", shown)

    def forward(self, observation: Tensor) -> Tensor:
        return self.policy(observation if self.shown is None else observation * self.shown).float()

    @torch.no_grad()
    def scores(self, observation: np.ndarray, _action_mask: np.ndarray) -> Tensor:
        return self(torch.from_numpy(observation))


class Replica:
    """One thread's copy of a module, which shares its weights. The optimizer always has them in float32.

    In bfloat16, a built-in network has a shadow of the weights, which is quickest. Any other runs under autocast.
    """

    def __init__(self, module: nn.Module, dtype: torch.dtype, shown: Tensor | None = None) -> None:
        self._own_network = not isinstance(module, Stack)
        self._autocast = self._own_network and dtype != torch.float32
        self._dtype = torch.float32 if self._own_network else dtype
        shared = {id(tensor): tensor for tensor in (*module.parameters(), *module.buffers())}
        shadow = self._dtype != torch.float32
        self.module = copy.deepcopy(module).to(dtype) if shadow else copy.deepcopy(module, shared)
        self.parameters, self._masters = (list(trainable(one).values()) for one in (self.module, module))
        self._device, self._shown = self._masters[0].device, shown
        # Each new shape costs the bfloat16 library a set-up, and batch normalisation needs several rows.
        self._multiple = 64 if dtype != torch.float32 else 4 if self._own_network else 1

    @torch.no_grad()
    def refresh(self) -> None:
        if self.parameters[0] is not self._masters[0]:
            torch._foreach_copy_(self.parameters, self._masters)

    def _run(self, forward: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        inputs = inputs if self._device.type == "cpu" else inputs.to(self._device)
        inputs = inputs if self._shown is None else inputs * self._shown
        if not self._own_network:
            return forward(inputs)
        self.module.train(torch.is_grad_enabled())
        with torch.autocast(self._device.type, torch.bfloat16, self._autocast):
            return forward(inputs)

    def __call__(self, stored: Rows, rows: np.ndarray) -> Tensor:
        """The outputs for some rows, in float32. The module is in training mode if gradients are on."""
        return self._run(self.module, stored.take(rows, self._multiple, self._dtype))[: len(rows)].float()

    def scores(self, view: View, observation: np.ndarray, stored: Rows | None = None, first: int = 0) -> np.ndarray:
        """A policy's, with gradients off, for an observation that may also be `stored` from row `first` on."""
        if self._multiple > 1:
            stored = stored or Rows(observation, view.size)
            inputs = stored.take(np.arange(first, first + len(observation)), self._multiple, self._dtype)
        else:
            inputs = torch.from_numpy(observation)
        # The compiled twin of the tags is one call, where torch makes a dozen.
        tagged = isinstance(view, LadderView) and not self._own_network
        outputs = self._run(self.module.outputs if tagged else self.module, inputs).float().numpy(force=True)  # type: ignore[arg-type]
        return action_scores(view, observation, outputs) if tagged else np.ascontiguousarray(outputs)
