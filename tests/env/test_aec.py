import copy
import pickle
import random

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, parallel_api_test, render_test, seed_test

import spades_env
from helpers import pick, play_on
from spades_env import IllegalActionError, Rules, SpadesError
from spades_env.core.cards import CARD_NAMES
from spades_env.core.rules import PRESETS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SUITED = [list(CARD_NAMES[start : start + 13]) for start in range(0, 52, 13)]


def started(seed=0, options=None, **settings):
    env = spades_env.env(**settings)
    env.reset(seed=seed, options=options)
    return env


def returns(trace, agent):
    return sum(reward for name, _, reward, *_ in trace if name == agent)


@pytest.mark.parametrize("episode", ["game", "hand"])
@pytest.mark.parametrize("reward", ["margin", "points", "win", "win-chance"])
def test_pettingzoo_conformance(episode, reward):
    api_test(spades_env.env(episode=episode, reward=reward), num_cycles=300)
    seed_test(lambda: spades_env.env(episode=episode, reward=reward), num_cycles=200)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_conforms(preset):
    for view in ("raw", "canonical"):
        api_test(spades_env.env(preset, view=view), num_cycles=70)
        parallel_api_test(spades_env.parallel_env(preset, view=view), num_cycles=70)
    env = started(rules=preset)
    play_on(env, 30)
    assert env.state_space.contains(env.state())


def test_pettingzoo_rendering():
    render_test(spades_env.env)


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
def test_the_registry_id():
    assert pettingzoo.make("aec", "spades_env/spades-v0", rules="three").possible_agents[-1] == "player_2"


def test_seeds_matter_and_settings_survive_them():
    env = started(1, rules="three", episode="hand")
    first = play_on(env, 999)
    env.reset()
    second = play_on(env, 999)
    env.reset(seed=1)
    assert play_on(env, 999) == first != second
    assert len(first) == 3 + 51 + 3


@pytest.mark.parametrize("preset", ["standard", "six-pairs"])
def test_each_seats_return_is_its_teams_score(preset):
    env = started(rules=preset, reward="points")
    trace = play_on(env, 10**5)
    assert env.game.hands_played > 1
    for seat, agent in enumerate(env.possible_agents):
        assert 100 * returns(trace, agent) == pytest.approx(env.scores[seat % env.rules.teams])


def test_margin_and_win_rewards():
    env = started(rules="solo")
    trace = play_on(env, 10**5)
    assert 100 * returns(trace, "player_1") == pytest.approx(env.scores[1] - (sum(env.scores) - env.scores[1]) / 3)
    env = started(rules="solo", reward="win")
    trace = play_on(env, 10**5)
    paid = [returns(trace, agent) for agent in env.possible_agents]
    assert paid == pytest.approx([1 if team == env.winner else -1 / 3 for team in range(4)])


def test_max_hands_truncates_and_pays_no_win():
    env = started(rules=spades_env.Rules.preset(target=9999, floor=-9999), reward="win", max_hands=2)
    trace = play_on(env, 10**5)
    assert (trace[-1][2:], env.winner, env.game.hands_played) == ((0, False, True), None, 2)


@pytest.mark.parametrize("action", [0, 67, -1, 68, 2**70, 53.0, "AS", "bid-14", None, True, np.array([53, 54])])
def test_an_illegal_action_changes_nothing(action):
    env, untouched = started(), started()
    with pytest.raises(IllegalActionError, match=r"52 \(nil\)"):
        env.step(action)
    assert play_on(env, 200) == play_on(untouched, 200)


def test_illegal_actions_can_be_replaced_without_changing_later_deals():
    rules = spades_env.Rules.preset(target=9999, floor=-9999)
    env, legal = started(rules=rules, illegal="random"), started(rules=rules)
    agent = env.agent_selection
    env.step(-5)
    assert env.infos[agent] == {"illegal": True}
    play_on(env, 55)
    play_on(legal, 56)
    assert env.infos[agent] == {"illegal": False}
    assert env.game.dealt() == legal.game.dealt()


@pytest.mark.parametrize(
    "options",
    [
        {"hands": SUITED[:3]},
        {"hands": [SUITED[0]] * 4},
        {"hands": [SUITED[0][1:], *SUITED[1:]]},
        {"dealer": 4},
        {"scores": [0]},
        {"scores": [0.5, 0]},
        {"bags": [10, 0]},
        {"bags": [-1, 0]},
    ],
)
@pytest.mark.parametrize("seed", [None, 5])
def test_an_impossible_start_changes_nothing(options, seed):
    env, untouched = started(), started()
    with pytest.raises(ValueError, match=r"hands|appears|dealer|scores|bags"):
        env.reset(seed, options)
    assert play_on(env, 200) == play_on(untouched, 200)


def test_options_set_the_position_and_unknown_ones_are_refused():
    with pytest.raises(SpadesError, match="did you mean 'scores'"):
        started(options={"score": [5, 7]})
    env = started(options={"hands": SUITED, "dealer": 3, "scores": [5, 7], "bags": [1, 2]})
    assert (env.agent_selection, env.scores, env.bags, env.game.hand(0)) == (
        "player_0",
        [5, 7],
        [1, 2],
        list(range(13)),
    )


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env)), spades_env.env.copy])
def test_a_copy_plays_on_identically(duplicate):
    env = started()
    play_on(env, 23)
    twin = duplicate(env)
    assert play_on(twin, 500) == play_on(env, 500)
    assert twin.record() == env.record()


def test_interleaved_environments_are_independent():
    one, other, alone = started(1), started(2), started(1)
    for step in range(150):
        play_on(other, 1)
        assert play_on(one, 1, step) == play_on(alone, 1, step)


def test_only_the_seat_to_act_has_a_mask_and_arrays_are_fresh():
    env = started()
    assert [agent for agent in env.agents if env.observe(agent)["action_mask"].any()] == [env.agent_selection]
    assert not np.shares_memory(env.last()[0]["observation"], env.last()[0]["observation"])


def test_the_parallel_form_names_the_actor_and_pays_everyone():
    env, draw = spades_env.parallel_env(reward="points"), random.Random(0)
    seen, infos = env.reset(seed=0)
    total = 0
    while env.agents:
        actor = infos["player_3"]["active_agent"]
        seen, rewards, _, _, infos = env.step({actor: pick(seen[actor]["action_mask"], draw)})
        total += rewards["player_3"]
    assert 100 * total == pytest.approx(env.aec.scores[1])


@pytest.mark.parametrize("rules", ["standard", spades_env.Rules(hand_limit=2), "six-pairs"])
def test_the_win_chance_reward_adds_up_to_the_result(rules):
    for seed in range(5):
        env = started(seed, rules=rules, reward="win-chance")
        trace, teams = play_on(env, 10**5, seed), env.rules.teams
        paid = [returns(trace, agent) for agent in env.possible_agents[:teams]]
        assert paid == pytest.approx([2 * ((team == env.winner) - 1 / teams) for team in range(teams)], abs=0.06)


def test_a_hand_is_worth_less_to_a_team_that_is_far_ahead():
    level, ahead = (
        returns(play_on(started(options={"scores": scores}, episode="hand", reward="win-chance"), 99), "player_0")
        for scores in ([0, 0], [400, -50])
    )
    assert abs(level) > 3 * abs(ahead) > 0


def test_names_serve_as_actions_and_a_seat_is_described_without_secrets():
    env = started(options={"hands": SUITED, "dealer": 3}, view="canonical")
    for move in ("bid-3", "NIL", "bid-1", "bid-9", "q♣"):
        env.step(move)
    assert env.game.moves == [(0, 55), (1, 52), (2, 53), (3, 61), (0, 10)]
    text = env.game.describe(1)
    assert "seat 0 QC" in text and "Your cards: 2D 3D" in text
    assert not any(card in text for card in SUITED[2] + SUITED[3])


def test_a_game_is_not_truncated_before_its_hand_limit():
    env = started(rules=Rules(hand_limit=103, target=100_000, floor=-100_000))
    *_, (_, _, _, terminated, truncated) = play_on(env, 10**5)
    assert (terminated, truncated, env.game.hands_played) == (True, False, 103)
