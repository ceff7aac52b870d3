"""Self-play PPO on BatchEnv, in CleanRL's manner: one network plays every seat, and the loop reads top to bottom."""

import numpy as np
import torch
from report import report, steps_wanted
from torch import nn
from torch.distributions import Categorical

import spades_env

GAMES, STEPS, MINIBATCH = 256, 56, 1024  # a hand at 0-0 is always 56 moves, so each rollout is whole hands
LAMBDA, CLIP, ENTROPY, RATE = 0.9, 0.2, 0.02, 2e-3

torch.manual_seed(0)
batch = spades_env.BatchEnv(GAMES, seed=0, episode="hand")
step = batch.reset()
inputs, actions = step.observation.shape[1], step.action_mask.shape[1]
network = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, actions + 1))
optimizer = torch.optim.Adam(network.parameters(), RATE)


def forward(observation, mask):
    outputs = network(observation)
    return Categorical(logits=outputs[:, 1:].masked_fill(mask == 0, -1e9), validate_args=False), outputs[:, 0]


@torch.no_grad()
def act(seen):
    return forward(torch.tensor(seen["observation"]), torch.tensor(seen["action_mask"]))[0].logits.argmax(1).numpy()


report("before", act)
updates = max(steps_wanted(4_000_000) // (GAMES * STEPS), 1)
for update in range(updates):
    rows = []
    for _ in range(STEPS):
        # torch.tensor copies, which matters: the batch reuses its arrays.
        observation, mask, seat = map(torch.tensor, (step.observation, step.action_mask, step.seat))
        with torch.no_grad():
            policy, value = forward(observation, mask)
            action = policy.sample()
        step = batch.step(action.numpy())
        paid, done = torch.tensor(step.rewards), torch.tensor(step.terminated)
        rows.append((observation, mask, action, policy.log_prob(action), value, seat, paid, done))
    observation, mask, action, old_log_prob, value, seat, paid, done = map(torch.stack, zip(*rows, strict=True))

    # A hand is paid on one seat's move. credit_turns gives every seat its share, and the step of its next turn.
    reward, next_step = map(torch.tensor, spades_env.credit_turns(seat.numpy(), paid.numpy(), done.numpy()))
    advantage, games = torch.zeros_like(value), np.arange(GAMES)
    for t in reversed(range(STEPS)):
        following = (value[next_step[t], games] + LAMBDA * advantage[next_step[t], games]) * (next_step[t] >= 0)
        advantage[t] = reward[t] + following - value[t]

    data = [part.flatten(0, 1) for part in (observation, mask, action, old_log_prob, advantage, advantage + value)]
    optimizer.param_groups[0]["lr"] = RATE * (1 - update / updates)
    for chosen in torch.randperm(GAMES * STEPS).split(MINIBATCH):
        observation, mask, action, old_log_prob, advantage, target = (part[chosen] for part in data)
        policy, value = forward(observation, mask)
        ratio = (policy.log_prob(action) - old_log_prob).exp()
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        gain = torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
        loss = (0.5 * (value - target) ** 2 - gain - ENTROPY * policy.entropy()).mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimizer.step()
report("after", act)
