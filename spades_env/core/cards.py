"""Cards as numbers (`13 * suit + rank`) and as text."""

import re

from spades_env.errors import SpadesError, brief

RANKS = "23456789TJQKA"
SUITS = "CDHS"
SUIT_SYMBOLS = "♣♦♥♠"
SUIT_NAMES = ("clubs", "diamonds", "hearts", "spades")
SPADES = 3
CARDS = 52
CARD_NAMES = tuple(rank + suit for suit in SUITS for rank in RANKS)

_NUMBERS = {spelling: card for card, name in enumerate(CARD_NAMES) for spelling in (name, name[::-1])}
# Phones follow a suit symbol with a variation selector, which is dropped.
_LETTERS = str.maketrans(SUIT_SYMBOLS + "♧♢♡♤", SUITS * 2, "\ufe0e\ufe0f")


def find_card(text: str) -> int | None:
    """The card written as `QS`, `qs`, `SQ`, `Q♠` or `10s`, or None."""
    return _NUMBERS.get(text.strip().upper().translate(_LETTERS).replace("10", "T"))


def parse_card(text: object) -> int:
    card = find_card(text) if isinstance(text, str) else None
    if card is None:
        raise SpadesError(f"{brief(text)} is not a card: write rank then suit, as in 2C, 10h or Q♠")
    return card


def split_words(text: str) -> list[str]:
    """The items of a list typed with spaces or commas between them."""
    return re.findall(r"[^\s,]+", text)


def parse_cards(cards: object) -> list[int]:
    """Cards from a list of names, or from one string of them."""
    if isinstance(cards, str):
        cards = split_words(cards)
    if not isinstance(cards, list | tuple):
        raise SpadesError(f"expected a list of cards, not {brief(cards)}")
    return [parse_card(card) for card in cards]


def card_symbol(card: int) -> str:
    """The card as people read it: `10♥`."""
    return RANKS[card % 13].replace("T", "10") + SUIT_SYMBOLS[card // 13]
