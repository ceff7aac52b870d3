import random

import numpy as np
import onnxruntime
import pytest
import torch

from helpers import TINY, positions, stacked
from soak import random_rules
from spades_agents import load
from spades_agents.neural.bot import NeuralBot
from spades_env import Rules
from spades_env.core.rules import PRESETS
from spades_train.config import parse_config
from spades_train.export import tensor_features
from spades_train.export.onnx_file import WholePolicy, export_onnx
from spades_train.networks.model import Model

RULES = [*map(Rules.preset, PRESETS), *(random_rules(random.Random(seed)) for seed in range(12))]


def untrained(rules):
    torch.manual_seed(0)
    return NeuralBot("untrained", Model(rules, parse_config(TINY)).export())


def assert_same_moves(bot, seen, scores):
    chances = bot.probabilities(seen)
    assert (chances[np.arange(len(scores)), scores.argmax(axis=1)] > chances.max(axis=1) - 1e-5).all()
    assert (scores.argmax(axis=1) == bot.act(seen)).mean() > 0.999
    assert torch.tensor(scores).softmax(1).numpy() == pytest.approx(chances, abs=1e-4)


@pytest.mark.parametrize("rules", RULES, ids=lambda rules: rules.name)
def test_the_tensor_features_are_the_compiled_ones(rules):
    bot, seen = untrained(rules), stacked(positions(rules, 500))
    bot.act(seen)
    _, encoded, rows = bot._spare[0]
    size, tensors = np.count_nonzero(encoded.sizes), [torch.tensor(array) for array in seen.values()]
    position = tensor_features.unpack(rules, *tensors)
    inputs = tensor_features.inputs(rules, position, tensor_features.suit_slots(position))
    assert np.array_equal(inputs.numpy()[rows[:size]], encoded.inputs[:size])
    assert_same_moves(bot, seen, WholePolicy(bot.policy)(*tensors).numpy())


def test_onnxruntime_plays_as_hard_on_ten_thousand_positions(tmp_path, spades):
    spades("export", "--out", path := tmp_path / "bot.onnx")
    assert [file.name for file in tmp_path.iterdir()] == ["bot.onnx"]
    session, seen = onnxruntime.InferenceSession(path), stacked(positions("standard", 10_000))
    (scores,) = session.run(None, seen)
    assert_same_moves(load("hard"), seen, scores)
    assert session.run(None, {key: rows[:1] for key, rows in seen.items()})[0] == pytest.approx(scores[:1], abs=1e-3)


def test_two_decks_export(tmp_path):
    bot, seen = untrained(Rules.preset("six-pairs")), stacked(positions("six-pairs", 500))
    export_onnx(bot.policy, tmp_path / "bot.onnx")
    assert_same_moves(bot, seen, onnxruntime.InferenceSession(tmp_path / "bot.onnx").run(None, seen)[0])
