"""Running a network on the features that a rollout stored. All that bfloat16 changes about a network's inputs is here.

`features` is a `Rows`, which has a row for each position, often quantised to one byte a feature. `rows` are indices
into it.
"""

import numpy as np
import torch
from torch import Tensor, nn

from spades_train.networks.built_in import Stack
from spades_train.rollout.rows import Rows

BFLOAT16_ROWS = 64
"""Each new shape costs the bfloat16 library a set-up, so batches are padded to a multiple of this many rows."""


class Runner:
    """Gives a network its inputs: converted to floats, masked, padded and on its device.

    Args:
        network: The module to run.
        shown: Which features it may see, or None for all.
        device: Where the network is.
        bfloat16: Whether it is run under bfloat16 autocast.
    """

    def __init__(self, network: nn.Module, shown: np.ndarray | None, device: torch.device, bfloat16: bool) -> None:
        self._network = network
        self._shown = shown
        self._device = device
        self._row_multiple = BFLOAT16_ROWS if bfloat16 else 1
        # A user's network is promised float32. A built-in one is spared the cast, unless its inputs must be masked.
        self._takes_bfloat16 = bfloat16 and isinstance(network, Stack) and shown is None

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """The rows, followed by as many repeats of them as the precision calls for."""
        padding = -len(rows) % self._row_multiple
        return np.resize(rows, len(rows) + padding)

    def inputs(self, features: Rows, rows: np.ndarray) -> Tensor:
        """Some rows of the features as float32, with zeros for those that the network may not see."""
        floats = features.take(rows)
        if self._shown is not None:
            floats *= self._shown
        return torch.from_numpy(floats).to(self._device)

    def outputs(self, features: Rows, rows: np.ndarray | None = None) -> Tensor:
        """The network's outputs for some rows of the features, or for all."""
        if rows is None:
            rows = np.arange(len(features.stored))
        padded_rows = self.padded(rows)
        if self._takes_bfloat16 and features.is_quantised:
            inputs = torch.from_numpy(features.take_bfloat16(padded_rows)).view(torch.bfloat16).to(self._device)
        else:
            inputs = self.inputs(features, padded_rows)
        return self._network(inputs)[: len(rows)]


class CriticRunner(Runner):
    """The runner of a critic, which gives a value for each of the `teams`.

    With two teams, a critic may give only the value for the team of the mover, which is the seat to act.
    """

    def __init__(
        self, network: nn.Module, shown: np.ndarray | None, device: torch.device, bfloat16: bool, teams: int
    ) -> None:
        super().__init__(network, shown, device, bfloat16)
        self._teams = teams
        self.gives_one_value = False
        """Whether it has been seen to give only the mover's value."""

    def values(self, features: Rows, rows: np.ndarray | None = None) -> np.ndarray:
        """(rows, teams): each team's value, starting with the mover's."""
        outputs = self.outputs(features, rows)
        self.gives_one_value = outputs.shape[1:] != (self._teams,)
        return team_values(outputs, self._teams).contiguous().numpy(force=True)


def team_values(outputs: Tensor, teams: int) -> Tensor:
    """A critic's outputs as (rows, teams). If it gives only the mover's value, the other team's is minus that."""
    if outputs.shape[1:] == (teams,):
        return outputs
    mover_values = outputs.flatten()
    return torch.stack([mover_values, -mover_values], 1)
