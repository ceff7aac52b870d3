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


def _card_words(text: str) -> list[str]:
    """From cards one by one, run together, or suit by suit. What fits none of those is left in its words."""
    plain = text.upper().translate(_LETTERS).replace("10", "T")
    if all(find_card(word) is not None for word in split_words(text)):
        return split_words(text)
    packed, ranks = re.sub(r"[\s,:—–-]", "", plain), f"[{RANKS}]"
    if (plain := re.sub("[BL]J", "", packed)).count(".") == SUIT_COUNT - 1:  # PBN, with spades first.
        packed = "".join([*re.findall("[BL]J", packed), *map("".join, zip(SUITS[::-1], plain.split("."), strict=True))])
    for group in (f"[BL]J|[{SUITS}]{ranks}*", f"[BL]J|{ranks}+[{SUITS}]"):
        if re.fullmatch(f"(?:{group})*", packed):
            groups = re.findall(group, packed)
            return [
                card
                for one in groups
                for card in ([one] if one in JOKERS else [rank + one.strip(RANKS) for rank in one.strip(SUITS)])
            ]
    return split_words(text)


def parse_cards(cards: object) -> list[int]:
    """Faces from a list of names, or from one string of them."""
    if isinstance(cards, str):
        cards = _card_words(cards)
    if not isinstance(cards, list | tuple):
        raise SpadesError(f"expected a list of cards, not {brief(cards)}")
    return [parse_card(card) for card in cards]
