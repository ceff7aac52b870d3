"""Where the networks run, in what precision, and whether threads share their work.

There are two ways to use several threads, and the results differ only by rounding:

- Built-in networks on a CPU, under a method that declares itself `stateless`, are called by every thread on a part of
  the rows. That is far quicker than having torch split each small product.
- Any other network, and any on a GPU, is called by one thread with all the rows. The others run only compiled code.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from spades_train.rollout.rows import BLOCK
from spades_train.rollout.threads import ONE_THREAD, Threads

HOST = torch.device("cpu")
BFLOAT16_ROWS = 64
"""Each new shape costs the bfloat16 library a set-up, so batches are padded to a multiple of this many rows."""
DEVICE_BLOCK = 131_072
"""The most rows that a GPU is given at once, outside the losses."""


class Hardware(NamedTuple):
    """What one process trains on."""

    device: torch.device = HOST
    bfloat16: bool = False
    threads: Threads = ONE_THREAD
    splits_networks: bool = False
    """Whether the threads call the networks, each on a part of the rows."""

    @property
    def is_host(self) -> bool:
        """Whether the networks are in the same memory as the games."""
        return self.device == HOST

    @property
    def network_threads(self) -> Threads:
        """The threads that may call a network."""
        return self.threads if self.splits_networks else ONE_THREAD

    @property
    def block_size(self) -> int:
        """The most rows that a network is given at once, where that is the trainer's choice."""
        return BLOCK if self.is_host else DEVICE_BLOCK

    def send(self, array: np.ndarray) -> Tensor:
        """The array as a tensor on the device, without waiting for the device. On the host they share memory."""
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """The rows, followed by as many repeats of them as the precision calls for."""
        if not self.bfloat16:
            return rows
        padding = -len(rows) % BFLOAT16_ROWS
        return np.resize(rows, len(rows) + padding)

    def autocast(self) -> AbstractContextManager[Any]:
        """Inside it, the calling thread multiplies in the run's precision."""
        # Threads would share torch's cache of cast weights, and a hook that moved a weight would leave it stale.
        return torch.autocast(self.device.type, torch.bfloat16, self.bfloat16, cache_enabled=False)

    @contextmanager
    def inference(self) -> Iterator[None]:
        """As `autocast`, with gradients off."""
        with torch.no_grad(), self.autocast():
            yield


def receive(tensor: Tensor) -> np.ndarray:
    """The tensor as a float32 array on the host. It waits for the device, so an update calls it as seldom as it can."""
    return tensor.float().contiguous().numpy(force=True)
