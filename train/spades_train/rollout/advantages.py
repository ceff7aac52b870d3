"""Generalised advantage estimation, chained through the decisions of every seat in a game."""

import numpy as np

from spades_env.jit.compiler import kernel


@kernel
def lambda_returns(
    decisions: np.ndarray, values: np.ndarray, rewards: np.ndarray, decay: float, by_seat: bool, returns: np.ndarray
) -> None:
    """Writes each decision's return for every team.

    `decisions` holds whole hands, each in order of play, or each seat's part of one if `by_seat`.
    `rewards` is (games, teams), paid as the hand ends.
    `values` and `returns` are (decisions, teams), counting teams from the one that decides. `decay` is lambda
    for one move. The chain is cut at a practice bid, so that nobody is blamed for what it costs.
    """
    teams = rewards.shape[1]
    for row in range(len(decisions) - 1, -1, -1):
        decision = decisions[row]
        last = row + 1 == len(decisions) or decisions[row + 1].game != decision.game
        last = last or (by_seat and decisions[row + 1].seat != decision.seat)
        for place in range(teams):
            team = (decision.team + place) % teams
            if decision.practice:
                returns[row, place] = values[row, place]
            elif last:
                returns[row, place] = rewards[decision.game, team]
            else:
                following = decisions[row + 1]
                there = (team - following.team) % teams
                trust = decay ** (following.clock - decision.clock)
                returns[row, place] = trust * returns[row + 1, there] + (1 - trust) * values[row + 1, there]
