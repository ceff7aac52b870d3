"""The first half of `make lowest`. It needs no torch, so it can compile the engine while torch is being installed."""

from pathlib import Path

import gymnasium

import spades_agents
import spades_env
from spades_app.cli import spades

DATA = Path(__file__).parents[1] / "data"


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


def the_command_runs():
    spades.main(["arena", "normal", "easy", "--games", "2"], standalone_mode=False)


if __name__ == "__main__":
    play_a_hand_in_pettingzoo()
    play_a_hand_in_gymnasium()
    hard_beats_easy()
    a_stored_onnx_file_plays()
    the_command_runs()
