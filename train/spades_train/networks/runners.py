"""Running a network on the features that a rollout stored.

`features` is a `Rows`, which has a row for each position, often quantised to one byte a feature. `rows` are indices
into it, or None for all. A GPU is sent the bytes, and widens them to floats itself.
"""

import numpy as np
import torch
from torch import Tensor, nn

from spades_env.views.canonical.features import STEPS
from spades_train.networks.built_in import Residual
from spades_train.networks.hardware import Hardware, receive
from spades_train.rollout.rows import Rows


def widened(feature_bytes: Tensor) -> Tensor:
    """Quantised features as float32, from 0 to 1."""
    return feature_bytes.float().mul_(1 / STEPS)


class Inputs:
    """Makes a network's inputs from stored features. `shown` says which features it may see, or is None for all."""

    def __init__(self, shown: np.ndarray | None, hardware: Hardware) -> None:
        self.shown = None if shown is None else hardware.send(shown.astype(np.float32))
        self.hardware = hardware

    def __call__(self, features: Rows, rows: np.ndarray | None = None) -> Tensor:
        """A new float32 tensor on the device, with zeros for the features that the network may not see."""
        if self.hardware.is_host:
            floats = torch.from_numpy(features.take(_listed(features, rows), self.hardware.threads))
        else:
            sent = self.as_stored(features, rows)
            floats = widened(sent) if features.is_quantised else sent
        return floats if self.shown is None else floats.mul_(self.shown)

    def as_stored(self, features: Rows, rows: np.ndarray | None) -> Tensor:
        """All the features, in their stored type, on the device. On the host they may share the stored memory."""
        stored = features.stored if rows is None else features.gather(rows, self.hardware.threads)
        return self.hardware.send(stored)[:, : features.columns]


class Runner:
    """Runs a network on its `inputs`, padded as the precision needs. A sparse first layer is given the bytes."""

    def __init__(self, network: nn.Module, inputs: Inputs) -> None:
        self._network = network
        self._inputs = inputs
        self._hardware = inputs.hardware

    def outputs(self, features: Rows, rows: np.ndarray | None = None) -> Tensor:
        """The network's outputs. The caller's context says whether they have gradients."""
        count = len(features.stored if rows is None else rows)
        if self._hardware.bfloat16 and self._hardware.is_host:
            rows = self._hardware.padded(_listed(features, rows))
        is_sparse = isinstance(self._network, Residual) and self._network.is_sparse
        if is_sparse and features.is_quantised and self._inputs.shown is None:
            inputs = self._inputs.as_stored(features, rows)
        else:
            inputs = self._inputs(features, rows)
        return self._network(inputs)[:count]


class CriticRunner(Runner):
    """The runner of a critic, which gives a value for each of the `teams`.

    With two teams, a critic may give only the value for the team of the mover, which is the seat to act.
    """

    def __init__(self, network: nn.Module, inputs: Inputs, teams: int) -> None:
        super().__init__(network, inputs)
        self._teams = teams
        self.gives_one_value = False
        """Whether it has been seen to give only the mover's value."""

    def team_values(self, features: Rows, rows: np.ndarray | None = None) -> Tensor:
        """(rows, teams): each team's value, starting with the mover's."""
        outputs = self.outputs(features, rows)
        self.gives_one_value = outputs.shape[1:] != (self._teams,)
        if not self.gives_one_value:
            return outputs
        mover_values = outputs.flatten()
        return torch.stack([mover_values, -mover_values], 1)

    def values(self, features: Rows, rows: np.ndarray | None = None) -> np.ndarray:
        """`team_values` on the host, with no gradients."""
        with self._hardware.inference():
            return receive(self.team_values(features, rows))


def _listed(features: Rows, rows: np.ndarray | None) -> np.ndarray:
    return np.arange(len(features.stored)) if rows is None else rows
