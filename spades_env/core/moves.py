"""The engine's numbers for moves, and the way between them and the public actions.

Each kind of move has a range of its own, so that all that are legal at once fit one 64-bit set, whatever the rules.
Cards come first, by strength.
"""

from spades_env.core.card_sets import PLAIN_CARDS
from spades_env.core.cards import CARDS, JOKERS
from spades_env.jit.compiler import Record, helper

NO_MOVE = -1
NIL = 64
"""`NIL + n` bids n."""
ZERO_BID = NIL + 40
LOOK = 112
BLIND_NIL = LOOK + 1
"""`BLIND_NIL + n` bids n blind."""

_JOKERS = len(JOKERS)


@helper
def face_of(rules: Record, card: int) -> int:
    return card if card < CARDS else int(rules.promoted_face[card - CARDS])


@helper
def card_of(rules: Record, face: int) -> int:
    """NO_MOVE for a joker that is not in the deck."""
    card = face if face < CARDS else NO_MOVE
    for place in range(rules.promoted):
        if rules.promoted_face[place] == face:
            return CARDS + place
    return card


@helper
def faces_of(rules: Record, cards: int) -> int:
    """A set of cards as the set of their faces."""
    faces = cards & PLAIN_CARDS
    for place in range(rules.promoted):
        faces |= (cards >> (CARDS + place) & 1) << rules.promoted_face[place]
    return faces


@helper
def cards_of(rules: Record, faces: int) -> int:
    cards = faces & PLAIN_CARDS
    for place in range(rules.promoted):
        face = rules.promoted_face[place]
        cards = cards & ~(1 << face & PLAIN_CARDS) | (faces >> face & 1) << (CARDS + place)
    return cards


@helper
def action_of(rules: Record, move: int) -> int:
    if move < NIL:
        face = face_of(rules, move)
        return face if face < CARDS else int(rules.added_action) + face - CARDS
    if move == ZERO_BID:
        return int(rules.added_action) + (_JOKERS if rules.jokers else 0)
    return move - NIL + CARDS if move < LOOK else move - LOOK + int(rules.look_action)


@helper
def move_of(rules: Record, action: int) -> int:
    """A move that is never legal, if the number is not an action."""
    if action < CARDS:
        return card_of(rules, action)
    if action < rules.look_action:
        return NIL + action - CARDS
    if action < rules.added_action:
        return LOOK + action - int(rules.look_action)
    added = action - int(rules.added_action)
    jokers = _JOKERS if rules.jokers else 0
    return card_of(rules, CARDS + added) if added < jokers else ZERO_BID if added == jokers else NO_MOVE
