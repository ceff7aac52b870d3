"""What a finished hand is worth: its margin, and each team's chance of winning the game from there."""

import numpy as np

from spades_agents.neural.architectures import Layers
from spades_env.compiled.jit import kernel
from spades_env.core import chance
from spades_env.core.rules import Rules
from spades_env.core.scoring import charged_margin
from spades_env.core.state import NOBODY, SCORED

PRIOR_SLOPE = 3.0
"""The network learns a correction to this much log-odds for each `score_span` of points."""


def score_span(rules: Rules) -> float:
    return max(0.7 * (rules.target - rules.floor), 100.0)


def outlook_size(rules: Rules) -> int:
    return 5 * rules.teams


def outlook_inputs(rules: Rules, scores: np.ndarray, bags: np.ndarray, dealer: np.ndarray) -> np.ndarray:
    """(games, teams, inputs): the standing as each team sees it. The first input is its own progress."""
    teams = np.arange(rules.teams)
    progress = np.clip((scores - rules.target) / score_span(rules), -2, 0.5)
    columns = np.stack(
        [
            progress,
            np.clip((scores - rules.target) / 100 + 1, 0, 1),
            np.clip((rules.floor - scores) / 100 + 1, 0, 1),
            bags / rules.bag_limit,
            dealer[:, None] % rules.teams == teams,
        ],
        axis=2,
        dtype=np.float32,
    )
    return columns[:, (teams[:, None] + teams) % rules.teams].reshape(len(scores), rules.teams, outlook_size(rules))


def standing_of(rules: Rules, games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inputs for the hand in play, or for the next if it is scored, and each game's winner or NOBODY."""
    table = games["table"]
    scores, bags = table["scores"][:, : rules.teams], table["bags"][:, : rules.teams]
    return outlook_inputs(rules, scores, bags, table["dealer"] + (table["phase"] == SCORED)), table["winner"].astype(
        np.int64
    )


def win_chances(layers: Layers, inputs: np.ndarray, winners: np.ndarray | None = None) -> np.ndarray:
    """(games, teams). A game that has a winner is certain."""
    hidden = inputs.reshape(-1, inputs.shape[2])
    for weight, bias in layers[:-1]:
        hidden = np.tanh(hidden @ weight.T + bias)
    strength = (hidden @ layers[-1][0].T + layers[-1][1]).reshape(inputs.shape[:2]) + PRIOR_SLOPE * inputs[:, :, 0]
    odds = np.exp(strength - strength.max(axis=1, keepdims=True))
    chances = odds / odds.sum(axis=1, keepdims=True)
    if winners is None:
        return chances
    return np.where(winners[:, None] == NOBODY, chances, winners[:, None] == np.arange(inputs.shape[1]))


def game_chances(layers: Layers, rules: Rules, games: np.ndarray) -> np.ndarray:
    """By a policy's own outlook if it has one. No outlook counts hands, so under a limit it is the shipped estimate."""
    return (
        win_chances(layers, *standing_of(rules, games))
        if layers and not rules.hand_limit
        else chance.win_chances(games)
    )


def swing_scale(chances: np.ndarray) -> np.ndarray:
    """(games, 1): about how much 100 points change the chance of winning, from the chances before a hand.

    Dividing by it changes no best move, and lets hands in one-sided games count as much as the others.
    """
    return np.asarray(0.35 * np.sqrt((chances * (1 - chances)).mean(axis=1, keepdims=True)) + 0.03)


@kernel
def _write_margins(games: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(games)):
        for team in range(out.shape[1]):
            out[row, team] = charged_margin(games[row].table, team)


def margins(rules: Rules, games: np.ndarray) -> np.ndarray:
    """(games, teams): each team's `charged_margin` in hands that are scored."""
    out = np.empty((len(games), rules.teams))
    _write_margins(games, out)
    return out
