"""RLlib's PPO with a masking module, through its environment runner and learner, in this one process.

With a Ray cluster, `config.build_algo().train()` takes the place of the loop at the end.
"""

import os

os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"

import gymnasium
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from report import parser, report
from torch import nn
from warm_start import countdown, imitate, mid_game

from spades_agents import policy_bot

STEPS_PER_UPDATE = 7168
args = parser.parse_args()


def refuse(*_, **__):
    raise RuntimeError("this example does not start Ray")


ray.init = ray._private.worker.init = refuse


class MidGame(gymnasium.Wrapper):
    """Starts each hand from random scores and bags."""

    def reset(self, *, seed=None, options=None):
        start = mid_game(1, self.np_random if seed is None else seed)
        return super().reset(seed=seed, options={name: rows[0] for name, rows in start.items()})


def make_env(_config):
    """The observation is one float32 vector that starts with the mask, because RLlib fails on int8 observations.

    The reward is the margin in points. RLlib gets through few steps, and in so few the margin teaches more than the
    chance of winning does.
    """
    env = gymnasium.make("spades_agents:Spades-v0", view="canonical", episode="hand")
    return gymnasium.wrappers.FlattenObservation(MidGame(env))


def network(inputs, width, outputs):
    return nn.Sequential(
        nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs)
    )


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        self.actions = int(self.action_space.n)
        inputs = self.observation_space.shape[0] - self.actions
        self.policy = network(inputs, 192, self.actions)
        self.value = network(inputs, 96, 1)

    def _forward(self, batch, **_):
        mask, observation = batch[Columns.OBS].tensor_split([self.actions], dim=1)
        return {Columns.ACTION_DIST_INPUTS: self.policy(observation).masked_fill(mask == 0, -1e9)}

    def compute_values(self, batch, embeddings=None):
        return self.value(batch[Columns.OBS][:, self.actions :]).squeeze(1)


ray.tune.register_env("spades", make_env)
config = (
    PPOConfig()
    .environment("spades")
    .env_runners(num_env_runners=0, num_envs_per_env_runner=64)
    .rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
    .training(grad_clip=0.5, gamma=1.0, lambda_=0.8, entropy_coeff=0.003, use_kl_loss=False, clip_param=0.2)
    .debugging(seed=args.seed)
)
runner = SingleAgentEnvRunner(config=config)
learner = config.build_learner(spaces=runner.get_spaces())
module = learner.module["default_policy"]
bot = policy_bot(lambda observation, _mask: module.policy(torch.from_numpy(observation)))

imitation_seconds = 9 * args.minutes  # 15% of the time.
ppo_seconds = 51 * args.minutes
imitate(module.policy, module.value, imitation_seconds, args.seed, reward="margin")
report("after imitation", bot, args.games)

has_time_left, rate_factor = countdown(ppo_seconds)
while has_time_left():
    runner.module.set_state(module.get_state())
    episodes = runner.sample(num_timesteps=STEPS_PER_UPDATE)
    learner.get_optimizer().param_groups[0]["lr"] = 5e-4 * rate_factor()
    learner.update(episodes=episodes, num_epochs=2, minibatch_size=1024, shuffle_batch_per_epoch=True)
report("after PPO", bot, args.games)
assert not ray.is_initialized()
