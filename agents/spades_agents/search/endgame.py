"""Checking a policy's cards in the last tricks, by solving deals that its belief draws."""

import numpy as np

from spades_agents.policy.policy import Policy
from spades_agents.search.manners import MANNERS, break_ties_kindly, resented
from spades_agents.search.sampler import belief_of
from spades_agents.search.solver import Work, new_work, solve, value_outcomes
from spades_agents.search.values import swing_scale
from spades_env import Rules, get_view
from spades_env.core.chance import win_chances
from spades_env.core.moves import move_of
from spades_env.core.redeal import redeal
from spades_env.core.state import PLAYING, take_games
from spades_env.jit.bits import has
from spades_env.jit.compiler import helper, kernel
from spades_env.views.reading import read_infostates

BLOCK = 512
WIN_SHARE = 0.85
MOST_CARDS = 3
# By the tricks that are left. Each one more makes solving five times as slow, and less like real play.
REACH = (0.0, 0.0, 30.0, 14.0, 8.0, 6.0, 3.0)
"""Cards within this much log-odds of the favourite are tried."""
DEALS = (0, 0, 48, 48, 48, 24, 8)
POINTS = (1.0, 1.0, 0.25, 0.5, 0.7, 1.0, 1.5)
"""A card that gains this much in the solved deals rises by one in log-odds."""
LEAST_DEALS, MOST_DEALS = 4, max(DEALS)
SURPRISE = 30.0
"""An imagined deal that differs by so many points keeps a short run of equal results from looking certain."""

TRIAL = np.dtype(
    [("action", "i8"), ("log_odds", "f8"), ("gains", "f8"), ("squares", "f8"), ("deals", "i8"), ("open", "?")]
)


@kernel
def _pick_cards(infostates: np.ndarray, tricks: int, scores: np.ndarray, rows: np.ndarray, trials: np.ndarray) -> int:
    """Writes the rows that are worth a search, with their cards from the favourite down, and returns how many."""
    found = 0
    for row in range(len(infostates)):
        table, own, cards = infostates[row].table, scores[row], trials[found]
        if table.phase != PLAYING or table.tricks_left > tricks:
            continue
        for place in range(MOST_CARDS):
            best = -1
            for action in range(len(own)):
                new = own[action] > -np.inf
                for earlier in range(place):
                    new &= cards[earlier].action != action
                best = action if new and (best < 0 or own[action] > own[best]) else best
            cards[place].action = best
            cards[place].log_odds = own[best] - own[cards[0].action]
            cards[place].open = best >= 0 and cards[place].log_odds > -REACH[table.tricks_left]
        rows[found] = row
        found += cards[1].open
    return found


@helper
def _close_rivals(rivals: np.ndarray, points: float) -> bool:
    """Drops those that trail the favourite by a standard error. True if none is left, or one that leads by two."""
    left, leads = 0, False
    for rival in rivals:
        if rival.open:
            lead = rival.gains + rival.deals * points * rival.log_odds
            error = np.sqrt(rival.squares - rival.gains**2 / rival.deals + SURPRISE**2)
            rival.open = lead > -error
            left += rival.open
            leads |= lead > 2 * error
    return left == 0 or (left == 1 and leads)


@kernel
def _race(
    infostates: np.ndarray,
    odds: np.ndarray,
    per_win: np.ndarray,
    trials: np.ndarray,
    work: Work,
    dealt: np.ndarray,
    out: np.ndarray,
) -> None:
    """Writes what each card adds to its log-odds. The position seeds the deals, so it always gets one answer."""
    for row in range(len(infostates)):
        infostate, favourite, rivals, game = infostates[row], trials[row, 0], trials[row, 1:], dealt[0]
        value_outcomes(infostates, row, per_win[row], 1 - WIN_SHARE, work)
        rules, left, usual = infostate.table.rules, infostate.table.tricks_left, 0.0
        rude = resented(infostate.table, infostate.cards[infostate.table.turn])
        for deal in range(DEALS[left]):
            dealt[0] = infostate
            game.deals.state = (infostate.table.live ^ infostate.cards[infostate.table.turn] << 1) * MOST_DEALS + deal
            if not redeal(game, infostate.table.turn, odds[row], game.deals):
                break
            usual = solve(game, move_of(rules, favourite.action), usual, row + 1, work)
            for rival in rivals:
                if rival.open:
                    card = move_of(rules, rival.action)
                    gain = solve(game, card, usual, row + 1, work) - usual
                    gain -= MANNERS * (int(has(rude, card)) - int(has(rude, move_of(rules, favourite.action))))
                    rival.gains += gain
                    rival.squares += gain**2
                    rival.deals += 1
            if deal + 1 >= LEAST_DEALS and _close_rivals(rivals, POINTS[left]):
                break
        for rival in rivals:
            if rival.deals:
                out[row, rival.action] += rival.gains / rival.deals / POINTS[left]


def _as_seat_0(rules: Rules, infostates: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """As a bot reads them from observations, so that the deals do not depend on how the seats are numbered."""
    return read_infostates(rules, {"observation": get_view("raw", rules).observe(infostates, rows=rows).observation})[0]


def search_endgames(policy: Policy, infostates: np.ndarray, scores: np.ndarray) -> None:
    """Moves the (positions, raw actions) scores by manners, and in the last tricks by what solving finds."""
    tables = infostates["table"]
    if tables["trick_size"].any():
        break_ties_kindly(infostates, policy.endgame, scores)
    if not ((tables["tricks_left"] <= policy.endgame) & (tables["phase"] == PLAYING)).any():
        return  # An early move need not wait for the search to compile.
    rows, trials = np.empty(len(infostates), np.int64), np.zeros((len(infostates), MOST_CARDS), TRIAL)
    rows = rows[: _pick_cards(infostates, policy.endgame, scores, rows, trials)]
    belief = belief_of(policy)
    assert belief is not None  # One ships for the only table that is searched.
    for start in range(0, len(rows), BLOCK):
        late = _as_seat_0(policy.rules, infostates, block := rows[start : start + BLOCK])
        per_win = WIN_SHARE * 100 / swing_scale(win_chances(late))[:, 0]
        found = scores[block]
        _race(late, belief.odds(late), per_win, trials[start:], new_work(), take_games(late, [0]), found)
        scores[block] = found
