"""Trying a method on a copy and a few hands, so that its faults are found before any time is spent."""

import copy

import numpy as np
import torch
from torch import Tensor

from spades_env.errors import SpadesError, fault
from spades_train.learning.checked_hooks import checked_loss
from spades_train.learning.worker import Worker
from spades_train.methods.base import Method
from spades_train.networks.model import Model
from spades_train.rollout.collect import Seating
from spades_train.rollout.rewards import RewardOfGames
from spades_train.run.threads import library_threads

REHEARSED_HANDS = 16


def rehearse(model: Model, method: Method, reward: RewardOfGames, bfloat16: bool) -> bool:
    """Runs every hook of a copy of the method, and raises `SpadesError` at any fault.

    Returns whether the method has state: it draws from torch's random numbers, or changes a buffer.
    """
    try:
        trial = copy.deepcopy(method)
    except Exception as error:
        raise SpadesError(f"the method cannot be copied: {fault(error)}") from error
    before = _state_of(trial)
    with library_threads(1):
        _try_an_update(model, trial, reward, bfloat16)
    after = _state_of(trial)
    return len(before) != len(after) or not all(map(torch.equal, before, after))


def _state_of(method: Method) -> list[Tensor]:
    return [torch.get_rng_state(), *(buffer.clone() for buffer in method.buffers())]


def _try_an_update(model: Model, trial: Method, reward: RewardOfGames, bfloat16: bool) -> None:
    worker = Worker(model, trial, slice(0, REHEARSED_HANDS), reward, bfloat16)
    seating = Seating.for_self_play(model.rules, REHEARSED_HANDS)
    worker.play(seating, bots=[], teacher=None)
    worker.solve(solvable=np.ones(REHEARSED_HANDS, bool))
    rewards = reward(worker.collector.dealt, seating.games)
    (minibatch,) = worker.minibatches(1, rewards, np.random.default_rng(0), policy_learns=True)

    # The critic's loss is only computed. The method's is also differentiated, to see that it reaches the policy.
    worker.gradients(minibatch._replace(for_method=None), parameters={})
    if minibatch.for_method is not None:
        checked_loss(trial, minibatch.for_method).backward()
        if all(parameter.grad is None for parameter in trial.policy.parameters()):
            raise SpadesError(f"{type(trial).__name__}.loss has no gradient for the policy")
