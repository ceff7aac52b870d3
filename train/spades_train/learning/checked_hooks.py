"""Calling the hooks of a method, which may be a user's. A failure or an unsound result is refused in one line."""

import traceback
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from spades_env.errors import SpadesError, brief, fault, instance
from spades_train.methods.base import Method
from spades_train.methods.batch import Batch
from spades_train.networks.hardware import receive


def call_hook(method: Method, hook: str, *arguments: Any) -> Any:
    """Calls the hook of this name, and returns its result unchecked."""
    try:
        return getattr(method, hook)(*arguments)
    except Exception as error:
        cause = error if isinstance(error, SpadesError) else fault(error) + _place_of(error)
        raise SpadesError(f"{type(method).__name__}.{hook} failed: {cause}") from error


def _place_of(error: Exception) -> str:
    """The last line that the error passed through in the hook's own file, as the end of a message."""
    _, *frames = traceback.extract_tb(error.__traceback__)  # The first is `call_hook` itself.
    if not frames:
        return ""
    hooks_file = frames[0].filename
    last_line = [frame.lineno for frame in frames if frame.filename == hooks_file][-1]
    return f" ({Path(hooks_file).name}, line {last_line})"


def checked_chances(method: Method, hook: str, action_mask: Tensor, *arguments: Any) -> np.ndarray:
    """Calls `act` or `behaviour`. That the chances add up to 1 is checked later, as the moves are sampled."""
    chances = call_hook(method, hook, *arguments)
    if not isinstance(chances, Tensor) or chances.shape != action_mask.shape:
        shape = tuple(action_mask.shape)
        raise SpadesError(f"{hook} must give a tensor of shape {shape}, with the chance of each move")
    return receive(chances)


def checked_prepare(method: Method, batch: Batch) -> Batch:
    """Calls `method.prepare`, which must give a batch."""
    return instance("what prepare returns", call_hook(method, "prepare", batch), Batch)


def checked_priority(method: Method, batch: Batch) -> np.ndarray:
    """Calls `method.priority`, which must give a number for each row."""
    priorities = call_hook(method, "priority", batch)
    if isinstance(priorities, Tensor) and priorities.shape == (len(batch),):
        on_host = receive(priorities)
        if not (on_host < 0).any():
            return on_host
    raise SpadesError("priority must give a tensor with a number for each row, 0 or more")


def checked_loss(method: Method, batch: Batch) -> Tensor:
    """Calls `method.loss`, which must give one number that has a gradient. Its value is not read here."""
    loss = call_hook(method, "loss", batch)
    name = f"{type(method).__name__}.loss"
    if not isinstance(loss, Tensor):
        raise SpadesError(f"{name} must be one scalar tensor, not {brief(loss)}")
    if loss.numel() != 1:
        raise SpadesError(f"{name} must be one scalar tensor, not shape {tuple(loss.shape)}")
    if not loss.requires_grad:
        raise SpadesError(f"{name} has no gradient: compute it from self.policy(batch.observation)")
    return loss.sum()  # Its shape may have been (1,).
