"""Crediting rewards to the decisions that earned them, when seats take turns.

A hand pays every seat on the move of just one. The functions here walk back through the steps, and carry what each
seat is owed until they reach its last turn.
"""

import contextlib
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spades_env.errors import SpadesError, brief, real_number

ENDED = -1
UNFINISHED = -2


class Credit(NamedTuple):
    """Each step's transition for the seat that acted. Both arrays are shaped like the seats that were given."""

    reward: np.ndarray
    """All that the acting seat was paid, from this step up to its next turn."""
    next_step: np.ndarray
    """The step of that turn; -1 if the episode ended first, or -2 if the data ran out first."""


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        array = np.asarray(values)
        if array.dtype.kind in "biuf":  # booleans, integers and floats
            return array
    raise SpadesError(f"{name} must be an array of numbers, not {brief(values)}")


def _check_steps(seats: ArrayLike, rewards: ArrayLike, done: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    actor = _numbers("seats", seats)
    paid = _numbers("rewards", rewards)
    ended = _numbers("done", done).astype(bool)
    if actor.ndim == 0 or not actor.shape == ended.shape == paid.shape[:-1]:
        raise SpadesError(f"seats {actor.shape} and done {ended.shape} must match rewards {paid.shape} less its seats")
    if actor.dtype.kind not in "iu" or (actor < 0).any() or (actor >= paid.shape[-1]).any():
        raise SpadesError(f"seats must be whole numbers from 0 to {paid.shape[-1] - 1}")
    return actor.astype(np.int64), paid, ended


def credit_turns(seats: ArrayLike, rewards: ArrayLike, done: ArrayLike) -> Credit:
    """Turns steps of a whole table into each seat's own transitions.

    A hand is paid on one seat's move, so a library that keeps only the actor's reward loses those of the others.

    Args:
        seats: Who acted at each step, shaped (steps,) or (steps, games).
        rewards: What each step paid to every seat. It is shaped like `seats`, with a last axis of seats.
        done: Whether each step ended its episode, shaped like `seats`.

    Returns:
        For each step, the `reward` that its seat was paid up to its next turn, and that turn's `next_step`. The next
        step is -1 if the episode ended first, and -2 if the data ran out first.
    """
    actor, paid, ended = _check_steps(seats, rewards, done)
    credit = Credit(np.zeros(actor.shape, np.float32), np.zeros(actor.shape, np.int64))
    every_seat = np.arange(paid.shape[-1])
    owed = np.zeros(paid.shape[1:])
    next_turn = np.full(paid.shape[1:], UNFINISHED)
    for step in reversed(range(len(actor))):
        ends_episode = ended[step][..., None]
        owed = np.where(ends_episode, 0, owed) + paid[step]
        next_turn = np.where(ends_episode, ENDED, next_turn)

        is_actor = actor[step][..., None] == every_seat
        credit.reward[step] = (owed * is_actor).sum(-1)
        credit.next_step[step] = (next_turn * is_actor).sum(-1)
        owed = np.where(is_actor, 0, owed)
        next_turn = np.where(is_actor, step, next_turn)
    return credit


def _advantages_by_turn(credit: Credit, values: np.ndarray, gamma: float, gae_lambda: float) -> np.ndarray:
    """GAE along each seat's own turns."""
    advantages = np.zeros(values.shape, np.float32)
    every_game = tuple(np.indices(values.shape[1:]))
    for step in reversed(range(len(values))):
        next_step = credit.next_step[step]
        next_turn = (np.maximum(next_step, 0), *every_game)
        future = np.where(next_step >= 0, values[next_turn] + gae_lambda * advantages[next_turn], 0)
        advantage = credit.reward[step] + gamma * future - values[step]
        advantages[step] = np.where(next_step == UNFINISHED, 0, advantage)
    return advantages


def _advantages_by_move(
    paid: np.ndarray, ended: np.ndarray, values: np.ndarray, gamma: float, gae_lambda: float
) -> np.ndarray:
    """GAE along every move, for every seat."""
    steps = len(paid)
    advantages = np.zeros((steps + 1, *paid.shape[1:]), np.float32)
    for step in reversed(range(steps)):
        ends_episode = ended[step][..., None]
        if step + 1 < len(values):
            discount = np.where(ends_episode, 0.0, gamma)
            future = values[step + 1] + gae_lambda * advantages[step + 1]
            advantages[step] = paid[step] + discount * future - values[step]
        else:  # There is no later value to bootstrap from.
            advantages[step] = np.where(ends_episode, paid[step] - values[step], 0)
    return advantages[:steps]


def turn_advantages(
    seats: ArrayLike,
    rewards: ArrayLike,
    done: ArrayLike,
    values: ArrayLike,
    gamma: float = 1.0,
    gae_lambda: float = 0.9,
) -> np.ndarray:
    """Works out each actor's generalised advantage estimate (GAE), for steps of a whole table.

    Args:
        seats: Who acted at each step, shaped (steps,) or (steps, games).
        rewards: What each step paid to every seat. It is shaped like `seats`, with a last axis of seats.
        done: Whether each step ended its episode, shaped like `seats`.
        values: The critic's values. If they are shaped like `seats`, each is the actor's own, and its estimate chains
            through that seat's turns. If they are shaped like `rewards`, as from a critic that sees every hand, the
            estimate chains through every move, which is far less noisy. They may then have one more step, to
            bootstrap from.
        gamma: The discount for each link of the chain.
        gae_lambda: GAE's λ for each link of the chain.

    Returns:
        The advantages, shaped like `seats`. A last turn that the data cuts off has nothing to be judged by, and gets 0.
    """
    actor, paid, ended = _check_steps(seats, rewards, done)
    estimates = _numbers("values", values).astype(np.float32)
    gamma = real_number("gamma", gamma, 0, 1)
    gae_lambda = real_number("gae_lambda", gae_lambda, 0, 1)
    if estimates.shape == actor.shape:
        return _advantages_by_turn(credit_turns(actor, paid, ended), estimates, gamma, gae_lambda)
    with_one_more_step = (len(paid) + 1, *paid.shape[1:])
    if estimates.shape not in (paid.shape, with_one_more_step):
        raise SpadesError(
            f"values {estimates.shape} must be shaped like seats {actor.shape} or like rewards {paid.shape}"
        )
    of_every_seat = _advantages_by_move(paid, ended, estimates, gamma, gae_lambda)
    return np.take_along_axis(of_every_seat, actor[..., None], -1)[..., 0]
