"""The engine's numbers for moves, and the way between them and the public actions.

Each kind of move has a range of its own, so that all that are legal at once fit one 64-bit set, whatever the rules.
Cards come first, by strength.

Actions are numbered without gaps: 52 faces, nil, the bids, the look, the blind bids, and last the *added* actions
that only some rules have, which are the jokers and the zero bid.
"""

from spades_env.core.card_sets import PLAIN_CARDS
from spades_env.core.cards import CARDS, JOKERS
from spades_env.jit.bits import bit_at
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
    """Returns what is printed on a card."""
    return card if card < CARDS else int(rules.promoted_face[card - CARDS])


@helper
def card_of(rules: Record, face: int) -> int:
    """Returns the card that has this face, or NO_MOVE for a joker that is not in the deck."""
    for place in range(rules.promoted):
        if rules.promoted_face[place] == face:
            return CARDS + place
    return face if face < CARDS else NO_MOVE


@helper
def faces_of(rules: Record, cards: int) -> int:
    """Returns a set of cards as the set of their faces."""
    faces = cards & PLAIN_CARDS
    for place in range(rules.promoted):
        faces |= bit_at(cards, CARDS + place) << rules.promoted_face[place]
    return faces


@helper
def cards_of(rules: Record, faces: int) -> int:
    """Returns a set of faces as the set of their cards."""
    cards = faces & PLAIN_CARDS
    for place in range(rules.promoted):
        face = rules.promoted_face[place]
        cards &= ~((1 << face) & PLAIN_CARDS)  # A high two leaves its printed suit.
        cards |= bit_at(faces, face) << (CARDS + place)
    return cards


@helper
def _joker_actions(rules: Record) -> int:
    return _JOKERS if rules.jokers else 0


@helper
def action_of(rules: Record, move: int) -> int:
    """Returns the public action for one of the engine's moves."""
    if move < NIL:
        face = face_of(rules, move)
        return face if face < CARDS else int(rules.added_action) + face - CARDS
    if move == ZERO_BID:
        return int(rules.added_action) + _joker_actions(rules)
    if move < LOOK:
        return move - NIL + CARDS
    return move - LOOK + int(rules.look_action)


@helper
def move_of(rules: Record, action: int) -> int:
    """Returns the engine's move for a public action. A number that is no action gives a move that is never legal."""
    if action < CARDS:
        return card_of(rules, action)
    if action < rules.look_action:
        return NIL + action - CARDS
    if action < rules.added_action:
        return LOOK + action - int(rules.look_action)
    place_among_added = action - int(rules.added_action)
    if place_among_added < _joker_actions(rules):
        return card_of(rules, CARDS + place_among_added)
    if place_among_added == _joker_actions(rules):
        return ZERO_BID
    return NO_MOVE
