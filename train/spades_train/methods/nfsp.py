"""Neural fictitious self-play (Heinrich and Silver, 2016).

There are two networks. The policy learns a best response to the other seats, by Q-learning. The *average* learns to
copy all the best responses so far, from a uniform sample of their moves that is kept in a reservoir. In each hand, a
seat plays one or the other. It is the average that approaches an equilibrium, and that becomes the bot.

An update's hands are so many that they serve as the replay buffer for Q-learning.
"""

import copy

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from spades_train.config import Config
from spades_train.methods import settings
from spades_train.methods.base import Method, greedy, masked
from spades_train.methods.batch import Batch, Decisions

VALUE_SCALE = 10.0
"""The policy's score for a reward of 1. At this size, the scores that imitation leaves are a fair start."""


class FictitiousSelfPlay(Method):
    """The method `nfsp`."""

    uses_critic = False
    observations: Tensor
    action_masks: Tensor
    actions: Tensor
    moves_offered: Tensor

    class Settings(settings.Settings):
        anticipation: float = Field(default=0.25, gt=0, le=1)
        """The share of seats that play the best response in a hand."""
        epsilon: float = Field(default=0.06, ge=0, le=1)
        """The share of those seats' moves that are made at random. They are not kept in the reservoir."""
        reservoir: int = Field(default=50_000, ge=2, le=10**8)
        """The most moves that each process's reservoir holds."""

    def __init__(self, policy: nn.Module, critic: nn.Module, config: Config) -> None:
        super().__init__(policy, critic, config)
        self.average = copy.deepcopy(policy)
        self.register_buffer("observations", torch.zeros(0, dtype=torch.float16))
        self.register_buffer("action_masks", torch.zeros(0, dtype=torch.bool))
        self.register_buffer("actions", torch.zeros(0, dtype=torch.int64))
        self.register_buffer("moves_offered", torch.tensor(0))
        self._players = config.resolved_rules().players

    def start(self) -> None:
        """The average begins as the policy that imitation left."""
        self.average.load_state_dict(self.policy.state_dict())

    def exported(self) -> nn.Module:
        """The average policy. Play it at a temperature of 1."""
        return self.average

    def _responds(self, rows: Decisions | Batch) -> Tensor:
        """Whether each row's seat plays the best response. The deals are random, so a fixed pattern is as good."""
        golden_ratio = (5**0.5 - 1) / 2  # Its multiples spread evenly between whole numbers.
        return ((rows.hand * self._players + rows.seat).double() * golden_ratio).frac() < self.settings.anticipation

    def _best_moves(self, observation: Tensor, action_mask: Tensor) -> Tensor:
        return greedy(masked(self.policy(observation), action_mask))

    def act(self, decisions: Decisions) -> Tensor:
        """An epsilon-greedy best response in some seats, and the average policy in the others."""
        legal = decisions.action_mask.float()
        at_random = legal / legal.sum(1, keepdim=True)
        response = self._best_moves(decisions.observation, decisions.action_mask).lerp(at_random, self.settings.epsilon)
        average = masked(self.average(decisions.observation), decisions.action_mask).softmax(1)
        return torch.where(self._responds(decisions)[:, None], response, average)

    def before_update(self, batch: Batch) -> None:
        """Offers the best response's moves to the reservoir, which keeps each move so far with the same chance."""
        responses = batch[self._responds(batch)]
        best_actions = self._best_moves(responses.observation, responses.action_mask).argmax(1)
        offered = responses.observation.half(), responses.action_mask, best_actions

        room = max(self.settings.reservoir - len(self.actions), 0)
        kept: tuple[Tensor, ...] = (self.observations, self.action_masks, self.actions)
        if room:
            kept = tuple(torch.cat([old, new[:room]]) for old, new in zip(kept, offered, strict=True))
            self.observations, self.action_masks, self.actions = kept

        # Once it is full, the nth move takes the place of a random one of the n so far, if that one is still kept.
        rows = torch.arange(len(responses), device=best_actions.device)[room:]
        places = (responses.random(len(rows)).double() * (self.moves_offered + 1 + rows)).long()
        is_kept = places < len(self.actions)
        last_rows = torch.full_like(self.actions, -1).scatter_reduce_(0, places[is_kept], rows[is_kept], "amax")
        is_replaced = last_rows >= 0  # Where two moves draw one place, the later has it.
        for old, new in zip(kept, offered, strict=True):
            old[is_replaced] = new[last_rows[is_replaced]]
        self.moves_offered += len(responses)

    def prepare(self, batch: Batch) -> Batch:
        """Adds the targets of Q-learning. They are fixed for the update, as a target network's would be."""
        next_values = masked(self.policy(batch.next_observation), batch.next_action_mask).amax(1) / VALUE_SCALE
        batch.target = torch.where(batch.done, batch.returns, next_values)
        return batch

    def loss(self, batch: Batch) -> Tensor:
        """The squared error of the best response's values, and the average's log loss on the reservoir."""
        values = self.policy(batch.observation).gather(1, batch.action[:, None])[:, 0] / VALUE_SCALE
        value_loss = ((values - batch.target).square() * batch.weight).sum()
        self.log("loss/value", value_loss)
        if len(self.actions) == 0:
            return value_loss

        drawn = torch.randint(len(self.actions), (len(batch),), device=values.device)
        scores = masked(self.average(self.observations[drawn].float()), self.action_masks[drawn])
        average_loss = functional.cross_entropy(scores, self.actions[drawn])
        self.log("loss/average", average_loss)
        return value_loss + average_loss
