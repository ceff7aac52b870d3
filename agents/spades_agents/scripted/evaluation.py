"""How many tricks a hand is worth, and how safe a nil would be.

Both are rules of thumb, as a card player counts. A hand's worth is the sum of its high spades, its long spades, the
high cards of its side suits, and the short suits that it can trump. Each decimal is the part of a trick that the thing
is worth at a table of four. The scripted bots are fixed yardsticks, so these numbers must not change.
On a deck of fewer than ten tricks, the bots count as `short_deck` says instead.

A `Hand` is two bit sets: the cards held, and those held twice when there are two decks. `rules.promoted` is the number
of jokers and high twos, which rank above the ace of spades.
"""

import numpy as np

from spades_agents.scripted.short_deck import is_short, short_deck_nil_chance, short_deck_worth
from spades_env.core.card_sets import ALL_SPADES, length, ranks_in
from spades_env.core.cards import RANKS, SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.core.state import Hand
from spades_env.jit.bits import count, lowest
from spades_env.jit.compiler import Record, helper, kernel, large_helper

FIVE, SEVEN, TEN, JACK, QUEEN, KING, ACE = (RANKS.index(rank) for rank in "57TJQKA")
USUAL_PLAYERS = 4
USUAL_SPADES = 3
"""A hand with more spades than this is long in them."""
SAFE_NIL_CHANCE = 0.6
"""On a short deck, a hand is safe for a nil if its chance is above this."""


@helper
def _copies(hand: Hand, suit: int, rank: int) -> int:
    """How many of one card the hand holds, which with two decks may be 2."""
    card = SUIT_SIZE * suit + rank
    cards, twins = hand
    return (cards >> card & 1) + (twins >> card & 1)


@helper
def _spade_copies(rules: Record, hand: Hand, rank: int) -> int:
    """The copies of the spade that stands where this rank would, were there no jokers or high twos."""
    return _copies(hand, SPADES, rank + rules.promoted)


@helper
def trump_length(rules: Record, hand: Hand) -> float:
    """Returns the number of the hand's spades, less its share of those that jokers and high twos add to the deck."""
    added_spades = max(count(rules.deck & ALL_SPADES) - SUIT_SIZE, 0) * rules.decks
    return float(length(hand, SPADES) - added_spades / rules.players)


@helper
def _spade_tricks(rules: Record, hand: Hand) -> float:
    """The worth of the high spades, which is more with others to guard them, and of the long ones."""
    spades = length(hand, SPADES)
    if spades >= 3:
        king, queen, jack = 1.0, 0.9, 0.4
    elif spades == 2:
        king, queen, jack = 0.85, 0.5, 0.2
    else:
        king, queen, jack = 0.5, 0.5, 0.2
    tricks = float(_spade_copies(rules, hand, ACE))
    tricks += _spade_copies(rules, hand, KING) * king
    tricks += _spade_copies(rules, hand, QUEEN) * queen
    tricks += _spade_copies(rules, hand, JACK) * jack

    trumps = trump_length(rules, hand)
    deck_has_added_spades = trumps < spades
    if deck_has_added_spades:  # A longer suit has a fifth honour.
        tricks += _spade_copies(rules, hand, TEN) * 0.3
    fourth_spade = min(max(trumps - 3, 0.0), 1.0)
    further_spades = max(trumps - 4, 0.0)
    return tricks + 0.5 * fourth_spade + 0.6 * further_spades


@helper
def _side_tricks(hand: Hand, suit: int) -> float:
    """The worth of a side suit's high cards. In a short suit they fall, and in a long one they are trumped."""
    size = length(hand, suit)
    aces = _copies(hand, suit, ACE)
    ace = 1.0 if size <= 6 else 0.6
    if size == 1:
        king = 0.0
    elif size > 4:
        king = 0.3
    elif aces:
        king = 0.9
    else:
        king = 0.7
    queen = 0.25 if 2 <= size <= 4 else 0.0
    return aces * ace + _copies(hand, suit, KING) * king + _copies(hand, suit, QUEEN) * queen


@helper
def _ruffing_tricks(hand: Hand) -> float:
    """The worth of voids and singletons, as far as there are spades to trump them with."""
    spades = length(hand, SPADES)
    if spades < 2:
        return 0.0
    tricks = 0.0
    for suit in range(SPADES):
        size = length(hand, suit)
        if size == 0:
            tricks += 1.0
        elif size == 1:
            tricks += 0.6
    return min(tricks, 0.5 * spades)


@large_helper
def evaluate(rules: Record, hand: Hand) -> float:
    """Returns the tricks that the hand should take with a full deck. High cards are worth less at a fuller table.

    Stored critics and beliefs read this number under all rules, so it is the same for a short deck.
    """
    tricks = _spade_tricks(rules, hand) + _ruffing_tricks(hand)
    for suit in range(SPADES):
        tricks += _side_tricks(hand, suit)
    return float(tricks * USUAL_PLAYERS / rules.players)


@helper
def hand_worth(rules: Record, hand: Hand) -> float:
    """Returns the tricks that the hand should take, with a deck of any size."""
    return short_deck_worth(rules, hand) if is_short(rules) else evaluate(rules, hand)


@helper
def _holds_above(hand: Hand, suit: int, rank: int) -> bool:
    return ranks_in(hand[0], suit) >> (rank + 1) != 0


@helper
def safe_for_nil(rules: Record, hand: Hand) -> bool:
    """Says whether the hand has at most three spades, all low, and in the side suits nothing above one queen.

    On a short deck, it says whether the nil is likely enough to be made.
    """
    if is_short(rules):
        return short_deck_nil_chance(rules, hand) > SAFE_NIL_CHANCE
    highest_low_spade = SEVEN + rules.promoted // 2
    if length(hand, SPADES) > USUAL_SPADES or _holds_above(hand, SPADES, highest_low_spade):
        return False
    queens = 0
    for suit in range(SPADES):
        if _holds_above(hand, suit, QUEEN):
            return False
        queens += _copies(hand, suit, QUEEN)
    return queens <= 1


@helper
def _ducking_risk(rules: Record, suit: int, place: int, rank: int) -> float:
    """The risk in the card that is at this place in its suit, counting from 0 for the hand's lowest.

    A side suit is safe with a five, an eight and a jack, and spades with a five, a seven and a nine. The risk grows
    with the square of the ranks above those.
    """
    if suit == SPADES:
        safe_rank = FIVE + 2 * place + rules.promoted // 2
        weight = 0.011
    else:
        safe_rank = FIVE + 3 * place
        weight = 0.008
    return float(max(rank - safe_rank, 0) ** 2 * weight)


@helper
def nil_risk(rules: Record, hand: Hand) -> float:
    """Returns roughly the tricks that a hand cannot avoid, judging mostly by each suit's three lowest cards."""
    risk = 0.0
    for suit in range(SUIT_COUNT):
        ranks = ranks_in(hand[0], suit)
        for place in range(min(count(ranks), 3)):
            risk += _ducking_risk(rules, suit, place, lowest(ranks))
            ranks &= ranks - 1
        shortness = max(2 - length(hand, suit), 0)  # A short suit lets dangerous cards be discarded.
        risk -= 0.04 * shortness
    sure_trumps = _spade_copies(rules, hand, ACE) + 0.3 * _spade_copies(rules, hand, KING)
    long_spades = max(length(hand, SPADES) - USUAL_SPADES, 0)
    return risk + sure_trumps + 0.5 * long_spades


@kernel
def evaluate_seat(games: np.ndarray, seat: int) -> tuple[float, bool]:
    """Returns the worth of one seat's hand in the first game, and whether it is safe for a nil."""
    game = games[0]
    hand = game.cards[seat], game.twins[seat]
    return hand_worth(game.table.rules, hand), safe_for_nil(game.table.rules, hand)
