"""Through each library's own PettingZoo wrapper, `credit_turns` returns to every seat all that it was paid."""

import random

import numpy as np
import pytest
import supersuit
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


@pytest.mark.parametrize("options", [{}, {"flat": True}, {"view": "canonical", "illegal": "random"}], ids=str)
def test_torchrl_takes_the_parallel_form_in_lockstep(options):
    torch.manual_seed(0)
    env = spades_env.parallel_env(lockstep=True, reward="points", max_hands=3, **options)
    data = PettingZooWrapper(env, seed=0).rollout(10_000)
    active = data["player", "info", "active"]
    assert (active.sum(1) == 1).all()
    assert "illegal" not in options or not data["next", "player", "info", "illegal"].any()
    rewards, done = data["next", "player", "reward"][..., 0], data["next", "done"][:, 0]
    assert_whole_returns(env.aec, active.argmax(1).numpy(), rewards.numpy(), done.numpy())


def test_in_lockstep_a_flat_environment_has_what_agilerl_needs():
    """Plain observations, infos of numbers alone, and a move for every agent. The game is that of the usual form."""
    usual, lockstep = (spades_env.parallel_env(flat=True, episode="hand", lockstep=on) for on in (False, True))
    (expected, usual_infos), (seen, infos) = usual.reset(seed=0), lockstep.reset(seed=0)
    while usual.agents:
        for agent, info in infos.items():
            assert np.array_equal(seen[agent], expected[agent])
            assert info.keys() == {"action_mask", "active"}
            assert info["active"] == (agent == usual_infos[agent]["active_agent"])
            offered = np.flatnonzero(usual_infos[agent]["action_mask"]).tolist() if info["active"] else [0]
            assert np.flatnonzero(info["action_mask"]).tolist() == offered
        actions = {agent: info["action_mask"].argmax() for agent, info in infos.items()}
        (expected, *_, usual_infos), (seen, *_, infos) = usual.step(actions), lockstep.step(actions)
    assert not lockstep.agents


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: supersuit.dtype_v0(env, np.float64),
        supersuit.agent_indicator_v0,
        supersuit.normalize_obs_v0,
        lambda env: supersuit.frame_stack_v1(env, 2),
    ],
)
def test_supersuits_observation_wrappers_take_the_flat_faces(wrap):
    env, draw = wrap(spades_env.env(flat=True, view="canonical", episode="hand")), random.Random(0)
    env.reset(seed=0)
    for agent in env.agent_iter():
        seen, _, over, _, info = env.last()
        assert env.observation_space(agent).contains(seen)
        env.step(None if over else draw.choice(np.flatnonzero(info["action_mask"])))
    assert env.unwrapped.game.turn is None

    parallel = wrap(spades_env.parallel_env(flat=True, view="canonical", episode="hand"))
    (seen, infos), steps = parallel.reset(seed=0), 0
    while parallel.agents:
        assert sum(info["action_mask"].any() for info in infos.values()) == 1
        seen, *_, infos = parallel.step({agent: info["action_mask"].argmax() for agent, info in infos.items()})
        steps += 1
    assert steps == 56
