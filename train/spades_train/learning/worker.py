"""One thread's share of an update: it plays its games, builds their minibatches and takes the gradients."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from spades_agents.base import Bot
from spades_agents.policy.beliefs import CLUES
from spades_agents.policy.clues import find_clues
from spades_env.views.view import Encoded
from spades_train.learning.beliefs import reader_loss, summary_loss
from spades_train.learning.checked_hooks import checked_behaviour, checked_loss
from spades_train.learning.minibatches import Minibatch, MinibatchBuilder
from spades_train.methods.base import MASKED_SCORE, Method
from spades_train.methods.batch import Batch, Source
from spades_train.methods.ppo import Imitation
from spades_train.networks.model import Model
from spades_train.networks.runners import CriticRunner, Runner, team_values
from spades_train.rollout.collect import Collector, Seating, copying
from spades_train.rollout.decisions import Practice
from spades_train.rollout.replay import Replays
from spades_train.rollout.rewards import RewardOfGames
from spades_train.rollout.rows import Rows
from spades_train.rollout.solving import solve_last_tricks

Gradients = dict[str, Tensor]


class Worker:
    """One thread's share of an update.

    Its methods are the steps of an update, in order. Arrays that it is given cover all of the process's games.

    Args:
        model: The run's networks.
        method: This thread's copy of the run's method.
        games: Which of the process's games are this worker's.
        reward: The run's reward, for play-outs.
        bfloat16: Whether the networks multiply in bfloat16.
    """

    def __init__(self, model: Model, method: Method, games: slice, reward: RewardOfGames, bfloat16: bool) -> None:
        self._model = model
        self._games = games
        self._reward = reward
        self._config = method.config
        self._method_of_run = method
        self._imitation = Imitation(method.policy, method.critic, method.config)
        self.method = method
        """The method of this update, which is imitation while there is a teacher."""

        self._device = next(model.parameters()).device
        self._autocast = partial(torch.autocast, self._device.type, torch.bfloat16, bfloat16)
        self._policy = Runner(method.policy, model.shown, self._device, bfloat16)
        self._critic = CriticRunner(method.critic, model.shown_to_critic, self._device, bfloat16, model.rules.teams)
        self._belief = Runner(model.belief, None, self._device, bfloat16)

        practice = Practice(nil=self._config.ppo.nil_practice, wild=self._config.ppo.wild_bids)
        self.collector = Collector(model.view, games.stop - games.start, practice)

    def begin_update(self, progress: float, imitates: bool) -> None:
        """Chooses the method of this update, and tells it the share of the budget that is spent."""
        self.method = self._imitation if imitates else self._method_of_run
        self.method.progress = progress

    def play(self, seating: Seating, bots: Sequence[Bot], teacher: Bot | None) -> None:
        """Plays its hands out. The learner's seats follow the method's `behaviour`, or else copy the `teacher`."""
        choose = self._behaviour if teacher is None else copying(teacher, self._model.view)
        self.method.eval()
        with torch.no_grad(), self._autocast():
            self.collector.play(seating.part(self._games), bots, choose)

    def follow(self, seating: Seating, moves: np.ndarray) -> None:
        """Plays its hands out by each game's recorded moves."""
        self.method.eval()
        self.collector.follow(seating.part(self._games), moves[self._games])

    def _behaviour(self, _seating: Seating, _rows: np.ndarray, seen: Encoded) -> np.ndarray:
        """The `Chooser` of self-play."""
        mask = torch.from_numpy(seen.action_mask.astype(bool)).to(self._device)
        scores = self._policy.outputs(Rows(seen.observation, self._model.view.size))
        chances = checked_behaviour(self.method, torch.where(mask, scores, MASKED_SCORE), mask)
        return chances.float().contiguous().numpy(force=True)

    def solve(self, solvable: np.ndarray) -> None:
        """Values the cards of the last tricks just played, in the games that are `solvable`."""
        if tricks := self._config.ppo.solved_tricks:
            solve_last_tricks(self.collector, tricks, self._config.reward.win_share, solvable[self._games])

    def games_with_practice_bids(self) -> np.ndarray:
        """The games in which a bid was forced, by their numbers in the process."""
        decisions = self.collector.played_decisions
        return np.asarray(self._games.start + decisions["game"][decisions["practice"]])

    def minibatches(
        self, count: int, rewards: np.ndarray, random: np.random.Generator, policy_learns: bool
    ) -> list[Minibatch]:
        """Its part of each of `count` minibatches. Unless the policy learns, they hold only the critic's batches."""
        self._replays = Replays(
            collector=self.collector,
            choose=self._behaviour,
            critic=self._critic.values,
            reward=self._reward,
            rewards=rewards[self._games],
            solved_tricks=self._config.ppo.solved_tricks or 0,
            random=random,
        )
        source = Source(self.collector, self._replays, self._policy.inputs, self._critic.inputs, self._device)
        builder = MinibatchBuilder(source, self.method, self._critic, self._method_of_run.uses_critic)
        with torch.no_grad(), self._autocast():
            return builder.build(count, policy_learns)

    def gradients(self, minibatch: Minibatch, parameters: Mapping[str, Tensor]) -> Gradients:
        """The gradients of the method's loss and the critic's."""
        self.method.train()
        losses = []
        # Threads share torch's cache of cast weights, so gradients would be rounded by which got there first.
        with self._autocast(cache_enabled=False):
            # A batch keeps the inputs that it has unpacked. `[:]` is a copy, so they are freed after this step.
            if minibatch.for_method is not None:
                losses.append(checked_loss(self.method, minibatch.for_method[:]))
            if minibatch.for_critic is not None:
                losses.append(self._value_loss(minibatch.for_critic[:]))
        return _gradients(losses, parameters)

    def _value_loss(self, batch: Batch) -> Tensor:
        values = team_values(self.method.critic(batch.critic_input), self._model.rules.teams)
        squared_errors = (values - batch.target).square().mean(1)
        return (squared_errors * batch.weight).sum()

    def belief_gradients(self, minibatch: Minibatch, parameters: Mapping[str, Tensor]) -> Gradients:
        """The gradients of the belief's loss."""
        rows = minibatch.rows[:: self._config.ppo.belief_stride]
        if self._model.belief_reads == CLUES:
            games = self._replays.positions(rows)
            clues, inputs = find_clues(games)
            outputs = self._belief_outputs(Rows.whole(inputs))
            loss, misplaced = reader_loss(games, clues, outputs, seed=int(self._replays.random.integers(2**63)))
            self.method.log("belief/misplaced", misplaced)
        else:
            held = torch.from_numpy(self.collector.hidden(rows)).to(self._device)
            loss = summary_loss(self._belief_outputs(self.collector.features, rows), held)
            self.method.log("loss/belief", loss)
        return _gradients([loss], parameters)

    def _belief_outputs(self, features: Rows, rows: np.ndarray | None = None) -> Tensor:
        with self._autocast(cache_enabled=False):
            return self._belief.outputs(features, rows).float()


def _gradients(losses: list[Tensor], parameters: Mapping[str, Tensor]) -> Gradients:
    """The gradient of the losses' sum for each parameter. It is zero for one that they do not depend on."""
    if not losses or not parameters:
        return {name: torch.zeros_like(parameter) for name, parameter in parameters.items()}
    gradients = torch.autograd.grad(losses, list(parameters.values()), allow_unused=True)
    return {
        name: torch.zeros_like(parameter) if gradient is None else gradient.to_dense().contiguous()
        for (name, parameter), gradient in zip(parameters.items(), gradients, strict=True)
    }
