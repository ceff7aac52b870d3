"""A double-dummy solver: the last tricks of one deal, played perfectly with every hand in view.

It serves four seats in two teams, with one deck. Callers make one `SolverMemory`, give it a position with
`value_outcomes`, and then call `solve` for any card in any deal of that position.

**Values.** An *outcome* is a number whose digits count the tricks taken from the position on. Partners share a digit,
unless a nil makes it matter which of them takes a trick. `value_outcomes` has the engine score every final outcome
once, so the search maximises what the hand is really worth, bags and nils included. It also works out the least and
the most that each unfinished outcome can still become worth.

**Null-window alpha-beta.** `solve` runs fail-soft alpha-beta with a window just wide enough to hold one guessed value.
A result inside the window is exact. Any other is a bound, and becomes the next guess, as in MTD(f). The recursion is
written as a loop over a stack of plies.

**Cut-offs between tricks.** A node is not searched if the bounds of its outcome lie outside the window. Sure trump
tricks are counted first, and the last trick, in which nobody has a choice, is simply played.

**The transposition table** keeps a lower and an upper bound for nodes between tricks. It knows cards by their relative
rank, so it also finds nodes that differ only in which cards are gone, and it serves all the deals of a position. Each
node has one slot, and a new entry always replaces the old.

**Move ordering.** Of touching cards only the highest is tried. A seat that gains by the trick tries its cheapest winner
first, and one that loses by it tries its highest loser.

This is a hot loop of training. An index is masked with `SEAT_MASK` even where it is known to be a seat, because that
spares Numba's check for a negative index.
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
TEAMS = 2
SEAT_MASK = SEATS - 1
"""`number & SEAT_MASK` is the number modulo the seats."""
TEAM_MASK = TEAMS - 1
"""`seat & TEAM_MASK` is the seat's team."""

INFINITY = 1e9
WINDOW = 1e-4
"""How far the null window reaches on each side of its guess, relative to the guess's size."""
LOWER, UPPER = range(2)
"""The columns of `SolverMemory.bounds`."""

SLOT_BITS = 11
"""The transposition table has two to this power of slots."""
FIBONACCI_HASH = 0x9E3779B97F4A7C15
"""2**64 divided by the golden ratio. The top bits of a product with it depend on every bit of the other factor."""
SUIT_LENGTH_BITS = 5
SEAT_BITS = 2

PLY = np.dtype(
    [
        ("untried", "i8"),  # the cards that are still to be searched here
        ("live", "i8"),  # the unplayed cards of all hands
        ("alpha", "f4"),
        ("beta", "f4"),
        ("original_alpha", "f4"),  # the window that the node was entered with
        ("original_beta", "f4"),
        ("best", "f4"),  # the best value so far for the seat to act
        # Between tricks: the bounds that were known before the search, and the node's transposition entry.
        ("lower", "f4"),
        ("upper", "f4"),
        ("holders", "i8"),
        ("context", "i8"),
        ("slot", "u4"),
        ("outcome", "i4"),
        # These are named as in the engine's table, so that its rules for a trick can read a ply.
        ("turn", "i1"),
        ("trick_size", "i1"),
        ("led_suit", "i1"),
        ("best_card", "i1"),
        ("best_seat", "i1"),
        ("broken", "?"),
        ("rules", [("break_spades", "?"), ("last_twin_wins", "?")]),
    ],
    align=True,
)
"""One node on the path that is being searched."""
TRANSPOSITION = np.dtype([("holders", "i8"), ("context", "i8"), ("lower", "f4"), ("upper", "f4")])
"""`holders` and `context` together are the whole key, so two nodes are never mistaken for each other."""
ORIGIN = np.dtype(
    [
        ("team", "i8"),  # the team that the values are for, and that maximises them
        ("tricks", "i8", SEATS),  # the tricks from which outcomes are counted
        ("last_value", "f8"),  # room for a caller to keep its next guess
    ]
)
"""The position that `value_outcomes` was last given."""


class SolverMemory(NamedTuple):
    """All the memory that the solver uses, since compiled code cannot allocate. Each thread needs its own."""

    plies: np.ndarray  # the stack of the search
    transpositions: np.ndarray
    place_values: np.ndarray  # for each seat: what a trick that it takes adds to the outcome
    bounds: np.ndarray  # (outcomes, 2): the least and the most that each can still become worth
    scored: np.ndarray  # one game, in which final outcomes are scored
    origin: np.ndarray  # one record of ORIGIN


def new_solver_memory() -> SolverMemory:
    """Allocates the memory for solving up to `MOST_TRICKS` tricks, with an empty transposition table."""
    return SolverMemory(
        plies=np.zeros(SEATS * MOST_TRICKS + 1, PLY),
        transpositions=np.zeros(1 << SLOT_BITS, TRANSPOSITION),
        place_values=np.empty(SEATS, np.int64),
        bounds=np.empty(((MOST_TRICKS + 1) ** SEATS, 2), np.float32),
        scored=np.empty(1, GAME),
        origin=np.zeros(1, ORIGIN),
    )


@helper
def _counts_alone(table: Record, seat: int) -> bool:
    """Whether a trick scores differently for this seat than it would for its partner."""
    return on_nil(table, seat) or (bid_nil(table, seat) and not table.rules.nil_tricks_count)


@helper
def _assign_digits(table: Record, place_values: np.ndarray) -> int:
    """Gives each seat a digit of the outcome, or its partner's. Returns how many outcomes there are."""
    base = table.tricks_left + 1
    outcomes = 1
    for seat in range(SEATS):
        if seat < TEAMS or _counts_alone(table, seat) or _counts_alone(table, seat - TEAMS):
            place_values[seat] = outcomes
            outcomes *= base
        else:
            place_values[seat] = place_values[seat - TEAMS]
    return outcomes


@kernel
def value_outcomes(games: np.ndarray, row: int, per_win: float, per_point: float, memory: SolverMemory) -> None:
    """Readies `memory` for deals of the position `games[row]`, and for all positions that follow from them.

    Values are for the team to act: `per_win` times its chance of winning the game, plus `per_point` times its margin.
    """
    table = games[row].table
    place_values = memory.place_values
    bounds = memory.bounds
    base = table.tricks_left + 1
    team = table.turn & TEAM_MASK

    memory.origin[0].team = team
    memory.origin[0].last_value = 0.0
    for seat in range(SEATS):
        memory.origin[0].tricks[seat] = table.tricks[seat]
    outcomes = _assign_digits(table, place_values)

    # A trick only ever raises the outcome, so counting down meets each one after all that can follow it.
    taken = scratch(SEATS)
    for outcome in range(outcomes - 1, -1, -1):
        tricks_left = table.tricks_left
        for seat in range(SEATS):
            shares_digit = seat >= TEAMS and place_values[seat] == place_values[seat - TEAMS]
            taken[seat] = 0 if shares_digit else outcome // place_values[seat] % base
            tricks_left -= taken[seat]

        lower, upper = INFINITY, -INFINITY  # They stay so for a number that counts more tricks than there are.
        if tricks_left == 0:
            memory.scored[0] = games[row]
            end = memory.scored[0].table
            for seat in range(SEATS):
                end.tricks[seat] += taken[seat]
            end.phase = SCORED
            score_hand(end)
            lower = upper = per_win * win_chance(end, team, False, FIT) + per_point * charged_margin(end, team)
        elif tricks_left > 0:
            for seat in range(SEATS):
                lower = min(lower, bounds[outcome + place_values[seat], LOWER])
                upper = max(upper, bounds[outcome + place_values[seat], UPPER])
        bounds[outcome, LOWER] = lower
        bounds[outcome, UPPER] = upper

    for ply in memory.plies:
        ply.rules.break_spades = table.rules.break_spades


@helper
def _maximises(ply: Record, team: int) -> bool:
    return bool(ply.turn & TEAM_MASK == team)


@helper
def _lay(ply: Record, card: int, place_values: np.ndarray, child: Record) -> None:
    """Writes to `child` the node after the card, as the engine's `lay_card` would. `child` may be the ply itself."""
    takes_lead = ply.trick_size == 0 or has(beating(ply, ply.best_card), card)
    child.led_suit = ply.led_suit if ply.trick_size else suit_of(card)
    best_card = card if takes_lead else ply.best_card
    best_seat = ply.turn if takes_lead else ply.best_seat
    child.best_card, child.best_seat = best_card, best_seat
    child.broken = ply.broken | (suit_of(card) == SPADES)

    live = ply.live & ~(1 << card)
    trick_size = (ply.trick_size + 1) & SEAT_MASK  # The fourth card brings it back to 0.
    child.live, child.trick_size = live, trick_size
    child.turn = (ply.turn + 1) & SEAT_MASK if child.trick_size else child.best_seat
    child.outcome = ply.outcome + (0 if child.trick_size else place_values[child.best_seat & SEAT_MASK])


@helper
def _lowest_as_set(cards: int) -> int:
    return cards & -cards


@helper
def _distinct_cards(ply: Record, hand: int) -> int:
    """The legal cards that are worth trying: the highest of each sequence of touching cards."""
    ranked_cards = ply.live | (1 << ply.best_card if ply.trick_size else 0)
    legal = playable(ply, hand & ply.live)
    distinct = unchecked = legal
    while unchecked:
        next_higher = _lowest_as_set(ranked_cards & above(lowest(unchecked)))
        if next_higher & legal:
            distinct &= ~_lowest_as_set(unchecked)
        unchecked &= unchecked - 1
    return distinct


@helper
def _next_card(ply: Record, team: int, memory: SolverMemory) -> int:
    """The untried card that looks best. The order changes no value, but a good card first brings an early cut-off."""
    has_one_card = ply.untried & (ply.untried - 1) == 0
    if has_one_card:
        return lowest(ply.untried)

    # What the seat gains by taking this trick is judged by the middle of each outcome's bounds.
    an_opponent = ply.turn ^ 1
    rival = ply.best_seat if ply.trick_size else an_opponent
    if_taken = ply.outcome + memory.place_values[ply.turn & SEAT_MASK]
    if_left = ply.outcome + memory.place_values[rival & SEAT_MASK]
    bounds = memory.bounds
    team_gain = bounds[if_taken, LOWER] + bounds[if_taken, UPPER] - bounds[if_left, LOWER] - bounds[if_left, UPPER]
    gain = team_gain if _maximises(ply, team) else -team_gain

    if ply.trick_size == 0:
        return lowest_rank(ply.untried) if gain < 0 else highest(ply.untried)
    winning = winners(ply, ply.untried)
    losing = ply.untried & ~winning
    if winning and (gain > 0 or not losing):
        return lowest(winning)
    return highest(losing) if gain < 0 else lowest(losing)


@helper
def _holders(ply: Record, game: Record) -> int:
    """The side suits' lengths, and then the seat that holds each live card, from the lowest up.

    Nodes that agree in this play alike, whichever cards those are.
    """
    cards = ply.live
    in_odd_seats = game.cards[1] | game.cards[3]  # These give the low bit of a holder's number,
    in_later_seats = game.cards[2] | game.cards[3]  # and these the high bit.
    holders = 0
    for suit in range(SPADES):
        holders = holders << SUIT_LENGTH_BITS | count(cards & whole_suit(suit))
    while cards:
        card = lowest(cards)
        holders = holders << SEAT_BITS | (in_odd_seats >> card & 1) | (in_later_seats >> card & 1) << 1
        cards &= cards - 1
    return holders


@helper
def _context(ply: Record, position: int) -> int:
    """The rest of a node's key. From the lowest bit: whether spades are broken, the turn, the outcome, the position."""
    return int(position << 16 | ply.outcome << 3 | ply.turn << 1 | ply.broken)


@helper
def _slot(holders: int, context: int) -> np.uint64:
    """A node's place in the transposition table. The context is mixed in at both ends of the word."""
    mixed = np.uint64(holders ^ context << 43 ^ context)
    return mixed * np.uint64(FIBONACCI_HASH) >> np.uint64(64 - SLOT_BITS)


@helper
def _sure_trump_tricks(ply: Record, game: Record, seat: int) -> int:
    """The tricks that the seat's spades must take, since each higher spade in another hand can beat only one."""
    spades = ply.live & ALL_SPADES
    surplus = 0  # Counting from the top: the seat's spades, less those of the other hands.
    sure_tricks = 0
    while spades:
        surplus += 2 * has(game.cards[seat], highest(spades)) - 1
        sure_tricks = max(sure_tricks, surplus)
        spades &= ~(1 << highest(spades))
    return sure_tricks


@helper
def _assured_outcome(ply: Record, game: Record, memory: SolverMemory) -> int:
    """Between tricks: the node's outcome, with the tricks added whose winner is already certain."""
    hand = game.cards[ply.turn & SEAT_MASK] & ply.live
    outcome = ply.outcome
    if hand & (hand - 1) == 0 and hand:  # Each seat has one card left, so the last trick plays itself.
        spare = memory.plies[-1]
        _lay(ply, lowest(hand), memory.place_values, spare)
        for _ in range(SEATS - 1):
            _lay(spare, lowest(game.cards[spare.turn & SEAT_MASK] & ply.live), memory.place_values, spare)
        outcome = spare.outcome
    elif ply.live & ALL_SPADES:
        top_spade = highest(ply.live)
        holder = 0
        for seat in range(1, SEATS):
            holder += seat * has(game.cards[seat], top_spade)  # A sum, so that there is no branch to mispredict.
        outcome += memory.place_values[holder] * _sure_trump_tricks(ply, game, holder)
    return int(outcome)


@helper
def _cuts_off(ply: Record, game: Record, position: int, memory: SolverMemory) -> bool:
    """Between tricks: narrows the window by all that is known. If it closes, `best` is the node's result."""
    outcome = _assured_outcome(ply, game, memory)
    lower, upper = memory.bounds[outcome, LOWER], memory.bounds[outcome, UPPER]
    if lower < ply.beta and upper > ply.alpha and lower < upper:
        holders = _holders(ply, game)
        context = _context(ply, position)
        ply.holders, ply.context = holders, context
        ply.slot = _slot(holders, context)
        entry = memory.transpositions[ply.slot]
        if entry.holders == holders and entry.context == context:
            lower = max(lower, entry.lower)
            upper = min(upper, entry.upper)
    ply.lower, ply.upper = lower, upper
    ply.alpha, ply.beta = max(ply.alpha, lower), min(ply.beta, upper)
    ply.best = lower if lower >= ply.beta else upper
    return bool(ply.alpha >= ply.beta)


@helper
def _store(ply: Record, transpositions: np.ndarray) -> None:
    """Keeps a searched node's result: an upper bound if it failed low, a lower one if it failed high, or else both."""
    entry = transpositions[ply.slot]
    entry.holders, entry.context = ply.holders, ply.context
    entry.lower = ply.best if ply.best > ply.original_alpha else ply.lower
    entry.upper = ply.best if ply.best < ply.original_beta else ply.upper


@helper
def _null_window(guess: float) -> tuple[np.float32, np.float32]:
    reach = WINDOW * (1 + abs(guess))
    return np.float32(guess - reach), np.float32(guess + reach)


@helper
def _set_root(root: Record, game: Record, memory: SolverMemory) -> None:
    """Copies the game's cards and its trick in progress to the first ply."""
    table = game.table
    root.live = game.cards[0] | game.cards[1] | game.cards[2] | game.cards[3]
    root.turn = table.turn
    root.trick_size = table.trick_size
    root.led_suit = table.led_suit
    root.broken = table.broken
    root.best_card = table.best_card
    root.best_seat = table.best_seat
    root.outcome = 0
    for seat in range(SEATS):
        root.outcome += memory.place_values[seat] * (table.tricks[seat] - memory.origin[0].tricks[seat])


@kernel
def solve(game: Record, card: int, guess: float, position: int, memory: SolverMemory) -> float:
    """Returns what a card is worth to the origin's team, if all play perfectly after it.

    Args:
        game: A deal of the position that `value_outcomes` was last given, or a later position of such a deal.
        card: A legal card of the seat to act.
        guess: The value that is tried first. A right guess spares memory, and a wrong one changes nothing else.
        position: A positive number that is new for each call of `value_outcomes`. It keeps the transposition table's
            older entries from matching, so that the table never has to be cleared.
        memory: The solver's memory.
    """
    plies = memory.plies
    root = plies[0]
    team = memory.origin[0].team
    _set_root(root, game, memory)
    worst = -INFINITY if _maximises(root, team) else INFINITY
    low, high = _null_window(guess)
    root.alpha, root.beta = low, high
    root.best = worst
    root.untried = 1 << card

    depth = 0
    while True:
        ply, child = plies[depth], plies[depth + 1]
        if ply.untried and ply.alpha < ply.beta:
            # Play the next card, and go down to its node unless that is cut off at once.
            next_card = _next_card(ply, team, memory)
            ply.untried &= ~(1 << next_card)
            _lay(ply, next_card, memory.place_values, child)
            child.alpha, child.beta = child.original_alpha, child.original_beta = ply.alpha, ply.beta
            if child.trick_size or not _cuts_off(child, game, position, memory):
                child.untried = _distinct_cards(child, game.cards[child.turn & SEAT_MASK])
                child.best = -INFINITY if _maximises(child, team) else INFINITY
                depth += 1
                continue
        elif depth == 0:
            # One pass is over. If its result is only a bound, search again around that.
            if low < root.best < high:
                return float(root.best)
            low, high = _null_window(root.best)
            root.alpha, root.beta = low, high
            root.best = worst
            root.untried = 1 << card
            continue
        else:
            # This node is finished, so go back up to its parent.
            if ply.trick_size == 0:
                _store(ply, memory.transpositions)
            depth -= 1
            child = ply
            ply = plies[depth]

        # The child has a result, which its parent takes in.
        if _maximises(ply, team):
            ply.best, ply.alpha = max(ply.best, child.best), max(ply.alpha, child.best)
        else:
            ply.best, ply.beta = min(ply.best, child.best), min(ply.beta, child.best)
