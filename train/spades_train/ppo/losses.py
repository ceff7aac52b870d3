"""The losses. Each takes float32 tensors with one row a decision."""

import torch
from torch import Tensor

ILLEGAL_SCORE = -1e9


def log_probs_and_entropy(scores: Tensor, mask: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """From (rows, actions) scores: the log-probability of the action taken, and the entropy. Both are (rows,)."""
    masked = torch.where(mask, scores, ILLEGAL_SCORE)
    log_probs = masked.log_softmax(1)  # Its exp would be far slower than a softmax, on account of the illegal moves.
    return log_probs.gather(1, actions[:, None])[:, 0], -(masked.softmax(1) * log_probs).sum(1)


def clipped_loss(log_ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's, for each row."""
    ratio = log_ratio.clamp(max=10).exp()
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


def rival_loss(log_odds: Tensor, gains: Tensor, temperature: float) -> Tensor:
    """For each row: the log loss of telling which of two moves did better, weighted by how much better.

    It is least where the rival's log-odds have the sign of its mean gain.
    """
    return gains.abs() * torch.nn.functional.softplus(-gains.sign() * log_odds / temperature)


def team_values(outputs: Tensor, teams: int) -> Tensor:
    """(rows, teams), from a critic that may give only the mover's value in a game of two teams."""
    return outputs if outputs.shape[1:] == (teams,) else torch.stack([outputs.flatten(), -outputs.flatten()], 1)


def belief_loss(scores: Tensor, held: Tensor) -> Tensor:
    """The log loss for the holder of an unseen card. Both are (rows, other seats, cards)."""
    return -(scores.log_softmax(1) * held).sum() / held.sum().clamp(min=1)
