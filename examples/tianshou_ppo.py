"""Tianshou's PPO on the vector environment. Its PPO ignores masks, so the actor applies them."""

import numpy as np
import torch
from report import parser, report
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory, LRSchedulerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.utils.net.common import MLP
from tianshou.utils.torch_utils import policy_within_training_step
from warm_start import countdown, imitate, mid_game

from spades_agents import SpadesVectorEnv, policy_bot

GAMES = 512
STEPS = 28  # Of every game, for each update.

args = parser.parse_args()
torch.manual_seed(args.seed)
np.random.seed(args.seed)
games = SpadesVectorEnv(GAMES, view="canonical", reward="win-chance", episode="hand", autoreset_mode="disabled")
inputs = len(games.feature_names)
actions = len(games.action_names)


class Games:
    """Adapts the vector environment to Tianshou's collector, which itself resets the games that have ended."""

    is_async = False
    action_space = [games.single_action_space] * GAMES
    start = mid_game(GAMES, args.seed)

    def __len__(self):
        return GAMES

    def reset(self, env_id=None, **options):
        reset_mask = np.ones(GAMES, bool) if env_id is None else np.isin(np.arange(GAMES), env_id)
        observations, _ = games.reset(options=self.start | {"reset_mask": reset_mask}, **options)
        empty_infos = np.full(reset_mask.sum(), {})
        return self.joined(observations)[reset_mask], empty_infos

    def step(self, chosen_actions, _ids):
        observations, rewards, terminated, truncated, _ = games.step(chosen_actions)
        empty_infos = np.full(GAMES, {})
        return self.joined(observations), rewards, terminated, truncated, empty_infos

    def joined(self, observations):
        """One array, in which each observation is followed by its action mask."""
        return np.hstack([observations["observation"], observations["action_mask"]])


class Network(torch.nn.Module):
    """With one output it is the critic. With more it is the actor, which masks its logits."""

    def __init__(self, width, outputs):
        super().__init__()
        self.layers = MLP(input_dim=inputs, output_dim=outputs, hidden_sizes=[width, width]).model

    def forward(self, joined, state=None, info=None):
        observation, mask = torch.from_numpy(joined).split([inputs, actions], 1)
        outputs = self.layers(observation)
        is_critic = outputs.shape[1] == 1
        if is_critic:
            return outputs
        return outputs.masked_fill(mask == 0, -1e9), state


class Schedule(LRSchedulerFactory):
    def create_scheduler(self, optim):
        return torch.optim.lr_scheduler.LambdaLR(optim, rate_factor)


actor = Network(192, actions)
critic = Network(96, 1)
policy = DiscreteActorPolicy(actor=actor, action_space=games.single_action_space)
settings = {"gamma": 1.0, "gae_lambda": 0.8, "ent_coef": 0.03, "max_batchsize": 2048, "max_grad_norm": 0.5}
bot = policy_bot(lambda observation, _mask: actor.layers(torch.from_numpy(observation)))

imitation_seconds = 9 * args.minutes  # 15% of the time.
ppo_seconds = 51 * args.minutes
imitate(actor.layers, critic.layers, imitation_seconds, args.seed)
report("after imitation", bot, args.games)

has_time_left, rate_factor = countdown(ppo_seconds)
optim = AdamOptimizerFactory(lr=1.2e-3, eps=1e-5).with_lr_scheduler_factory(Schedule())
ppo = PPO(policy=policy, critic=critic, optim=optim, **settings)
collector = Collector(ppo, Games(), VectorReplayBuffer(GAMES * STEPS, GAMES))
collector.reset(gym_reset_kwargs={"seed": args.seed})
with policy_within_training_step(policy):
    while has_time_left():
        collector.collect(n_step=GAMES * STEPS)
        ppo.update(collector.buffer, batch_size=2048, repeat=1)
        collector.reset_buffer(keep_statistics=True)
report("after PPO", bot, args.games)
