"""The base of every method."""

from collections import defaultdict
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from spades_env.errors import SpadesError, brief, instance
from spades_train.config import Config
from spades_train.methods.batch import Batch, Decisions
from spades_train.methods.settings import Settings as NoSettings
from spades_train.networks.checks import Spec
from spades_train.networks.model import training_view

MASKED_SCORE = -1e9
"""The score of a move that is outside the mask."""


class Method(nn.Module):
    """How self-play chooses its moves, and what the policy learns from them. Only `loss` must be defined.

    The trainer plays the hands, seats the league, fits the critic, subsamples the decisions, averages the gradients,
    saves checkpoints and evaluates. It makes one object of the method in each process.

    `start` runs once, when imitation is over. Each update then calls `act` all through the rollout, `before_update`,
    `prepare` and `priority` for each minibatch, `loss` for each gradient step, and `after_update`. None of them runs
    in an update that imitates a teacher. Only `loss` runs in train mode and with gradients on.

    Keep in parameters, buffers, tensors and numbers whatever a resumed run must have back, since only those are saved.
    Parameters that require gradients are trained. Torch's random numbers repeat from the run's seed, and differ
    between processes.

    Args:
        policy: The module from (rows, features) to (rows, actions) scores.
        critic: The module from `batch.critic_input` to each team's value. The trainer fits it.
        config: The stage's settings.

    Attributes:
        settings: The method's own settings, as an object of its class `Settings`.
        progress: The share of the budget that is spent. It is set before each update.
        keep_share: The share of each prepared batch's rows that reach `loss`. It starts as `ppo.keep_share`.
    """

    Settings: ClassVar[Any] = NoSettings
    """Declares the method's own settings, as a subclass of `spades_train.Settings`."""
    uses_critic = True
    """False spares the critic's time, and leaves batches with no `advantage`."""
    shared_state: tuple[str, ...] = ()
    """The names of the buffers, or of the modules, whose floats are averaged over the processes after each update.

    All the other buffers and frozen parameters of a method are each process's own.
    """
    stateless = False
    """True lets the threads of a CPU call `behaviour`, `prepare`, `priority` and `loss` at once, which is quicker.

    It promises that those change nothing, draw only from `batch.random`, and that `behaviour` and `loss` treat each
    row by itself, since they are then given parts of the rows. A subclass does not inherit the promise.
    """

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        cls.stateless = vars(cls).get("stateless", False)

    def __init__(self, policy: nn.Module, critic: nn.Module, config: Config) -> None:
        super().__init__()
        self.policy = policy
        self.critic = critic
        self.config = config
        self.settings = self.Settings.of(config.settings)
        self.progress = 0.0
        self.keep_share = config.ppo.keep_share
        self.logged: dict[str, list[float | Tensor]] = defaultdict(list)

    @cached_property
    def spec(self) -> Spec:
        """The numbers of features and of actions, and the rest that a network like the policy is made from."""
        return Spec.of(training_view(self.config))

    def start(self) -> None:
        """Runs once in a stage, when imitation is over, and not again on a resume.

        It may add modules and parameters. In that case the trainer does run it on a resume, to make them again, and
        then loads their saved values over whatever it did.
        """

    def act(self, decisions: Decisions) -> Tensor:
        """Gives the chance of each move in self-play. By default that is `behaviour` of the policy's scores.

        It runs many times in a rollout, for all the games in which the learner has a choice, and again inside
        `batch.play_out`.

        Args:
            decisions: The positions in which a move is wanted.

        Returns:
            (rows, actions) chances, which add up to 1 over each row's legal moves.
        """
        scores = self.policy(decisions.observation)
        return self.behaviour(masked(scores, decisions.action_mask), decisions.action_mask)

    def behaviour(self, scores: Tensor, action_mask: Tensor) -> Tensor:
        """Turns the policy's scores into chances, for the default `act`. By default it takes their softmax.

        Args:
            scores: The policy's (rows, actions) scores. Those of illegal moves are already very low.
            action_mask: (rows, actions) booleans, which are true for the legal moves.

        Returns:
            (rows, actions) chances, which add up to 1 over each row's legal moves.
        """
        return scores.softmax(1)

    def before_update(self, batch: Batch) -> None:
        """Runs once in each update, after the rollout and before anything is learned from it.

        Args:
            batch: Every decision that was just made, except for practice bids. Each hand's rows are together. A column
                that is set on it reaches the batches of the later hooks.
        """

    def prepare(self, batch: Batch) -> Batch:
        """Gives the batch to learn from, which may have other rows or more columns. By default it is the same.

        It runs once for each minibatch, before the update's first optimizer step, so the weights are still those that
        played.

        Args:
            batch: All the decisions in the minibatch's hands, except for practice bids.

        Returns:
            The batch, one that was picked from it by `batch[rows]`, or a copy that was kept from an earlier update.
        """
        return batch

    def priority(self, batch: Batch) -> Tensor:
        """Says about how much each row adds to the gradient. By default all rows are alike.

        The trainer keeps `keep_share` of the rows, favouring those of high priority, and reweights them so that the
        gradient is unbiased. It runs straight after each call of `prepare`.

        Args:
            batch: What `prepare` returned, which may have no rows.

        Returns:
            A number for each row, 0 or more.
        """
        return torch.ones_like(batch.weight)

    def loss(self, batch: Batch) -> Tensor:
        """Gives the loss to minimise. The trainer adds the critic's loss itself.

        It runs once for each minibatch in each of the `ppo.epochs`, unless `prepare` left fewer than two rows.

        Args:
            batch: The rows that subsampling kept. Some may be padding, with a weight of 0, so take a mean as
                `(values * batch.weight).sum()`.

        Returns:
            One scalar that depends on the policy.
        """
        raise SpadesError("it defines no loss")

    def after_update(self) -> None:
        """Runs once in each update, after its last optimizer step."""

    def exported(self) -> nn.Module:
        """Gives the module that becomes the bot. By default it is the policy, as it always is until `start` has run.

        Returns:
            A module from (rows, features) to (rows, actions) scores. A copy of a built-in policy is stored as that
            would be, and any other module as ONNX.
        """
        return self.policy

    def log(self, tag: str, value: Any) -> None:
        """Records a figure, from any hook. Its mean over the update goes to the run's logs and `progress.metrics`.

        Args:
            tag: The figure's name, such as `loss/mine`.
            value: A number, or a tensor that holds one. A tensor is read only when the update is over.
        """
        values = self.logged[instance("tag", tag, str)]
        if not isinstance(value, Tensor):
            values.append(float(value))
        elif value.numel() == 1:
            values.append(value.detach().reshape(()).to(torch.float32, copy=True))
        else:
            raise SpadesError(f"log takes one number, and {brief(tag)} has the shape {tuple(value.shape)}")


def masked(scores: Tensor, action_mask: Tensor) -> Tensor:
    """The scores, with MASKED_SCORE for each illegal move."""
    return torch.where(action_mask, scores, MASKED_SCORE)


def greedy(scores: Tensor) -> Tensor:
    """The chances of a player that always makes the move with the highest score."""
    return torch.zeros_like(scores).scatter_(1, scores.argmax(1, keepdim=True), 1)
