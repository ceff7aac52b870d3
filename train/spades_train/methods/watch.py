"""No method at all, for a run that trains only the belief: the policy makes its best moves, and stays as it is."""

import torch
from torch import Tensor

from spades_train.methods.base import Method
from spades_train.methods.batch import Batch


class Watch(Method):
    uses_critic = False

    def behaviour(self, scores: Tensor, action_mask: Tensor) -> Tensor:
        return torch.zeros_like(scores).scatter_(1, scores.argmax(1, keepdim=True), 1)

    def prepare(self, batch: Batch) -> Batch:
        return batch[:0]
