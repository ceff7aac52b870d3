"""What a hand is worth: its margin in points, and what it did to the chance of winning the game."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spades_agents.neural.outlook import outlook_size, standing_after
from spades_env.rules import Rules
from spades_train.cluster import Cluster
from spades_train.model import Outlook
from spades_train.optimizer import adam_state, new_adam

MEMORY = 32_768
SAMPLE = 1024


def margins(rules: Rules, games: np.ndarray, bags_before: np.ndarray) -> np.ndarray:
    """(games, teams): points over the others' mean, in hundreds, with each bag charged its share of the penalty."""
    table = games["table"]
    bags = table["bags"][:, : rules.teams] - bags_before
    points = table["points"][:, : rules.teams] - bags * rules.bag_penalty / rules.bag_limit
    return np.asarray((points - points.mean(axis=1, keepdims=True)) * rules.teams / (rules.teams - 1) / 100)


def swings(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The change in each team's chance, scaled to about the size of a margin.

    The scale depends only on the standing before the hand, so it changes no best move, and hands in
    one-sided games still teach.
    """
    doubt = np.sqrt((before * (1 - before)).mean(axis=1, keepdims=True))
    return np.asarray((after - before) / (0.35 * doubt + 0.03))


class OutlookLearner:
    """Fits the outlook by temporal differences, on a memory of recent hands."""

    def __init__(self, rules: Rules, outlook: Outlook, cluster: Cluster) -> None:
        self._rules, self._outlook, self._cluster = rules, outlook, cluster
        self._adam = new_adam(list(outlook.parameters()))
        device = cluster.device
        self._standings = torch.zeros(2, MEMORY, rules.teams, outlook_size(rules), device=device)
        self._winners = torch.zeros(MEMORY, dtype=torch.int64, device=device)
        self._stored = torch.zeros((), dtype=torch.int64)

    def state(self) -> list[Tensor]:
        return [self._standings, self._winners, self._stored, *adam_state(self._adam)]

    @torch.no_grad()
    def _chances(self, standing: Tensor, winners: Tensor | None = None) -> Tensor:
        chances = self._outlook(standing).softmax(1)
        if winners is None:
            return chances
        return torch.where(winners[:, None] < 0, chances, functional.one_hot(winners.clamp(min=0), self._rules.teams))

    def observe(self, before: np.ndarray, games: np.ndarray, typical: np.ndarray) -> np.ndarray:
        """The swings of hands that began at `before`. The `typical` ones are remembered."""
        arrays = before, *standing_after(self._rules, games)
        start, end, winners = (torch.from_numpy(array).to(self._cluster.device) for array in arrays)
        # Every process remembers the same hands, so that each can take the same steps alone.
        shared = self._cluster.gather([array[typical] for array in arrays])
        *standings, results = (torch.from_numpy(array[-MEMORY:]).to(self._cluster.device) for array in shared)
        places = (int(self._stored) + torch.arange(len(results), device=results.device)) % MEMORY
        self._standings[:, places], self._winners[places] = torch.stack(standings), results
        self._stored += len(results)
        return swings(self._chances(start).cpu().numpy(), self._chances(end, winners).cpu().numpy())

    def learn(self, steps: int, rate: float, random: np.random.Generator) -> Tensor:
        """Returns the last step's loss. Every process must pass a generator in the same state."""
        loss = torch.zeros(())
        self._adam.param_groups[0]["lr"] = rate
        for _ in range(steps if self._stored else 0):
            rows = torch.from_numpy(random.integers(min(int(self._stored), MEMORY), size=SAMPLE))
            target = self._chances(self._standings[1, rows], self._winners[rows])
            loss = functional.cross_entropy(self._outlook(self._standings[0, rows]), target)
            loss.backward()
            self._adam.step()
            self._adam.zero_grad()
        return loss.detach()
