"""How many tricks a hand is worth, and how safe a nil would be."""

import numpy as np

from spades_env.core.card_sets import ALL_SPADES, length, ranks_in
from spades_env.core.cards import SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.core.state import Hand
from spades_env.jit.bits import count, lowest
from spades_env.jit.compiler import Record, helper, kernel, large_helper

SEVEN, JACK, QUEEN, KING, ACE = 5, 9, 10, 11, 12


@helper
def copies(hand: Hand, suit: int, rank: int) -> int:
    card = SUIT_SIZE * suit + rank
    return (hand[0] >> card & 1) + (hand[1] >> card & 1)


@helper
def _honours(rules: Record, hand: Hand, rank: int) -> int:
    """The copies of the spade that stands where this rank would, were there no jokers or high twos."""
    return copies(hand, SPADES, rank + rules.promoted)


@helper
def trump_length(rules: Record, hand: Hand) -> float:
    """The hand's spades, less its share of those that jokers and high twos add to the deck."""
    added = max(count(rules.deck & ALL_SPADES) - SUIT_SIZE, 0) * rules.decks
    return float(length(hand, SPADES) - added / rules.players)


@helper
def _spade_tricks(rules: Record, hand: Hand) -> float:
    spades, long = length(hand, SPADES), trump_length(rules, hand)
    tricks = 1.0 * _honours(rules, hand, ACE)
    tricks += _honours(rules, hand, KING) * (1.0 if spades >= 3 else 0.85 if spades == 2 else 0.5)
    tricks += _honours(rules, hand, QUEEN) * (0.9 if spades >= 3 else 0.5)
    tricks += _honours(rules, hand, JACK) * (0.4 if spades >= 3 else 0.2)
    if long < spades:  # A longer suit has a fifth honour.
        tricks += _honours(rules, hand, JACK - 1) * 0.3
    return tricks + 0.5 * min(max(long - 3, 0.0), 1.0) + 0.6 * max(long - 4, 0.0)


@helper
def _side_tricks(hand: Hand, suit: int) -> float:
    size = length(hand, suit)
    tricks = copies(hand, suit, ACE) * (1.0 if size <= 6 else 0.6)
    king = 0.0 if size == 1 else 0.3 if size > 4 else 0.9 if copies(hand, suit, ACE) else 0.7
    queen = 0.25 if 2 <= size <= 4 else 0.0
    return tricks + copies(hand, suit, KING) * king + copies(hand, suit, QUEEN) * queen


@helper
def _ruffing_tricks(hand: Hand) -> float:
    spades = length(hand, SPADES)
    tricks = 0.0
    for suit in range(SPADES):
        size = length(hand, suit)
        tricks += 1.0 if size == 0 else 0.6 if size == 1 else 0.0
    return min(tricks, 0.5 * spades) if spades >= 2 else 0.0


@large_helper
def evaluate(rules: Record, hand: Hand) -> float:
    """The tricks that the hand should take. High cards are worth less at a fuller table."""
    tricks = _spade_tricks(rules, hand) + _ruffing_tricks(hand)
    for suit in range(SPADES):
        tricks += _side_tricks(hand, suit)
    return float(tricks * 4 / rules.players)


@helper
def safe_for_nil(rules: Record, hand: Hand) -> bool:
    """At most three spades, all low; no ace or king; at most one queen."""
    if length(hand, SPADES) > 3 or ranks_in(hand[0], SPADES) >> (SEVEN + 1 + rules.promoted // 2):
        return False
    queens = 0
    for suit in range(SPADES):
        if ranks_in(hand[0], suit) >> KING:
            return False
        queens += copies(hand, suit, QUEEN)
    return queens <= 1


@helper
def nil_risk(rules: Record, hand: Hand) -> float:
    """Roughly the tricks that a hand cannot avoid: each suit's three lowest cards must be low enough to duck."""
    risk = 0.0
    for suit in range(SUIT_COUNT):
        ranks = ranks_in(hand[0], suit)
        for place in range(min(count(ranks), 3)):
            excess = lowest(ranks) - (3 + 2 * place + rules.promoted // 2 if suit == SPADES else 3 + 3 * place)
            risk += max(excess, 0) ** 2 * (0.011 if suit == SPADES else 0.008)
            ranks &= ranks - 1
        risk -= 0.04 * max(2 - length(hand, suit), 0)
    sure_trumps = _honours(rules, hand, ACE) + 0.3 * _honours(rules, hand, KING)
    return risk + sure_trumps + 0.5 * max(length(hand, SPADES) - 3, 0)


@kernel
def evaluate_seat(games: np.ndarray, seat: int) -> tuple[float, bool]:
    hand = games[0].cards[seat], games[0].twins[seat]
    return evaluate(games[0].table.rules, hand), safe_for_nil(games[0].table.rules, hand)
