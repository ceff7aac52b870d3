import random

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

from helpers import DATA, EVERY_KIND, positions, stacked
from soak import random_rules
from spades_agents import load
from spades_agents.neural.sound_bids import PENALTY
from spades_env import Rules, get_view
from spades_env.compiled.graph import Graph, Value
from spades_env.views.canonical.twin import Twin
from spades_env.views.reading import read_views
from spades_env.views.view import fits_ladder
from spades_train.export.modules import export_onnx

SEARCHING = {"format_version": "1", "rules": "{}", "endgame": "5"}
RULES = [*EVERY_KIND.values(), *(random_rules(random.Random(seed)) for seed in range(20))]


def run_twin(view, seen, scores):
    graph, inputs = Graph(), {name: array.astype(np.float32) for name, array in (seen | {"scores": scores}).items()}
    observation, mask, given = (Value(graph, name, array.shape[1:]) for name, array in inputs.items())
    twin = Twin(view, observation, mask)
    wanted = [value.name for value in (twin.features(), *twin.raw_scores(given))]
    ends = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names] for names in (inputs, wanted)
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "twin", *ends, graph.constants),
        opset_imports=[helper.make_opsetid("", 18)],
        ir_version=9,
    )
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


@pytest.mark.parametrize("rules", RULES, ids=lambda rules: rules.name)
def test_the_graph_is_the_compiled_view(rules):
    seen = stacked(positions(rules, 500))
    for view in (get_view(name, rules) for name in ["canonical"] + ["ladder-1"] * fits_ladder(rules)):
        compiled = view.convert(seen)
        features, scores, offered = run_twin(view, seen, np.tile(np.arange(view.actions), (500, 1)))
        assert {view.feature_names[column] for column in np.nonzero(features != compiled["observation"])[1]} == set()
        rows, actions = compiled["action_mask"].nonzero()
        assert offered.sum() == offered[rows, compiled["raw_action"][rows, actions]].sum() == len(rows)
        assert np.array_equal(scores[rows, compiled["raw_action"][rows, actions]], actions)


@pytest.mark.slow
def test_onnxruntime_plays_as_hard_on_ten_thousand_positions(tmp_path, spades):
    spades("export", "--out", path := tmp_path / "bot.onnx")
    assert [file.name for file in tmp_path.iterdir()] == ["bot.onnx"]
    onnx.checker.check_model(path)
    assert b"site-packages" not in path.read_bytes()
    session, seen = onnxruntime.InferenceSession(path), stacked(positions("standard", 10_000))
    (scores,), chances = session.run(None, seen), load("hard").without_search().probabilities(seen)
    assert (chances[np.arange(len(scores)), scores.argmax(axis=1)] > chances.max(axis=1) - 1e-4).all()
    assert np.abs(load(path).without_search().probabilities(seen) - chances).max() < 1e-3
    assert (
        (load(path).act(seen) == load("hard").act(seen)).mean()
        > 0.9995
        > (load(path).act(seen) == chances.argmax(1)).mean()
    )
    assert session.run(None, {key: rows[:1] for key, rows in seen.items()})[0] == pytest.approx(scores[:1], abs=1e-3)


@pytest.mark.parametrize(
    ("metadata", "named"),
    [
        ({}, "not a Spades policy"),
        ({"format_version": "2"}, "needs a newer"),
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
    export_onnx((hard := load("hard", rules)).policy, path := tmp_path / "bot.onnx")
    seen = stacked(game for game in positions(rules, 3000) if game.phase == "bid")
    views = read_views(rules, seen)[0]
    legal, expected = seen["action_mask"] == 1, hard.scores(views)
    assert (expected[legal] < -PENALTY / 2).any()
    assert load(path, rules).scores(views)[legal] == pytest.approx(expected[legal], abs=0.01)
