"""A stored policy is matched to a view by the names of the features that it reads."""

import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from helpers import DATA, positions, stacked
from spades_agents import load
from spades_agents.formats.onnx_file import NETWORK_INPUT, NETWORK_OUTPUT, OPSET, OnnxNetwork, batch_of
from spades_agents.formats.policy_file import as_stored, open_policy, save_policy
from spades_agents.formats.tensor_file import write_tensors
from spades_agents.policy.policy import Policy
from spades_env import Rules, SpadesError, get_view


def chances(path):
    rules = open_policy(path).rules
    return load(path, rules).probabilities(stacked(positions(rules, 60)))


@pytest.mark.parametrize("file", ["policy-v4.safetensors", "policy-v2.safetensors"])
def test_columns_may_move_and_one_that_the_file_lacks_is_not_read(tmp_path, file):
    tensors, details = as_stored(open_policy(DATA / file))
    for layer in range(len(details["feature_names"])):
        tensors[f"policy.layers.{layer}.weight"][:, 0] = 0
    write_tensors(tmp_path / "plain.safetensors", "policy", tensors, details)
    for layer, names in enumerate(details["feature_names"]):
        tensors[f"policy.layers.{layer}.weight"] = tensors[f"policy.layers.{layer}.weight"][:, :0:-1]
        details["feature_names"][layer] = names[:0:-1]
    write_tensors(tmp_path / "moved.safetensors", "policy", tensors, details)
    assert chances(tmp_path / "moved.safetensors") == pytest.approx(chances(tmp_path / "plain.safetensors"), abs=1e-5)


def test_a_beliefs_columns_may_move(tmp_path):
    policy = open_policy(DATA / "policy-v4.safetensors")
    tensors, details = as_stored(policy)
    tensors["belief.layers.0.weight"] = tensors["belief.layers.0.weight"][:, ::-1]
    details["belief_feature_names"][0].reverse()
    write_tensors(path := tmp_path / "moved.safetensors", "policy", tensors, details)
    assert np.array_equal(open_policy(path).belief.layers[0][0], policy.belief.layers[0][0])


@pytest.mark.parametrize(("last", "named"), [(["rule_luck"], "'rule_luck'.*needs a newer"), ([], "damaged")])
def test_names_that_do_not_fit_are_refused(tmp_path, last, named):
    tensors, details = as_stored(open_policy(DATA / "policy-v4.safetensors"))
    details["feature_names"][0][-1:] = last
    write_tensors(path := tmp_path / "other.safetensors", "policy", tensors, details)
    with pytest.raises(SpadesError, match=named):
        load(path)


def test_an_onnx_file_is_matched_by_name_and_can_be_exported_again(tmp_path):
    view = get_view("canonical")
    weight = np.random.default_rng(0).normal(size=(view.size, view.actions)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", [NETWORK_INPUT, "weight"], [NETWORK_OUTPUT])],
        "linear",
        [batch_of(NETWORK_INPUT, view.size)],
        [batch_of(NETWORK_OUTPUT, view.actions)],
        [numpy_helper.from_array(weight, "weight")],
    )
    linear = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=9)
    save_policy(Policy(view, OnnxNetwork(linear.SerializeToString()), Rules()), path := tmp_path / "bot.onnx")
    model = onnx.load(path)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    (names,) = json.loads(metadata["feature_names"])
    helper.set_model_props(model, metadata | {"feature_names": json.dumps([names[::-1]])})
    onnx.save(model, path)
    save_policy(replace(open_policy(path), sound_bids=True), again := tmp_path / "again.onnx")

    seen = view.convert(stacked(positions("standard", 10)))
    for file in (path, again):
        scores = open_policy(file).scores(seen["observation"], seen["action_mask"])
        assert scores == pytest.approx(seen["observation"][:, ::-1] @ weight, abs=1e-3)
