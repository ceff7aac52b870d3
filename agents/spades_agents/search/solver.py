"""The last tricks of one deal with every hand face up, solved exactly by alpha-beta. For four seats in two teams.

An *outcome* is a number whose digits count the tricks taken from here on. Partners share a digit, unless a nil makes
it matter which of them takes a trick.
"""

from typing import NamedTuple

import numpy as np

from spades_agents.policy.policy import MOST_TRICKS
from spades_env.core.card_sets import ALL_SPADES, above, lowest_rank, suit_of, whole_suit
from spades_env.core.cards import SPADES
from spades_env.core.chance import FIT, win_chance
from spades_env.core.engine import beating, playable, winners
from spades_env.core.scoring import bid_nil, charged_margin, on_nil, score_hand
from spades_env.core.state import GAME, SCORED
from spades_env.jit.bits import count, has, highest, lowest, scratch
from spades_env.jit.compiler import Record, helper, kernel

SEATS = 4
KNOWN_BITS = 11
BEYOND, NEAR = 1e9, 1e-4

PLY = np.dtype(
    [
        ("untried", "i8"),
        ("live", "i8"),
        *((name, "f4") for name in ("alpha", "beta", "first_alpha", "first_beta", "best", "least", "most")),
        ("pattern", "i8"),  # between tricks: its entry among the known
        ("key", "i8"),
        ("place", "u4"),
        ("outcome", "i4"),
        ("turn", "i1"),
        # What the engine's rules for a trick read from a table.
        *((name, "i1") for name in ("trick_size", "led_suit", "best_card", "best_seat")),
        ("broken", "?"),
        ("rules", [("break_spades", "?"), ("last_twin_wins", "?")]),
    ],
    align=True,
)
KNOWN = np.dtype([("pattern", "i8"), ("key", "i8"), ("least", "f4"), ("most", "f4")])
ORIGIN = np.dtype([("team", "i8"), ("tricks", "i8", SEATS), ("last_value", "f8")])


class Work(NamedTuple):
    plies: np.ndarray
    known: np.ndarray  # bounds on the positions between tricks that have been searched
    steps: np.ndarray  # what a trick for each seat adds to the outcome
    bounds: np.ndarray  # (outcomes, 2): the least and the most that each can still become worth
    scored: np.ndarray  # one game
    origin: np.ndarray  # one record: whom the values are for, and the tricks from which outcomes are counted


def new_work() -> Work:
    plies, known = np.zeros(SEATS * MOST_TRICKS + 1, PLY), np.zeros(1 << KNOWN_BITS, KNOWN)
    bounds = np.empty(((MOST_TRICKS + 1) ** SEATS, 2), np.float32)
    return Work(plies, known, np.empty(SEATS, np.int64), bounds, np.empty(1, GAME), np.zeros(1, ORIGIN))


@helper
def _counts_alone(table: Record, seat: int) -> bool:
    return on_nil(table, seat) or (bid_nil(table, seat) and not table.rules.nil_tricks_count)


@kernel
def value_outcomes(games: np.ndarray, row: int, per_win: float, per_point: float, work: Work) -> None:
    """Readies the work for deals of this position, and all that follow from them. Values are for the team to act."""
    table, steps, bounds = games[row].table, work.steps, work.bounds
    base, size, team = table.tricks_left + 1, 1, table.turn & 1
    work.origin[0].team, work.origin[0].last_value = team, 0.0
    for seat in range(SEATS):
        work.origin[0].tricks[seat] = table.tricks[seat]
        if seat < 2 or _counts_alone(table, seat) or _counts_alone(table, seat - 2):
            steps[seat] = size
            size *= base
        else:
            steps[seat] = steps[seat - 2]
    taken = scratch(SEATS)
    for outcome in range(size - 1, -1, -1):
        left = table.tricks_left
        for seat in range(SEATS):
            taken[seat] = 0 if seat > 1 and steps[seat] == steps[seat - 2] else outcome // steps[seat] % base
            left -= taken[seat]
        least, most = BEYOND, -BEYOND
        if left == 0:
            work.scored[0] = games[row]
            end = work.scored[0].table
            for seat in range(SEATS):
                end.tricks[seat] += taken[seat]
            end.phase = SCORED
            score_hand(end)
            least = most = per_win * win_chance(end, team, False, FIT) + per_point * charged_margin(end, team)
        for seat in range(SEATS if left > 0 else 0):
            least, most = min(least, bounds[outcome + steps[seat], 0]), max(most, bounds[outcome + steps[seat], 1])
        bounds[outcome, 0], bounds[outcome, 1] = least, most
    for ply in work.plies:
        ply.rules.break_spades = table.rules.break_spades


@helper
def _lay(ply: Record, card: int, steps: np.ndarray, after: Record) -> None:
    """`after` may be the ply itself."""
    takes = ply.trick_size == 0 or has(beating(ply, ply.best_card), card)
    after.led_suit = ply.led_suit if ply.trick_size else suit_of(card)
    after.best_card, after.best_seat = card if takes else ply.best_card, ply.turn if takes else ply.best_seat
    after.broken = ply.broken | (suit_of(card) == SPADES)
    after.live, after.trick_size = ply.live & ~(1 << card), (ply.trick_size + 1) & 3
    after.turn = (ply.turn + 1) & 3 if after.trick_size else after.best_seat
    after.outcome = ply.outcome + (0 if after.trick_size else steps[after.best_seat & 3])


@helper
def _choices(ply: Record, held: int) -> int:
    """The highest of each run of touching cards."""
    rungs, legal = ply.live | (1 << ply.best_card if ply.trick_size else 0), playable(ply, held & ply.live)
    choices = cards = legal
    while cards:
        higher = rungs & above(lowest(cards))
        choices &= ~(cards & -cards) if higher & -higher & legal else -1
        cards &= cards - 1
    return choices


@helper
def _likeliest(ply: Record, team: int, work: Work) -> int:
    """The order changes no value, but the best card first spares the most work."""
    if ply.untried & (ply.untried - 1) == 0:
        return lowest(ply.untried)
    rival = ply.best_seat if ply.trick_size else ply.turn ^ 1
    taken, left = ply.outcome + work.steps[ply.turn & 3], ply.outcome + work.steps[rival & 3]
    gain = work.bounds[taken, 0] + work.bounds[taken, 1] - work.bounds[left, 0] - work.bounds[left, 1]
    gain = gain if ply.turn & 1 == team else -gain
    if ply.trick_size == 0:
        return lowest_rank(ply.untried) if gain < 0 else highest(ply.untried)
    winning = winners(ply, ply.untried)
    losing = ply.untried & ~winning
    if winning and (gain > 0 or not losing):
        return lowest(winning)
    return highest(losing) if gain < 0 else lowest(losing)


@helper
def _pattern(ply: Record, game: Record) -> int:
    """Who holds the live cards of each suit, from the lowest up. Positions that agree in it play alike."""
    cards, odd, far, pattern = ply.live, game.cards[1] | game.cards[3], game.cards[2] | game.cards[3], 0
    for suit in range(SPADES):
        pattern = pattern << 5 | count(cards & whole_suit(suit))
    while cards:
        pattern = pattern << 2 | (odd >> lowest(cards) & 1) | (far >> lowest(cards) & 1) << 1
        cards &= cards - 1
    return pattern


@helper
def _sure_tricks(ply: Record, game: Record, seat: int) -> int:
    """Each higher spade in another hand can beat only one of the seat's."""
    spades, lead, sure = ply.live & ALL_SPADES, 0, 0
    while spades:
        lead += 2 * has(game.cards[seat], highest(spades)) - 1
        sure = max(sure, lead)
        spades &= ~(1 << highest(spades))
    return sure


@helper
def _settled(ply: Record, game: Record, position: int, work: Work) -> bool:
    """Between tricks: whether `best` could be set with no search."""
    held, outcome = game.cards[ply.turn & 3] & ply.live, ply.outcome
    if held & (held - 1) == 0 and held:
        spare = work.plies[-1]
        _lay(ply, lowest(held), work.steps, spare)
        for _ in range(SEATS - 1):
            _lay(spare, lowest(game.cards[spare.turn & 3] & ply.live), work.steps, spare)
        outcome = spare.outcome
    elif ply.live & ALL_SPADES:
        top, seat = highest(ply.live), 0
        for other in range(1, SEATS):
            seat += other * has(game.cards[other], top)
        outcome += work.steps[seat] * _sure_tricks(ply, game, seat)
    least, most = work.bounds[outcome, 0], work.bounds[outcome, 1]
    if least < ply.beta and most > ply.alpha and least < most:
        pattern, key = _pattern(ply, game), position << 16 | ply.outcome << 3 | ply.turn << 1 | ply.broken
        ply.pattern, ply.key = pattern, key
        ply.place = np.uint64(pattern ^ key << 43 ^ key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - KNOWN_BITS)
        entry = work.known[ply.place]
        if entry.pattern == pattern and entry.key == key:
            least, most = max(least, entry.least), min(most, entry.most)
    ply.least, ply.most = least, most
    ply.alpha, ply.beta = max(ply.alpha, least), min(ply.beta, most)
    ply.best = least if least >= ply.beta else most
    return bool(ply.alpha >= ply.beta)


@helper
def _remember(ply: Record, known: np.ndarray) -> None:
    entry = known[ply.place]
    entry.pattern, entry.key = ply.pattern, ply.key
    entry.least = ply.best if ply.best > ply.first_alpha else ply.least
    entry.most = ply.best if ply.best < ply.first_beta else ply.most


@helper
def _around(value: float) -> tuple[np.float32, np.float32]:
    return np.float32(value - NEAR * (1 + abs(value))), np.float32(value + NEAR * (1 + abs(value)))


@kernel
def solve(game: Record, card: int, guess: float, position: int, work: Work) -> float:
    """What the card is worth if all play perfectly after it. Each call of `value_outcomes` starts a new `position`.

    A right `guess` spares work, and a wrong one changes nothing else.
    """
    table, plies, depth = game.table, work.plies, 0
    root, team = plies[0], work.origin[0].team
    root.live = game.cards[0] | game.cards[1] | game.cards[2] | game.cards[3]
    root.turn, root.trick_size, root.led_suit, root.broken = table.turn, table.trick_size, table.led_suit, table.broken
    root.best_card, root.best_seat, root.outcome, root.untried = table.best_card, table.best_seat, 0, 1 << card
    for seat in range(SEATS):
        root.outcome += work.steps[seat] * (table.tricks[seat] - work.origin[0].tricks[seat])
    worst = -BEYOND if table.turn & 1 == team else BEYOND
    low, high = _around(guess)
    root.alpha, root.beta, root.best = low, high, worst
    while True:
        ply, after = plies[depth], plies[depth + 1]
        if ply.untried and ply.alpha < ply.beta:
            tried = _likeliest(ply, team, work)
            ply.untried &= ~(1 << tried)
            _lay(ply, tried, work.steps, after)
            after.alpha, after.beta = after.first_alpha, after.first_beta = ply.alpha, ply.beta
            if after.trick_size or not _settled(after, game, position, work):
                after.untried = _choices(after, game.cards[after.turn & 3])
                after.best = -BEYOND if after.turn & 1 == team else BEYOND
                depth += 1
                continue
        elif depth == 0:
            if low < root.best < high:
                return float(root.best)
            low, high = _around(root.best)
            root.alpha, root.beta, root.best, root.untried = low, high, worst, 1 << card
            continue
        else:
            if ply.trick_size == 0:
                _remember(ply, work.known)
            depth -= 1
            ply, after = plies[depth], ply
        if ply.turn & 1 == team:
            ply.best, ply.alpha = max(ply.best, after.best), max(ply.alpha, after.best)
        else:
            ply.best, ply.beta = min(ply.best, after.best), min(ply.beta, after.best)
