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
from report import report, steps_wanted
from torch import nn

BATCH = 2240


def refuse(*_, **__):
    raise RuntimeError("this example does not start Ray")


ray.init = ray._private.worker.init = refuse


def make(_config):
    """One float32 vector, the mask first: RLlib fails on int8 observations."""
    env = gymnasium.make("spades_agents:Spades-v0", partner="normal", opponents="easy", episode="hand")
    return gymnasium.wrappers.FlattenObservation(env)


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        self.actions = int(self.action_space.n)
        inputs = self.observation_space.shape[0] - self.actions
        self.policy, self.value = (
            nn.Sequential(nn.Linear(inputs, 128), nn.Tanh(), nn.Linear(128, size)) for size in (self.actions, 1)
        )

    def _forward(self, batch, **_):
        mask, observation = batch[Columns.OBS].tensor_split([self.actions], dim=1)
        return {Columns.ACTION_DIST_INPUTS: self.policy(observation).masked_fill(mask == 0, -1e9)}

    def compute_values(self, batch, embeddings=None):
        return self.value(batch[Columns.OBS][:, self.actions :]).squeeze(1)


ray.tune.register_env("spades", make)
config = (
    PPOConfig()
    .environment("spades")
    .env_runners(num_env_runners=0, num_envs_per_env_runner=32)
    .rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
    .training(lr=1e-3, gamma=1.0, lambda_=0.9, entropy_coeff=0.01, use_kl_loss=False, clip_param=0.2)
    .debugging(seed=0)
)
runner = SingleAgentEnvRunner(config=config)
learner = config.build_learner(spaces=runner.get_spaces())


@torch.no_grad()
def act(seen):
    flat = torch.cat([torch.tensor(seen["action_mask"]), torch.tensor(seen["observation"])], dim=1)
    return runner.module.forward_inference({Columns.OBS: flat})[Columns.ACTION_DIST_INPUTS].argmax(1).numpy()


report("before", act)
for _ in range(max(steps_wanted(200_000) // BATCH, 1)):
    episodes = runner.sample(num_timesteps=BATCH)
    learner.update(episodes=episodes, num_epochs=3, minibatch_size=256, shuffle_batch_per_epoch=True)
    runner.module.set_state(learner.module["default_policy"].get_state())
report("after", act)
assert not ray.is_initialized()
