"""The processes of one run: one alone, or several started by torchrun."""

import os
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import torch
from torch import Tensor, distributed

from spades_env.errors import SpadesError


class Cluster:
    def __init__(self, device: str) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise SpadesError("device is cuda, but torch finds no CUDA device")
        self.size = int(os.environ.get("WORLD_SIZE", "1"))
        self.rank = int(os.environ.get("RANK", "0")) if self.size > 1 else 0
        self.device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}" if device == "cuda" else "cpu")
        if device == "cuda":
            torch.cuda.set_device(self.device)
        self._owns_group = self.size > 1 and not distributed.is_initialized()
        if self._owns_group:
            backend = "cpu:gloo,cuda:nccl" if device == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=timedelta(minutes=10))

    def close(self) -> None:
        if self._owns_group:
            distributed.destroy_process_group()

    def average(self, shares: Sequence[Sequence[Tensor]]) -> list[Tensor]:
        """The mean of the threads' gradients, over every process."""
        total = list(shares[0])
        for share in shares[1:]:
            torch._foreach_add_(total, list(share))
        if self.size > 1:
            flat = torch.cat([gradient.flatten() for gradient in total])
            distributed.all_reduce(flat)
            parts = flat.split([gradient.numel() for gradient in total])
            total = [part.view_as(gradient) for part, gradient in zip(parts, total, strict=True)]
        if self.size * len(shares) > 1:
            torch._foreach_div_(total, self.size * len(shares))
        return total

    def level(self, tensors: Sequence[Tensor]) -> None:
        """Sets each tensor to its mean over the processes."""
        if self.size > 1 and tensors:
            torch._foreach_copy_(list(tensors), self.average([tensors]))

    def maximum(self, values: Sequence[float]) -> list[float]:
        """The largest that any process has for each value, which is how they agree."""
        shared = torch.tensor(values, dtype=torch.float64)
        if self.size > 1:
            distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return list(shared.tolist())

    def gather(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each array joined with its fellows in rank order. The arrays share a length, which may differ by rank."""
        if self.size == 1:
            return list(arrays)
        lengths = self.maximum([len(arrays[0]) * (rank == self.rank) for rank in range(self.size)])
        start, total = int(sum(lengths[: self.rank])), int(sum(lengths))
        joined = []
        for array in arrays:
            whole = np.zeros((total, *array.shape[1:]), array.dtype)
            whole[start : start + len(array)] = array
            distributed.all_reduce(torch.from_numpy(whole))
            joined.append(whole)
        return joined
