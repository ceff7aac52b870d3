import pickle
import random

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.env_checker import check_env as sb3_check_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from helpers import pick
from spades_agents import SpadesVectorEnv, load
from spades_env.core.rules import PRESETS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def make(**settings):
    return gymnasium.make("spades_agents:Spades-v0", **settings)


@pytest.mark.parametrize("settings", [{}, {"flat": True}, {"partner": "hard", "opponents": "easy", "episode": "hand"}])
def test_both_checkers_pass(settings):
    check_env(make(**settings).unwrapped)
    sb3_check_env(make(**settings))


@pytest.mark.parametrize("preset", PRESETS)
def test_the_seat_is_paid_all_that_its_team_scores(preset):
    env, draw, total, over = make(rules=preset, reward="points", max_hands=5), random.Random(0), 0, False
    env.reset(seed=0)
    while not over:
        env = pickle.loads(pickle.dumps(env)) if draw.random() < 0.05 else env
        _, reward, terminated, truncated, info = env.step(pick(env.unwrapped.action_masks(), draw))
        total, over = total + reward, terminated or truncated
        assert not info["illegal"]
    assert 100 * total == pytest.approx(env.unwrapped.scores[0])


def test_an_illegal_move_is_flagged_with_one_warning():
    env, vector = make(), SpadesVectorEnv(2)
    env.reset(seed=0)
    vector.reset(seed=0)
    with pytest.warns(UserWarning, match="illegal") as caught:
        flags = [env.step(67)[4]["illegal"] for _ in range(3)]
        flags += [vector.step([53, 99])[4]["illegal"].tolist() for _ in range(2)]
    assert flags == [True, True, True, [False, True], [True, True]]
    assert sum("illegal" in str(warning.message) for warning in caught) == 2


@pytest.mark.parametrize("opponents", ["normal", "hard"])
def test_the_vector_environment_pays_whole_games(opponents):
    env, bot = SpadesVectorEnv(16, opponents=opponents, reward="points", max_hands=6), load("normal")
    seen, _ = env.reset(seed=0)
    totals, ends = np.zeros(16), 0
    for _ in range(200):
        assert env.observation_space.contains(seen)
        assert np.array_equal(env.action_masks(), seen["action_mask"])
        seen, rewards, terminated, truncated, info = env.step(bot.act(seen))
        totals += rewards
        for row in np.flatnonzero(terminated | truncated):
            assert 100 * totals[row] == pytest.approx(500 * info["final_obs"][row]["observation"][416], abs=0.01)
            totals[row], ends = 0, ends + 1
    assert ends >= 32
    assert np.array_equal(env.reset(seed=3)[0]["observation"], env.reset(seed=3)[0]["observation"])


def test_make_vec_with_wrappers_and_subprocesses():
    envs = gymnasium.make_vec("spades_agents:Spades-v0", 2, wrappers=[gymnasium.wrappers.FlattenObservation])
    assert envs.reset(seed=0)[0].shape == (2, 425 + 68)
    workers = SubprocVecEnv([lambda: gymnasium.make("spades_agents:Spades-v0", flat=True)] * 2, "spawn")
    workers.reset()
    for _ in range(30):
        *_, infos = workers.step(get_action_masks(workers).argmax(axis=1))
        assert not any(info["illegal"] for info in infos)
    workers.close()
