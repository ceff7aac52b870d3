"""What the library examples share: a start from imitation, and hands that begin in the middle of a game."""

import itertools
import time

import numpy as np
import torch
from torch.nn import functional

from spades_agents import demonstrations

LEAST_STEPS = 200
"""Imitation takes at least this many gradient steps, however short the time or slow the machine."""


def imitate(policy, critic, seconds, seed, view="canonical", reward="win-chance"):
    """Teaches `policy` the moves of hard-scripted, and `critic` what they were paid, on fresh hands each pass.

    From random weights, a learner finds that nil loses before it has learned to duck, and never bids it again.
    """
    optimizer = torch.optim.Adam({*policy.parameters(), *critic.parameters()}, fused=True)
    demonstrations(hands=1, view=view)  # The first use compiles, so the clock starts after it.
    end = time.monotonic() + seconds
    steps_made = 0
    for data_seed in itertools.count(seed * 10**6):
        data = demonstrations("hard-scripted", hands=600, view=view, seed=data_seed, reward=reward)
        rows_with_a_choice = torch.from_numpy(np.flatnonzero(data["action_mask"].sum(axis=1) > 1))
        shuffled_rows = rows_with_a_choice[torch.randperm(len(rows_with_a_choice))]
        columns = [torch.from_numpy(data[name]) for name in ("observation", "action_mask", "action", "return")]
        for rows in shuffled_rows.split(512):
            share_of_time_left = (end - time.monotonic()) / seconds
            share_of_steps_left = 1 - steps_made / LEAST_STEPS
            share_left = max(share_of_time_left, share_of_steps_left)
            if share_left <= 0:
                return

            observation, mask, action, returns = (column[rows] for column in columns)
            loss = functional.cross_entropy(policy(observation).masked_fill(mask == 0, -1e9), action)
            loss += functional.mse_loss(critic(observation)[:, 0], returns)
            optimizer.param_groups[0]["lr"] = 4e-3 * share_left
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            steps_made += 1


def mid_game(games, seed, spread=90):
    """Options for `reset` that start each game from random scores and bags.

    Episodes of one hand are quick to learn from, and starting them from such scores teaches whole games. `spread` is
    the standard deviation of a team's score around the game's common level.
    """
    random = np.random.default_rng(seed)
    common_level = random.uniform(0, 420, (games, 1))
    scores = common_level + random.normal(0, spread, (games, 2))
    scores_below_target = np.minimum(scores, 490).astype(int)
    return {"scores": scores_below_target, "bags": random.integers(0, 10, (games, 2))}


def countdown(seconds):
    """Starts a clock, and returns the functions `has_time_left` and `rate_factor`.

    Both ignore their arguments, so that a library can use them as a callback and as a schedule.
    """
    end = time.monotonic() + seconds

    def has_time_left(*_):
        return time.monotonic() < end

    def rate_factor(*_):
        """The share of its peak that the learning rate should be. It rises quickly, and then falls to zero."""
        share_left = max(end - time.monotonic(), 0) / seconds
        warm_up = 20 * (1 - share_left)  # At the full rate, Adam's first steps would undo the imitation.
        return min(share_left, warm_up)

    return has_time_left, rate_factor
