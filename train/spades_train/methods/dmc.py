"""Deep Monte Carlo, as in DouZero: a score is the value of its action, fitted to what the hand paid."""

from torch import Tensor, nn

from spades_train.config import Config
from spades_train.methods.base import Method, greedy
from spades_train.methods.batch import Batch


class DeepMonteCarlo(Method):
    """The method `dmc`. Its settings are the config's section of that name."""

    uses_critic = False
    stateless = True

    def __init__(self, policy: nn.Module, critic: nn.Module, config: Config) -> None:
        super().__init__(policy, critic, config)
        self.keep_share = config.dmc.keep_share

    def behaviour(self, scores: Tensor, action_mask: Tensor) -> Tensor:
        """Plays epsilon-greedily."""
        epsilon = self.config.dmc.epsilon
        legal = action_mask.float()
        return (1 - epsilon) * greedy(scores) + epsilon * legal / legal.sum(1, keepdim=True)

    def loss(self, batch: Batch) -> Tensor:
        """The mean squared error between the value of the action that was made and the hand's reward."""
        scores = self.policy(batch.observation)
        values = scores.gather(1, batch.action[:, None])[:, 0] / self.config.dmc.scale
        loss = ((values - batch.returns).square() * batch.weight).sum()
        self.log("loss/value", loss)
        return loss
