"""Deep Q-learning with a replay buffer and a target network, as a method of the trainer.

python examples/dqn.py --out runs/dqn

From this folder, the command line trains it too: spades train --set method=dqn:DQN --set settings.epsilon=0.1
"""

import copy

import torch
from report import parser, report

import spades_train

ILLEGAL = -1e9
COLUMNS = ("observation", "action", "returns", "done", "next_observation", "next_action_mask")


class ReplayBuffer(torch.nn.Module):
    """The newest `capacity` transitions. They are in buffers, so checkpoints hold them and each process has its own."""

    def __init__(self, capacity):
        super().__init__()
        self.capacity = capacity
        for name in COLUMNS:
            self.register_buffer(name, torch.zeros(0, dtype=torch.bool))  # It takes the type of what is added.

    def add(self, batch):
        for name in COLUMNS:
            column = getattr(batch, name)
            if column.dim() == 2 and column.is_floating_point():
                column = column.half()  # This halves the memory, and holds the canonical features exactly.
            setattr(self, name, torch.cat([getattr(self, name), column])[-self.capacity :])

    def sample(self, count):
        rows = torch.randint(len(self.action), (count,), device=self.action.device)
        return [getattr(self, name)[rows] for name in COLUMNS]


class DQN(spades_train.Method):
    uses_critic = False

    class Settings(spades_train.Settings):
        epsilon: float = 0.05  # the share of moves that are made at random
        capacity: int = 60_000  # of the replay buffer, in transitions
        target_rate: float = 0.5  # the share of the way to the policy that the target network moves in each update
        scale: float = 10.0  # the policy's score for a reward of 1

    def __init__(self, policy, critic, config):
        super().__init__(policy, critic, config)
        self.target = copy.deepcopy(policy).requires_grad_(False)
        self.replay = ReplayBuffer(self.settings.capacity)

    def start(self):
        self.target.load_state_dict(self.policy.state_dict())

    def behaviour(self, scores, action_mask):
        best = torch.nn.functional.one_hot(scores.argmax(1), scores.shape[1])
        at_random = action_mask / action_mask.sum(1, keepdim=True)
        return (1 - self.settings.epsilon) * best + self.settings.epsilon * at_random

    def before_update(self, batch):
        self.replay.add(batch)

    def loss(self, batch):
        """The fresh batch only says how many transitions to replay."""
        observation, action, reward, done, next_observation, next_mask = self.replay.sample(len(batch))
        with torch.no_grad():
            next_scores = self.target(next_observation.float()).masked_fill(~next_mask, ILLEGAL)
            targets = torch.where(done, reward, next_scores.amax(1) / self.settings.scale)
        values = self.policy(observation.float()).gather(1, action[:, None])[:, 0] / self.settings.scale
        return (values - targets).square().mean()

    def after_update(self):
        for target_weights, weights in zip(self.target.parameters(), self.policy.parameters(), strict=True):
            target_weights.lerp_(weights, self.settings.target_rate)


if __name__ == "__main__":
    parser.add_argument("--out", default="runs/dqn")
    args = parser.parse_args()
    config = spades_train.Config(minutes=args.minutes, seed=args.seed, ppo={"solved_tricks": 0})
    run = spades_train.train(config, args.out, method=DQN)
    report("after self-play", run.bot(), args.games)
