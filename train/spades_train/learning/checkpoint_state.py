"""The arrays that a checkpoint holds, so that a resumed run goes on exactly as it would have.

| name | holds |
|---|---|
| `policy.*`, `critic.*`, `method.*` and more | the method's state, as `method_state` lists it |
| `belief.*` | the belief |
| `optimizer.*` | the optimizers' moments, by the name of the parameter |
| `league.N.*` | the weights of each past policy |
| `standing`, `hands_played` | the scores, bags and hands so far of every process's games |
| `counts` | the numbers of updates, of hands and of past policies |
"""

from typing import NamedTuple

import numpy as np
from torch import nn

from spades_agents.formats.tensor_file import Tensors, prefixed, section
from spades_train.networks.built_in import arrays, load_arrays
from spades_train.networks.optimizer import Optimizer
from spades_train.rollout.league import Pool
from spades_train.rollout.tables import Tables
from spades_train.run.cluster import Cluster


class TrainedParts(NamedTuple):
    """The parts of a learner that its updates change, apart from its method."""

    belief: nn.Module
    optimizers: tuple[Optimizer, ...]
    pool: Pool
    tables: Tables
    cluster: Cluster

    def state(self, updates: int, hands: int) -> Tensors:
        """Their arrays. It gathers the games of all the processes, so every process must call it together."""
        state = prefixed(arrays(self.belief), "belief.")
        for optimizer in self.optimizers:
            state |= prefixed(optimizer.state(), "optimizer.")
        for index, weights in enumerate(self.pool.past):
            state |= prefixed(weights, f"league.{index}.")
        state["standing"] = np.concatenate(self.cluster.gather(self.tables.standing))
        state["hands_played"] = np.concatenate(self.cluster.gather(self.tables.hands_played))
        state["counts"] = np.array([updates, hands, len(self.pool.past)])
        return state

    def restore(self, state: Tensors) -> tuple[int, int]:
        """Loads the arrays into the parts. Returns the numbers of updates and of hands so far."""
        load_arrays(self.belief, section(state, "belief."), "network")
        for optimizer in self.optimizers:
            optimizer.restore(section(state, "optimizer."))

        updates, hands, past_policies = state["counts"].tolist()
        self.pool.past = [section(state, f"league.{index}.") for index in range(past_policies)]

        # If the run now has more games than were stored, the stored ones are used again.
        game_count = len(self.tables.games)
        rows = np.arange(game_count) + game_count * self.cluster.process_rank
        self.tables.standing = state["standing"].take(rows, axis=0, mode="wrap")
        self.tables.hands_played = state["hands_played"].take(rows, axis=0, mode="wrap")
        return updates, hands
