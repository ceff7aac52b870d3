"""The second half of `make lowest`: every module imports, and a network is trained, exported and played."""

import importlib
import pkgutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import torch
from packaging.version import Version
from pins import lower_bounds

import spades_agents
import spades_train

PACKAGES = ("spades_env", "spades_agents", "spades_train", "spades_app")


def the_versions_are_the_lowest():
    for name, lowest in lower_bounds().items():
        installed = Version(version(name)).public  # without a build's label, such as +cpu
        assert Version(installed) == Version(lowest), f"{name} is {installed}, not {lowest}"


def every_module_imports():
    for package in map(importlib.import_module, PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith(".__main__"):
                importlib.import_module(module.name)


def a_trained_network_plays_from_its_onnx_file(folder):
    config = spades_train.Config(updates=1, threads=1, evaluation_games=0, ppo={"hands": 16, "minibatches": 1})
    run = spades_train.train(
        config, folder / "run", policy=lambda spec: torch.nn.Linear(spec.inputs, spec.actions), progress=False
    )
    assert run.policy.suffix == ".onnx"
    assert spades_agents.play_match(run.policy, "easy", hands=4).hands == 4


def stable_baselines_learns():
    from sb3_contrib import MaskablePPO

    model = MaskablePPO("MlpPolicy", spades_agents.sb3_vec_env(4, episode="hand"), n_steps=16, n_epochs=1)
    assert model.learn(64).num_timesteps == 64


if __name__ == "__main__":
    the_versions_are_the_lowest()
    every_module_imports()
    with tempfile.TemporaryDirectory() as scratch:
        a_trained_network_plays_from_its_onnx_file(Path(scratch))
    stable_baselines_learns()
    print("the lowest version of every dependency works")
