"""How the scripted bots judge a hand on a *short deck*, which is one of fewer than ten tricks.

A card's printed rank says little there, since any cards may have been removed. So each card is judged by how many of
the other seats' cards rank above it. A side card must also be led, and must escape being trumped.

The web package repeats this arithmetic in the same order, so that it rounds alike.
"""

from spades_env.core.card_sets import above, below, hand_size, length, minus, suit_of, whole_suit
from spades_env.core.cards import SPADES
from spades_env.core.state import Hand
from spades_env.jit.bits import count, lowest
from spades_env.jit.compiler import Record, helper, large_helper

FULL_DECK_TRICKS = 10
"""A deck with fewer tricks than this is short."""

# Each card that is out above a card multiplies its chance of taking a trick by one of these.
SPADE_WINS = 0.7
SIDE_CARD_WINS = 0.4
SPADE_SPOILS_NIL = 0.55
SIDE_CARD_SPOILS_NIL = 0.4


@helper
def is_short(rules: Record) -> bool:
    """Says whether the rules have a short deck."""
    return bool(rules.tricks < FULL_DECK_TRICKS)


@helper
def _power(base: float, exponent: int) -> float:
    """The power by repeated multiplication. It is 1 for any exponent below 1."""
    power = 1.0
    for _ in range(exponent):
        power *= base
    return power


@helper
def _held_among(hand: Hand, cards: int) -> int:
    return hand_size((hand[0] & cards, hand[1] & cards))


@helper
def _other_hands(rules: Record, hand: Hand) -> Hand:
    return minus((rules.deck, rules.deck if rules.decks == 2 else 0), hand)


@helper
def _cards_over(others: Hand, card: int) -> int:
    """How many of the other seats' cards rank above this one, or equal it."""
    return _held_among(others, above(card) | 1 << card)


@helper
def _chance_of_none(rules: Record, cards: int) -> float:
    """The chance that one of the other seats holds none of so many cards."""
    return _power(1 - 1 / (rules.players - 1), cards)


@helper
def _chance_of_round(rules: Record, others: Hand, suit: int, rounds_before: int) -> float:
    """The chance that a side suit is led, and that no opponent trumps it after so many rounds of it."""
    suits_share = count(rules.deck & whole_suit(suit)) / count(rules.deck)
    is_led = 1 - _power(1 - suits_share, rules.tricks)
    cards_left = length(others, suit) - rounds_before * (rules.players - 1)
    seat_trumps = _chance_of_none(rules, cards_left) * (1 - _chance_of_none(rules, length(others, SPADES)))
    opponents = rules.players - rules.players // rules.teams
    return is_led * _power(1 - seat_trumps, opponents)


@large_helper
def short_deck_worth(rules: Record, hand: Hand) -> float:
    """Returns the tricks that the hand should take. Each lower card of its suit guards a card from one higher card."""
    others = _other_hands(rules, hand)
    tricks = 0.0
    higher_cards = hand
    while higher_cards[0]:
        card = lowest(higher_cards[0])
        higher_cards = minus(higher_cards, (1 << card, 0))
        suit = suit_of(card)
        cards_over = _cards_over(others, card)
        guards = _held_among(hand, below(card))
        if suit == SPADES:
            tricks += _power(SPADE_WINS, cards_over - guards)
        else:
            rounds_before = cards_over + length(higher_cards, suit)
            tricks += _chance_of_round(rules, others, suit, rounds_before) * _power(SIDE_CARD_WINS, cards_over - guards)
    return tricks


@large_helper
def short_deck_nil_chance(rules: Record, hand: Hand) -> float:
    """Returns the chance that the hand can lose every trick. Each spade needs a higher one of its own to fall under."""
    others = _other_hands(rules, hand)
    chance = 1.0
    higher_cards = hand
    while higher_cards[0]:
        card = lowest(higher_cards[0])
        higher_cards = minus(higher_cards, (1 << card, 0))
        suit = suit_of(card)
        cards_over = _cards_over(others, card)
        if suit == SPADES:
            risk = _power(SPADE_SPOILS_NIL, cards_over - length(higher_cards, suit))
        else:
            rounds_before = _held_among(hand, below(card))
            risk = _chance_of_round(rules, others, suit, rounds_before) * _power(SIDE_CARD_SPOILS_NIL, cards_over)
        chance *= 1 - risk
    return chance
