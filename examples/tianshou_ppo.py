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

GAMES, STEPS = 512, 28
args = parser.parse_args()
torch.manual_seed(args.seed)
np.random.seed(args.seed)
games = SpadesVectorEnv(GAMES, view="canonical", reward="win-chance", episode="hand", autoreset_mode="disabled")
inputs, actions = len(games.feature_names), len(games.action_names)


class Games:
    """The vector environment as Tianshou's collector drives one: it resets the games that have ended."""

    is_async, action_space, start = False, [games.single_action_space] * GAMES, mid_game(GAMES, args.seed)

    def __len__(self):
        return GAMES

    def reset(self, env_id=None, **options):
        chosen = np.ones(GAMES, bool) if env_id is None else np.isin(np.arange(GAMES), env_id)
        seen, _ = games.reset(options=self.start | {"reset_mask": chosen}, **options)
        return self.joined(seen)[chosen], np.full(chosen.sum(), {})

    def step(self, chosen, _ids):
        seen, *results, _ = games.step(chosen)
        return self.joined(seen), *results, np.full(GAMES, {})

    def joined(self, seen):
        return np.hstack([seen["observation"], seen["action_mask"]])


class Network(torch.nn.Module):
    def __init__(self, width, outputs):
        super().__init__()
        self.layers = MLP(input_dim=inputs, output_dim=outputs, hidden_sizes=[width, width]).model

    def forward(self, joined, state=None, info=None):
        observation, mask = torch.from_numpy(joined).split([inputs, actions], 1)
        outputs = self.layers(observation)
        return outputs if outputs.shape[1] == 1 else (outputs.masked_fill(mask == 0, -1e9), state)


class Schedule(LRSchedulerFactory):
    def create_scheduler(self, optim):
        return torch.optim.lr_scheduler.LambdaLR(optim, rate)


actor, critic = Network(192, actions), Network(96, 1)
policy = DiscreteActorPolicy(actor=actor, action_space=games.single_action_space)
settings = {"gamma": 1.0, "gae_lambda": 0.8, "ent_coef": 0.03, "max_batchsize": 2048, "max_grad_norm": 0.5}
bot = policy_bot(lambda observation, _mask: actor.layers(torch.from_numpy(observation)))

imitate(actor.layers, critic.layers, 9 * args.minutes, args.seed)
report("after imitation", bot, args.games)

going, rate = countdown(51 * args.minutes)
optim = AdamOptimizerFactory(lr=1.2e-3, eps=1e-5).with_lr_scheduler_factory(Schedule())
ppo = PPO(policy=policy, critic=critic, optim=optim, **settings)
collector = Collector(ppo, Games(), VectorReplayBuffer(GAMES * STEPS, GAMES))
collector.reset(gym_reset_kwargs={"seed": args.seed})
with policy_within_training_step(policy):
    while going():
        collector.collect(n_step=GAMES * STEPS)
        ppo.update(collector.buffer, batch_size=2048, repeat=1)
        collector.reset_buffer(keep_statistics=True)
report("after PPO", bot, args.games)
