"""`FactoredScores` in compiled code, for training on a CPU, where torch's gathers take longer than a small network.

The scores are sums of a network's outputs, so their gradient is spread back over the same outputs. This form cannot be
traced, and has no second derivative.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from spades_agents.policy.factors import MARK_COLUMNS, action_scores, output_gradients
from spades_env.views.canonical.features import STEPS
from spades_env.views.view import View


class _Scores(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, outputs: Tensor, marks: np.ndarray, view: View) -> Tensor:
        context.marks, context.view = marks, view
        return torch.from_numpy(action_scores(view, marks, outputs.numpy(force=True)))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, score_gradients: Tensor) -> tuple[Tensor, None, None]:
        gradients = output_gradients(context.view, context.marks, score_gradients.numpy(force=True))
        return torch.from_numpy(gradients), None, None


def compiled_scores(view: View, observation: Tensor, outputs: Tensor) -> Tensor:
    """The (rows, actions) scores, from the marks in the observation and a network's (rows, factors) outputs."""
    marks = observation[:, :MARK_COLUMNS].float().contiguous().numpy(force=True)
    if observation.dtype == torch.uint8:
        marks *= 1 / STEPS
    return _Scores.apply(outputs.float(), marks, view)
