"""Learning from play-outs: the policy makes its best moves, and learns where another would have done better."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from spades_train.config import Config
from spades_train.methods.base import Method
from spades_train.methods.batch import Batch


def comparison_losses(log_odds: Tensor, gains: Tensor, temperature: float) -> Tensor:
    """The log loss of telling which of two moves did better, weighted by how much better.

    It is least where the alternative's log-odds have the sign of its mean gain.
    """
    return gains.abs() * functional.softplus(-gains.sign() * log_odds / temperature)


class PlayoutMethod(Method):
    def __init__(self, policy: nn.Module, critic: nn.Module, config: Config) -> None:
        super().__init__(policy, critic, config)
        self.keep_share = config.playouts.keep_share

    def behaviour(self, scores: Tensor, action_mask: Tensor) -> Tensor:
        return torch.zeros_like(scores).scatter_(1, scores.argmax(1, keepdim=True), 1)

    def prepare(self, batch: Batch) -> Batch:
        """A row for each alternative that is played out. Near ties are tried most, and late cards, which are quick."""
        settings, scores, made = self.config.playouts, self.policy(batch.observation), batch.action[:, None]
        others = batch.action_mask.scatter(1, made, False)
        most = torch.where(batch.is_bid, settings.bids, settings.cards * batch.tricks_left.max() / batch.tricks_left)
        near = ((scores - scores.gather(1, made)).clamp(-80, 0) / settings.reach).exp()
        chances = most[:, None] * (near + settings.stray / others.sum(1, keepdim=True))
        rows, actions = (others & (batch.random(*others.shape) < chances)).nonzero(as_tuple=True)
        self.log("play/rivals", len(rows) / batch.hand.unique().numel())
        tried = batch[rows]
        tried.alternative, tried.gain = actions, tried.play_out(actions, settings.horizon, settings.last_tricks)
        if settings.manners:
            tried.gain -= settings.manners * (tried.resented(actions) - tried.resented(tried.action))
        tried.weight = torch.ones_like(tried.gain) / max(len(rows), 1)
        return tried[tried.gain != 0]

    def priority(self, batch: Batch) -> Tensor:
        return batch.gain.abs()

    def loss(self, batch: Batch) -> Tensor:
        scores = self.policy(batch.observation).gather(1, torch.stack([batch.alternative, batch.action], 1))
        losses = comparison_losses(scores[:, 0] - scores[:, 1], batch.gain, self.config.playouts.temperature)
        loss = (losses * batch.weight).sum()
        self.log("loss/rivals", loss / (batch.gain.abs() * batch.weight).sum())
        return loss
