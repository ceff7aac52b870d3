import pickle
import random

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.env_checker import check_env as sb3_check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import SubprocVecEnv

from helpers import pick
from spades_agents import Bot, BotError, SpadesVectorEnv, load, sb3_vec_env
from spades_env import Rules, SpadesError
from spades_env.core.rules import PRESETS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def make(**settings):
    return gymnasium.make("spades_agents:Spades-v0", **settings)


@pytest.mark.parametrize(
    "settings", [{}, {"flat": True, "view": "canonical"}, {"partner": "hard", "opponents": "easy", "episode": "hand"}]
)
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
    first, again, other = (env.reset(seed=seed)[0]["observation"] for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.slow
def test_make_vec_with_wrappers_and_subprocesses():
    envs = gymnasium.make_vec("spades_agents:Spades-v0", 2, wrappers=[gymnasium.wrappers.FlattenObservation])
    assert envs.reset(seed=0)[0].shape == (2, 425 + 68)
    workers = SubprocVecEnv([lambda: gymnasium.make("spades_agents:Spades-v0", flat=True)] * 2, "spawn")
    workers.reset()
    for _ in range(30):
        *_, infos = workers.step(get_action_masks(workers).argmax(axis=1))
        assert not any(info["illegal"] for info in infos)
    workers.close()


def first_legal(env):
    return env.action_masks().argmax(axis=1)


@pytest.mark.parametrize("view", ["raw", "canonical"])
def test_every_autoreset_mode_plays_the_same_episodes(view):
    def episodes(mode):
        env, ends = SpadesVectorEnv(3, episode="hand", flat=True, view=view, autoreset_mode=mode), []
        assert env.metadata["autoreset_mode"] == mode
        env.reset(seed=0)
        for _ in range(14):
            seen, rewards, terminated, _, info = env.step(first_legal(env))
        assert terminated.all()
        ends = np.stack(info["final_obs"]) if mode == AutoresetMode.SAME_STEP else seen
        assert ("final_info" in info) == (mode == AutoresetMode.SAME_STEP)
        if mode == AutoresetMode.NEXT_STEP:
            seen, nothing, terminated, _, info = env.step([0, 0, 0])
            assert not (nothing.any() or terminated.any() or info["illegal"].any())
        if mode == AutoresetMode.DISABLED:
            with pytest.raises(SpadesError, match="reset_mask"):
                env.step([0, 0, 0])
            env.reset(options={"reset_mask": terminated})
            assert info["_is_success"].all()  # The reset leaves an earlier info as it was.
        return ends, rewards, seen

    same, following, disabled = map(
        episodes, (AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED)
    )
    assert all(map(np.array_equal, same, following))
    assert all(map(np.array_equal, same[:2], disabled))


def test_a_reset_mask_resets_only_its_games():
    env = SpadesVectorEnv(3, flat=True)
    env.reset(seed=0)
    before = env.step(first_legal(env))[0]
    after, _ = env.reset(options={"reset_mask": np.array([False, True, False])})
    assert (before == after).all(axis=1).tolist() == [True, False, True]


def test_gymnasiums_vector_wrappers():
    wrappers, native = gymnasium.wrappers.vector, SpadesVectorEnv(4, episode="hand", autoreset_mode="NextStep")
    env = wrappers.RecordEpisodeStatistics(wrappers.NormalizeObservation(wrappers.FlattenObservation(native)))
    env.reset(seed=0)
    infos = [env.step(first_legal(native))[4] for _ in range(29)]
    assert [info["episode"]["l"].tolist() for info in infos if "episode" in info] == [[14] * 4] * 2


class Bidder(Bot):
    """Known by the number that it always bids."""

    def __init__(self, tricks):
        super().__init__(f"bid-{tricks}", Rules())

    def act(self, observation):
        return self.name if observation["action_mask"][52] else int(observation["action_mask"].argmax())


def test_bots_are_drawn_from_lists_and_change_between_episodes():
    env = SpadesVectorEnv(24, partner=Bidder(1), opponents=[Bidder(2), Bidder(3)], episode="hand")
    env.reset(seed=0)
    env.set_bots(opponents=Bidder(4))
    seen = []
    for _ in range(2):
        env.step(first_legal(env))
        seen.append({tuple(env.game(row).bids[1:]) for row in range(24)})
        for _ in range(13):
            env.step(first_legal(env))
    assert seen == [{(bid, "bid-1", bid) for bid in bids} for bids in (("bid-2", "bid-3"), ("bid-4",))]
    single = make(partner=[Bidder(5)], view="canonical")
    for partner in ("bid-5", "bid-6"):
        single.reset(seed=0)
        single.get_wrapper_attr("set_bots")(partner=Bidder(6))
        single.step(single.get_wrapper_attr("action_masks")().argmax())
        assert single.unwrapped.game.bids[2] == partner


def test_a_bots_illegal_move_is_refused_by_both_environments():
    cheat = type("Cheat", (Bot,), {"choose": lambda _, infostates: np.full(len(infostates), 51)})("cheat", Rules())
    for env, action in ((make(opponents=cheat), 53), (SpadesVectorEnv(2, opponents=cheat), [53, 53])):
        with pytest.raises(BotError, match="illegal"):
            env.reset(seed=0)
            env.step(action)


def test_the_sb3_interface_has_masks_terminal_observations_and_statistics():
    envs, paid = sb3_vec_env(5, view="canonical", episode="hand", seed=0), 0
    assert envs.reset().shape == (5, *envs.observation_space.shape)
    for _ in range(14):
        seen, rewards, done, infos = envs.step(get_action_masks(envs).argmax(axis=1))
        paid += rewards
    assert done.all() and not any(info["illegal"] or info["TimeLimit.truncated"] for info in infos)
    assert [info["episode"]["r"] for info in infos] == pytest.approx(paid.tolist())
    assert (
        infos[0]["terminal_observation"][envs.feature_names.index("waiting")]
        == 1
        != seen[0, envs.feature_names.index("waiting")]
    )
    model = type("First", (), {"predict": lambda *_, **__: (get_action_masks(envs).argmax(axis=1), None)})()
    assert evaluate_policy(model, envs, 10, return_episode_rewards=True)[1] == [14] * 10


def test_the_sb3_interface_treats_each_game_as_its_own_environment():
    envs = sb3_vec_env(3, episode="hand", opponents=Bidder(2), render_mode="rgb_array", seed=0)
    assert envs.get_attr("action_space") == [gymnasium.spaces.Discrete(68)] * 3
    envs.set_attr("note", "mine", indices=1)
    assert envs.get_attr("note", 1) == ["mine"] and not envs.has_attr("note")
    envs.env_method("set_bots", opponents=Bidder(4), indices=[0])
    envs.set_options([{"scores": [10, 20]}, {}, {"scores": [30, 40], "bags": [1, 2]}])
    envs.reset()
    assert envs.get_attr("scores") == [[10, 20], [0, 0], [30, 40]]
    assert np.array_equal([info["action_mask"] for info in envs.reset_infos], get_action_masks(envs))
    envs.step(first_legal(envs))
    assert [game.bids[1] for game in envs.get_attr("game")] == ["bid-4", "bid-2", "bid-2"]
    envs.env_method("reset", indices=[2])
    assert [game.bids[0] for game in envs.get_attr("game")] == ["nil", "nil", None]
    assert (envs.render().shape, envs.metadata["render_fps"]) == ((2 * 640, 2 * 960, 3), 2)


def final_info(interface, **settings):
    """The last info of one hand in which every move of the learner is illegal."""
    over = False
    if interface == "single":
        env = make(episode="hand", **settings)
        env.reset(seed=0)
        while not over:
            _, _, over, _, info = env.step(67)
        return info
    if interface == "sb3":
        env = sb3_vec_env(1, seed=0, episode="hand", **settings)
        env.reset()
        while not over:
            _, _, over, infos = env.step(np.array([67]))
        return infos[0]
    env = SpadesVectorEnv(1, autoreset_mode=interface, episode="hand", **settings)
    env.reset(seed=0)
    while not over:
        _, _, over, _, info = env.step(np.array([67]))
    return {key: rows[0] for key, rows in info.get("final_info", info).items()}


@pytest.mark.parametrize("interface", ["single", "SameStep", "NextStep", "sb3"])
def test_an_episodes_last_info_says_who_won_and_counts_the_illegal_moves(interface):
    """The side that bids far too many loses."""
    won = final_info(interface, partner="normal", opponents=Bidder(13))
    assert (won["is_success"], won["scores"][1], won["illegal_moves"]) == (True, -260, 14)
    assert not final_info(interface, partner=Bidder(13), opponents=Bidder(1))["is_success"]


def test_gymnasiums_episode_returns_are_right_in_the_default_mode():
    native = SpadesVectorEnv(4, reward="points", max_hands=2)
    env, ends = gymnasium.wrappers.vector.RecordEpisodeStatistics(native), 0
    env.reset(seed=0)
    for _ in range(100):
        info = env.step(first_legal(native))[4]
        for row in np.flatnonzero(info.get("_episode", [])):
            assert 100 * info["episode"]["r"][row] == pytest.approx(info["final_info"]["scores"][row, 0])
            ends += 1
    assert ends >= 12
