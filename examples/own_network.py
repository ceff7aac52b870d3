"""Our trainer, on a network of your own. Afterwards: spades export runs/own-network --as-hard"""

from report import parser, report
from torch import nn

import spades_train


class Net(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(spec.inputs, 192),
            nn.ReLU(),
            nn.Linear(192, 192),
            nn.ReLU(),
            nn.Linear(192, spec.actions),
        )

    def forward(self, observation):
        return self.layers(observation)


if __name__ == "__main__":
    parser.add_argument("--out", default="runs/own-network")
    args = parser.parse_args()
    config = spades_train.Config(minutes=args.minutes, seed=args.seed)

    def watch(progress):
        if progress.updates == config.ppo.imitation_updates:
            report("after imitation", progress.bot(), args.games, ("hard-scripted",))

    run = spades_train.train(config, args.out, policy=Net, callback=watch)
    print(f"{run.hands:,} hands; the policy is {run.policy}")
    report("after self-play", run.bot(), args.games)
