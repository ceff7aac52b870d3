"""The processes of one run: one alone, or several started by torchrun. Rank 0 decides all that could differ."""

import atexit
import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, distributed

from spades_env.errors import SpadesError, fault

Item = TypeVar("Item")
STEP_TIMEOUT = timedelta(minutes=10)
PATIENCE = timedelta(days=30)
"""For rank 0's callback, evaluation and files."""
DRIFT = {False: 1e-4, True: 5e-3}
"""How far rounding on different processors may take a weight between two checkpoints, without and with bfloat16."""


@functools.cache
def _group(_world: Any, backend: str, timeout: timedelta) -> Any:
    """Of our own, since the default one may be a user's, with any backend."""
    return distributed.new_group(backend=backend, timeout=timeout)


def _leave() -> None:
    """A group's threads end only when it is freed, and one that outlives the interpreter can abort the process."""
    _group.cache_clear()
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _cuda_device() -> torch.device:
    if not torch.cuda.is_available():
        raise SpadesError("device is cuda, but torch finds no CUDA device")
    index, count = int(os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    if not 0 <= index < count:
        raise SpadesError(
            f"LOCAL_RANK is {index}, and this machine shows {count} CUDA device(s): start one rank for each"
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


class Cluster:
    def __init__(self, alone: bool = False) -> None:
        """`alone` is this process by itself, even if torchrun started it."""
        self.size = 1 if alone else int(os.environ.get("WORLD_SIZE", "1"))
        self.rank, self.device = 0, torch.device("cpu")
        if self.size == 1:
            return
        if not distributed.is_initialized():
            # It lasts for the process: torchrun's store keeps the old keys, so a second one would never form.
            distributed.init_process_group("gloo", timeout=STEP_TIMEOUT)
            atexit.register(_leave)
        self.size, self.rank = distributed.get_world_size(), distributed.get_rank()

    @property
    def _patient(self) -> Any:
        return _group(distributed.group.WORLD, "gloo", PATIENCE)

    @property
    def _tensors(self) -> Any:
        return _group(distributed.group.WORLD, "nccl" if self.device.type == "cuda" else "gloo", STEP_TIMEOUT)

    def use(self, device: str) -> None:
        self.device = _cuda_device() if device == "cuda" else torch.device("cpu")

    def first(self, work: Callable[[], Item]) -> Item:
        """Rank 0 does the work. Every process gets its result, or fails with it."""
        if self.size == 1:
            return work()
        answer: list[Any] = [None, None]
        group = self._patient  # Made now, while every process is here.
        try:
            answer[0] = work() if self.rank == 0 else None
        except BaseException as error:
            answer[1] = str(error) if isinstance(error, SpadesError) else f"rank 0 failed with {fault(error)}"
            raise
        finally:
            distributed.broadcast_object_list(answer, 0, group)
        if answer[1]:
            raise SpadesError(answer[1])
        return cast(Item, answer[0])

    def gather(self, item: Item) -> list[Item]:
        """Every process's, in rank order."""
        items = [item] * self.size
        if self.size > 1:
            distributed.all_gather_object(items, item, self._patient)
        return items

    def share(self, tensors: Iterable[Tensor]) -> None:
        """Gives every process rank 0's values."""
        for tensor in tensors if self.size > 1 else ():
            distributed.broadcast(values := tensor.detach().contiguous(), 0, self._tensors)
            tensor.detach().copy_(values)

    def average(self, shares: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
        """The mean of the threads' tensors, over every process."""
        if self.size * len(shares) == 1 or not shares[0]:
            return dict(shares[0])
        flat, *others = (torch.cat([tensor.flatten() for tensor in share.values()]) for share in shares)
        for other in others:
            flat += other
        if self.size > 1:
            distributed.all_reduce(flat, group=self._tensors)
        parts = flat.div_(self.size * len(shares)).split([tensor.numel() for tensor in shares[0].values()])
        return {name: part.view_as(tensor) for (name, tensor), part in zip(shares[0].items(), parts, strict=True)}

    def check_same(self, weights: Mapping[str, Tensor], bfloat16: bool) -> None:
        """Stops a run whose processes have parted. What rounding alone has done is undone."""
        if self.size > 1:
            own = {name: tensor.detach().clone() for name, tensor in weights.items()}
            self.share(weights.values())
            parted = [name for name in own if not torch.allclose(own[name], weights[name], 0, DRIFT[bfloat16])]
            for rank, names in enumerate(self.gather(parted)):
                if names:
                    raise SpadesError(
                        f"rank {rank} has parted from rank 0 at {names[0]}: resume from the last checkpoint"
                    )
