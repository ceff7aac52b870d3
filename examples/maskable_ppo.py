"""sb3-contrib's MaskablePPO, unmodified, starting from an imitation of hard-scripted.

To make the result your `hard` afterwards: spades export maskable-ppo.onnx --as-hard
"""

import os

import torch
from report import parser, report
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import ConvertCallback
from torch import nn
from warm_start import countdown, imitate, mid_game

import spades_agents
import spades_train

parser.add_argument("--view", default="canonical")
parser.add_argument("--reward", default="win-chance")
parser.add_argument("--imitation", type=float, default=0.15, help="the share of the minutes that is spent on imitation")
parser.add_argument("--out", default="maskable-ppo.onnx")
parser.add_argument("--force", action="store_true", help="replace the file at --out")
args = parser.parse_args()
if os.path.exists(args.out) and not args.force:
    parser.error(f"{args.out} exists: choose another --out, or replace it with --force")
GAMES = 512

envs = spades_agents.sb3_vec_env(GAMES, view=args.view, reward=args.reward, episode="hand")
envs.set_options(mid_game(GAMES, args.seed))
layers = {"net_arch": {"pi": [192, 192], "vf": [96, 96]}, "activation_fn": nn.ReLU, "optimizer_kwargs": {"fused": True}}
settings = {"n_steps": 28, "batch_size": 2048, "n_epochs": 1, "gamma": 1, "gae_lambda": 0.8, "ent_coef": 0.03}
model = MaskablePPO("MlpPolicy", envs, policy_kwargs=layers, seed=args.seed, device="cpu", **settings)

# These share their weights with the model, so imitating with them trains it.
policy = nn.Sequential(model.policy.mlp_extractor.policy_net, model.policy.action_net)
critic = nn.Sequential(model.policy.mlp_extractor.value_net, model.policy.value_net)
bot = spades_agents.policy_bot(lambda observation, _mask: policy(torch.from_numpy(observation)), view=args.view)

imitate(policy, critic, 60 * args.minutes * args.imitation, args.seed, args.view, args.reward)
report("after imitation", bot, args.games)

has_time_left, rate_factor = countdown(60 * args.minutes * (1 - args.imitation))
model.lr_schedule = lambda _: 1.5e-3 * rate_factor()
model.learn(10**12, ConvertCallback(has_time_left))  # The callback ends the training.
print(f"{model.num_timesteps:,} decisions")
report("after PPO", bot, args.games)
print("the policy is", spades_train.export_module(policy, args.out, view=args.view, force=args.force))
