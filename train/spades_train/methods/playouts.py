"""Learning from play-outs: the policy makes its best moves, and learns where another would have done better.

For some decisions, the hand is played again with an alternative move, on the same cards. The difference in reward is
the alternative's gain. The loss raises or lowers its score against that of the move made, by that gain.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from spades_train.config import Config
from spades_train.methods.base import Method, greedy
from spades_train.methods.batch import Batch

LEAST_LOG_ODDS = -80
"""Lower log-odds are raised to this, so that `exp` gives no subnormal floats, which are slow."""


def comparison_losses(log_odds: Tensor, gains: Tensor, temperature: float) -> Tensor:
    """The log loss of telling which of two moves did better, weighted by how much better.

    It is least where the alternative's log-odds have the sign of its mean gain.
    """
    return gains.abs() * functional.softplus(-gains.sign() * log_odds / temperature)


class PlayoutMethod(Method):
    """The method `playouts`, which improves a policy that already plays well. Its settings are in `playouts`.

    Args:
        policy: The policy's module.
        critic: The critic's module, which judges the play-outs that stop at `playouts.horizon`.
        config: The stage's settings.
    """

    stateless = True

    def __init__(self, policy: nn.Module, critic: nn.Module, config: Config) -> None:
        super().__init__(policy, critic, config)
        self.keep_share = config.playouts.keep_share

    def behaviour(self, scores: Tensor, action_mask: Tensor) -> Tensor:
        """Always makes the best move."""
        return greedy(scores)

    def prepare(self, batch: Batch) -> Batch:
        """Plays out some alternatives to the moves that were made.

        Args:
            batch: The decisions of a minibatch.

        Returns:
            A row for each alternative that changed the reward, with the new columns `alternative` and `gain`.
        """
        settings = self.config.playouts
        rows, alternatives = self._draw_alternatives(batch)
        self.log("play/rivals", len(rows) / batch.hand.unique().numel())

        tried = batch[rows]
        tried.alternative = alternatives
        tried.gain = tried.play_out(alternatives, settings.horizon, settings.last_tricks)
        if settings.manners:
            added_discourtesy = tried.resented(alternatives) - tried.resented(tried.action)
            tried.gain -= settings.manners * added_discourtesy
        tried.weight = torch.ones_like(tried.gain) / max(len(rows), 1)
        return tried[tried.gain != 0]

    def _draw_alternatives(self, batch: Batch) -> tuple[Tensor, ...]:
        """The rows and the actions to play out. Near ties are tried most, and so are late cards, which are quick."""
        settings = self.config.playouts
        scores = self.policy(batch.observation)
        made_action = batch.action[:, None]
        is_alternative = batch.action_mask.scatter(1, made_action, False)

        card_tie_chance = settings.cards * batch.tricks_left.max() / batch.tricks_left
        tie_chance = torch.where(batch.is_bid, settings.bids, card_tie_chance)
        log_odds = (scores - scores.gather(1, made_action)).clamp(LEAST_LOG_ODDS, 0)
        nearness = (log_odds / settings.reach).exp()
        stray_share = settings.stray / is_alternative.sum(1, keepdim=True)
        chances = tie_chance[:, None] * (nearness + stray_share)

        is_drawn = batch.random(*is_alternative.shape) < chances
        return (is_alternative & is_drawn).nonzero(as_tuple=True)

    def priority(self, batch: Batch) -> Tensor:
        """Favours the alternatives that changed the reward most."""
        return batch.gain.abs()

    def loss(self, batch: Batch) -> Tensor:
        """The weighted mean of the log losses of telling whether each alternative did better."""
        compared_actions = torch.stack([batch.alternative, batch.action], 1)
        scores = self.policy(batch.observation).gather(1, compared_actions)
        log_odds = scores[:, 0] - scores[:, 1]
        losses = comparison_losses(log_odds, batch.gain, self.config.playouts.temperature)
        loss = (losses * batch.weight).sum()
        self.log("loss/rivals", loss / (batch.gain.abs() * batch.weight).sum())
        return loss
