"""What the library examples share: a start from imitation, and hands that begin in the middle of a game."""

import itertools
import time

import numpy as np
import torch
from torch.nn import functional

from spades_agents import demonstrations

LEAST_STEPS = 200
"""Of imitation, however short the time or slow the machine."""


def imitate(policy, critic, seconds, seed, view="canonical", reward="win-chance"):
    """Teaches `policy` the moves of hard-scripted, and `critic` what they were paid, on fresh hands each pass.

    From random weights, a learner finds that nil loses before it has learned to duck, and never bids it again.
    """
    optimizer = torch.optim.Adam({*policy.parameters(), *critic.parameters()}, fused=True)
    demonstrations(hands=1, view=view)  # The first use compiles, so the clock starts after it.
    end, steps = time.monotonic() + seconds, itertools.count()
    for draw in itertools.count(seed * 10**6):
        data = demonstrations("hard-scripted", hands=600, view=view, seed=draw, reward=reward)
        free = torch.from_numpy(np.flatnonzero(data["action_mask"].sum(axis=1) > 1))
        columns = [torch.from_numpy(data[name]) for name in ("observation", "action_mask", "action", "return")]
        for rows in free[torch.randperm(len(free))].split(512):
            if (left := max((end - time.monotonic()) / seconds, 1 - next(steps) / LEAST_STEPS)) <= 0:
                return
            observation, mask, action, paid = (column[rows] for column in columns)
            loss = functional.cross_entropy(policy(observation).masked_fill(mask == 0, -1e9), action)
            loss += functional.mse_loss(critic(observation)[:, 0], paid)
            optimizer.param_groups[0]["lr"] = 4e-3 * left
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()


def mid_game(games, seed, spread=90):
    """Options for `reset`. Single hands are quick to learn from, and from these scores they teach whole games."""
    random = np.random.default_rng(seed)
    scores = np.minimum(random.uniform(0, 420, (games, 1)) + random.normal(0, spread, (games, 2)), 490).astype(int)
    return {"scores": scores, "bags": random.integers(0, 10, (games, 2))}


def countdown(seconds):
    """Two functions: whether there is time left, and the share of its peak that the learning rate should be."""
    end = time.monotonic() + seconds

    def rate(*_):
        left = max(end - time.monotonic(), 0) / seconds
        return min(left, 20 * (1 - left))  # Adam's first steps would otherwise undo the imitation.

    return lambda *_: time.monotonic() < end, rate
