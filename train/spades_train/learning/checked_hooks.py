"""Calling the hooks of a method, which may be a user's. A failure or an unsound result is refused in one line."""

from typing import Any

from torch import Tensor

from spades_env.errors import SpadesError, brief, fault, instance
from spades_train.methods.base import Method
from spades_train.methods.batch import Batch


def _call(method: Method, hook: str, *arguments: Any) -> Any:
    try:
        return getattr(method, hook)(*arguments)
    except Exception as error:
        cause = error if isinstance(error, SpadesError) else fault(error)
        raise SpadesError(f"{type(method).__name__}.{hook} failed: {cause}") from error


def checked_behaviour(method: Method, scores: Tensor, action_mask: Tensor) -> Tensor:
    """Calls `method.behaviour`. That its chances add up to 1 is checked later, as the moves are sampled."""
    chances = _call(method, "behaviour", scores, action_mask)
    if not isinstance(chances, Tensor) or chances.shape != action_mask.shape:
        shape = tuple(action_mask.shape)
        raise SpadesError(f"behaviour must give a tensor of shape {shape}, with the chance of each move")
    return chances


def checked_prepare(method: Method, batch: Batch) -> Batch:
    """Calls `method.prepare`, which must give a batch."""
    return instance("what prepare returns", _call(method, "prepare", batch), Batch)


def checked_priority(method: Method, batch: Batch) -> Tensor:
    """Calls `method.priority`, which must give a number for each row."""
    priorities = _call(method, "priority", batch)
    if not isinstance(priorities, Tensor) or priorities.shape != (len(batch),) or (priorities < 0).any():
        raise SpadesError("priority must give a tensor with a number for each row, 0 or more")
    return priorities


def checked_loss(method: Method, batch: Batch) -> Tensor:
    """Calls `method.loss`, which must give one finite number that has a gradient."""
    loss = _call(method, "loss", batch)
    name = f"{type(method).__name__}.loss"
    if not isinstance(loss, Tensor):
        raise SpadesError(f"{name} must be one scalar tensor, not {brief(loss)}")
    if loss.numel() != 1:
        raise SpadesError(f"{name} must be one scalar tensor, not shape {tuple(loss.shape)}")
    if not loss.requires_grad:
        raise SpadesError(f"{name} has no gradient: compute it from self.policy(batch.observation)")
    if not loss.isfinite():
        raise SpadesError(f"{name} gave a NaN or an infinity")
    return loss.sum()  # Its shape may have been (1,).
