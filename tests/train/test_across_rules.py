"""Training under many rules at once, and by play-outs."""

from functools import partial

import numpy as np
import pytest
import torch

from helpers import DATA, TINY, positions, stacked
from spades_agents import load, play_match
from spades_agents.neural.coverage import gap_in
from spades_agents.neural.layouts import policy_names
from spades_agents.neural.outlook import margins
from spades_agents.neural.policy import Policy
from spades_agents.seating import play_bots
from spades_env import Rules, get_view
from spades_env.compiled.rng import new_streams
from spades_env.core import kernels
from spades_env.core.rules import OPTIONS
from spades_env.core.state import take_games
from spades_train import Config, resume, train
from spades_train.config import Playouts, Variety
from spades_train.networks.built_in import policy_module
from spades_train.networks.integer import IntegerPolicy, multiplies_integers
from spades_train.ppo.losses import rival_loss
from spades_train.rollout.collect import Collector, Practice, Seating
from spades_train.rollout.rewards import Rewards
from spades_train.rollout.rivals import Rivals
from spades_train.rollout.tables import Tables
from spades_train.rollout.variety import coverage, random_rules, widest

WEAK = DATA / "policy-v1.safetensors"
VARIED = {"variety": {"house_rules": 0.7, "odd_scores": 0.5}}


@pytest.mark.parametrize("preset", ["standard", "six-pairs"])
def test_drawn_rules_are_covered_and_vary_all_that_is_covered(preset):
    rules, random = Rules.preset(preset), np.random.default_rng(0)
    drawn = [random_rules(rules, random) for _ in range(300)]
    assert {gap_in(coverage(rules), rules, one) for one in drawn} == {None}
    assert all(
        set(get_view("canonical", one).action_names) <= set(get_view("canonical", widest(rules)).action_names)
        for one in drawn[:40]
    )
    if preset == "standard":
        assert {name for one in drawn for name in one.differences(rules)} == set(OPTIONS) - {
            "players",
            "teams",
            "decks",
        }


def test_a_game_in_a_mixed_batch_is_seen_as_under_its_own_rules():
    random, wide = np.random.default_rng(1), get_view("canonical", widest(Rules()))
    for _ in range(12):
        own = get_view("canonical", rules := random_rules(Rules(), random))
        games = np.frombuffer(
            bytearray(b"".join(game.packed.tobytes() for game in positions(rules, 30))),
            Tables(rules, 1, Variety(), random).games.dtype,
        )
        mixed, alone = wide.observe(games), own.observe(games)
        assert np.array_equal(
            mixed.observation[:, list(map(wide.feature_names.index, own.feature_names))], alone.observation
        )
        assert np.array_equal(
            mixed.action_mask[:, list(map(wide.action_names.index, own.action_names))], alone.action_mask
        )


def test_a_rivals_gain_is_what_playing_both_lines_out_gives():
    bot, random, rules = load("hard").without_search(), np.random.default_rng(0), Rules()
    view, tables, seats = bot.policy.view, Tables(rules, 6, Variety(), random), np.full((6, 4), -1)
    seating = Seating(tables.games, seats, seats, tables.deal(random))
    dealt, collector = take_games(tables.games, np.arange(6)), Collector(view, 6, Practice(0.0, 0.0))
    rewards = Rewards(rules, [], tables.games, tables.own, win_share=0.0)
    rivals = Rivals(view, partial(bot.policy.scores, action_mask=None), None, Playouts(), new_streams(0))
    collector.play(seating, [], rivals)
    found = rivals.play_out(collector, seating, [], rewards, 0)
    assert np.count_nonzero(found["gain"]) > 10
    for rival in found[::3]:
        decision, row = collector.decisions[rival["decision"]], np.zeros(1, np.int64)
        game = take_games(dealt, [decision["game"]])
        for _ in range(decision["clock"]):
            kernels.try_actions(game, row, bot.choose(game))
        kernels.try_actions(game, row, view.observe(game).raw_action[:, rival["action"]].astype(np.int64))
        play_bots(game, [bot], np.zeros((1, 4), np.int64), new_streams(0))
        gained = margins(rules, game)[0] - margins(rules, tables.games)[decision["game"]]
        assert rival["gain"] == pytest.approx(gained[decision["team"]] / 100, abs=1e-5)


@pytest.mark.parametrize(("gains", "odds"), [([3.0, -1.0], 3), ([1.0, 1.0, -8.0], 1 / 4)])
def test_the_rival_loss_is_least_at_the_odds_of_the_gains_to_the_losses(gains, odds):
    tried = torch.linspace(-10, 10, 2001)[:, None]
    best = tried[rival_loss(tried, torch.tensor(gains), 2.0).sum(1).argmin()]
    assert float(best) == pytest.approx(2 * np.log(odds), abs=0.02)


@pytest.mark.skipif(not multiplies_integers(), reason="this processor has no 8-bit products")
def test_the_integer_policy_chooses_as_the_network_does():
    policy = load("hard", "classic").policy
    seen = policy.view.convert(stacked(positions("classic", 600)))
    quick = IntegerPolicy(policy.view, policy_module(policy), torch.from_numpy(seen["observation"]))
    best = [
        np.where(seen["action_mask"], scores, -np.inf).argmax(axis=1)
        for scores in (quick.scores(seen["observation"]), policy.scores(seen["observation"], seen["action_mask"]))
    ]
    assert (best[0] == best[1]).mean() > 0.95


@pytest.mark.parametrize("method", ["ppo", "playouts"])
def test_a_varied_run_covers_other_rules_and_resumes_to_the_same_weights(tmp_path, method):
    config = Config(**TINY | VARIED | {"method": method, "updates": 6, "playouts": {"horizon": 2}})
    whole = Policy.load(train(config, tmp_path / "whole", progress=False).policy)
    train(config, tmp_path / "cut", progress=False, callback=lambda progress: progress.updates < 4)
    resumed = Policy.load(resume(tmp_path / "cut", progress=False).policy)
    assert all(np.array_equal(tensor, resumed.tensors()[name]) for name, tensor in whole.tensors().items())
    assert play_match(tmp_path / "whole", "random", hands=20, rules="joker-deuce").hands == 20


def test_only_the_weights_that_read_the_rules_follow_their_factor(tmp_path):
    def first_layer(name, rate, factor):
        settings = {"hands": 32, "minibatches": 1, "imitation_updates": 1, "learning_rate": rate}
        variety = {"house_rules": 1.0, "rule_rate_factor": factor}
        config = Config(**TINY | {"updates": 1, "ppo": settings, "variety": variety})
        return Policy.load(train(config, tmp_path / name, progress=False).policy).layers[0][0]

    start = first_layer("still", 1e-12, 1.0)
    usual, quick = (np.abs(first_layer(str(factor), 0.005, factor) - start).sum(axis=0) for factor in (1.0, 8.0))
    of_rules = np.char.startswith(policy_names(get_view("canonical", widest(Rules())))[0], "rule_")
    assert quick[of_rules].sum() == pytest.approx(8 * usual[of_rules].sum(), rel=0.02)
    assert quick[~of_rules].sum() == pytest.approx(usual[~of_rules].sum(), rel=0.02) != 0


@pytest.mark.slow
def test_play_outs_improve_a_weak_policy(tmp_path):
    settings = {"hands": 128, "minibatches": 2, "imitation_updates": 1, "learning_rate": 0.003}
    config = Config(**TINY | {"init": WEAK, "method": "playouts", "updates": 20, "ppo": settings, "league": {}})
    assert play_match(train(config, tmp_path, progress=False).bot(), WEAK, hands=1000).margin_ci95[0] > 20
