"""The deck, and cards as text.

A *face* is what is printed on a card: `13 * suit + rank`, and then the two jokers. The engine numbers a *card* by its
strength, which is the same number except that high twos and jokers follow the ace of spades, weakest first.
"""

import re

from spades_env.errors import SpadesError, brief

RANKS = "23456789TJQKA"
SUITS = "CDHS"
SUIT_SYMBOLS = "♣♦♥♠"
SUIT_NAMES = ("clubs", "diamonds", "hearts", "spades")
SPADES = SUITS.index("S")
SUIT_COUNT = len(SUITS)
SUIT_SIZE = len(RANKS)

CARD_NAMES = tuple(rank + suit for suit in SUITS for rank in RANKS)
JOKERS = ("BJ", "LJ")
FACE_NAMES = CARD_NAMES + JOKERS
CARDS, FACES = len(CARD_NAMES), len(FACE_NAMES)
SIDE_CARDS = SPADES * SUIT_SIZE

MAX_PROMOTED = SUIT_COUNT + len(JOKERS)
"""How many cards can rank above the ace of spades."""
MAX_SPADES = SUIT_SIZE + MAX_PROMOTED
STRENGTHS = CARDS + MAX_PROMOTED
MAX_PACK = 2 * FACES

_FACES = {spelling: face for face, name in enumerate(CARD_NAMES) for spelling in (name, name[::-1])}
_FACES |= {"BJ": CARDS, "LJ": CARDS + 1}
# Phones follow a suit symbol with a variation selector, which is dropped.
_LETTERS = str.maketrans(SUIT_SYMBOLS + "♧♢♡♤", SUITS * 2, "\ufe0e\ufe0f")


def find_card(text: str) -> int | None:
    """The face written as `QS`, `qs`, `SQ`, `Q♠`, `10s` or `BJ`, or None."""
    return _FACES.get(text.strip().upper().translate(_LETTERS).replace("10", "T"))


def parse_card(text: object) -> int:
    face = find_card(text) if isinstance(text, str) else None
    if face is None:
        raise SpadesError(f"{brief(text)} is not a card: write rank then suit, as in 2C, 10h or Q♠")
    return face


def split_words(text: str) -> list[str]:
    """The items of a list typed with spaces or commas between them."""
    return re.findall(r"[^\s,]+", text)


def parse_cards(cards: object) -> list[int]:
    """Faces from a list of names, or from one string of them."""
    if isinstance(cards, str):
        cards = split_words(cards)
    if not isinstance(cards, list | tuple):
        raise SpadesError(f"expected a list of cards, not {brief(cards)}")
    return [parse_card(card) for card in cards]
