"""Reading the figures that a method has logged, with one wait for the device in each update."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from spades_train.networks.hardware import receive


def logged_means(logged: Mapping[str, Sequence[float | Tensor]], device: torch.device) -> dict[str, float]:
    """The mean of the values under each tag."""
    tensors = [value.to(device) for values in logged.values() for value in values if isinstance(value, Tensor)]
    received = iter(receive(torch.stack(tensors)).tolist() if tensors else [])
    means = {}
    for tag, values in logged.items():
        numbers = [next(received) if isinstance(value, Tensor) else value for value in values]
        if numbers:
            means[tag] = sum(numbers) / len(numbers)
    return means
