"""Generalised advantage estimation (GAE), chained through the decisions of every seat in a game.

The only reward is paid as the hand ends, and nothing is discounted. So the last decision's return is that reward, and
each earlier one's is a mix of the next decision's return and its value. An advantage is a return less a value.
"""

import numpy as np

from spades_env.jit.compiler import helper, kernel


@helper
def _ends_chain(decisions: np.ndarray, row: int, by_seat: bool) -> bool:
    if row + 1 == len(decisions) or decisions[row + 1].game != decisions[row].game:
        return True
    return by_seat and decisions[row + 1].seat != decisions[row].seat


@kernel
def lambda_returns(
    decisions: np.ndarray,
    values: np.ndarray,
    rewards: np.ndarray,
    gae_lambda: float,
    by_seat: bool,
    returns: np.ndarray,
) -> None:
    """Writes each decision's return for every team.

    The chain is cut at a practice bid, so that no earlier decision is blamed for what it costs.

    Args:
        decisions: Whole hands, each in order of play, or each seat's part of one if `by_seat`.
        values: (decisions, teams), counting the teams from the one that decides.
        rewards: (games, teams), with the teams in their own order.
        gae_lambda: GAE's lambda for one move. Forced moves and those of bots count as moves too.
        by_seat: Whether a chain runs only through one seat's decisions.
        returns: The result, laid out as `values` is.
    """
    teams = rewards.shape[1]
    for row in range(len(decisions) - 1, -1, -1):
        decision = decisions[row]
        is_last = _ends_chain(decisions, row, by_seat)
        for column in range(teams):
            team = (decision.team + column) % teams
            if decision.practice:
                returns[row, column] = values[row, column]
            elif is_last:
                returns[row, column] = rewards[decision.game, team]
            else:
                following = decisions[row + 1]
                next_column = (team - following.team) % teams
                next_return = returns[row + 1, next_column]
                next_value = values[row + 1, next_column]
                decay = gae_lambda ** (following.clock - decision.clock)
                returns[row, column] = decay * next_return + (1 - decay) * next_value
