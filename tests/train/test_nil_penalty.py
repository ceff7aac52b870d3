"""`nil_penalty`, from the rules to a trained policy and its exports."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

from helpers import DATA, REQUEST, positions, stacked, tiny, weights
from spades_agents import load, typed_position
from spades_agents.base import OtherRulesError
from spades_agents.formats.hard_tier import install
from spades_agents.formats.policy_file import open_policy, save_policy
from spades_agents.policy.layouts import policy_names
from spades_agents.policy.rule_row import rule_row
from spades_env import Rules, SpadesError, get_view
from spades_env.core.points import nil_points
from spades_env.core.state import rule_numbers
from spades_train import Config, load_module, resume, train
from spades_train.export import web
from spades_train.export.modules import as_onnx
from spades_train.rollout.variety import random_rules

CHEAP = Rules(nil_penalty=40)
FAVOURING = {"house_rules": 0.5, "favourites": [{"nil_penalty": 40}]}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"nil_bonus": 50}, [50, -50, 200, -200]),
        ({"nil_penalty": 40}, [100, -40, 200, -80]),
        ({"nil_penalty": 0}, [100, 0, 200, 0]),
        ({"nil_bonus": 60, "blind_nil_bonus": 100, "nil_penalty": 100}, [60, -100, 100, -166]),
        ({"nil_bonus": 0}, [0, 0, 200, -200]),
        ({"nil_bonus": 0, "nil_penalty": 300}, [0, -300, 200, -300]),
    ],
)
def test_what_a_nil_and_a_blind_nil_win_and_lose(options, expected):
    numbers = rule_numbers(Rules(**options))
    assert [nil_points(numbers, blind, failed) for blind in (0, 1) for failed in (0, 1)] == expected


def test_it_follows_the_bonus_until_it_is_given():
    assert replace(Rules(), nil_bonus=50).value_of("nil_penalty") == 50
    assert Rules.from_dict(Rules().to_dict() | {"nil_bonus": 50}).value_of("nil_penalty") == 50
    assert Rules(nil_penalty="none").nil_penalty is None
    restated = Rules(nil_penalty=100)
    assert (restated, hash(restated), restated.name) == (Rules(), hash(Rules()), "standard")
    assert replace(restated, nil_bonus=50).value_of("nil_penalty") == 100
    assert Rules.from_dict(restated.to_dict() | {"nil_bonus": 50}).value_of("nil_penalty") == 100


def test_amounts_that_cannot_be_kept_or_inferred_are_refused():
    with pytest.raises(SpadesError, match="blind nil cost 200,000"):
        Rules(nil_bonus=1, nil_penalty=1000)
    with pytest.raises(SpadesError, match="do not show the bags"):
        typed_position(REQUEST["hand"], scores=[53, 40], rules=Rules(nil_penalty=25))


def test_only_rules_that_use_it_draw_it():
    def penalties(rules):
        random = np.random.default_rng(0)
        return {random_rules(rules, random).nil_penalty for _ in range(40)}

    assert penalties(Rules()) == penalties(Rules(nil_penalty=100)) == {None}
    assert len(penalties(CHEAP)) > 3


def test_it_is_in_an_installed_policys_name_only_where_it_is_used():
    def name(rules):
        policy = open_policy(DATA / "policy-v4.safetensors")
        return install(replace(policy, rules=rules)).name

    assert name(Rules(target=300)) == name(Rules(target=300, nil_penalty=100)) != name(replace(CHEAP, target=300))


def test_a_policy_that_never_met_it_does_not_claim_it():
    with pytest.raises(OtherRulesError, match="nil_penalty is 100, not 40") as refusal:
        load("hard", CHEAP)
    assert (refusal.value.option, refusal.value.wanted) == ("nil_penalty", 40)


def weights_that_read_it(policy):
    inputs, _ = policy_names(policy.view)
    return policy.scores.layers[0][0][:, inputs.index("rule_nil_penalty:0..-200")]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"rules": CHEAP}, {"variety": FAVOURING}], ids=["own rules", "favourite"])
def test_hard_is_fine_tuned_on_it(tmp_path, settings):
    ppo = {"hands": 16, "minibatches": 1}
    config = Config(init="hard-shipped", updates=2, threads=1, evaluation_games=0, ppo=ppo, **settings)
    tuned = load(train(config, tmp_path, progress=False).policy, CHEAP)
    assert weights_that_read_it(tuned.policy).any()
    seen = stacked(positions(CHEAP, 100))
    assert (tuned.act(seen) == load("hard").act(seen)).mean() > 0.7


@pytest.fixture(scope="module")
def favouring(tmp_path_factory):
    """A run under the standard rules that has met CHEAP."""
    folder = tmp_path_factory.mktemp("run")
    train(tiny(updates=4, variety=FAVOURING, network={"sound_bids": True}), folder, progress=False)
    return folder


def test_a_favourite_is_supported_as_far_as_it_was_met_and_resumes(favouring, tmp_path):
    assert load(favouring, Rules(nil_penalty=70)).policy.rules.nil_penalty == 70
    with pytest.raises(OtherRulesError, match="from 40 to 100, not 20"):
        load(favouring, Rules(nil_penalty=20))
    assert load_module(favouring).spec.inputs == get_view("canonical").size

    save_policy(open_policy(favouring).under(Rules.preset("classic")), moved := tmp_path / "classic.safetensors")
    assert np.array_equal(weights_that_read_it(open_policy(moved)), weights_that_read_it(open_policy(favouring)))

    config = tiny(updates=4, variety=FAVOURING, network={"sound_bids": True})
    train(config, tmp_path / "cut", progress=False, callback=lambda progress: progress.updates < 3)
    assert weights(resume(tmp_path / "cut", progress=False).policy) == weights(favouring)


def test_fine_tuning_under_other_rules_keeps_its_column_and_the_claim(favouring, tmp_path):
    config = tiny(updates=1, init=favouring, ppo={"imitation_updates": 0, "learning_rate": 1e-12})
    tuned = load(train(config, tmp_path, progress=False).policy, CHEAP).policy
    assert weights_that_read_it(tuned) == pytest.approx(weights_that_read_it(open_policy(favouring)), abs=1e-6)


def test_the_suits_network_gains_its_columns():
    network = open_policy(DATA / "policy-v2.safetensors").scores
    wider = network.on(network.view.under(replace(network.view.rules, nil_penalty=40)))
    assert wider.layers[0][0].shape[1] == network.layers[0][0].shape[1] + 2


@pytest.mark.slow
def test_its_exports_play_as_python_does(favouring, tmp_path, monkeypatch):
    """The package's graph is these files' graph with the rules' row as an input. `test_web` runs one in Node."""
    traced = as_onnx(open_policy(favouring))
    for rules in (Rules(), CHEAP):
        save_policy(replace(traced, rules=rules), path := tmp_path / f"{rules.name}.onnx")
        seen = stacked(positions(rules, 300))
        expected = load(favouring, rules).act(seen)
        assert (onnxruntime.InferenceSession(path).run(None, seen)[0].argmax(axis=1) == expected).mean() > 0.99
        assert (load(path, rules).act(seen) == expected).mean() > 0.99

    if not shutil.which("node"):
        pytest.skip("NO NODE: the web package is not tested")
    monkeypatch.setattr(web, "VECTORS", 0)
    stored = replace(open_policy(favouring), scores=traced.scores)
    web.export_web([web.Exported(CHEAP, stored)], tmp_path)
    script = """
    import { readFileSync } from "node:fs";
    import { modelFor } from "./coverage.mjs";
    import { ruleRow, rulesOf } from "./rules.mjs";
    const manifest = JSON.parse(readFileSync("bot.json"));
    for (const nil_penalty of [undefined, "none", 40, 75, 20]) {
      try {
        const rules = rulesOf({ nil_penalty }, manifest);
        modelFor(rules, manifest);
        console.log(JSON.stringify([...ruleRow(rules, manifest)]));
      } catch (error) {
        console.log(error.message);
      }
    }
    """
    (tmp_path / "choose.mjs").write_text(script)
    *rows, refusal = subprocess.check_output(["node", "choose.mjs"], cwd=tmp_path, text=True).splitlines()
    expected_rows = [rule_row(Rules(nil_penalty=penalty)).tolist() for penalty in (None, None, 40, 75)]
    assert [json.loads(row) for row in rows] == expected_rows
    assert "its nil_penalty is from 40 to 100, not 20" in refusal
    assert json.loads((tmp_path / "vectors.json").read_text())[-1]["request"]["rules"] == {"nil_penalty": 40}
