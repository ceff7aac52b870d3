"""The deck, and cards as text.

A *face* is what is printed on a card: `13 * suit + rank`, and then the two jokers. The engine numbers a *card* by its
strength, which is the same number except that high twos and jokers follow the ace of spades, weakest first. A *high
two* is a two that the rules promote to a top trump. So the two of clubs is always face 0, but it is card 52 if it is
the weakest promoted card.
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
CARDS = len(CARD_NAMES)
FACES = len(FACE_NAMES)
SIDE_CARDS = SPADES * SUIT_SIZE  # The clubs, diamonds and hearts, which are numbered before the spades.

MAX_PROMOTED = SUIT_COUNT + len(JOKERS)
"""How many cards can rank above the ace of spades."""
MAX_SPADES = SUIT_SIZE + MAX_PROMOTED
STRENGTHS = CARDS + MAX_PROMOTED
"""How many numbers the engine has for cards."""
MAX_PACK = 2 * FACES
"""The most cards in a deal: two decks with their jokers."""

_FACE_BY_SPELLING = {name: face for face, name in enumerate(FACE_NAMES)}
_FACE_BY_SPELLING |= {name[::-1]: face for face, name in enumerate(CARD_NAMES)}  # with the suit first
# Phones follow a suit symbol with a variation selector, which is dropped.
_LETTERS = str.maketrans(SUIT_SYMBOLS + "♧♢♡♤", SUITS * 2, "\ufe0e\ufe0f")
_JOKER = "[BL]J"
_SUIT_THEN_RANKS = f"{_JOKER}|[{SUITS}][{RANKS}]*"
_RANKS_THEN_SUIT = f"{_JOKER}|[{RANKS}]+[{SUITS}]"

COMPASS = "NESW"
"""The names that Portable Bridge Notation (PBN) gives to seats 0 to 3."""
_PBN_HAND = r"\.".join([f"[{RANKS}-]*"] * SUIT_COUNT)
# `S:` may name the seat South, or the suit in `S:AK H:Q2`. It names a seat if the rest has dots and no other colon.
_BEFORE_A_PBN_HAND = r"(?=[^:]*\.[^:]*$)"
_PBN_LABEL = re.compile(rf"\s*([{COMPASS}])\s*:{_BEFORE_A_PBN_HAND}", re.IGNORECASE)


def _plain(text: str) -> str:
    """The text in capitals, with letters for suit symbols and T for 10."""
    return text.upper().translate(_LETTERS).replace("10", "T")


def find_card(text: str) -> int | None:
    """Returns the face that is written as `QS`, `qs`, `SQ`, `Q♠`, `10s` or `BJ`, or None if the text is no card."""
    return _FACE_BY_SPELLING.get(_plain(text.strip()))


def parse_card(text: object) -> int:
    """Returns the face of a card in any spelling, and refuses what is not a card."""
    face = find_card(text) if isinstance(text, str) else None
    if face is None:
        raise SpadesError(f"{brief(text)} is not a card: write rank then suit, as in 2C, 10h or Q♠")
    return face


def split_words(text: str) -> list[str]:
    """Returns the items of a list that is typed with spaces or commas between them."""
    return re.findall(r"[^\s,]+", text)


def split_label(text: str) -> tuple[int | None, str]:
    """Returns the seat that a PBN label such as `N:` names, or None if there is none, and the rest of the text."""
    label = _PBN_LABEL.match(text)
    if label is None:
        return None, text
    return COMPASS.index(label[1].upper()), text[label.end() :]


def _with_named_suits(packed: str) -> list[str] | None:
    """The cards of `SQ9HAT` or `Q9SATH`, or None if the text has neither form."""
    for group_pattern in (_SUIT_THEN_RANKS, _RANKS_THEN_SUIT):
        groups = re.findall(group_pattern, packed)
        if "".join(groups) != packed:
            continue
        cards = []
        for group in groups:
            if group in JOKERS:
                cards.append(group)
            else:
                suit = group.strip(RANKS)
                cards += [rank + suit for rank in group.strip(SUITS)]
        return cards
    return None


def _with_dots(packed: str) -> list[str] | None:
    """The cards of a PBN hand, whose four parts are bare ranks with spades first, or of parts that name their suits."""
    holdings = re.sub(_JOKER, "", packed).split(".")
    has_only_ranks = set("".join(holdings)) <= set(RANKS)
    if len(holdings) == SUIT_COUNT and has_only_ranks:
        cards = re.findall(_JOKER, packed)
        for suit, ranks in zip(reversed(SUITS), holdings, strict=True):
            cards += [rank + suit for rank in ranks]
        return cards
    cards = []
    for part in packed.split("."):
        named = _with_named_suits(part)
        if named is None:
            return None
        cards += named
    return cards or None


def _card_words(text: str) -> list[str]:
    """Splits a hand that is written card by card, without spaces, or suit by suit. Other text is left in its words."""
    _, text = split_label(text)
    words = split_words(text)
    if all(find_card(word) is not None for word in words):
        return words
    pbn_hands = [word for word in words if re.fullmatch(_PBN_HAND, _plain(word))]
    if len(pbn_hands) > 1:
        raise SpadesError(f"{brief(text)} is several hands: give the cards of one")
    packed = re.sub(r"[\s,:—–-]", "", _plain(text))
    cards = _with_dots(packed) if "." in packed else _with_named_suits(packed)
    if cards is None:
        return words
    # In `S AK QH`, the queen must not be taken for a spade.
    for word in words:
        face = find_card(word)
        if face is not None and FACE_NAMES[face] not in cards:
            raise SpadesError(f"{brief(text)} mixes ways to write cards, so {brief(word)} is in doubt: keep to one")
    return cards


def parse_cards(cards: object) -> list[int]:
    """Returns the faces in a list of names, or in one string such as `AS KH`, `SAK HQ2` or `AK.Q2.T9.543`."""
    if isinstance(cards, str):
        cards = _card_words(cards)
    if not isinstance(cards, list | tuple):
        raise SpadesError(f"expected a list of cards, not {brief(cards)}")
    return [parse_card(card) for card in cards]
