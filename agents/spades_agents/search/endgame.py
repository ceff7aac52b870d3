"""Checking a policy's cards in the last tricks, by solving deals that its belief draws.

This is perfect-information Monte Carlo search, with the policy as its prior:

1. The *candidates* are the policy's favourite card and its nearest *rivals*.
2. The hidden cards are dealt as the belief suggests, and the solver values every candidate on the same deal.
3. Dealing goes on, as a race, until each rival has clearly lost, or the only one left has clearly won.
4. Each rival's mean gain over the favourite is added to its log-odds. So a card that the policy dislikes needs a larger
   gain to be played.
"""

import numpy as np

from spades_agents.policy.policy import Policy
from spades_agents.search.courtesy import DISCOURTESY_POINTS, discourteous_cards, penalise_discourteous_cards
from spades_agents.search.sampler import belief_of
from spades_agents.search.solver import SolverMemory, new_solver_memory, solve, value_outcomes
from spades_agents.search.values import swing_scale
from spades_env import Rules, get_view
from spades_env.core.chance import win_chances
from spades_env.core.moves import move_of
from spades_env.core.redeal import redeal
from spades_env.core.state import PLAYING, take_games
from spades_env.jit.bits import has
from spades_env.jit.compiler import helper, kernel
from spades_env.views.reading import read_infostates

POSITIONS_AT_ONCE = 512
WIN_SHARE = 0.85
"""The weight of the chance of winning in a hand's value. The margin has the rest."""
MOST_CANDIDATES = 3
NO_ACTION = -1

# These three are indexed by the tricks that are left. Each one more makes solving five times as slow, and less like
# real play.
REACH = (0.0, 0.0, 30.0, 14.0, 8.0, 6.0, 3.0)
"""Cards within this much log-odds of the favourite are tried."""
DEALS = (0, 0, 48, 48, 48, 24, 8)
"""The comparison of the cards ends after this many deals, even if it is undecided."""
POINTS_PER_LOG_ODDS = (1.0, 1.0, 0.25, 0.5, 0.7, 1.0, 1.5)
"""A card that gains this much in the solved deals rises by one in log-odds."""

LEAST_DEALS = 4
MOST_DEALS = max(DEALS)
SURPRISE = 30.0
"""An imagined deal that differs by this many points keeps a few equal results from looking certain."""

CANDIDATE = np.dtype(
    [
        ("action", "i8"),
        ("log_odds", "f8"),  # against the favourite, so never above 0
        ("gains", "f8"),  # the sum, over the deals, of the points that it gained on the favourite
        ("squared_gains", "f8"),
        ("deals", "i8"),
        ("racing", "?"),
    ]
)


@helper
def _next_best_action(scores: np.ndarray, candidates: np.ndarray, picked: int) -> int:
    """The legal action with the highest score that is not among the first `picked` candidates, or NO_ACTION."""
    best = NO_ACTION
    for action in range(len(scores)):
        is_free = scores[action] > -np.inf
        for earlier in range(picked):
            is_free &= candidates[earlier].action != action
        if is_free and (best == NO_ACTION or scores[action] > scores[best]):
            best = action
    return best


@kernel
def _pick_candidates(
    infostates: np.ndarray, searched_tricks: int, scores: np.ndarray, rows: np.ndarray, candidates: np.ndarray
) -> int:
    """Writes the rows that are worth a search, with their cards from the favourite down, and returns how many."""
    size = 0
    for row in range(len(infostates)):
        table = infostates[row].table
        if table.phase != PLAYING or table.tricks_left > searched_tricks:
            continue
        cards = candidates[size]
        for place in range(MOST_CANDIDATES):
            card = cards[place]
            card.action = _next_best_action(scores[row], cards, place)
            card.log_odds = scores[row, card.action] - scores[row, cards[0].action]
            card.racing = card.action != NO_ACTION and card.log_odds > -REACH[table.tricks_left]
        has_a_rival = cards[1].racing
        if has_a_rival:
            rows[size] = row
            size += 1
    return size


@helper
def _judge_race(rivals: np.ndarray, points_per_log_odds: float) -> bool:
    """Drops each rival that trails the favourite by a standard error, and says whether the race is decided.

    It is decided when no rival is left, or only one, which leads by two standard errors.
    """
    still_racing = 0
    one_leads_clearly = False
    for rival in rivals:
        if not rival.racing:
            continue
        # Both of these are for the sum over the deals, not for the mean.
        lead = rival.gains + rival.deals * points_per_log_odds * rival.log_odds
        standard_error = np.sqrt(rival.squared_gains - rival.gains**2 / rival.deals + SURPRISE**2)
        rival.racing = lead > -standard_error
        if rival.racing:
            still_racing += 1
        if lead > 2 * standard_error:
            one_leads_clearly = True
    return still_racing == 0 or (still_racing == 1 and one_leads_clearly)


@helper
def _discourtesy_cost(discourteous: int, card: int) -> float:
    return DISCOURTESY_POINTS if has(discourteous, card) else 0.0


@kernel
def _race(
    infostates: np.ndarray,
    odds: np.ndarray,
    per_win: np.ndarray,
    candidates: np.ndarray,
    memory: SolverMemory,
    dealt: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Adds to the score of each rival what it gained on the favourite, in log-odds. `dealt` is room for one game."""
    for row in range(len(infostates)):
        infostate = infostates[row]
        table = infostate.table
        hand = infostate.cards[table.turn]
        favourite = move_of(table.rules, candidates[row, 0].action)
        rivals = candidates[row, 1:]
        discourteous = discourteous_cards(table, hand)
        points_per_log_odds = POINTS_PER_LOG_ODDS[table.tricks_left]
        first_seed = (table.live ^ hand << 1) * MOST_DEALS  # From the position, so that it always gets one answer.

        value_outcomes(infostates, row, per_win[row], 1 - WIN_SHARE, memory)
        position = row + 1
        favourite_value = 0.0  # Its latest value is also the solver's next guess.
        game = dealt[0]
        for deal in range(DEALS[table.tricks_left]):
            dealt[0] = infostate
            game.deals.state = first_seed + deal
            if not redeal(game, table.turn, odds[row], game.deals):
                break
            favourite_value = solve(game, favourite, favourite_value, position, memory)
            for rival in rivals:
                if rival.racing:
                    card = move_of(table.rules, rival.action)
                    gain = solve(game, card, favourite_value, position, memory) - favourite_value
                    gain -= _discourtesy_cost(discourteous, card) - _discourtesy_cost(discourteous, favourite)
                    rival.gains += gain
                    rival.squared_gains += gain**2
                    rival.deals += 1
            if deal + 1 >= LEAST_DEALS and _judge_race(rivals, points_per_log_odds):
                break

        for rival in rivals:
            if rival.deals:
                scores[row, rival.action] += rival.gains / rival.deals / points_per_log_odds


def _as_seat_0(rules: Rules, infostates: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These rows as a bot reads them from observations, so that the deals do not depend on how seats are numbered."""
    observation = get_view("raw", rules).observe(infostates, rows=rows).observation
    renumbered, _ = read_infostates(rules, {"observation": observation})
    return renumbered


def search_endgames(policy: Policy, infostates: np.ndarray, scores: np.ndarray) -> None:
    """Adjusts a policy's scores in place: by what solving finds in the last tricks, and earlier for courtesy.

    Args:
        policy: Its `endgame` is how many last tricks are searched.
        infostates: The positions.
        scores: (positions, raw actions): the policy's log-odds, with minus infinity for an action that is not offered.
    """
    tables = infostates["table"]
    if tables["trick_size"].any():
        penalise_discourteous_cards(infostates, policy.endgame, scores)
    is_endgame = (tables["tricks_left"] <= policy.endgame) & (tables["phase"] == PLAYING)
    if not is_endgame.any():
        return  # An early move need not wait for the search to compile.

    rows = np.empty(len(infostates), np.int64)
    candidates = np.zeros((len(infostates), MOST_CANDIDATES), CANDIDATE)
    size = _pick_candidates(infostates, policy.endgame, scores, rows, candidates)
    searched_rows = rows[:size]

    belief = belief_of(policy)
    assert belief is not None  # One ships for the only table that is searched.
    for start in range(0, size, POSITIONS_AT_ONCE):
        block = searched_rows[start : start + POSITIONS_AT_ONCE]
        positions = _as_seat_0(policy.rules, infostates, block)
        per_win = WIN_SHARE * 100 / swing_scale(win_chances(positions))[:, 0]  # The scale is for 100 points.
        room_for_a_deal = take_games(positions, [0])
        block_scores = scores[block]
        _race(
            positions,
            belief.odds(positions),
            per_win,
            candidates[start:],
            new_solver_memory(),
            room_for_a_deal,
            block_scores,
        )
        scores[block] = block_scores
