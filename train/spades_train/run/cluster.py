"""The processes of one run: one alone, or several started by torchrun.

The first process, whose `process_rank` is 0, decides all that could differ between them. Every process must call the
methods of `Cluster` in the same order, since each waits for the others. For a process alone they do no communication.
"""

import atexit
import functools
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, distributed

from spades_env.errors import SpadesError, fault

Item = TypeVar("Item")

STEP_TIMEOUT = timedelta(minutes=10)
"""How long a process waits for the others' tensors."""
FIRST_PROCESS_TIMEOUT = timedelta(days=30)
"""How long it waits for the first process's callback, evaluation and files."""
FLOAT32_DRIFT = 1e-4
BFLOAT16_DRIFT = 5e-3
"""How far rounding on different processors may take a weight between two checkpoints, in each precision."""


@functools.cache
def _group(_world: Any, backend: str, timeout: timedelta) -> Any:
    """A process group of our own, since the default one may be a user's, with any backend.

    `_world` is only a part of the cache's key, so that a new default group gets new ones.
    """
    return distributed.new_group(backend=backend, timeout=timeout)


def _leave() -> None:
    """A group's threads end only when it is freed, and one that outlives the interpreter can abort the process."""
    _group.cache_clear()
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _cuda_device() -> torch.device:
    """The GPU that torchrun's LOCAL_RANK gives to this process."""
    if not torch.cuda.is_available():
        raise SpadesError("device is cuda, but torch finds no CUDA device")
    index = int(os.environ.get("LOCAL_RANK", "0"))
    count = torch.cuda.device_count()
    if not 0 <= index < count:
        raise SpadesError(
            f"LOCAL_RANK is {index}, and this machine shows {count} CUDA device(s): start one rank for each"
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


class Cluster:
    """This process's place among the `size` processes of a run, and its means of agreeing with them."""

    def __init__(self, alone: bool = False) -> None:
        """`alone` is this process by itself, even if torchrun started it."""
        self.size = 1 if alone else int(os.environ.get("WORLD_SIZE", "1"))
        self.process_rank = 0
        self.device = torch.device("cpu")
        if self.size == 1:
            return
        if not distributed.is_initialized():
            # It lasts for the process: torchrun's store keeps the old keys, so a second one would never form.
            distributed.init_process_group("gloo", timeout=STEP_TIMEOUT)
            atexit.register(_leave)
        self.size = distributed.get_world_size()
        self.process_rank = distributed.get_rank()

    @property
    def is_first(self) -> bool:
        """Whether this is the process that decides, and that reads and writes the run's folder."""
        return self.process_rank == 0

    @property
    def _object_group(self) -> Any:
        return _group(distributed.group.WORLD, "gloo", FIRST_PROCESS_TIMEOUT)

    @property
    def _tensor_group(self) -> Any:
        backend = "nccl" if self.device.type == "cuda" else "gloo"
        return _group(distributed.group.WORLD, backend, STEP_TIMEOUT)

    def use(self, device: str) -> None:
        """Chooses this process's `device`, from the config's `cpu` or `cuda`."""
        self.device = _cuda_device() if device == "cuda" else torch.device("cpu")

    def on_first_process(self, work: Callable[[], Item]) -> Item:
        """Only the first process does the work. Every process gets its result, or fails with it."""
        if self.size == 1:
            return work()
        group = self._object_group  # It is made now, while every process is here.
        result = None
        failure = None
        try:
            if self.is_first:
                result = work()
        except BaseException as error:
            failure = str(error) if isinstance(error, SpadesError) else f"rank 0 failed with {fault(error)}"
            raise
        finally:
            message: list[Any] = [result, failure]
            distributed.broadcast_object_list(message, src=0, group=group)
        result, failure = message
        if failure:
            raise SpadesError(failure)
        return cast(Item, result)

    def gather(self, item: Item) -> list[Item]:
        """The item of every process, in the order of their ranks."""
        items = [item] * self.size
        if self.size > 1:
            distributed.all_gather_object(items, item, self._object_group)
        return items

    def share(self, tensors: Iterable[Tensor]) -> None:
        """Overwrites every process's tensors with those of the first."""
        if self.size == 1:
            return
        for tensor in tensors:
            values = tensor.detach().contiguous()
            distributed.broadcast(values, src=0, group=self._tensor_group)
            tensor.detach().copy_(values)

    def average(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The mean of each named tensor over the processes. They are joined into one, for a single all-reduce."""
        if self.size == 1 or not tensors:
            return dict(tensors)
        total = torch.cat([tensor.flatten() for tensor in tensors.values()])
        distributed.all_reduce(total, group=self._tensor_group)
        means = total.div_(self.size).split([tensor.numel() for tensor in tensors.values()])
        return {name: mean.view_as(tensor) for (name, tensor), mean in zip(tensors.items(), means, strict=True)}

    def check_same(self, weights: Mapping[str, Tensor], bfloat16: bool) -> None:
        """Stops a run whose processes' weights have parted. What rounding alone has done is undone."""
        if self.size == 1:
            return
        before = {name: tensor.detach().clone() for name, tensor in weights.items()}
        self.share(weights.values())
        drift = BFLOAT16_DRIFT if bfloat16 else FLOAT32_DRIFT
        parted_here = [name for name in weights if not torch.allclose(before[name], weights[name], rtol=0, atol=drift)]
        for process_rank, parted in enumerate(self.gather(parted_here)):
            if parted:
                raise SpadesError(
                    f"rank {process_rank} has parted from rank 0 at {parted[0]}: resume from the last checkpoint"
                )
