"""Crediting rewards to the decisions that earned them, when seats take turns."""

import contextlib
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spades_env.errors import SpadesError, brief, real_number

ENDED = -1
UNFINISHED = -2


class Credit(NamedTuple):
    """Shaped like the seats that were given."""

    reward: np.ndarray
    """All that the acting seat was paid, from this step up to its next turn."""
    next_step: np.ndarray
    """The step of that turn; -1 if the episode ended first, or -2 if the data ran out first."""


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        if (array := np.asarray(values)).dtype.kind in "biuf":
            return array
    raise SpadesError(f"{name} must be an array of numbers, not {brief(values)}")


def _check_steps(seats: ArrayLike, rewards: ArrayLike, done: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    actor, paid, ended = _numbers("seats", seats), _numbers("rewards", rewards), _numbers("done", done).astype(bool)
    if actor.ndim == 0 or not actor.shape == ended.shape == paid.shape[:-1]:
        raise SpadesError(f"seats {actor.shape} and done {ended.shape} must match rewards {paid.shape} less its seats")
    if actor.dtype.kind not in "iu" or (actor < 0).any() or (actor >= paid.shape[-1]).any():
        raise SpadesError(f"seats must be whole numbers from 0 to {paid.shape[-1] - 1}")
    return actor.astype(np.int64), paid, ended


def credit_turns(seats: ArrayLike, rewards: ArrayLike, done: ArrayLike) -> Credit:
    """Turns steps of a whole table into each seat's own transitions.

    `seats` (who acted) and `done` are (steps,) or (steps, games), and `rewards` has a last axis of seats. A hand
    is paid on one seat's move, so a library that keeps only the actor's reward loses those of the others.
    """
    actor, paid, ended = _check_steps(seats, rewards, done)
    credit = Credit(np.zeros(actor.shape, np.float32), np.zeros(actor.shape, np.int64))
    owed, next_turn = np.zeros(paid.shape[1:]), np.full(paid.shape[1:], UNFINISHED)
    for step in reversed(range(len(actor))):
        over, acting = ended[step][..., None], actor[step][..., None] == np.arange(paid.shape[-1])
        owed, next_turn = np.where(over, 0, owed) + paid[step], np.where(over, ENDED, next_turn)
        credit.reward[step], credit.next_step[step] = (owed * acting).sum(-1), (next_turn * acting).sum(-1)
        owed, next_turn = np.where(acting, 0, owed), np.where(acting, step, next_turn)
    return credit


def turn_advantages(
    seats: ArrayLike,
    rewards: ArrayLike,
    done: ArrayLike,
    values: ArrayLike,
    gamma: float = 1.0,
    gae_lambda: float = 0.9,
) -> np.ndarray:
    """Each actor's generalised advantage, for steps of a whole table as `credit_turns` takes them.

    With `values` shaped like `seats`, each is the actor's own, and its estimate chains through that seat's turns. A
    last turn that the data cuts off has nothing to be judged by, and gets 0. With a last axis of seats, as from a
    critic that sees every hand, the estimate chains through every move, which is far less noisy; `values` may then
    have one more step, to bootstrap from. `gamma` and `gae_lambda` apply to each link of the chain.
    """
    actor, paid, ended = _check_steps(seats, rewards, done)
    value, steps = _numbers("values", values).astype(np.float32), len(actor)
    gamma, trace = real_number("gamma", gamma, 0, 1), real_number("gae_lambda", gae_lambda, 0, 1)
    if value.shape == actor.shape:
        reward, following = credit_turns(actor, paid, ended)
        advantages, games = np.zeros(actor.shape, np.float32), tuple(np.indices(actor.shape[1:]))
        for step in reversed(range(steps)):
            there = (np.maximum(following[step], 0), *games)
            later = np.where(following[step] >= 0, value[there] + trace * advantages[there], 0)
            advantages[step] = np.where(following[step] == UNFINISHED, 0, reward[step] + gamma * later - value[step])
        return advantages
    if value.shape not in (paid.shape, (steps + 1, *paid.shape[1:])):
        raise SpadesError(f"values {value.shape} must be shaped like seats {actor.shape} or like rewards {paid.shape}")
    every = np.zeros((steps + 1, *paid.shape[1:]), np.float32)
    for step in reversed(range(steps)):
        over = ended[step][..., None]
        if step + 1 == len(value):
            every[step] = np.where(over, paid[step] - value[step], 0)
        else:
            every[step] = paid[step] + gamma * ~over * (value[step + 1] + trace * every[step + 1]) - value[step]
    return np.take_along_axis(every[:steps], actor[..., None], -1)[..., 0]
