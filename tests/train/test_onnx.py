import random

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper
from torch import nn

from helpers import DATA, EVERY_KIND, positions, stacked
from soak import random_rules
from spades_agents import demonstrations, load, policy_bot
from spades_agents.formats.graph import Graph, Value
from spades_agents.formats.policy_file import save_policy
from spades_agents.formats.view_graph import ViewGraph
from spades_agents.policy.bid_filter import PENALTY
from spades_env import Rules, SpadesError, get_view
from spades_env.views.reading import read_infostates
from spades_train import export_module, load_module
from spades_train.export.modules import as_onnx

SEARCHING = {"format_version": "1", "rules": "{}", "endgame": "5"}
RULES = [*EVERY_KIND.values(), Rules(nil_penalty=35, blind="always")]
RULES += [random_rules(random.Random(seed)) for seed in range(20)]


def assert_onnxruntime_1_17_reads(path):
    model = onnx.load(path)
    assert model.ir_version <= 9
    assert {opset.domain: opset.version for opset in model.opset_import}[""] <= 20


def run_graph(view, seen, scores):
    graph, inputs = Graph(), {name: array.astype(np.float32) for name, array in (seen | {"scores": scores}).items()}
    observation, mask, given = (Value(graph, name, array.shape[1:]) for name, array in inputs.items())
    encoder = ViewGraph(view, observation, mask)
    wanted = [value.name for value in (encoder.features(), *encoder.raw_scores(given))]
    ends = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names] for names in (inputs, wanted)
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "view", *ends, graph.constants),
        opset_imports=[helper.make_opsetid("", 18)],
        ir_version=9,
    )
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


@pytest.mark.parametrize("rules", RULES, ids=lambda rules: rules.name)
def test_the_graph_is_the_compiled_view(rules):
    seen = stacked(positions(rules, 300))
    plain = not (rules.jokers or rules.high_twos or rules.nil_pass or rules.blind_nil_pass or rules.zero_bid)
    for view in (get_view(name, rules) for name in ["canonical", "history"] + ["ladder-1"] * plain):
        compiled = view.convert(seen)
        features, scores, offered = run_graph(view, seen, np.tile(np.arange(view.actions), (300, 1)))
        assert {view.feature_names[column] for column in np.nonzero(features != compiled["observation"])[1]} == set()
        rows, actions = compiled["action_mask"].nonzero()
        assert offered.sum() == offered[rows, compiled["raw_action"][rows, actions]].sum() == len(rows)
        assert np.array_equal(scores[rows, compiled["raw_action"][rows, actions]], actions)


@pytest.mark.slow
def test_onnxruntime_plays_as_hard_on_ten_thousand_positions(tmp_path, spades):
    spades("export", "--out", path := tmp_path / "bot.onnx")
    assert [file.name for file in tmp_path.iterdir()] == ["bot.onnx"]
    onnx.checker.check_model(path)
    assert_onnxruntime_1_17_reads(path)
    assert b"site-packages" not in path.read_bytes()
    session, seen = onnxruntime.InferenceSession(path), stacked(positions("standard", 10_000))
    (scores,), chances = session.run(None, seen), load("hard").without_search().probabilities(seen)
    assert (chances[np.arange(len(scores)), scores.argmax(axis=1)] > chances.max(axis=1) - 1e-4).all()
    assert np.abs(load(path).without_search().probabilities(seen) - chances).max() < 1e-3
    searched = {key: rows[:2000] for key, rows in seen.items()}
    moves = load(path).act(searched)
    assert (moves == load("hard").act(searched)).mean() > 0.999 > (moves == chances[:2000].argmax(1)).mean()
    assert session.run(None, {key: rows[:1] for key, rows in seen.items()})[0] == pytest.approx(scores[:1], abs=1e-3)


@pytest.mark.parametrize(
    ("metadata", "named"),
    [
        ({}, "not a Spades policy"),
        ({"format_version": "4"}, "needs a newer"),
        (None, "damaged"),
        (SEARCHING | {"belief": "AAAA"}, "damaged"),
    ],
)
def test_another_onnx_file_is_refused(tmp_path, spades, metadata, named):
    helper.set_model_props(model := onnx.load(DATA / "policy-v1.onnx"), metadata or {})
    (path := tmp_path / "other.onnx").write_bytes(model.SerializeToString()[: -900 if metadata is None else None])
    assert named in spades("arena", path, "easy", refused=True)


@pytest.mark.slow
def test_an_export_under_house_rules_carries_them_and_the_guard_on_bids(tmp_path):
    rules = Rules.preset("joker-deuce", hand_limit=1, zero_bid=True, overtrick_points=-1)
    save_policy(as_onnx((hard := load("hard", rules)).policy), path := tmp_path / "bot.onnx")
    seen = stacked(game for game in positions(rules, 3000) if game.phase == "bid")
    infostates = read_infostates(rules, seen)[0]
    legal, expected = seen["action_mask"] == 1, hard.scores(infostates)
    assert (expected[legal] < -PENALTY / 2).any()
    for found in (load(path, rules).scores(infostates), onnxruntime.InferenceSession(path).run(None, seen)[0]):
        assert found[legal] == pytest.approx(expected[legal], abs=0.01)
    assert (load(path, rules, sound_bids=False).scores(infostates)[legal] - expected[legal]).max() > PENALTY / 2


@pytest.mark.slow
def test_the_shipped_policy_goes_through_a_module_and_back(tmp_path):
    module, seen = load_module("hard-shipped", rules="standard"), demonstrations("hard", 20, view="raw")
    assert {type(layer) for layer in module.modules() if list(layer.parameters(recurse=False))} == {nn.Linear}
    export_module(module, path := tmp_path / "again.onnx", rules="standard", view=module.spec.view)
    assert (load(path, **load("hard").policy.play_settings()).act(seen) == seen["action"]).mean() > 0.999
    assert (load(path).act(seen) == seen["action"]).mean() < 0.995


def test_a_file_of_an_earlier_release_is_exported_for_phones_too(tmp_path, spades):
    assert onnx.load(DATA / "policy-v2.onnx").ir_version == 10
    spades("export", DATA / "policy-v2.onnx", "--out", path := tmp_path / "again.onnx")
    assert_onnxruntime_1_17_reads(path)


class MakesATensor(nn.Linear):
    def forward(self, observation):
        return super().forward(observation) + torch.arange(self.out_features)


@pytest.mark.slow
def test_exports_ignore_the_default_device_and_replace_a_file_only_by_force(tmp_path):
    """The device `meta` stands for a GPU: its tensors do not mix with the CPU's."""
    view, seen = get_view("canonical"), stacked(positions("standard", 50))
    module, stored = MakesATensor(view.size, view.actions), load(DATA / "policy-v3.safetensors").policy
    (path := tmp_path / "mine.onnx").write_text("a week of training")
    with pytest.raises(SpadesError, match=r"exists.*force=True"):
        export_module(module, path)
    assert path.read_text() == "a week of training"

    torch.set_default_device("meta")
    try:
        export_module(module, path, force=True)
        save_policy(as_onnx(stored), tmp_path / "stored.onnx")
        assert torch.zeros(1).is_meta
    finally:
        torch.set_default_device(None)
    direct = policy_bot(lambda observation, _: module(torch.from_numpy(observation)))
    assert np.array_equal(load(path).act(seen), direct.act(seen))
    assert np.array_equal(load(tmp_path / "stored.onnx").act(seen), load(DATA / "policy-v3.safetensors").act(seen))
