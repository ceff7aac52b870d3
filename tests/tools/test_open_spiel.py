import copy
import pickle

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms import generate_playthrough, ismcts, mcts

import spades_env.open_spiel
from helpers import every_kind, positions
from spades_env import Game, Rules


@pytest.fixture
def passing(tmp_path):
    (path := tmp_path / "house.toml").write_text('preset = "joker-deuce"\nnil_pass = 2\nblind = "always"')
    return pyspiel.load_game("python_spades_env", {"rules": str(path), "reward": "win-chance"})


@pytest.mark.parametrize("rules", ["standard", "three", "whiz"])
def test_its_own_conformance_test_passes(rules):
    pyspiel.random_sim_test(pyspiel.load_game(f"python_spades_env(rules={rules})"), 2, serialize=True, verbose=False)


def test_house_rules_conform(passing):
    pyspiel.random_sim_test(passing, 2, serialize=True, verbose=False)


def test_a_state_follows_our_game_and_resamples_within_its_information(passing):
    moved = 0
    for game in list(positions(passing.rules, 120))[::3]:
        state, seat = passing.state_of(game), game.turn
        assert (state.current_player(), state.legal_actions()) == (seat, game.legal_actions())
        other = state.clone().resample_from_infostate(seat, pyspiel.UniformProbabilitySampler(1, 0.0, 1.0))
        assert other.information_state_string(seat) == state.information_state_string(seat) == game.describe(seat)
        assert np.array_equal(other.observation_tensor(seat), game.observe(seat)["observation"])
        moved += other.history() != state.history()
    assert moved > 30


def test_ismcts_plays_a_hand_whose_returns_are_the_margin():
    game, random = pyspiel.load_game("python_spades_env"), np.random.RandomState(0)
    bot = ismcts.ISMCTSBot(game, mcts.RandomRolloutEvaluator(1, random), 1.0, 4, random_state=random)
    state, twin = game.state_of(Game(seed=0)), Game(seed=0)
    while not state.is_terminal():
        twin.step(action := int(bot.step(state)))
        state.apply_action(action)
    assert state.returns() == pytest.approx([(twin.points[0] - twin.points[1]) / 100 * sign for sign in (1, -1, 1, -1)])


@every_kind
def test_a_game_is_made_again_from_an_observation(rules):
    for game in positions(rules, 80):
        seen = game.observe(game.turn)
        again = spades_env.Game.from_observation(seen, rules, seed=0)
        assert np.array_equal(again.observe(0)["observation"], seen["observation"])
        assert [(seat + game.turn) % rules.players for seat, _ in again.moves] == [seat for seat, _ in game.moves]


@pytest.mark.parametrize("again", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
def test_a_copy_keeps_its_rules_without_their_file(tmp_path, passing, again):
    state = passing.state_of(list(positions(passing.rules, 20))[-1])
    (tmp_path / "house.toml").unlink()
    assert again(passing).rules == passing.rules == again(state).get_game().rules
    assert again(state).information_state_string(0) == state.information_state_string(0)
    assert again(passing).new_initial_state().chance_outcomes() == passing.new_initial_state().chance_outcomes()


def test_a_playthrough_can_be_generated():
    assert "IsTerminal() = True" in generate_playthrough.playthrough("python_spades_env(rules=three)", None, seed=0)


def test_a_state_keeps_the_hands_left():
    game = Game(rules := Rules(hand_limit=4), seed=0, hands_left=1)
    state = spades_env.open_spiel.load_game(rules).state_of(game)
    assert np.array_equal(state.observation_tensor(0), game.observe(0)["observation"])
    assert state.hand.hands_left == 1
