"""The hand so far as a sequence: a row for each bid and card, in order. Every number is a whole count of 64ths."""

import numpy as np

from spades_env.core.bidding import seat_after
from spades_env.core.card_sets import suit_of
from spades_env.core.cards import CARDS, SUIT_SIZE
from spades_env.core.hidden import MOVER
from spades_env.core.rules import Rules
from spades_env.core.scoring import bid_nil
from spades_env.core.state import NO_BID
from spades_env.jit.compiler import kernel
from spades_env.views.canonical.choices import depth, ladder

MOVE_FIELDS = ("is_bid", "nil", "blind", "tricks", "side0", "side1", "side2", "spades", "rank", "depth", "led")
"""After one number for each seat, counted from the observer's."""
_IS_BID, _NIL, _BLIND, _TRICKS, _SLOT, _RANK, _DEPTH, _LED = 0, 1, 2, 3, 4, 8, 9, 10
SMALL = 16
"""A bid and a depth are over this, and stop at 1."""
RANK_SCALE = 32


def move_rows(rules: Rules) -> int:
    """Enough for a whole deck, so that rules with fewer cards have the same view."""
    return rules.players * (1 + max(rules.tricks, rules.decks * CARDS // rules.players))


@kernel
def write_moves(
    games: np.ndarray, rows: np.ndarray, seat: int, slots: np.ndarray, first: int, one: int, out: np.ndarray
) -> None:
    """Fills each row of `out` from the column `first` on. `one` is what 1 is written as."""
    for index in range(len(rows)):
        table, moves = games[rows[index]].table, out[index, first:]
        players, observer = table.rules.players, table.turn if seat == MOVER else seat
        for column in range(len(moves)):
            moves[column] = 0
        start, opener = 0, seat_after(table, table.dealer, table.rules.opener_step)
        for step in range(2 * players):  # Once round the table for blind bids that come first, and once for the rest.
            bidder = (opener + step) % players
            if table.bid[bidder] != NO_BID and (table.rules.blind_first and table.blind[bidder] != 0) == (
                step < players
            ):
                moves[start + (bidder - observer) % players] = one
                row = moves[start + players :]
                row[_IS_BID], row[_NIL], row[_BLIND] = one, one * bid_nil(table, bidder), one * table.blind[bidder]
                row[_TRICKS] = one * min(table.bid[bidder], SMALL) / SMALL
                start += players + len(MOVE_FIELDS)
        for play in range(table.plays):
            card = table.play_card[play]
            moves[start + seat_after(table, table.play_seat[play], players - observer)] = one
            row, suit = moves[start + players :], suit_of(card)
            row[_SLOT + slots[index, suit]], row[_LED] = one, one * (play % players == 0)
            row[_RANK] = one * (card - SUIT_SIZE * suit + 1) / RANK_SCALE
            row[_DEPTH] = one * min(depth(ladder(table), card), SMALL) / SMALL
            start += players + len(MOVE_FIELDS)
