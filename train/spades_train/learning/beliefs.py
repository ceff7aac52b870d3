"""The losses of the two kinds of belief, which guess the hidden cards for search.

A summary belief scores each seat for each unseen card, and has an ordinary log loss. A reader gives odds for sets of
cards, from which whole deals are sampled. The likelihood of a deal under those odds cannot be computed, but its
gradient can be estimated: it is what sampled deals hold of each set, less what the true deal holds.
"""

import numpy as np
import torch
from torch import Tensor

from spades_agents.policy.beliefs import odds_from_clues
from spades_agents.policy.clues import COUNTED, SETS
from spades_env.core.redeal import redeal
from spades_env.core.state import GAME
from spades_env.jit.bits import count
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.rng import new_streams
from spades_train.networks.hardware import receive

SAMPLES = 2
"""The number of deals that are drawn for each position."""
GENTLE_PULL = 0.001
"""The weight of a penalty that pulls all of a reader's outputs towards 0."""
STRONG_OUTPUT = 3.0
HARD_PULL = 0.2
"""The weight of a penalty on outputs past STRONG_OUTPUT. Odds are bounded, so no sample would call them back."""


def summary_loss(scores: Tensor, held: Tensor) -> Tensor:
    """The mean log loss for the holder of each unseen card. `held` is (rows, other seats, cards)."""
    log_probs = scores.view_as(held).log_softmax(1)
    return -(log_probs * held).sum() / held.sum().clamp(min=1)


@helper
def _add_excess(clue: Record, truth: Record, samples: np.ndarray, excess: np.ndarray) -> None:
    """For each of the clue's sets, adds how many more of its cards the seat holds in the samples than in truth.

    The first COUNTED sets have a second column, for whether the seat holds at least `clue.least` of them.
    """
    for index in range(SETS):
        held = count(truth.cards[clue.seat] & clue.sets[index])
        for sample in range(SAMPLES):
            drawn = count(samples[sample].cards[clue.seat] & clue.sets[index])
            excess[index] += drawn - held
            if index < COUNTED:
                excess[SETS + index] += int(drawn >= clue.least[index]) - int(held >= clue.least[index])


@kernel
def _compare_deals(
    games: np.ndarray, clues: np.ndarray, odds: np.ndarray, samples: np.ndarray, streams: np.ndarray, excess: np.ndarray
) -> float:
    """Samples deals for each position, and fills a row of `excess` for each clue. `samples` is room for the deals.

    Returns the share of the hidden cards that the samples misplace.
    """
    misplaced = 0
    hidden = 0
    sampled_position = -1
    for row in range(len(clues)):
        clue = clues[row]
        truth = games[clue.position]
        if clue.position != sampled_position:  # The clues of one position are together, and share its samples.
            sampled_position = clue.position
            for sample in range(SAMPLES):
                samples[sample] = truth
                redeal(samples[sample], truth.table.turn, odds[clue.position], streams[0])
                for seat in range(truth.table.rules.players):
                    misplaced += count(truth.cards[seat] & ~samples[sample].cards[seat])
                    if seat != truth.table.turn:
                        hidden += count(truth.cards[seat])
        _add_excess(clue, truth, samples, excess[row])
    return misplaced / max(hidden, 1)


def reader_loss(games: np.ndarray, clues: np.ndarray, outputs: Tensor, seed: int) -> tuple[Tensor, float]:
    """A loss with the gradient of the true deals' log loss, as the sampler that search uses estimates it.

    Its value means nothing, so the share of hidden cards that the samples misplace is returned with it.
    """
    odds = odds_from_clues(len(games), clues, receive(outputs))
    excess = np.zeros(outputs.shape, np.float32)
    misplaced = _compare_deals(games, clues, odds, np.empty(SAMPLES, GAME), new_streams(seed), excess)
    penalty = GENTLE_PULL * outputs.square() + HARD_PULL * (outputs.abs() - STRONG_OUTPUT).relu().square()
    surrogate = outputs * torch.from_numpy(excess / SAMPLES).to(outputs.device, non_blocking=True)
    return (surrogate + penalty).sum() / max(len(games), 1), misplaced
