"""Exact values for the learner's cards in the last tricks of a hand.

PPO learns about one sampled card, through a critic whose error is far larger than the difference between two cards.
But the trainer knows the true deal, so the solver can value every card on offer, given best play from there on. The
values are only ever targets. The policy sees its own seat, and so learns their mean over the deals that it cannot tell
apart.

The hands are solved once they have been played. Each is replayed from its deal, and all of its decisions share one
table of known positions, so the later ones cost almost nothing.
"""

from typing import NamedTuple

import numpy as np

from spades_agents.search.solver import SolverMemory, new_solver_memory, solve, value_outcomes
from spades_agents.search.values import swing_scale
from spades_env.core.chance import win_chances
from spades_env.core.scoring import team_of
from spades_env.core.state import GAME
from spades_env.errors import SpadesError
from spades_env.jit.compiler import Record, helper, kernel
from spades_train.config import Config
from spades_train.rollout.collect import Collector
from spades_train.rollout.replay import repeat_move
from spades_train.rollout.rewards import POINTS_A_UNIT

GAMES_A_TASK = 128
"""Some hands take far longer to solve than others, so the threads take them in small lots."""


def why_solver_cannot_serve(config: Config) -> str | None:
    """What the solver needs and the run lacks, as words to follow "needs". It is None if the solver can be used."""
    rules = config.resolved_rules()
    league = config.league
    if (rules.players, rules.teams, rules.decks) != (4, 2, 1):
        return "four players in two teams, and one deck"
    if config.reward.function:
        return "the built-in reward, and not reward.function"
    share_with_bots = league.scripted_opponents + league.scripted_partners + league.erratic_partners
    share_with_bots += sum(league.partners.values()) + sum(league.opponents.values())
    if league.opponent or share_with_bots > 1 - 1e-9:
        return "games in which the learner holds every seat, and the league leaves none"
    return None


def check_solver_serves(config: Config) -> None:
    """Refuses `ppo.solved_tricks` where the solved values would be wrong."""
    if not config.ppo.solved_tricks:
        return
    if lacking := why_solver_cannot_serve(config):
        raise SpadesError(f"ppo.solved_tricks needs {lacking}: leave it out, or set it to 0")


class RewardWeights(NamedTuple):
    """The built-in reward in the solver's terms, which are points."""

    per_win: np.ndarray  # for each game: the points that a sure win is worth over a sure loss
    per_point: float  # the weight of a point of margin
    chance_before: np.ndarray  # (games, teams): the chance of winning as the hand was dealt


@helper
def _solve_decision(game: Record, decision: Record, weights: RewardWeights, memory: SolverMemory) -> None:
    """Writes the value of each card on offer, as a reward for the team that is to move."""
    origin = memory.origin[0]  # The hand's first solved position. The solver's values are for the team to act there.
    hand = decision.game
    hand_tag = hand + 1  # It marks this hand's entries in the transposition table, whose empty entries have 0.
    moving_team = team_of(game.table.rules, game.table.turn)
    points_at_deal = weights.per_win[hand] * weights.chance_before[hand, moving_team]
    for offer in range(decision.offers):
        points = solve(game, decision.offered_card[offer], origin.last_value, hand_tag, memory)
        origin.last_value = points  # It is a good guess at the next card's value.
        if moving_team != origin.team:
            points = weights.per_win[hand] - points  # The two teams' chances add up to 1, and their margins to 0.
        decision.offered_value[offer] = (points - points_at_deal) / POINTS_A_UNIT
    decision.solved = True


@kernel
def _solve_hands(
    decisions: np.ndarray,
    rows: np.ndarray,
    dealt: np.ndarray,
    finished: np.ndarray,
    weights: RewardWeights,
    replayed: np.ndarray,
    memory: SolverMemory,
) -> None:
    """Replays each hand from its deal, and solves the decisions in `rows` as it reaches them.

    `rows` are grouped by hand, and in order of play within it. `replayed` is a scratch array of one game.
    """
    hand = -1
    step = 0
    for row in rows:
        decision = decisions[row]
        starts_hand = decision.game != hand
        if starts_hand:
            hand = decision.game
            step = 0
            replayed[0] = dealt[hand]
        while step < decision.step:
            repeat_move(replayed[0], finished[hand], step)
            step += 1
        if starts_hand:
            value_outcomes(replayed, 0, weights.per_win[hand], weights.per_point, memory)
        _solve_decision(replayed[0], decision, weights, memory)


def solve_last_tricks(collector: Collector, tricks: int, win_share: float, solvable: np.ndarray) -> None:
    """Fills in the values of the collector's decisions in the last `tricks` tricks.

    Args:
        collector: It has played its hands out.
        tricks: How many last tricks are solved.
        win_share: The built-in reward's weight of winning.
        solvable: For each game, whether all of its seats play for that reward, as the solver assumes.
    """
    chance_before = win_chances(collector.dealt)
    per_win = win_share * POINTS_A_UNIT / swing_scale(chance_before)[:, 0]
    weights = RewardWeights(per_win, per_point=1 - win_share, chance_before=chance_before)
    decisions = collector.played_decisions
    finished = collector.seating.games

    def solve_games(games: slice) -> None:
        rows = collector.rows_of(games)
        is_late = (decisions["offers"][rows] > 0) & (decisions["tricks_left"][rows] <= tricks)
        rows = rows[is_late & solvable[decisions["game"][rows]]]
        _solve_hands(decisions, rows, collector.dealt, finished, weights, np.empty(1, GAME), new_solver_memory())

    collector.threads.over(len(finished), solve_games, GAMES_A_TASK)


def policy_values(decisions: np.ndarray) -> np.ndarray:
    """What each solved decision is worth under the chances with which its cards were played."""
    return np.asarray(np.einsum("ij,ij->i", decisions["offered_chance"], decisions["offered_value"]))


@kernel
def write_action_values(decisions: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Spreads the values of some decisions over `out`, which is (rows, actions) and all zeros."""
    for index in range(len(rows)):
        decision = decisions[rows[index]]
        if decision.solved:
            for offer in range(decision.offers):
                out[index, decision.offered_action[offer]] = decision.offered_value[offer]
