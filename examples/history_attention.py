"""A small attention network on the history view, in our trainer."""

import torch
from report import parser, report
from torch import nn

import spades_env
import spades_train


class Attentive(nn.Module):
    """The present position makes a few queries, which attend to the moves of the hand so far. An MLP reads both."""

    def __init__(self, spec, width=192, keys=16, heads=4):
        super().__init__()
        parts = spades_env.get_view(spec.view, spec.rules).parts
        self.features = parts["features"]
        self.moves = parts["moves"]
        self.read = nn.Linear(self.features.shape[0], width)
        self.read_move = nn.Linear(self.moves.shape[1], keys)
        self.places = nn.Embedding(self.moves.shape[0], keys)
        self.ask = nn.Linear(width, heads * keys)
        self.think = nn.Linear(width + heads * keys, width)
        self.score = nn.Linear(width, spec.actions)

    def forward(self, observation):
        position = self.read(observation[:, self.features.slice]).relu()
        moves = observation[:, self.moves.slice].unflatten(1, self.moves.shape)
        tokens = self.read_move(moves).relu() + 0.1 * self.places.weight
        queries = self.ask(position).unflatten(1, (-1, tokens.shape[2]))
        attention = (queries @ tokens.mT / tokens.shape[2] ** 0.5).softmax(2)
        history = (attention @ tokens).flatten(1)
        combined = self.think(torch.cat([position, history], 1)).relu()
        return self.score(position + combined)


if __name__ == "__main__":
    parser.add_argument("--out", default="runs/history")
    args = parser.parse_args()
    config = spades_train.Config(minutes=args.minutes, seed=args.seed, network={"view": "history"})
    run = spades_train.train(config, args.out, policy=Attentive)
    print(f"{run.hands:,} hands; the policy is {run.policy}")
    report("after self-play", run.bot(), args.games)
