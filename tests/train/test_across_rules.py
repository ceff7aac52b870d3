"""Training under many rules at once."""

import os
import tempfile
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import DATA, EVERY_KIND, NO_PAST_SELVES, TINY, positions, tiny, weights
from spades_agents import load, play_match
from spades_agents.base import make_moves
from spades_agents.bots.neural import NeuralBot
from spades_agents.formats.policy_file import open_policy
from spades_agents.policy.coverage import gap_in, widened
from spades_agents.policy.layouts import policy_names
from spades_env import Game, Rules, SpadesError, get_view
from spades_env.core import kernels
from spades_env.core.hidden import infostates_of
from spades_env.core.rules import BASE_OPTIONS
from spades_env.core.state import GAME
from spades_train import Config, resume, train
from spades_train.config import METHODS
from spades_train.rollout.league import load_for_tables
from spades_train.rollout.tables import Tables
from spades_train.rollout.variety import random_rules, varied_rules, widest

VARIED = {"variety": {"house_rules": 0.7, "odd_scores": 0.5}}


@pytest.mark.parametrize("preset", ["standard", "six-pairs"])
def test_drawn_rules_are_covered_and_vary_all_that_is_covered(preset):
    rules, random = Rules.preset(preset), np.random.default_rng(0)
    drawn = [random_rules(rules, random) for _ in range(300)]
    covers = widened({}, rules, drawn)
    assert {gap_in(covers, rules, one) for one in drawn} == {None}
    assert all(
        set(get_view("canonical", one).action_names) <= set(get_view("canonical", widest(rules)).action_names)
        for one in drawn[:40]
    )
    if preset == "standard":
        assert {name for one in drawn for name in one.differences(rules)} == set(BASE_OPTIONS) - {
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
            GAME,
        )
        mixed, alone = wide.observe(games), own.observe(games)
        assert np.array_equal(
            mixed.observation[:, list(map(wide.feature_names.index, own.feature_names))], alone.observation
        )
        assert np.array_equal(
            mixed.action_mask[:, list(map(wide.action_names.index, own.action_names))], alone.action_mask
        )


@pytest.mark.parametrize("method", ["ppo", "playouts"])
def test_a_varied_run_covers_other_rules_and_resumes_to_the_same_weights(tmp_path, method):
    playouts = {"horizon": 2} if method == "playouts" else {}
    config = tiny(**VARIED, method=method, updates=6, playouts=playouts)
    train(config, tmp_path / "whole", progress=False)
    train(config, tmp_path / "cut", progress=False, callback=lambda progress: progress.updates < 4)
    assert weights(resume(tmp_path / "cut", progress=False).policy) == weights(tmp_path / "whole")
    assert play_match(tmp_path / "whole", "random", hands=20, rules="joker-deuce").hands == 20


def test_only_the_weights_that_read_the_rules_follow_their_factor(tmp_path):
    def first_layer(name, rate, factor):
        ppo = {"hands": 32, "minibatches": 1, "imitation_updates": 1, "learning_rate": rate}
        variety = {"house_rules": 1.0, "rule_rate_factor": factor}
        config = Config(**TINY | {"updates": 1, "ppo": ppo, "variety": variety})
        return open_policy(train(config, tmp_path / name, progress=False).policy).scores.layers[0][0]

    start = first_layer("still", 1e-12, 1.0)
    usual, quick = (np.abs(first_layer(str(factor), 0.005, factor) - start).sum(axis=0) for factor in (1.0, 8.0))
    of_rules = np.char.startswith(policy_names(get_view("canonical", widest(Rules())))[0], "rule_")
    assert quick[of_rules].sum() == pytest.approx(8 * usual[of_rules].sum(), rel=0.02)
    assert quick[~of_rules].sum() == pytest.approx(usual[~of_rules].sum(), rel=0.02) != 0


def test_a_policy_claims_only_the_values_that_it_met(tmp_path):
    def covers(name, share):
        return open_policy(
            train(tiny(updates=1, variety={"house_rules": share}), tmp_path / name, progress=False).policy
        ).covers

    assert covers("none", 0.0005) == {}
    assert set(covers("one", 1 / 32)) == set(Rules().differences("classic"))
    with pytest.raises(SpadesError, match="other rules"):
        load(tmp_path / "one", "whiz")


def test_each_game_has_a_bot_for_its_own_rules():
    tables = Tables([Rules.preset(name) for name in ("standard", "whiz", "joker-deuce", "classic")] * 5, 0.0)
    tables.deal(np.random.default_rng(0))
    with ExitStack() as stack:
        bot, own = load_for_tables("hard", tables.rules, stack), [load("hard", rules) for rules in tables.rules]
        for _ in range(40):
            expected = [one.choose(infostates_of(tables.games, [row]))[0] for row, one in enumerate(own)]
            assert make_moves(bot, tables.games, np.arange(20)).tolist() == expected


def test_compiled_code_is_bounds_checked_in_these_tests():
    with pytest.raises(IndexError):
        kernels.try_actions(Game().packed, np.array([1]), np.array([53]))


BOTS = st.sampled_from(
    ["random", "hard-scripted", "hard", "hard-network", "rollout@1", str(DATA / "policy-v1.safetensors")]
)


@pytest.mark.slow
@settings(max_examples=15, database=None)
@given(
    rules=st.sampled_from([*EVERY_KIND.values(), Rules(high_twos="2S 2D"), Rules(removed="2C 2D 2H 2S")]),
    share=st.sampled_from([0.0, 0.7, 1.0]),
    view=st.sampled_from(["canonical", "canonical", "raw"]),
    policy=st.sampled_from(["residual", "suits"]),
    method=st.sampled_from(METHODS),
    teacher=BOTS,
    opponent=st.none() | BOTS,
)
def test_any_mix_of_config_rules_and_bots_trains_or_is_refused_at_the_start(
    rules, share, view, policy, method, teacher, opponent
):
    with tempfile.TemporaryDirectory() as folder:
        try:
            config = tiny(
                rules=rules,
                updates=3,
                method=method,
                network={"view": view, "policy": policy},
                variety={"house_rules": share, "odd_scores": 0.5},
                ppo={"hands": 12, "teacher": teacher, "imitation_updates": 1},
                league=NO_PAST_SELVES | {"opponent": opponent} if opponent else {"snapshot_updates": 1},
            )
            run = train(config, folder, progress=False)
        except SpadesError as refusal:
            assert os.listdir(folder) == [], refusal
        else:
            assert play_match(run.bot(), "random", hands=2, rules=rules).hands >= 2


@pytest.mark.parametrize(
    "setting",
    [
        {"league": NO_PAST_SELVES | {"opponent": "hard"}},
        {"ppo": {"teacher": "hard"}},
        {"league": NO_PAST_SELVES | {"opponent": "normal+hard"}},
    ],
)
def test_a_policy_can_teach_or_oppose_under_house_rules(tmp_path, monkeypatch, setting):
    asked_under = set()
    choose = NeuralBot.choose

    def noting_the_rules(bot, *arguments, **keywords):
        asked_under.add(bot.rules)
        return choose(bot, *arguments, **keywords)

    monkeypatch.setattr(NeuralBot, "choose", noting_the_rules)
    assert train(tiny(updates=3, **VARIED, **setting), tmp_path, progress=False).updates == 3
    assert len(asked_under) > 2


def test_favourites_share_the_house_rules_games_and_must_fit_the_table(tmp_path):
    def config(*favourites):
        return tiny(updates=1, variety={"house_rules": 0.75, "favourites": list(favourites)})

    drawn = varied_rules(Rules(), 400, config({"nil_pass": 3}, {"target": 123}).variety, 32, np.random.default_rng(0))
    assert drawn.count(Rules(nil_pass=3)) == drawn.count(Rules(target=123)) == 100
    assert load(train(config({"nil_pass": 3}), tmp_path / "run", progress=False).policy, Rules(nil_pass=3))
    for wrong in ({"teams": 4}, {"decks": 2}, {"nil_pas": 1}):
        with pytest.raises(SpadesError, match="favourites"):
            train(config(wrong), tmp_path / "wrong", progress=False)
