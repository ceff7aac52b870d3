"""Self-play PPO on BatchEnv, in CleanRL's manner: one network plays every seat, and the loop reads top to bottom."""

import numpy as np
import torch
from report import parser, report
from torch import nn
from warm_start import countdown, imitate, mid_game

import spades_agents
import spades_env

GAMES = 512
SEATS = 4
STEPS = 56  # Of every game, for each update.
MINIBATCH = 2048
GAE_LAMBDA = 0.95
CLIP = 0.2
ENTROPY_COEF = 0.06
LEARNING_RATE = 1.5e-3
BYTES_PER_UNIT = 64  # With dtype="uint8", each byte is exactly 64 times its feature.

args = parser.parse_args()
torch.manual_seed(args.seed)
np.random.seed(args.seed)


def network(inputs, width, outputs):
    return nn.Sequential(
        nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs)
    )


def masked_log_probs(observation, mask):
    return policy(observation).masked_fill(mask == 0, -1e9).log_softmax(1)


def sample(log_probs):
    """Draws one action for each row, by inverting the cumulative distribution."""
    cumulative = log_probs.exp().cumsum(1)
    thresholds = (1 - torch.rand(len(log_probs), 1)) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, thresholds)[:, 0]


@torch.no_grad()
def muon_step(matrix, momentum, step_size):
    """Moves a hidden layer along its momentum with the singular values evened out, which learns faster than Adam."""
    momentum.lerp_(matrix.grad, 0.1)
    direction = momentum / momentum.norm().clamp(min=1e-12)
    for _ in range(4):  # The Newton-Schulz iteration, with Muon's published coefficients.
        gram = direction @ direction.T
        direction = 3.4445 * direction + (2.0315 * gram @ gram - 4.775 * gram) @ direction
    matrix -= step_size * max(matrix.shape) ** 0.5 * direction
    matrix.grad = None  # Adam skips a parameter that has no gradient.


batch = spades_env.BatchEnv(GAMES, seed=args.seed, episode="hand", reward="win-chance", view="canonical", dtype="uint8")
# The scores start close. A one-sided game pays almost no reward, and the entropy bonus would dominate there.
step = batch.reset(**mid_game(GAMES, args.seed, spread=40))
observation_size = step.observation.shape[1]
action_count = step.action_mask.shape[1]
state_size = batch.mover_state().shape[1]

# A state is the observation of the seat to act, followed by the other seats' cards. The policy reads only the
# observation. The critic reads the whole state, and gives the value for the team of the seat to act.
policy = network(observation_size, 192, action_count)
critic = network(state_size, 96, 1)
critic[0].weight.data[:, observation_size:] = 0  # Imitation does not show it the other seats' cards.
optimizer = torch.optim.Adam([*policy.parameters(), *critic.parameters()], fused=True)
hidden_layers = policy[0], policy[2], critic[0], critic[2]
momenta = {layer.weight: torch.zeros_like(layer.weight) for layer in hidden_layers}
bot = spades_agents.policy_bot(lambda observation, _mask: policy(torch.from_numpy(observation)))

imitation_seconds = 9 * args.minutes  # 15% of the time.
ppo_seconds = 51 * args.minutes
critic_of_observations = nn.Sequential(nn.ConstantPad1d((0, state_size - observation_size), 0), critic)
imitate(policy, critic_of_observations, imitation_seconds, args.seed)
report("after imitation", bot, args.games)

states = torch.empty(STEPS, GAMES, state_size, dtype=torch.uint8)
masks = torch.empty(STEPS, GAMES, action_count, dtype=torch.int8)
seats = torch.empty(STEPS, GAMES, dtype=torch.int64)
actions = torch.empty(STEPS, GAMES, dtype=torch.int64)
old_log_probs = torch.empty(STEPS, GAMES)
values = torch.empty(STEPS, GAMES)
dones = torch.empty(STEPS, GAMES)
rewards = torch.empty(STEPS, GAMES, SEATS)

has_time_left, rate_factor = countdown(ppo_seconds)
while has_time_left():
    # Play. These assignments copy, which matters because the batch reuses its arrays.
    with torch.no_grad():
        for t in range(STEPS):
            states[t] = torch.from_numpy(batch.mover_state())
            masks[t] = torch.from_numpy(step.action_mask)
            seats[t] = torch.from_numpy(step.seat)
            state = states[t] / BYTES_PER_UNIT
            log_probs = masked_log_probs(state[:, :observation_size], masks[t])
            values[t] = critic(state)[:, 0]
            actions[t] = sample(log_probs)
            old_log_probs[t] = log_probs.gather(1, actions[t, :, None])[:, 0]
            step = batch.step(actions[t].numpy())
            rewards[t] = torch.from_numpy(step.rewards)
            dones[t] = torch.from_numpy(step.terminated)

    # The game is zero-sum, so one value serves every seat. An advantage can then chain through all four seats' moves.
    in_movers_team = (seats[..., None] - torch.arange(SEATS)) % 2 == 0
    seat_values = values[..., None] * torch.where(in_movers_team, 1, -1)
    advantages = torch.from_numpy(spades_env.turn_advantages(seats, rewards, dones, seat_values, gae_lambda=GAE_LAMBDA))
    returns = advantages + values
    advantages = advantages / advantages.std()

    # Most moves are forced, or change little. Keeping mostly the others is several times quicker, and dividing each
    # loss by its chance of being kept leaves the gradient unbiased (importance sampling).
    priorities = (advantages.abs() * (1 - old_log_probs.exp())).flatten()
    keep_chances = (priorities / priorities.mean() * 0.3 + 0.02).clamp(max=1)
    kept_rows = np.flatnonzero(torch.rand(len(keep_chances)) < keep_chances)

    # Learn, in one pass over the rows that were kept.
    learning_rate = LEARNING_RATE * rate_factor()
    optimizer.param_groups[0]["lr"] = learning_rate
    for rows in torch.from_numpy(np.random.permutation(kept_rows)).split(MINIBATCH):
        state = states.flatten(0, 1)[rows] / BYTES_PER_UNIT
        action = actions.flatten()[rows]
        advantage = advantages.flatten()[rows]

        log_probs = masked_log_probs(state[:, :observation_size], masks.flatten(0, 1)[rows])
        log_prob = log_probs.gather(1, action[:, None])[:, 0]
        ratio = (log_prob - old_log_probs.flatten()[rows]).exp()
        policy_loss = -torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
        entropy = -(log_probs.exp() * log_probs).sum(1)
        value_loss = (critic(state)[:, 0] - returns.flatten()[rows]) ** 2
        losses = policy_loss + (value_loss - ENTROPY_COEF * entropy)

        optimizer.zero_grad()
        loss = (losses / keep_chances[rows]).sum() / MINIBATCH
        loss.backward()
        for matrix, momentum in momenta.items():
            muon_step(matrix, momentum, 0.6 * learning_rate)
        optimizer.step()
report("after PPO", bot, args.games)
