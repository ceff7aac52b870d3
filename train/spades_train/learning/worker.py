"""One thread's share of an update: it plays its games, judges their decisions and takes gradients."""

import copy
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from spades_agents.base import Bot
from spades_agents.habits import AS_OFFERED
from spades_agents.policy.beliefs import CLUES
from spades_agents.policy.clues import find_clues
from spades_env.core.start import new_games
from spades_env.core.state import NOBODY
from spades_env.errors import SpadesError, brief, fault, instance
from spades_env.jit.rng import new_streams
from spades_env.views.view import Encoded
from spades_train.learning.beliefs import reader_loss, summary_loss
from spades_train.methods.base import MASKED_SCORE, Method
from spades_train.methods.batch import Batch, Source
from spades_train.methods.ppo import Imitation
from spades_train.networks.built_in import Stack
from spades_train.networks.model import Model
from spades_train.rollout.advantages import lambda_returns
from spades_train.rollout.collect import Collector, Practice, Seating, copying
from spades_train.rollout.replay import Replays, blocks
from spades_train.rollout.rewards import RewardOfGames
from spades_train.rollout.rows import BFLOAT16_ROWS
from spades_train.rollout.solving import policy_values, solve_last_tricks
from spades_train.rollout.thinning import thin

Gradients = dict[str, Tensor]


class Minibatch(NamedTuple):
    rows: np.ndarray  # all of its hands' decisions
    for_method: Batch | None
    for_critic: Batch | None


def thread_copy(module: nn.Module) -> Any:
    """It shares the weights and buffers, and nothing else."""
    return copy.deepcopy(module, {id(tensor): tensor for tensor in (*module.parameters(), *module.buffers())})


def team_values(outputs: Tensor, teams: int) -> Tensor:
    """(rows, teams), from a critic that may give only the mover's value in a game of two teams."""
    return outputs if outputs.shape[1:] == (teams,) else torch.stack([outputs.flatten(), -outputs.flatten()], 1)


class Worker:
    def __init__(self, model: Model, method: Method, games: slice, reward: RewardOfGames, bfloat16: bool) -> None:
        self.games, self.own_method, self._model, self._reward = games, method, model, reward
        self.method = method
        """The one in use, which during the warm-up is imitation."""
        self.imitation = Imitation(method.policy, method.critic, method.config)
        self._settings, self._device = method.config.ppo, next(model.parameters()).device
        self._autocast = partial(torch.autocast, self._device.type, torch.bfloat16, bfloat16)
        self._one_value = False
        self._multiple = BFLOAT16_ROWS if bfloat16 else 1
        practice = Practice(self._settings.nil_practice, self._settings.wild_bids)
        # A user's network is promised float32. A built-in one is spared the cast, unless its inputs are masked.
        policy_takes_halves = bfloat16 and isinstance(method.policy, Stack) and model.shown is None
        self._critic_takes_halves = bfloat16 and isinstance(method.critic, Stack) and model.shown_to_critic is None
        self.collector = Collector(model.view, games.stop - games.start, practice, policy_takes_halves)

    def _inputs(self, shown: np.ndarray | None, floats: np.ndarray) -> Tensor:
        if floats.dtype == np.uint16:
            return torch.from_numpy(floats).view(torch.bfloat16).to(self._device)
        return torch.from_numpy(floats if shown is None else floats * shown).to(self._device)

    def _run(self, network: nn.Module, shown: np.ndarray | None, floats: np.ndarray) -> Tensor:
        rows, inputs = len(floats), self._inputs(shown, floats)
        if extra := -rows % self._multiple:
            inputs = torch.cat([inputs, inputs[:1].expand(extra, -1)])
        return network(inputs)[:rows]

    def _values(self, inputs: np.ndarray) -> np.ndarray:
        values = self._run(self.method.critic, self._model.shown_to_critic, inputs)
        self._one_value = values.shape[1:] != (self._model.rules.teams,)
        return team_values(values, self._model.rules.teams).contiguous().numpy(force=True)

    def _ask(self, hook: str, *arguments: Any) -> Any:
        try:
            return getattr(self.method, hook)(*arguments)
        except Exception as error:
            cause = error if isinstance(error, SpadesError) else fault(error)
            raise SpadesError(f"{type(self.method).__name__}.{hook} failed: {cause}") from error

    def _choose(self, _seating: Seating, _rows: np.ndarray, seen: Encoded) -> np.ndarray:
        mask = torch.from_numpy(seen.action_mask.astype(bool)).to(self._device)
        scores = self._run(self.method.policy, self._model.shown, seen.observation)[: len(mask)]
        chances = self._ask("behaviour", torch.where(mask, scores, MASKED_SCORE), mask)
        if not isinstance(chances, Tensor) or chances.shape != mask.shape:
            raise SpadesError(
                f"behaviour must give a tensor of shape {tuple(mask.shape)}, with the chance of each move"
            )
        return chances.float().contiguous().numpy(force=True)

    def play(self, seating: Seating, bots: Sequence[Bot], teacher: Bot | np.ndarray | None) -> None:
        """The `teacher` may be each game's recorded moves."""
        self.method.eval()
        with torch.no_grad(), self._autocast():
            own = Seating(*(array[self.games] for array in seating))
            if isinstance(teacher, np.ndarray):
                self.collector.follow(own, teacher[self.games])
            else:
                self.collector.play(own, bots, copying(teacher, self._model.view) if teacher else self._choose)

    def solve(self, solvable: np.ndarray) -> None:
        """Values the cards of the last tricks just played, in those of the process's games that are `solvable`."""
        config = self.method.config
        if config.ppo.solved_tricks:
            solve_last_tricks(self.collector, config.ppo.solved_tricks, config.reward.win_share, solvable[self.games])

    def minibatches(
        self, parts: int, rewards: np.ndarray, random: np.random.Generator, learns: bool
    ) -> list[Minibatch]:
        """The hands just played, thinned. Unless the policy `learns`, there is only work for the critic."""
        model, rewards, found = self._model, rewards[self.games], []
        self._replays = replays = Replays(self.collector, self._choose, self._values, self._reward, rewards, random)
        inputs = (partial(self._inputs, shown) for shown in (model.shown, model.shown_to_critic))
        source = Source(self.collector, replays, next(inputs), next(inputs), self._device)
        with torch.no_grad(), self._autocast():
            for rows in self.collector.split(parts, by_seat=not model.settings.critic_sees_all):
                batch, for_critic = self._judged(source, rows, rewards)
                found.append(
                    Minibatch(rows, self._prepared(batch, random) if learns and len(batch) else None, for_critic)
                )
        return found

    def _judged(self, source: Source, rows: np.ndarray, rewards: np.ndarray) -> tuple[Batch, Batch | None]:
        """The batch for the method, and a thinned one for the critic. Practice bids teach neither."""

        def batch_of(places: np.ndarray, **columns: np.ndarray) -> Batch:
            tensors = {name: torch.from_numpy(column[places]).to(self._device) for name, column in columns.items()}
            weight = torch.full((len(places),), 1 / max(len(chosen), 1), device=self._device)
            return Batch(source, rows[places], weight=weight, **tensors)

        decisions = self.collector.take(rows)
        chosen = np.flatnonzero(~decisions["practice"])
        columns = {name: decisions[name] for name in ("log_prob", "is_bid", "tricks_left", "solved")}
        columns |= {"action": decisions["action"].astype(np.int64), "hand": decisions["game"]}
        columns["returns"] = rewards[decisions["game"], decisions["team"]]
        if not (self.own_method.uses_critic and len(chosen)):
            return batch_of(chosen, **columns), None

        values = self._state_values(rows, decisions)
        if self._one_value and np.abs(rewards.sum(axis=1)).max() > 1e-4:
            raise SpadesError("the reward does not sum to zero, so the critic must give a value for each team")
        targets, decay = np.empty_like(values), self._settings.trace_decay ** (1 / self._model.rules.players)
        lambda_returns(decisions, values, rewards, decay, not self._model.settings.critic_sees_all, targets)
        errors = targets - values
        mover_errors = errors[chosen, 0]
        advantages = (errors[:, 0] - mover_errors.mean()) / np.float32((mover_errors.var() + 1e-8) ** 0.5)

        unsolved = chosen[~decisions["solved"][chosen]]
        if len(unsolved):
            self.method.log("loss/value", (errors[unsolved] ** 2).mean())
            unexplained = (errors[unsolved, 0].var() + 1e-8) / (targets[unsolved, 0].var() + 1e-8)
            self.method.log("critic/explained_variance", 1 - unexplained)
        for_critic = self._thinned(
            batch_of(unsolved, target=targets),
            np.abs(errors[unsolved, 0]),
            self._settings.keep_share,
            source.replays.random,
        )
        return batch_of(chosen, advantage=advantages, **columns), for_critic

    def _state_values(self, rows: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        """(rows, teams), the mover's first. Where a decision is solved, the solver stands in for the critic."""
        values, solved = np.empty((len(rows), self._model.rules.teams), np.float32), decisions["solved"]
        stored = self.collector.critic_inputs
        take = stored.take_bfloat16 if self._critic_takes_halves else stored.take
        for block in blocks(np.flatnonzero(~solved)):
            values[block] = self._values(take(rows[block]))[: len(block)]
        if solved.any():
            movers = policy_values(decisions)[solved]
            values[solved] = np.stack([movers, -movers], axis=1)
        return values

    def _prepared(self, batch: Batch, random: np.random.Generator) -> Batch | None:
        batch = instance("what prepare returns", self._ask("prepare", batch), Batch)
        sizes = self._ask("priority", batch)
        if not isinstance(sizes, Tensor) or sizes.shape != (len(batch),) or (sizes < 0).any():
            raise SpadesError("priority must give a tensor with a number for each row, 0 or more")
        return self._thinned(batch, sizes.float().numpy(force=True), self.method.keep_share, random)

    def _thinned(self, batch: Batch, sizes: np.ndarray, share: float, random: np.random.Generator) -> Batch | None:
        """None for a lone row, which batch normalisation could not take."""
        if len(batch) < 2:
            return None
        kept, weights = thin(sizes, share, random)
        extra = -len(kept) % self._multiple
        batch = batch[np.resize(kept, len(kept) + extra)]
        batch.weight = batch.weight * torch.from_numpy(np.append(weights, np.zeros(extra, np.float32))).to(self._device)
        return batch

    def loss(self, batch: Batch) -> Tensor:
        loss, name = self._ask("loss", batch), f"{type(self.method).__name__}.loss"
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            found = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else brief(loss)
            raise SpadesError(f"{name} must be one scalar tensor, not {found}")
        if not loss.requires_grad:
            raise SpadesError(f"{name} has no gradient: compute it from self.policy(batch.observation)")
        if not loss.isfinite():
            raise SpadesError(f"{name} gave a NaN or an infinity")
        return loss.sum()

    def gradients(self, minibatch: Minibatch, parameters: Mapping[str, Tensor]) -> Gradients:
        """Of the method's loss and the critic's."""
        self.method.train()
        # Threads share torch's cache of cast weights, so gradients would be rounded by which got there first.
        with self._autocast(cache_enabled=False):
            losses = [self.loss(minibatch.for_method[:])] if minibatch.for_method else []
            if minibatch.for_critic:
                batch = minibatch.for_critic[:]  # A copy, so that its inputs are freed at once.
                values = team_values(self.method.critic(batch.critic_input), self._model.rules.teams)
                losses.append(((values - batch.target).square().mean(1) * batch.weight).sum())
        return _gradients(losses, parameters)

    def _believed(self, inputs: np.ndarray) -> Tensor:
        with self._autocast(cache_enabled=False):
            return self._run(self._model.belief, None, inputs).float()

    def belief_gradients(self, minibatch: Minibatch, parameters: Mapping[str, Tensor]) -> Gradients:
        rows = minibatch.rows[:: self._settings.belief_stride]
        if self._model.belief_reads == CLUES:
            clues, inputs = find_clues(games := self._replays.positions(rows))
            seed = int(self._replays.random.integers(2**63))
            loss, misplaced = reader_loss(games, clues, self._believed(inputs), seed)
            self.method.log("belief/misplaced", misplaced)
        else:
            held = torch.from_numpy(self.collector.hidden(rows)).to(self._device)
            self.method.log(
                "loss/belief", loss := summary_loss(self._believed(self.collector.features.take(rows)), held)
            )
        return _gradients([loss], parameters)


def _gradients(losses: list[Tensor], parameters: Mapping[str, Tensor]) -> Gradients:
    found = (
        torch.autograd.grad(losses, list(parameters.values()), allow_unused=True)
        if losses and parameters
        else [None] * len(parameters)
    )
    return {
        name: torch.zeros_like(one) if gradient is None else gradient.to_dense().contiguous()
        for (name, one), gradient in zip(parameters.items(), found, strict=True)
    }


def rehearse(model: Model, method: Method, reward: RewardOfGames, bfloat16: bool) -> bool:
    """Finds a method's faults on a copy and a few hands, before any time is spent.

    Returns whether it has state: it draws from torch's random numbers, or changes a buffer.
    """
    try:
        trial, size = copy.deepcopy(method), 16
    except Exception as error:
        raise SpadesError(f"the method cannot be copied: {fault(error)}") from error
    worker, seats = Worker(model, trial, slice(0, size), reward, bfloat16), np.full((size, model.rules.players), NOBODY)
    before = [torch.get_rng_state(), *(buffer.clone() for buffer in trial.buffers())]
    habits = np.full_like(seats, AS_OFFERED)
    worker.play(
        Seating(new_games(model.rules, new_streams(0, size)), seats, seats, habits, new_streams(1, size)), [], None
    )
    worker.solve(np.ones(size, bool))
    rewards = reward(worker.collector.dealt, worker.collector.seating.games)
    (minibatch,) = worker.minibatches(1, rewards, np.random.default_rng(0), learns=True)
    worker.gradients(minibatch._replace(for_method=None), {})
    if minibatch.for_method:
        worker.loss(minibatch.for_method).backward()
        if all(parameter.grad is None for parameter in trial.policy.parameters()):
            raise SpadesError(f"{type(method).__name__}.loss has no gradient for the policy")
    after = [torch.get_rng_state(), *trial.buffers()]
    return len(before) != len(after) or not all(map(torch.equal, before, after))
