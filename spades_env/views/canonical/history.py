"""The hand so far, for the history view: a row for each bid and card in order, and then rows of zeros.

| columns of a row | hold |
|---|---|
| one for each seat | who moved, counted from the observer |
| is_bid, nil, blind | that the move is a bid, and of which kind |
| tricks | the bid, over COUNT_SCALE |
| side0, side1, side2, spades | the slot that the card's suit has now |
| rank | the card's rank from 1, over RANK_SCALE. High twos and jokers follow the ace |
| depth | how many of the suit's ranked cards are above the card now, over COUNT_SCALE |
| led | that the card opened its trick |

Every number is a whole count of 64ths, so that bytes hold it exactly.
"""

import numpy as np

from spades_env.core.bidding import seat_after
from spades_env.core.card_sets import suit_of
from spades_env.core.cards import CARDS, SUIT_SIZE
from spades_env.core.hidden import MOVER
from spades_env.core.rules import Rules
from spades_env.core.scoring import bid_nil
from spades_env.core.state import NO_BID
from spades_env.jit.compiler import Record, helper, kernel
from spades_env.views.canonical.choices import depth, ranked_cards

MOVE_FIELDS = ("is_bid", "nil", "blind", "tricks", "side0", "side1", "side2", "spades", "rank", "depth", "led")
"""The columns of a row that follow those for the seats."""
_IS_BID, _NIL, _BLIND, _TRICKS, _FIRST_SLOT, _RANK, _DEPTH, _LED = (
    MOVE_FIELDS.index(field) for field in ("is_bid", "nil", "blind", "tricks", "side0", "rank", "depth", "led")
)
COUNT_SCALE = 16
"""A bid and a depth are divided by this, and stop at 1."""
RANK_SCALE = 32


def move_rows(rules: Rules) -> int:
    """Returns the number of rows. It is enough for a whole deck, so that rules with fewer cards have the same view."""
    cards_a_seat = max(rules.tricks, rules.decks * CARDS // rules.players)
    return rules.players * (1 + cards_a_seat)


@helper
def _write_bid(table: Record, bidder: int, unit: int, fields: np.ndarray) -> None:
    fields[_IS_BID] = unit
    fields[_NIL] = unit if bid_nil(table, bidder) else 0
    fields[_BLIND] = unit * table.blind[bidder]
    fields[_TRICKS] = unit * min(table.bid[bidder], COUNT_SCALE) / COUNT_SCALE


@helper
def _write_card(table: Record, play: int, slots: np.ndarray, unit: int, fields: np.ndarray) -> None:
    card = table.play_card[play]
    suit = suit_of(card)
    rank = card - SUIT_SIZE * suit + 1
    fields[_FIRST_SLOT + slots[suit]] = unit
    fields[_LED] = unit if play % table.rules.players == 0 else 0
    fields[_RANK] = unit * rank / RANK_SCALE
    fields[_DEPTH] = unit * min(depth(ranked_cards(table), card), COUNT_SCALE) / COUNT_SCALE


@kernel
def write_moves(
    games: np.ndarray, rows: np.ndarray, seat: int, slots: np.ndarray, first_column: int, unit: int, out: np.ndarray
) -> None:
    """Writes each game's moves into its row of `out`, from `first_column` on. `unit` is what 1 is written as."""
    for index in range(len(rows)):
        table = games[rows[index]].table
        moves = out[index, first_column:]
        players = table.rules.players
        observer = table.turn if seat == MOVER else seat
        row_size = players + len(MOVE_FIELDS)
        for column in range(len(moves)):
            moves[column] = 0

        start = 0
        opener = seat_after(table, table.dealer, table.rules.opener_step)
        for step in range(2 * players):  # Once round the table for blind bids that come first, and once for the rest.
            bidder = (opener + step) % players
            is_first_round = step < players
            bid_in_first_round = table.rules.blind_first and table.blind[bidder] != 0
            if table.bid[bidder] != NO_BID and bid_in_first_round == is_first_round:
                moves[start + (bidder - observer) % players] = unit
                _write_bid(table, bidder, unit, moves[start + players :])
                start += row_size
        for play in range(table.plays):
            place = seat_after(table, table.play_seat[play], players - observer)
            moves[start + place] = unit
            _write_card(table, play, slots[index], unit, moves[start + players :])
            start += row_size
