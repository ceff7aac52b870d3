import random

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper
from torch import nn

from drawn import rules_that_fit, varied_positions
from helpers import DATA, EVERY_KIND, positions, stacked
from soak import random_rules
from spades_agents import demonstrations, load, policy_bot
from spades_agents.formats.graph import Graph, Value
from spades_agents.formats.policy_file import save_policy
from spades_agents.formats.view_graph import ViewGraph
from spades_agents.policy.bid_filter import PENALTY, unsound_bids
from spades_agents.policy.bidder import bid_actions
from spades_agents.policy.layouts import columns_by_name
from spades_agents.policy.rule_row import ROW_SIZE, named_numbers, rule_row
from spades_env import Rules, SpadesError, get_view
from spades_env.views.reading import read_infostates
from spades_train import export_module, load_module
from spades_train.export.modules import as_onnx

SEARCHING = {"format_version": "1", "rules": "{}", "endgame": "5"}
RULES = [*EVERY_KIND.values(), Rules(nil_penalty=35, blind="always")]
RULES += [random_rules(random.Random(seed)) for seed in range(20)]
WIDE = Rules(
    jokers=True,
    high_twos="2C 2D 2H 2S",
    removed="3C 4C",
    blind_numbers=True,
    zero_bid=True,
    nil_pass=1,
    hand_limit=1,
    nil_penalty=1,
)
"""A layout with room for any rules for four seats in two teams, with one deck."""


def assert_onnxruntime_1_17_reads(path):
    model = onnx.load(path)
    assert model.ir_version <= 9
    assert {opset.domain: opset.version for opset in model.opset_import}[""] <= 20


def graph_of(write, **sizes):
    """A function that runs the values which `write` makes of some inputs. `sizes` has each input's name and size."""
    graph = Graph()
    outputs = [value.name for value in write(*(Value(graph, name, (size,)) for name, size in sizes.items()))]
    declared = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names] for names in (sizes, outputs)
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "view", *declared, graph.constants),
        opset_imports=[helper.make_opsetid("", 18)],
        ir_version=9,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # It starts sooner.
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda *inputs: session.run(
        None, dict(zip(sizes, (rows.astype(np.float32) for rows in inputs), strict=True))
    )


def by_name(rows, names, wanted_names):
    """The rows with a column for each wanted name. It is 0 where they lack that name."""
    return columns_by_name(rows, list(names), list(wanted_names))


def graph_inputs(layout, rules, seen):
    """The rules' row, the raw observation and the mask, as a graph with this layout takes them."""
    wide, narrow = get_view("raw", layout), get_view("raw", rules)
    return (
        np.tile(rule_row(rules), (len(seen["observation"]), 1)),
        by_name(seen["observation"], narrow.feature_names, wide.feature_names),
        by_name(seen["action_mask"], narrow.action_names, wide.action_names),
    )


def input_sizes(layout):
    return {"rules": ROW_SIZE, "observation": get_view("raw", layout).size, "mask": len(layout.action_names)}


def view_checker(view_name, layout):
    """Builds one graph. Returns a function that checks it against the compiled view, under any rules that fit."""
    wide_view = get_view(view_name, layout)

    def write(rules, observation, mask, scores):
        encoder = ViewGraph(wide_view, layout, named_numbers(rules), observation, mask)
        return encoder.features(), *encoder.raw_scores(scores)

    run = graph_of(write, **input_sizes(layout), scores=wide_view.actions)

    def check(rules, seen):
        view = get_view(view_name, rules)
        compiled = view.convert(seen)
        action_numbers = np.tile(np.arange(view.actions), (len(seen["observation"]), 1))
        given_scores = by_name(action_numbers, view.action_names, wide_view.action_names)
        features, *by_action = run(*graph_inputs(layout, rules, seen), given_scores)
        expected = by_name(compiled["observation"], view.feature_names, wide_view.feature_names)
        assert {wide_view.feature_names[column] for column in np.nonzero(features != expected)[1]} == set(), rules

        rows, actions = compiled["action_mask"].nonzero()
        assert by_action[1].sum() == len(rows)
        scores, offered = (by_name(array, layout.action_names, rules.action_names) for array in by_action)
        assert offered[rows, compiled["raw_action"][rows, actions]].all()
        assert np.array_equal(scores[rows, compiled["raw_action"][rows, actions]], actions)

    return check


@pytest.mark.parametrize("rules", RULES, ids=lambda rules: rules.name)
def test_the_graph_is_the_compiled_view(rules):
    seen = stacked(positions(rules, 200))
    plain = not (rules.jokers or rules.high_twos or rules.nil_pass or rules.blind_nil_pass or rules.zero_bid)
    for view_name in ["history"] + ["ladder-1"] * plain:  # The history view starts with the whole canonical one.
        view_checker(view_name, rules)(rules, seen)


def test_one_graph_is_the_compiled_view_under_any_rules_that_fit():
    check = view_checker("history", WIDE)
    for rules in rules_that_fit(30, seed=0):
        check(rules, stacked(varied_positions(rules, 60)))


def test_one_graph_filters_bids_as_python_does_under_any_rules_that_fit():
    def write(rules, observation, mask):
        return [unsound_bids(WIDE, observation, mask, named_numbers(rules)).reshape(-1)]

    def bid_names(rules):
        return [rules.action_names[action] for action in bid_actions(rules)]

    run = graph_of(write, **input_sizes(WIDE))
    filtered = 0
    for rules in rules_that_fit(60, seed=1):
        seen = stacked(varied_positions(rules, 24, phases=["bid"]))
        expected = unsound_bids(rules, seen["observation"].T, seen["action_mask"].T).T
        (unsound,) = run(*graph_inputs(WIDE, rules, seen))
        assert np.array_equal(unsound, by_name(expected, bid_names(rules), bid_names(WIDE))), rules
        filtered += expected.sum()
    assert filtered > 500


def test_a_graph_cannot_branch_on_the_rules():
    rules = named_numbers(Value(Graph(), "rules", (ROW_SIZE,)))
    with pytest.raises(TypeError, match="cannot branch"):
        bool(rules.ten_for_200)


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
