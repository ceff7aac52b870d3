"""Through each library's own PettingZoo wrapper, `credit_turns` returns to every seat all that it was paid."""

import random

import numpy as np
import pytest
import torch
from tianshou.env import PettingZooEnv
from torchrl.envs import PettingZooWrapper

import spades_env
from helpers import pick


def assert_whole_returns(env, seats, rewards, done):
    seats, rewards = np.array(seats), np.array(rewards)
    credited = spades_env.credit_turns(seats, rewards, done).reward
    scores = [env.scores[seat % 2] for seat in range(4)]
    assert 100 * np.bincount(seats, credited) == pytest.approx(scores, abs=0.01)
    kept_by_the_actor = np.bincount(seats, rewards[np.arange(len(seats)), seats])
    assert 100 * kept_by_the_actor != pytest.approx(scores, abs=1)


def test_tianshou():
    env, draw = spades_env.env(reward="points", max_hands=6), random.Random(0)
    wrapped = PettingZooEnv(env)
    (seen, _), steps, over = wrapped.reset(seed=0), [], False
    while not over:
        seat = wrapped.agent_idx[seen["agent_id"]]
        seen, rewards, terminated, truncated, _ = wrapped.step(pick(seen["mask"], draw))
        steps.append((seat, list(rewards), over := terminated or truncated))
    assert_whole_returns(env, *zip(*steps, strict=True))


def test_torchrl():
    torch.manual_seed(0)
    env = spades_env.env(reward="points", max_hands=3)
    data = PettingZooWrapper(env, use_mask=True, seed=0).rollout(10_000)
    seats = torch.cat([data[agent, "mask"] for agent in env.possible_agents], 1).int().argmax(1)
    rewards = torch.cat([data["next", agent, "reward"][..., 0] for agent in env.possible_agents], 1)
    assert_whole_returns(env, seats.numpy(), rewards.numpy(), data["next", "done"][:, 0].numpy())
