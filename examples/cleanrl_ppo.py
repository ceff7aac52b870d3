"""Self-play PPO on BatchEnv, in CleanRL's manner: one network plays every seat, and the loop reads top to bottom."""

import numpy as np
import torch
from report import parser, report
from torch import nn
from warm_start import countdown, imitate, mid_game

import spades_agents
import spades_env

GAMES, STEPS, MINIBATCH = 512, 56, 2048
LAMBDA, CLIP, ENTROPY, RATE = 0.95, 0.2, 0.06, 1.5e-3
args = parser.parse_args()
torch.manual_seed(args.seed)
np.random.seed(args.seed)


def network(inputs, width, outputs):
    return nn.Sequential(
        nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs)
    )


def log_probs(observation, mask):
    return policy(observation).masked_fill(mask == 0, -1e9).log_softmax(1)


@torch.no_grad()
def muon_step(matrix, momentum, size):
    """Moves a hidden layer along its momentum with the singular values evened out, which learns faster than Adam."""
    direction = momentum.lerp_(matrix.grad, 0.1) / momentum.norm().clamp(min=1e-12)
    for _ in range(4):
        gram = direction @ direction.T
        direction = 3.4445 * direction + (2.0315 * gram @ gram - 4.775 * gram) @ direction
    matrix -= size * max(matrix.shape) ** 0.5 * direction
    matrix.grad = None  # so that Adam leaves it alone


batch = spades_env.BatchEnv(GAMES, seed=args.seed, episode="hand", reward="win-chance", view="canonical", dtype="uint8")
step = batch.reset(**mid_game(GAMES, args.seed, spread=40))  # In a one-sided game, the entropy bonus would rule.
features, states = step.observation.shape[1], batch.mover_state().shape[1]
# The critic sees every hand. Its input starts with the policy's, and it gives the value for the mover's team.
policy, critic = network(features, 192, step.action_mask.shape[1]), network(states, 96, 1)
critic[0].weight.data[:, features:] = 0  # Imitation does not show it those hands.
optimizer = torch.optim.Adam([*policy.parameters(), *critic.parameters()], fused=True)
momenta = {layer.weight: torch.zeros_like(layer.weight) for layer in (policy[0], policy[2], critic[0], critic[2])}
bot = spades_agents.policy_bot(lambda observation, _mask: policy(torch.from_numpy(observation)))

imitate(policy, nn.Sequential(nn.ConstantPad1d((0, states - features), 0), critic), 9 * args.minutes, args.seed)
report("after imitation", bot, args.games)

going, rate = countdown(51 * args.minutes)
state = torch.empty(STEPS, GAMES, states, dtype=torch.uint8)  # Bytes are exactly 64 times the features.
mask = torch.empty(STEPS, GAMES, step.action_mask.shape[1], dtype=torch.int8)
action, seat = torch.empty(2, STEPS, GAMES, dtype=torch.int64)
old_log_prob, value, done = torch.empty(3, STEPS, GAMES)
rewards = torch.empty(STEPS, GAMES, 4)
while going():
    with torch.no_grad():
        for t in range(STEPS):  # These assignments copy, which matters: the batch reuses its arrays.
            state[t], mask[t], seat[t] = map(torch.from_numpy, (batch.mover_state(), step.action_mask, step.seat))
            seen = state[t] / 64
            scores, value[t] = log_probs(seen[:, :features], mask[t]), critic(seen)[:, 0]
            totals = scores.exp().cumsum(1)
            action[t] = torch.searchsorted(totals, (1 - torch.rand(GAMES, 1)) * totals[:, -1:])[:, 0]
            old_log_prob[t] = scores.gather(1, action[t, :, None])[:, 0]
            step = batch.step(action[t].numpy())
            rewards[t], done[t] = torch.from_numpy(step.rewards), torch.from_numpy(step.terminated)

    # With a value for every seat, an advantage chains through the moves of all four.
    values = value[..., None] * torch.where((seat[..., None] - torch.arange(4)) % 2 == 0, 1, -1)
    advantage = torch.from_numpy(spades_env.turn_advantages(seat, rewards, done, values, gae_lambda=LAMBDA))
    target, advantage = advantage + value, advantage / advantage.std()

    # Most moves are forced, or change little. Learning from the others alone is several times quicker.
    size = (advantage.abs() * (1 - old_log_prob.exp())).flatten()
    chance = (size / size.mean() * 0.3 + 0.02).clamp(max=1)
    kept = np.flatnonzero(torch.rand(len(chance)) < chance)
    optimizer.param_groups[0]["lr"] = RATE * rate()
    for rows in torch.from_numpy(np.random.permutation(kept)).split(MINIBATCH):
        seen, legal, taken, old, gain, wanted = (
            part.flatten(0, 1)[rows] for part in (state, mask, action, old_log_prob, advantage, target)
        )
        seen = seen / 64
        scores = log_probs(seen[:, :features], legal)
        ratio = (scores.gather(1, taken[:, None])[:, 0] - old).exp()
        objective = torch.minimum(ratio * gain, ratio.clamp(1 - CLIP, 1 + CLIP) * gain)
        objective -= ENTROPY * (scores.exp() * scores).sum(1) + (critic(seen)[:, 0] - wanted) ** 2
        optimizer.zero_grad()
        (-objective / chance[rows]).sum().div(MINIBATCH).backward()
        for matrix, momentum in momenta.items():
            muon_step(matrix, momentum, 0.6 * optimizer.param_groups[0]["lr"])
        optimizer.step()
report("after PPO", bot, args.games)
