"""The losses of the two beliefs."""

import numpy as np
import torch
from torch import Tensor

from spades_agents.policy.beliefs import odds_from_clues
from spades_agents.policy.clues import COUNTED, SETS
from spades_env.core.redeal import redeal
from spades_env.core.state import GAME
from spades_env.jit.bits import count
from spades_env.jit.compiler import kernel
from spades_env.jit.rng import new_streams

SAMPLES = 2
"""Deals that are drawn for each position."""
STRONG, GENTLE_PULL, HARD_PULL = 3.0, 0.001, 0.2
"""Outputs are pulled towards 0, and hard past STRONG. Odds are bounded, so no sample would call them back."""


def summary_loss(scores: Tensor, held: Tensor) -> Tensor:
    """The log loss for the holder of each unseen card."""
    return -(scores.view_as(held).log_softmax(1) * held).sum() / held.sum().clamp(min=1)


@kernel
def _compare_deals(
    games: np.ndarray, clues: np.ndarray, odds: np.ndarray, dealt: np.ndarray, streams: np.ndarray, excess: np.ndarray
) -> float:
    """Adds how much more of each set the sampled hands hold than the true one. Returns the share of cards misplaced."""
    misplaced, hidden, last = 0, 0, -1
    for row in range(len(clues)):
        clue, truth = clues[row], games[clues[row].position]
        for sample in range(SAMPLES if clue.position != last else 0):
            dealt[sample] = truth
            redeal(dealt[sample], truth.table.turn, odds[clue.position], streams[0])
            for seat in range(truth.table.rules.players):
                misplaced += count(truth.cards[seat] & ~dealt[sample].cards[seat])
                hidden += count(truth.cards[seat]) * (seat != truth.table.turn)
        last = clue.position
        for index in range(SETS):
            held = count(truth.cards[clue.seat] & clue.sets[index])
            for sample in range(SAMPLES):
                drawn = count(dealt[sample].cards[clue.seat] & clue.sets[index])
                excess[row, index] += drawn - held
                if index < COUNTED:
                    excess[row, SETS + index] += int(drawn >= clue.least[index]) - int(held >= clue.least[index])
    return misplaced / max(hidden, 1)


def reader_loss(games: np.ndarray, clues: np.ndarray, outputs: Tensor, seed: int) -> tuple[Tensor, float]:
    """Its gradient is that of the true deals' log loss, estimated by the sampler that search uses.

    Its value means nothing, so the share of hidden cards that the samples misplace comes with it.
    """
    odds, excess = odds_from_clues(len(games), clues, outputs.numpy(force=True)), np.zeros(outputs.shape, np.float32)
    misplaced = _compare_deals(games, clues, odds, np.empty(SAMPLES, GAME), new_streams(seed), excess)
    pull = GENTLE_PULL * outputs.square() + HARD_PULL * (outputs.abs() - STRONG).relu().square()
    fit = outputs * torch.from_numpy(excess / SAMPLES).to(outputs.device)
    return (fit + pull).sum() / max(len(games), 1), misplaced
