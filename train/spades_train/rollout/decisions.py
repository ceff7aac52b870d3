"""The record of one decision of the learner, and the compiled code that samples its move and makes it."""

from typing import NamedTuple

import numpy as np

from spades_agents.habits import by_habit
from spades_agents.policy.policy import MOST_TRICKS
from spades_env.core.engine import allows, hand_of, make_move, moves_open, random_move
from spades_env.core.moves import BLIND_NIL, NIL, move_of
from spades_env.core.scoring import team_of
from spades_env.core.state import BIDDING, PLAYING
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.jit.rng import draw_fraction
from spades_env.views.view import Encoded

DECISION = np.dtype(
    [
        ("game", "i4"),  # its number among the process's games
        ("seat", "i4"),
        ("team", "i4"),
        ("step", "i4"),  # the moves before it in its hand, with each look at the cards instead of a blind bid
        ("clock", "i4"),  # the same without the looks
        ("plays", "i4"),  # the cards that were played before it
        ("tricks_left", "i4"),
        ("action", "i4"),
        ("log_prob", "f4"),
        ("returns", "f4"),  # the reward of the hand for the team, once that is known
        ("advantage", "f4"),  # likewise
        ("is_bid", "?"),
        ("practice", "?"),  # a forced bid, which the policy did not choose
        # The cards on offer are noted in the tricks that can be solved. The solver adds their values.
        ("solved", "?"),
        ("offers", "u1"),  # how many there are
        ("offered_action", "u1", MOST_TRICKS),
        ("offered_card", "u1", MOST_TRICKS),
        ("offered_chance", "f4", MOST_TRICKS),
        ("offered_value", "f4", MOST_TRICKS),
    ],
    align=True,
)
SUM_TOLERANCE = 0.02
"""The chances of the legal moves may add up to this much more or less than 1, since they may have been rounded."""


class Practice(NamedTuple):
    """The shares of bids that are forced to nil, and to any legal bid at random."""

    nil: float
    wild: float


NO_PRACTICE = Practice(0.0, 0.0)


@helper
def _note_position(game: Record, decision: Record) -> None:
    table = game.table
    decision.seat = table.turn
    decision.team = team_of(table.rules, table.turn)
    decision.is_bid = table.phase <= BIDDING
    decision.tricks_left = table.tricks_left

    bids = 0
    passed_cards = 0
    for seat in range(table.rules.players):
        bids += table.bid[seat] >= 0
        passed_cards += table.passed[seat]
    bids_and_looks = 0
    for call in game.calls:
        bids_and_looks += call != 0
    decision.plays = table.plays
    decision.clock = bids + passed_cards + table.plays
    decision.step = bids_and_looks + passed_cards + table.plays


@helper
def _sample(chances: np.ndarray, mask: np.ndarray, stream: Record, decision: Record) -> bool:
    """Draws the decision's action. Returns whether the chances of the legal moves are positive and add up to 1.

    It takes one pass: each move replaces the choice so far with its share of the chances so far (reservoir sampling).
    """
    total = 0.0
    all_positive = True
    for action in range(len(mask)):
        if mask[action] and chances[action] != 0:
            total += chances[action]
            all_positive &= chances[action] > 0
            if draw_fraction(stream) * total < chances[action]:
                decision.action = action
    if all_positive and abs(total - 1) < SUM_TOLERANCE:
        decision.log_prob = np.log(chances[decision.action] / total)
        return True
    return False


@helper
def _note_offers(
    table: Record, chances: np.ndarray, mask: np.ndarray, raw_actions: np.ndarray, decision: Record
) -> None:
    decision.solved = False
    decision.offers = 0
    for offer in range(MOST_TRICKS):
        decision.offered_chance[offer] = 0
        decision.offered_value[offer] = 0
    if table.phase != PLAYING or table.tricks_left > MOST_TRICKS:
        return
    for action in range(len(mask)):
        if mask[action]:
            decision.offered_action[decision.offers] = action
            decision.offered_card[decision.offers] = move_of(table.rules, raw_actions[action])
            decision.offered_chance[decision.offers] = chances[action]
            decision.offers += 1


@helper
def _bid_or_practice(game: Record, bid: int, practice: Practice, stream: Record, decision: Record) -> int:
    """The policy's bid, or now and then a practice bid in its place."""
    table = game.table
    nil = NIL if table.phase == BIDDING else BLIND_NIL
    first_move, open_moves = moves_open(game)
    nil_share = practice.nil if allows(first_move, open_moves, nil) else 0.0
    luck = draw_fraction(stream)
    decision.practice = luck < nil_share + practice.wild
    if not decision.practice:
        return bid
    if luck < nil_share:
        return nil
    return random_move(table, hand_of(game, table.turn), stream)


@kernel
def make_sampled_moves(
    games: np.ndarray,
    habits: np.ndarray,
    streams: np.ndarray,
    rows: np.ndarray,
    chances: np.ndarray,
    seen: Encoded,
    practice: Practice,
    out: np.ndarray,
) -> bool:
    """Samples a move in each of `games[rows]`, makes it, and writes its decision. False if some chances are unsound.

    `chances`, `seen` and `out` have an entry for each of `rows`.
    """
    for index in range(len(rows)):
        row = rows[index]
        game = games[row]
        table = game.table
        decision = out[index]
        decision.game = row
        decision.practice = False
        _note_position(game, decision)
        if not _sample(chances[index], seen.action_mask[index], streams[row], decision):
            return False
        _note_offers(table, chances[index], seen.action_mask[index], seen.raw_action[index], decision)

        move = move_of(table.rules, seen.raw_action[index, decision.action])
        move = by_habit(game, move, habits[row, table.turn], streams[row])
        if decision.is_bid:
            move = _bid_or_practice(game, move, practice, streams[row], decision)
        make_move(game, move)
    return True
