"""Each example, run briefly as a user would run it."""

import importlib
import re

import pytest

from helpers import ROOT, python
from spades_agents import load, play_match

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "examples"
PINNED = ROOT / ".venv-pinned" / "bin" / "python"
needs_pinned = pytest.mark.skipif(not PINNED.exists(), reason="make test builds the second environment")


def assert_learns(example, folder, **options):
    """In seconds, it only gets as far as a sane player. One that has learned nothing loses over 300 a hand."""
    output = python(EXAMPLES / f"{example}.py", "--minutes", 0.08, "--games", 40, cwd=folder, **options)
    margins = [float(margin) for margin in re.findall(r"against hard-scripted: .* (\S+) points a hand", output)]
    assert len(margins) == 2
    assert margins[1] > -200


@pytest.mark.parametrize("example", ["maskable_ppo", "torchrl_ppo", "tianshou_ppo", "cleanrl_ppo"])
def test_the_agent_learns(tmp_path, example):
    assert_learns(example, tmp_path)
    assert example != "maskable_ppo" or load(tmp_path / "maskable-ppo.onnx").rules.name == "standard"


def test_the_own_network_example(tmp_path):
    assert "after self-play" in python(EXAMPLES / "own_network.py", "--minutes", 0.01, "--games", 2, cwd=tmp_path)
    assert load(tmp_path / "runs" / "own-network").source.endswith(".onnx")


def test_the_search_bot_beats_hard_scripted(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    assert play_match("search_bot:SearchBot", "hard-scripted", hands=200).margin_ci95[0] > 0


def test_ismcts_enters_the_arena(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    assert (
        play_match(importlib.import_module("open_spiel_ismcts").IsmctsBot(simulations=3), "random", hands=2).hands == 2
    )


def test_optuna_prunes(tmp_path):
    output = python(EXAMPLES / "optuna_tuning.py", "--trials", 6, "--updates", 5, "--hands", 32, cwd=tmp_path)
    assert int(output.split()[0]) > 0 and "--set ppo.entropy=" in output


@needs_pinned
def test_rllib_learns_without_starting_ray(tmp_path):
    assert_learns("rllib_ppo", tmp_path, interpreter=PINNED)


@needs_pinned
def test_the_environments_work_on_the_versions_that_rllib_and_agilerl_pin():
    versions = "import gymnasium, pettingzoo; print(gymnasium.__version__, pettingzoo.__version__)"
    assert python("-c", versions, interpreter=PINNED).split() == ["1.2.2", "1.26.1"]
    tests = ["tests/env/test_aec.py", "tests/agents/test_gym.py", "-m", "not slow"]
    assert " passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, interpreter=PINNED, cwd=ROOT)
