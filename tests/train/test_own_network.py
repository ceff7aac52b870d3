"""A user's modules, through the public interface alone."""

import signal
import threading

import numpy as np
import onnxruntime
import pytest
import torch
from starlette.testclient import TestClient
from torch import nn

from helpers import OWN_CRITIC, OWN_POLICY, positions, python, stacked, tiny
from spades_agents import load, policy_bot
from spades_agents.formats.policy_file import open_policy
from spades_app.table.server import make_app
from spades_env import SpadesError, get_view
from spades_train import export_module, load_module, resume, train

pytestmark = pytest.mark.slow


def plain(spec):
    return nn.Sequential(nn.Linear(spec.inputs, 24), nn.ReLU(), nn.Linear(24, spec.actions))


def one_value(spec):
    return nn.Sequential(nn.Linear(spec.inputs, 8), nn.Tanh(), nn.Linear(8, 1), nn.Flatten(0))


class Everything(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.read = nn.Sequential(nn.LazyLinear(32), nn.BatchNorm1d(32), nn.Dropout(0.2))
        self.places = nn.Embedding(4, 8)
        self.unused = nn.Linear(2, 2)
        self.attend = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.score = nn.Linear(32, spec.actions)

    def forward(self, observation):
        tokens = self.read(observation).view(-1, 4, 8) + self.places(torch.arange(4))
        return self.score(self.attend(tokens).flatten(1))


@pytest.fixture(scope="module")
def seen():
    return stacked(positions("standard", 100))


def process_state():
    handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    return (
        torch.get_num_threads(),
        torch.get_rng_state().tolist(),
        handlers,
        torch.is_grad_enabled(),
        [thread for thread in threading.enumerate() if not thread.daemon],
    )


def test_any_layers_train_and_resume_exactly_and_the_process_is_left_alone(tmp_path, seen):
    config = tiny(updates=6, threads=2, network=OWN_POLICY | OWN_CRITIC)
    calls = []
    before = process_state()
    whole = train(
        config, tmp_path / "whole", policy=Everything, critic=one_value, callback=calls.append, progress=False
    )
    assert process_state() == before
    assert [(call.updates, call.hands) for call in calls] == [(n, 32 * n) for n in range(1, 7)]
    assert calls[-1].bot().probabilities(seen) == pytest.approx(whole.bot().probabilities(seen), abs=1e-4)

    hooks = {"policy": Everything, "critic": one_value, "progress": False}
    part = train(config, tmp_path / "part", callback=lambda progress: progress.updates < 3, **hooks)
    assert (part.stopped, part.updates) == (True, 3)
    with pytest.raises(SpadesError, match="another network"):
        resume(tmp_path / "part", **hooks | {"policy": plain})
    assert np.array_equal(resume(tmp_path / "part", **hooks).bot().probabilities(seen), whole.bot().probabilities(seen))


def test_a_config_names_a_factory_and_the_result_is_hard_without_torch(tmp_path, spades, monkeypatch, seen):
    (tmp_path / "my_nets.py").write_text("import torch\nmake = lambda spec: torch.nn.Linear(spec.inputs, spec.actions)")
    monkeypatch.chdir(tmp_path)
    settings = [
        "network.policy=my_nets:make",
        "ppo.hands=16",
        "evaluation_games=0",
        "precision=bfloat16",
        "reward.see_score=false",
    ]
    spades("train", "--out", "run", "--updates", 2, *(f"--set={setting}" for setting in settings))
    (tmp_path / "my_nets.py").unlink()
    checkpoint = max(tmp_path.glob("run/checkpoints/*.safetensors"))
    assert np.array_equal(load(checkpoint).act(seen), load("run").act(seen))
    spades("export", "run", "--as-hard", "--force")
    code = """
import sys, spades_env, spades_agents
game = spades_env.Game(seed=0)
spades_agents.load("expert@2").act(game.observe(game.turn))
print(spades_agents.load("hard").source[-5:], len(spades_agents.advise(game, deals=2).moves), "torch" in sys.modules)"""
    assert python("-c", code).split() == [".onnx", "14", "False"]
    client = TestClient(make_app(["run/policy.onnx"], seed=0), "http://127.0.0.1")
    assert client.post("/api/games", json={"level": "policy 1: policy.onnx"}).json()["frames"][-1]["turn"] == 0
    assert "end --out in .onnx" in spades("export", "run", "--out", "mine.safetensors", refused=True)


class Unexportable(nn.Linear):
    def forward(self, observation):
        return super().forward(torch.from_numpy(np.sort(observation.numpy())))


@pytest.mark.parametrize(
    ("policy", "named"),
    [
        (lambda spec: nn.Linear(spec.inputs, 52), r"shape \(12, 52\).*not \(12, 71\)"),
        (lambda spec: nn.Linear(5, spec.actions), "failed on inputs"),
        (lambda spec: nn.GRU(spec.inputs, spec.actions), "one tensor"),
        (lambda spec: plain(spec).requires_grad_(False), "no gradient"),
        (lambda spec: Unexportable(spec.inputs, spec.actions), "cannot be exported"),
        (lambda: None, "could not be made"),
        (lambda _: 5, "torch.nn.Module"),
        ("nowhere:Net", "cannot be imported"),
        ("residuel", "did you mean 'residual'"),
    ],
)
def test_a_faulty_module_is_refused_before_anything_is_written(tmp_path, policy, named):
    with pytest.raises(SpadesError, match=named) as refusal:
        train(tiny(network=OWN_POLICY), tmp_path / "run", policy=policy)
    assert "\n" not in str(refusal.value)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("rules", "view", "bias"), [("joker-deuce", "canonical", -1e5), ("six-pairs", "raw", 0)])
def test_a_module_from_elsewhere_is_exported_as_it_plays(tmp_path, rules, view, bias):
    torch.manual_seed(0)
    layer = nn.Linear(get_view(view, rules).size, get_view(view, rules).actions)
    layer.weight.data *= 1000
    layer.bias.data += bias
    module = nn.Sequential(nn.Dropout(), layer)
    seen = stacked(positions(rules, 300))
    exported = load(export_module(module, tmp_path / "mine.onnx", rules, view), rules)
    assert module.training and layer.weight.requires_grad
    direct = policy_bot(lambda observation, _: layer(torch.from_numpy(observation)), rules, view)
    assert (exported.act(seen) == direct.act(seen)).mean() > 0.99


def test_a_network_of_your_own_has_the_belief_house_rules_past_selves_and_init(tmp_path, spades):
    network = OWN_POLICY | {"endgame": 3, "sound_bids": True}
    config = tiny(updates=5, variety={"house_rules": 0.5}, network=network, league={"past_opponents": 0.5})
    run = tmp_path / "run"
    policy = open_policy(train(config, run, policy=plain, progress=False).policy)
    assert (policy.belief is not None, policy.endgame, policy.sound_bids) == (True, 3, True)

    jokers = stacked(positions("joker-deuce", 100))
    module = load_module(run, policy=plain)
    path = tmp_path / "jokers.onnx"
    spades("export", run, "--rules", "joker-deuce", "--out", path)
    moves = load(run, "joker-deuce", endgame=0).act(jokers)
    assert np.array_equal(onnxruntime.InferenceSession(path).run(None, jokers)[0].argmax(axis=1), moves)
    with pytest.raises(SpadesError, match="factory as policy="):
        load_module(run)

    still = config.changed(init=run, updates=1).with_settings(["ppo.learning_rate=1e-12", "ppo.imitation_updates=0"])
    train(still, tmp_path / "again", policy=plain, progress=False)
    assert torch.allclose(load_module(tmp_path / "again", policy=plain)[0].weight, module[0].weight)
    with pytest.raises(SpadesError, match=r"inputs cannot change.*nil_penalty"):
        train(still.changed(rules={"nil_penalty": 50}), tmp_path / "more-inputs", policy=plain, progress=False)
