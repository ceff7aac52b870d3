"""Learning the chance of winning the game, whose change over a hand is the reward."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spades_agents.neural.outlook import outlook_size, standing_of
from spades_agents.neural.tensor_file import Tensors
from spades_env.core.rules import Rules
from spades_train.networks.built_in import Outlook
from spades_train.ppo.optimizer import adam_state, new_adam
from spades_train.runtime.cluster import Cluster

MOST_REMEMBERED = 32_768
SAMPLE = 1024


class OutlookLearner:
    """Fits the outlook by temporal differences, on a memory of recent hands."""

    def __init__(self, rules: Rules, outlook: Outlook, cluster: Cluster, hands: int) -> None:
        self._size = min(32 * hands, MOST_REMEMBERED)
        self._rules, self._outlook, self._cluster = rules, outlook, cluster
        self._adam = new_adam(list(outlook.parameters()))
        device = cluster.device
        self._standings = torch.zeros(
            2, self._size, rules.teams, outlook_size(rules), dtype=torch.float32, device=device
        )
        self._winners = torch.zeros(self._size, dtype=torch.int64, device=device)
        self._stored = torch.zeros((), dtype=torch.int64)

    def optimizer_state(self) -> dict[str, Tensor]:
        return adam_state(self._adam, dict(self._outlook.named_parameters("outlook")))

    def memory(self) -> dict[str, Tensor]:
        return {"standings": self._standings, "winners": self._winners, "stored": self._stored}

    def recall(self, memory: Tensors) -> None:
        """Takes what fits of a saved memory, which has another size if `ppo.hands` has changed."""
        stored, size = int(memory["stored"]), len(memory["winners"])
        kept = min(stored, size, self._size)
        self._standings[:, :kept] = torch.tensor(memory["standings"][:, :kept])
        self._winners[:kept] = torch.tensor(memory["winners"][:kept])
        self._stored.fill_(stored if size == self._size else kept)

    @torch.no_grad()
    def _chances(self, standing: Tensor, winners: Tensor) -> Tensor:
        chances = self._outlook(standing).softmax(1)
        return torch.where(winners[:, None] < 0, chances, functional.one_hot(winners.clamp(min=0), self._rules.teams))

    def remember(self, before: np.ndarray, games: np.ndarray, typical: np.ndarray) -> None:
        """Keeps the `typical` of some scored hands, which began at `before`."""
        arrays = before, *standing_of(self._rules, games)
        # Every process remembers the same hands, so that each can take the same steps alone.
        shared = self._cluster.gather([array[typical] for array in arrays])
        *standings, results = (torch.from_numpy(array[-self._size :]).to(self._cluster.device) for array in shared)
        places = (int(self._stored) + torch.arange(len(results), device=results.device)) % self._size
        self._standings[:, places], self._winners[places] = torch.stack(standings), results
        self._stored += len(results)

    def learn(self, steps: int, rate: float, random: np.random.Generator) -> Tensor:
        """Returns the last step's loss. Every process must pass a generator in the same state."""
        loss = torch.zeros(())
        self._adam.param_groups[0]["lr"] = rate
        for _ in range(steps if self._stored else 0):
            rows = torch.from_numpy(random.integers(min(int(self._stored), self._size), size=SAMPLE))
            target = self._chances(self._standings[1, rows], self._winners[rows])
            loss = functional.cross_entropy(self._outlook(self._standings[0, rows]), target)
            loss.backward()
            self._adam.step()
            self._adam.zero_grad()
        return loss.detach()
