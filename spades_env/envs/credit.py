"""Crediting rewards to the decisions that earned them, when seats take turns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spades_env.errors import SpadesError

ENDED = -1
UNFINISHED = -2


class Credit(NamedTuple):
    """Shaped like the seats that were given."""

    reward: np.ndarray
    """All that the acting seat was paid, from this step up to its next turn."""
    next_step: np.ndarray
    """The step of that turn; -1 if the episode ended first, or -2 if the data ran out first."""


def credit_turns(seats: ArrayLike, rewards: ArrayLike, done: ArrayLike) -> Credit:
    """Turns steps of a whole table into each seat's own transitions.

    `seats` (who acted) and `done` are (steps,) or (steps, games), and `rewards` has a last axis of seats. A hand
    is paid on one seat's move, so a library that keeps only the actor's reward loses those of the others.
    """
    actor, paid, ended = np.asarray(seats), np.asarray(rewards), np.asarray(done, bool)
    if actor.ndim == 0 or not actor.shape == ended.shape == paid.shape[:-1]:
        raise SpadesError(f"seats {actor.shape} and done {ended.shape} must match rewards {paid.shape} less its seats")
    if actor.dtype.kind not in "iu" or (actor < 0).any() or (actor >= paid.shape[-1]).any():
        raise SpadesError(f"seats must be whole numbers from 0 to {paid.shape[-1] - 1}")
    credit = Credit(np.zeros(actor.shape, np.float32), np.zeros(actor.shape, np.int64))
    owed, next_turn = np.zeros(paid.shape[1:]), np.full(paid.shape[1:], UNFINISHED)
    for step in reversed(range(len(actor))):
        over, acting = ended[step][..., None], actor[step][..., None] == np.arange(paid.shape[-1])
        owed, next_turn = np.where(over, 0, owed) + paid[step], np.where(over, ENDED, next_turn)
        credit.reward[step], credit.next_step[step] = (owed * acting).sum(-1), (next_turn * acting).sum(-1)
        owed, next_turn = np.where(acting, 0, owed), np.where(acting, step, next_turn)
    return credit
