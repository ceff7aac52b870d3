"""No method at all, for a run that trains only the belief."""

from torch import Tensor

from spades_train.methods.base import Method, greedy
from spades_train.methods.batch import Batch


class Watch(Method):
    """The method `watch`: the policy makes its best moves, and stays as it is."""

    uses_critic = False
    stateless = True

    def behaviour(self, scores: Tensor, action_mask: Tensor) -> Tensor:
        """Always makes the best move."""
        return greedy(scores)

    def prepare(self, batch: Batch) -> Batch:
        """Leaves no rows to learn from."""
        return batch[:0]
