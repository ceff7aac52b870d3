"""Deep Monte Carlo, as in DouZero: a score is the value of its action, fitted to what the hand paid."""

import torch
from torch import Tensor, nn

from spades_train.config import Config
from spades_train.methods.base import Method
from spades_train.methods.batch import Batch


class DeepMonteCarlo(Method):
    uses_critic = False

    def __init__(self, policy: nn.Module, critic: nn.Module, config: Config) -> None:
        super().__init__(policy, critic, config)
        self.keep_share = config.dmc.keep_share

    def behaviour(self, scores: Tensor, action_mask: Tensor) -> Tensor:
        epsilon, legal = self.config.dmc.epsilon, action_mask.float()
        best = torch.zeros_like(legal).scatter_(1, scores.argmax(1, keepdim=True), 1)
        return (1 - epsilon) * best + epsilon * legal / legal.sum(1, keepdim=True)

    def loss(self, batch: Batch) -> Tensor:
        values = self.policy(batch.observation).gather(1, batch.action[:, None])[:, 0] / self.config.dmc.scale
        loss = ((values - batch.returns).square() * batch.weight).sum()
        self.log("loss/value", loss)
        return loss
