"""TorchRL's PPO with masks, on the vector environment, which pays its seat all that it earns between turns."""

import torch
from report import parser, report
from tensordict.nn import InteractionType, TensorDictModule
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE
from warm_start import countdown, imitate, mid_game

from spades_agents import SpadesVectorEnv, policy_bot

GAMES = 512
STEPS = 28  # Of every game, for each update.
MINIBATCH = 2048

args = parser.parse_args()
torch.manual_seed(args.seed)


class MidGame(SpadesVectorEnv):
    """Starts each hand from random scores. TorchRL resets the games that have ended, and passes none of our options."""

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed, options=(options or {}) | mid_game(GAMES, self.np_random))


games = MidGame(GAMES, view="canonical", reward="win-chance", episode="hand", autoreset_mode="Disabled")
env = GymWrapper(games, categorical_action_encoding=True)
inputs = len(games.feature_names)
actions = len(games.action_names)
policy = MLP(inputs, actions, num_cells=[192, 192], activation_class=torch.nn.ReLU)
critic = MLP(inputs, 1, num_cells=[96, 96], activation_class=torch.nn.ReLU)
actor = ProbabilisticActor(
    TensorDictModule(policy, ["observation"], ["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=lambda logits, mask: MaskedCategorical(logits, mask=mask.bool(), neg_inf=-1e9),
    default_interaction_type=InteractionType.RANDOM,  # Otherwise a rollout never explores.
    return_log_prob=True,
)
advantage = GAE(gamma=1.0, lmbda=0.8, value_network=ValueOperator(critic), deactivate_vmap=True)
objective = ClipPPOLoss(actor, ValueOperator(critic), entropy_coeff=0.03, normalize_advantage=True, functional=False)
optimizer = torch.optim.Adam([*policy.parameters(), *critic.parameters()], eps=1e-5, fused=True)
bot = policy_bot(lambda observation, _mask: policy(torch.from_numpy(observation)))

imitation_seconds = 9 * args.minutes  # 15% of the time.
ppo_seconds = 51 * args.minutes
imitate(policy, critic, imitation_seconds, args.seed)
report("after imitation", bot, args.games)

has_time_left, rate_factor = countdown(ppo_seconds)
next_input = env.reset(seed=args.seed)
while has_time_left():
    with torch.no_grad():
        data = env.rollout(STEPS, actor, break_when_any_done=False, auto_reset=False, tensordict=next_input)
        next_input = env.maybe_reset(env.step_mdp(data[:, -1]))
        data = advantage(data).exclude("next").reshape(-1)
    optimizer.param_groups[0]["lr"] = 1.5e-3 * rate_factor()
    for rows in torch.randperm(len(data)).split(MINIBATCH):
        losses = objective(data[rows])
        optimizer.zero_grad()
        loss = losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
        loss.backward()
        torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 0.5)
        optimizer.step()
report("after PPO", bot, args.games)
