"""The losses, as their slopes at the networks' outputs. Their plain twins, under autograd, are in the tests.

The policy's is a weighted sum over the decisions that it made, which leaves out the practice bids.
"""

from typing import NamedTuple

import numpy as np

from spades_agents.neural.choices import TAGS, choice_score
from spades_agents.neural.features import Encoded
from spades_env.compiled.jit import helper, kernel
from spades_env.core.cards import CARDS
from spades_env.core.state import Record

TOTALS = np.dtype([(name, "f8") for name in ("loss", "entropy", "kl", "clipped")])


class Objective(NamedTuple):
    imitate: bool
    clip: float
    card_entropy: float  # the weight of the entropy bonus
    bid_entropy: float


@helper
def _softmax(scores: np.ndarray, chances: np.ndarray) -> float:
    """Turns the scores into log-chances, writes the chances, and returns the entropy."""
    best = scores[0]
    for score in scores:
        best = max(best, score)
    total = entropy = np.float32(0)
    for choice in range(len(scores)):
        chances[choice] = np.exp(scores[choice] - best)
        total += chances[choice]
    shift = best + np.log(total)
    for choice in range(len(scores)):
        chances[choice] /= total
        scores[choice] -= shift
        entropy -= chances[choice] * scores[choice]
    return float(entropy)


@helper
def _pull(
    log_chance: float, decision: Record, advantage: float, objective: Objective, weight: float, totals: Record
) -> float:
    """How strongly the objective wants the chosen move's log-chance raised."""
    if objective.imitate:
        totals.loss -= weight * log_chance
        return 1.0
    change = min(log_chance - decision.log_chance, 10.0)
    ratio = np.exp(change)
    clipped = min(max(ratio, 1 - objective.clip), 1 + objective.clip)
    totals.loss -= weight * min(ratio * advantage, clipped * advantage)
    totals.kl += weight * (ratio - 1 - change)
    totals.clipped += weight * (clipped != ratio)
    return float(ratio * advantage) if ratio * advantage <= clipped * advantage else 0.0


@kernel
def policy_slopes(
    outputs: np.ndarray,
    encoded: Encoded,
    rows: np.ndarray,
    decisions: np.ndarray,
    advantages: np.ndarray,
    objective: Objective,
    weights: np.ndarray,
    work: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Replaces `outputs` by the slopes of clipped PPO, or of imitation, less the entropy bonus.

    Output `i` is that of `decisions[i]`, whose choices are in `encoded` at `rows[i]`. `work` is (2, choices).
    """
    for index in range(len(outputs)):
        made = index < len(rows) and not decisions[index].practice
        size = encoded.sizes[rows[index]] if made else 0
        row, log_chances, chances = outputs[index], work[0, :size], work[1, :size]
        for choice in range(size):
            log_chances[choice] = choice_score(row, encoded.tags[rows[index], choice])
        for column in range(len(row)):
            row[column] = 0
        if made:
            decision, weight = decisions[index], weights[index]
            entropy = _softmax(log_chances, chances)
            totals[0].entropy += weight * entropy
            pull = _pull(log_chances[decision.choice], decision, advantages[index], objective, weight, totals[0])
            bonus = objective.bid_entropy if decision.is_bid else objective.card_entropy
            for choice in range(size):
                slope = pull * (chances[choice] - (choice == decision.choice))
                slope += bonus * chances[choice] * (log_chances[choice] + entropy)
                for tag in range(TAGS):
                    row[encoded.tags[rows[index], choice, tag]] += weight * slope


def belief_slopes(outputs: np.ndarray, held: np.ndarray) -> tuple[np.ndarray, float]:
    """The slopes and the value of the log loss for the holder of each unseen card. Both are (rows, seats * cards)."""
    shape = len(held), held.shape[1] // CARDS, CARDS
    scores, copies = outputs[: len(held)].reshape(shape), held.reshape(shape) / np.float32(max(held.sum(), 1))
    scores = scores - scores.max(axis=1, keepdims=True)
    odds = np.exp(scores)
    total, unseen = odds.sum(axis=1, keepdims=True), copies.sum(axis=1, keepdims=True)
    slopes = np.zeros_like(outputs)
    slopes[: len(held)] = (odds * (unseen / total) - copies).reshape(held.shape)
    return slopes, float((unseen * np.log(total)).sum() - (copies * scores).sum())
