"""Tianshou's DQN on the one-seat environment. Its DQN honours masks, and its PPO does not."""

import gymnasium
import numpy as np
import torch
from report import report, steps_wanted
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

GAMES, COLLECT = 16, 64


def renamed(seen):
    return {"obs": seen["observation"], "mask": seen["action_mask"].astype(bool)}


def make():
    env = gymnasium.make("spades_agents:Spades-v0", partner="normal", opponents="easy", episode="hand")
    space = gymnasium.spaces.Dict(
        obs=env.observation_space["observation"], mask=gymnasium.spaces.MultiBinary([env.action_space.n])
    )
    return gymnasium.wrappers.TransformObservation(env, renamed, space)


torch.manual_seed(0)
np.random.seed(0)
one, envs = make(), DummyVectorEnv([make] * GAMES)
envs.seed(0)
network = Net(state_shape=one.observation_space["obs"].shape, action_shape=one.action_space.n, hidden_sizes=[128, 128])
policy = DiscreteQLearningPolicy(model=network, action_space=one.action_space, eps_training=0.1)
dqn = DQN(
    policy=policy, optim=AdamOptimizerFactory(lr=5e-4), gamma=1.0, n_step_return_horizon=14, target_update_freq=200
)
buffer = VectorReplayBuffer(50_000, GAMES)
collector = Collector(dqn, envs, buffer, exploration_noise=True)


@torch.no_grad()
def act(seen):
    return policy(Batch(obs=renamed(seen), info={})).act


report("before", act)
collector.reset()
with policy_within_training_step(policy):
    for _ in range(steps_wanted(200_000) // COLLECT):
        collector.collect(n_step=COLLECT)
        dqn.update(buffer, sample_size=256)
report("after", act)
