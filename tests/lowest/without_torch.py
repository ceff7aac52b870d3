"""The first half of `make lowest`, in an install without torch and TensorBoard, as on a server that only plays."""

import contextlib
import importlib
import io
import json
import pkgutil
import tempfile
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import gymnasium

import spades_agents
import spades_env
from spades_app.cli import main, spades

DATA = Path(__file__).parents[1] / "data"
HAND = "Q9.AT54.75.Q9873"


def command(*arguments, status=0, given=""):
    """Runs `spades` in this process, and returns its standard output, or else the one line of its refusal."""
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(given.encode()))),
    ):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as ended:
            assert ended.code == status, (arguments, err.getvalue())
    if status == 0:
        return out.getvalue()
    (line,) = err.getvalue().splitlines()
    return line


def every_module_but_the_trainers_imports():
    assert find_spec("torch") is None and find_spec("tensorboard") is None
    for package in map(importlib.import_module, ("spades_env", "spades_agents", "spades_app")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith((".__main__", ".sb3")):  # Stable-Baselines3 needs torch.
                importlib.import_module(module.name)


def play_a_hand_in_pettingzoo():
    env = spades_env.env(episode="hand", render_mode="rgb_array")
    env.reset(seed=0)
    for agent in env.agent_iter():
        observation, _, terminated, _, _ = env.last()
        env.step(None if terminated else env.action_space(agent).sample(observation["action_mask"]))
    assert len(env.game.plays) == 52
    assert env.render().ndim == 3


def play_a_hand_in_gymnasium():
    env = gymnasium.make("spades_agents:Spades-v0", partner="normal", opponents="easy", episode="hand")
    _, info = env.reset(seed=0)
    steps, terminated = 0, False
    while not terminated:
        _, _, terminated, _, info = env.step(env.action_space.sample(info["action_mask"]))
        steps += 1
    assert steps == 14


def hard_beats_easy():
    assert spades_agents.play_match("hard-shipped", "easy", games=20).win_rate > 0.8


def a_stored_onnx_file_plays():
    policy = DATA / "policy-v2.onnx"
    assert spades_agents.play_match(policy, "easy", hands=4).hands == 4


def the_commands_that_play_run(folder):
    for name in spades.commands:
        assert "Usage:" in command(name, "--help")
    command("arena", "normal", "easy", "--games", 2, "--record", folder / "games.jsonl")
    assert "game 2" in command("replay", folder / "games.jsonl")
    assert "advice: " in command("hint", "--hand", HAND, "--bot", "hard-shipped", "--deals", 2)
    request = {"seat": 0, "dealer": 3, "scores": [0, 0], "bags": [0, 0], "hand": HAND, "bids": [None] * 4, "plays": []}
    assert "action" in json.loads(command("bot", "hard-shipped", given=json.dumps(request)))
    command("export", "hard-shipped", "--out", folder / "hard.safetensors")

    with mock.patch("uvicorn.Server.run") as serve:
        command("play", "--port", 0, "--no-browser")
    serve.assert_called_once()
    # Compiling everything once more would take minutes. The modules that it would use have been imported above.
    with mock.patch.object(importlib.import_module("spades_app.cli.warm_up"), "_play_everything") as play:
        command("warm-up")
    play.assert_called_once()


def the_commands_that_train_say_what_to_install(folder):
    run = folder / "run"
    for arguments in (
        ("train", "--out", run),
        ("exploit", "easy", "--out", run),
        ("compare", DATA / "run-v4"),
        ("export", "hard-shipped", "--out", folder / "hard.onnx"),
    ):
        assert 'pip install "tensorboard' in command(*arguments, status=2)
    assert not run.exists()


if __name__ == "__main__":
    every_module_but_the_trainers_imports()
    play_a_hand_in_pettingzoo()
    play_a_hand_in_gymnasium()
    hard_beats_easy()
    a_stored_onnx_file_plays()
    with tempfile.TemporaryDirectory() as scratch:
        the_commands_that_play_run(Path(scratch))
        the_commands_that_train_say_what_to_install(Path(scratch))
