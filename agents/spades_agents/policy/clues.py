"""What each bid and card of another seat may say about the cards that it still holds. For rules with one deck.

A *clue* is one card that a seat played, or one suit of the hand that it bid on. It has inputs, which a network reads
(`clue_inputs.py` lists them), and sets of cards that bear on it, such as the lower cards that would also have won.

The network answers each clue with log-odds:

| outputs | how much likelier it has become |
|---|---|
| one for each of the `SETS` | that the seat holds any one card of the set |
| one for each of the first `COUNTED` sets | that the seat holds at least `least` cards of the set |

`beliefs.py` adds these up over all clues. Trained networks depend on the order of the sets, so a changed layout gets
a new name.
"""

import numpy as np

from spades_agents.policy.clue_inputs import (
    INPUT_NAMES,
    SETS,
    write_bid_inputs,
    write_card_inputs,
    write_shared_inputs,
)
from spades_env.core.bidding import seat_after
from spades_env.core.card_sets import ALL_SPADES, above, below, suit_of, whole_suit
from spades_env.core.cards import SPADES, SUIT_COUNT
from spades_env.core.engine import hand_of, lay_card, take_back_cards, winners
from spades_env.core.hidden import played_by, unseen_cards
from spades_env.core.rules import MAX_PLAYERS
from spades_env.core.state import GAME
from spades_env.jit.bits import has, highest
from spades_env.jit.compiler import Record, helper, kernel

COUNTED = 6
"""For this many of a clue's sets, from the first, the network also judges the set as a whole."""
INPUTS = len(INPUT_NAMES)
OUTPUTS = SETS + COUNTED
CLUE = np.dtype(
    [
        ("sets", "i8", SETS),
        ("least", "i4", COUNTED),  # how many cards of a counted set the hand must have for the set to count
        ("seat", "i4"),  # whose hand the clue is about
        ("position", "i4"),  # the row of the game that it was found in
    ],
    align=True,
)


@helper
def _highest_cards(cards: int, how_many: int) -> int:
    rest = cards
    for _ in range(how_many):
        rest &= ~(1 << highest(rest | 1))  # The extra bit keeps an empty set from shifting by -1.
    return cards & ~rest


@helper
def _lowest_cards(cards: int, how_many: int) -> int:
    rest = cards
    for _ in range(how_many):
        rest &= rest - 1
    return cards & ~rest


@helper
def _write_card_sets(table: Record, card: int, clue: Record) -> None:
    """Writes the sets of a clue from a card: what the seat might have played instead.

    The table is as it stood before the card.
    """
    winning = winners(table, table.live)
    lower = table.live & below(card)
    higher = table.live & above(card)
    other_suits = table.live & ~whole_suit(suit_of(card))
    trumps = other_suits & ALL_SPADES

    # These three gather cards from each of the other side suits.
    masters = honours = low_cards = 0
    for suit in range(SPADES):
        cards = other_suits & whole_suit(suit)
        masters |= _highest_cards(cards, 1)
        honours |= _highest_cards(cards, 3)
        low_cards |= _lowest_cards(cards, 3)

    # The counted sets ask whether the seat has any such card.
    clue.sets[0] = lower & winning
    clue.sets[1] = lower & ~winning
    clue.sets[2] = higher & ~winning
    clue.sets[3] = higher & winning
    clue.sets[4] = trumps & winning
    clue.sets[5] = lower | higher
    for index in range(COUNTED):
        clue.least[index] = 1

    clue.sets[6] = _lowest_cards(higher, 1)
    clue.sets[7] = _highest_cards(lower, 1)
    clue.sets[8] = _highest_cards(higher, 1)
    clue.sets[9] = _highest_cards(higher, 3)
    clue.sets[10] = _highest_cards(trumps, 1)
    clue.sets[11] = masters
    clue.sets[12] = honours & ~masters
    clue.sets[13] = low_cards


@helper
def _write_bid_sets(table: Record, suit: int, clue: Record) -> None:
    """Writes the sets of a clue from a bid: the length of one suit, and its high and low cards."""
    dealt = table.rules.deck & whole_suit(suit)
    unplayed = table.live & whole_suit(suit)

    # The counted sets ask whether the seat has at least 1 to 5 cards of the suit, and any of its top three.
    for index in range(5):
        clue.sets[index] = dealt
        clue.least[index] = index + 1
    clue.sets[5] = _highest_cards(dealt, 3)
    clue.least[5] = 1

    clue.sets[6] = _highest_cards(dealt, 1)
    clue.sets[7] = _highest_cards(dealt, 2)
    clue.sets[8] = _highest_cards(dealt, 4)
    clue.sets[9] = _highest_cards(dealt, 6)
    clue.sets[10] = _lowest_cards(dealt, 2)
    clue.sets[11] = _lowest_cards(dealt, 5)
    clue.sets[12] = _highest_cards(unplayed, 1)
    clue.sets[13] = _lowest_cards(unplayed, 1)


@helper
def _finish_clue(table: Record, position: int, seat: int, unseen: int, clue: Record, inputs: np.ndarray) -> None:
    """Adds what every clue has, and then leaves in its sets only the cards that the seat may still hold."""
    write_shared_inputs(table, seat, played_by(table, seat)[0], clue, inputs)
    possible = unseen
    for suit in range(SUIT_COUNT):
        if has(table.voids[seat], suit):
            possible &= ~whole_suit(suit)
    for index in range(SETS):
        clue.sets[index] &= possible
    clue.position = position
    clue.seat = seat


@kernel
def _write_clues(games: np.ndarray, replayed: np.ndarray, clues: np.ndarray, inputs: np.ndarray) -> int:
    """Returns how many clues it wrote. `replayed` is room for one game."""
    size = 0
    for row in range(len(games)):
        table = games[row].table
        unseen = unseen_cards(table, hand_of(games[row], table.turn))[0]

        # Each other seat's bid gives a clue for each suit.
        for step in range(1, table.rules.players):
            seat = seat_after(table, table.turn, step)
            played = played_by(table, seat)[0]
            for suit in range(SUIT_COUNT):
                _write_bid_sets(table, suit, clues[size])
                write_bid_inputs(table, seat, suit, played, inputs[size])
                _finish_clue(table, row, seat, unseen, clues[size], inputs[size])
                size += 1

        # So does each of their cards. The hand is played again, to see the table as that seat saw it.
        replayed[0] = games[row]
        earlier_table = replayed[0].table
        take_back_cards(earlier_table)
        for play in range(table.plays):
            card = table.play_card[play]
            seat = table.play_seat[play]
            if seat != table.turn:
                _write_card_sets(earlier_table, card, clues[size])
                write_card_inputs(earlier_table, card, inputs[size])
                _finish_clue(table, row, seat, unseen, clues[size], inputs[size])
                size += 1
            lay_card(earlier_table, card)
    return size


def find_clues(games: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the clues that the seat to act has in each game, and a row of a network's inputs for each clue."""
    most_from_cards = int(games["table"]["plays"].sum())
    most_from_bids = len(games) * SUIT_COUNT * (MAX_PLAYERS - 1)
    clues = np.empty(most_from_cards + most_from_bids, CLUE)
    inputs = np.empty((len(clues), INPUTS), np.float32)
    size = _write_clues(games, np.empty(1, GAME), clues, inputs)
    return clues[:size], inputs[:size]
