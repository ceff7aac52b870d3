import pickle
import random

import numpy as np
import pytest

import spades_env
from helpers import every_kind, pick, positions
from spades_env import BatchEnv, IllegalActionError, Rules, SpadesError, credit_turns, turn_advantages
from spades_env.envs.batch import GROUP


def run(batch, step, steps, seed=0):
    """Random play. Returns copies of each step, and the seats that acted."""
    draw, kept, seats = random.Random(seed), [], []
    for _ in range(steps):
        seats.append(step.seat.copy())
        step = batch.step([pick(mask, draw) for mask in step.action_mask])
        kept.append([array.copy() for array in step])
    return spades_env.Step(*map(np.stack, zip(*kept, strict=True))), np.stack(seats)


@every_kind
@pytest.mark.parametrize("view", ["raw", "canonical"])
def test_the_batch_and_the_aec_environment_play_the_same_games(rules, view):
    settings, draw = {"max_hands": 2, "view": view, "reward": "win-chance"}, random.Random(0)
    batch, env = BatchEnv(3, rules, seed=4, **settings), spades_env.env(rules, **settings)
    step, ends = batch.reset(), 0
    env.reset(seed=4)
    while ends < 2:
        seen = env.last()[0]
        assert env.agent_selection == f"player_{step.seat[0]}"
        assert np.array_equal(seen["observation"], step.observation[0])
        assert np.array_equal(seen["action_mask"], step.action_mask[0])
        assert np.array_equal(env.state(), batch.state()[0])
        actions = [pick(mask, draw) for mask in step.action_mask]
        step = batch.step(actions)
        env.step(actions[0])
        assert list(env.rewards.values()) == pytest.approx(step.rewards[0], abs=1e-6)
        assert (step.terminated[0], step.truncated[0]) == (env.terminations["player_0"], env.truncations["player_0"])
        if step.terminated[0] or step.truncated[0]:
            assert np.array_equal(batch.final_observation(0)[1], env.observe("player_1")["observation"])
            ends += 1
            env.reset()


@pytest.mark.parametrize("bad", [0, -1, 68, 2**40, 53.5])
def test_a_bad_action_names_its_game_and_no_game_advances(bad):
    batch = BatchEnv(4, seed=0)
    batch.reset()
    before = batch.state()
    with pytest.raises(IllegalActionError, match="game 2"):
        batch.step([53, 53, bad, 53])
    assert np.array_equal(batch.state(), before)


def test_other_mistakes():
    with pytest.raises(SpadesError, match="1,000,000"):
        BatchEnv(10**9)
    batch = BatchEnv(2)
    with pytest.raises(SpadesError, match="reset"):
        batch.step([53, 53])
    batch.reset()
    with pytest.raises(SpadesError, match="shape"):
        batch.step([53])
    with pytest.raises(SpadesError, match="not finished"):
        batch.final_observation(0)


def test_threads_and_pickling_change_no_result():
    size = GROUP + 3  # One thread then has two groups, the second of them short, and each of three threads has one.
    one, three = BatchEnv(size, seed=1), pickle.loads(pickle.dumps(BatchEnv(size, seed=1, threads=3)))
    for left, right in zip(run(one, one.reset(), 70)[0], run(three, three.reset(), 70)[0], strict=True):
        assert np.array_equal(left, right)


def test_each_game_restarts_from_its_own_standing():
    batch = BatchEnv(2, Rules.preset(blind="never"), seed=0, episode="hand")
    steps, _ = run(batch, batch.reset(scores=[[10, 20], [30, 40]], bags=[3, 4]), 56)
    assert steps.terminated[-1].all()
    assert steps.action_mask.any(axis=2).all()
    assert (batch.scores.tolist(), batch.bags.tolist()) == ([[10, 20], [30, 40]], [[3, 4], [3, 4]])


def test_credit_gives_each_seat_all_its_rewards():
    batch = BatchEnv(5, seed=0, reward="points")
    steps, seats = run(batch, batch.reset(), 600)
    credit = credit_turns(seats, steps.rewards, steps.terminated)
    for seat in range(4):
        assert (credit.reward * (seats == seat)).sum(axis=0) == pytest.approx(
            steps.rewards[:, :, seat].sum(axis=0), abs=1e-4
        )
    step, game = np.nonzero(credit.next_step >= 0)
    assert (seats[credit.next_step[step, game], game] == seats[step, game]).all()
    assert (credit.next_step == -1).sum() == 4 * steps.terminated.sum() > 0


@pytest.mark.parametrize("view", ["raw", "canonical"])
def test_a_batch_of_positions_plays_on_as_they_would(view):
    games = list(positions("joker-deuce", 40))
    batch = pickle.loads(pickle.dumps(BatchEnv.from_games(games, view=view)))
    moves = [game.rules.action_names[game.legal_actions()[-1]] for game in games]
    step = batch.step(moves)
    for game, move, seen in zip(games, moves, step.observation, strict=True):
        assert np.array_equal(game.observe(game.step(move), view)["observation"], seen)


def test_the_movers_state_goes_round_from_the_mover():
    games = list(positions("standard", 30))
    for game, state in zip(games, BatchEnv.from_games(games).mover_state(), strict=True):
        assert np.array_equal(state[:425], game.observe(game.turn)["observation"])
        hands = [np.flatnonzero(cards).tolist() for cards in state[425:].reshape(3, 52)]
        assert hands == [game.hand((game.turn + step) % 4) for step in (1, 2, 3)]
    state = BatchEnv.from_games(games[:1], view="canonical").mover_state()[0]
    assert state[-3 * 55 :].reshape(3, 55).sum(axis=1).tolist() == [13, 13, 13]


def test_advantages_across_turns():
    seats, rewards, done = [0, 1, 0], [[0, 0], [0, 0], [1, -1]], [False, False, True]
    own = turn_advantages(seats, rewards, done, [0.2, -0.5, 0.6], gae_lambda=0.5)
    assert own == pytest.approx([0.4 + 0.5 * 0.4, -0.5, 0.4])
    central = turn_advantages(seats, rewards, done, [[0.2, -0.2], [0.5, -0.5], [0.6, -0.6]], gae_lambda=0.5)
    assert central == pytest.approx([0.3 + 0.5 * (0.1 + 0.5 * 0.4), -0.1 - 0.5 * 0.4, 0.4])
    assert turn_advantages(seats[:2], rewards[:2], done[:2], [0.2, -0.5]).tolist() == [0, 0]


def test_advantages_are_discounted_and_bootstrap_only_within_an_episode():
    seats, rewards, done = [0, 0, 0], [[0, 0], [1, -1], [0, 0]], [False, True, False]
    by_turn = turn_advantages(seats, rewards, done, [0.2, 0.4, 0.6], gamma=0.5, gae_lambda=0)
    assert by_turn == pytest.approx([0.5 * 0.4 - 0.2, 1 - 0.4, 0])
    values = [[0.2, 0], [0.4, 0], [0.6, 0], [2.0, 0]]
    by_move = turn_advantages(seats, rewards, done, values, gamma=0.5, gae_lambda=0)
    assert by_move == pytest.approx([0.5 * 0.4 - 0.2, 1 - 0.4, 0.5 * 2.0 - 0.6])


@pytest.mark.parametrize("view", ["raw", "canonical"])
def test_writing_to_the_mask_makes_no_move_legal(view):
    batch = BatchEnv(2, seed=0, view=view)
    batch.reset().action_mask[:] = 1
    with pytest.raises(IllegalActionError):
        batch.step([0, 0])
