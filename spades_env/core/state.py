"""The records that compiled code works on.

A GAME is a TABLE, which everyone may see, and the secrets: the hands, the cards passed and the later deals.
Compiled bots are handed the table and one hand, so they cannot see more than their seat.

Elsewhere, a *packed game* is one GAME, and the *packed record* of the rules is one RULES.
"""

import functools
from types import SimpleNamespace

import numpy as np

from spades_env.core.cards import CARD_NAMES, CARDS, FACE_NAMES, FACES, JOKERS, MAX_PACK, MAX_PROMOTED
from spades_env.core.rules import CHOICES, MAX_PASS, MAX_PLAYERS, OPTIONS, Rules
from spades_env.jit.rng import STREAM

Hand = tuple[int, int]
"""The cards held, and those of them held twice."""

NO_BID = -1
NOBODY = -1

BLIND_CHOICE, BIDDING, PLAYING, SCORED, PASSING = range(5)
"""The phases of a hand."""

# The packed record holds a choice as the index of its word.
FREE, WHIZ, MIRROR, SUICIDE = map(CHOICES["bidding"].index, ("free", "whiz", "mirror", "suicide"))
NEVER, ALWAYS, BEHIND = map(CHOICES["blind"].index, ("never", "always", "behind"))
SEPARATE, DOUBLED, WINS = map(CHOICES["double_nil"].index, ("separate", "doubled", "wins"))


def _option_fields() -> dict[str, str]:
    """The type of each field that is copied from `Rules`, widest first so that no padding lies between them.

    A batch's speed is bound by memory traffic, so each field is as narrow as it can be.
    """
    types: dict[str, str] = {}
    for name, declared in OPTIONS.items():
        packed_type = declared.values.packed_type()
        if packed_type is not None:
            types |= dict.fromkeys((name, *declared.also_packs), packed_type)
    return dict(sorted(types.items(), key=lambda field: -np.dtype(field[1]).itemsize))


_OPTION_FIELDS = _option_fields()

RULES = np.dtype(
    [
        ("deck", "i8"),  # a bit for each card
        *_OPTION_FIELDS.items(),
        ("tricks", "i1"),
        ("look_action", "u1"),  # blind nil and the blind numbers follow it
        ("added_action", "u1"),  # the first of the jokers and the zero bid
        ("promoted", "i1"),  # how many cards rank above the ace of spades
        ("promoted_face", "i1", MAX_PROMOTED),
        ("opener_step", "i1"),  # seats from the dealer to the opener
        ("blind_first", "?"),
        ("last_twin_wins", "?"),
    ],
    align=True,
)
TABLE = np.dtype(
    [
        ("rules", RULES),
        ("live", "i8"),  # cards of which a copy is still unplayed
        ("live_twice", "i8"),
        ("hands_played", "i4"),
        ("phase", "i1"),
        ("turn", "i1"),
        ("dealer", "i1"),
        ("leader", "i1"),
        ("plays", "i1"),  # cards played in this hand
        ("tricks_left", "i1"),  # the one in progress included
        ("trick_size", "i1"),
        ("led_suit", "i1"),
        ("best_card", "i1"),  # what wins the trick so far
        ("best_seat", "i1"),
        ("winner", "i1"),
        ("broken", "?"),
        ("tiebreak", "?"),
        # By seat.
        ("seen", "i1", MAX_PLAYERS),  # has seen its cards
        ("blind", "i1", MAX_PLAYERS),
        ("bid", "i1", MAX_PLAYERS),  # 0 is nil, unless it is `zero`
        ("zero", "i1", MAX_PLAYERS),
        ("passed", "i1", MAX_PLAYERS),  # how many cards it has given its partner
        ("tricks", "i1", MAX_PLAYERS),
        ("voids", "i1", MAX_PLAYERS),  # a bit for each suit that it has shown it lacks
        # By team.
        ("scores", "i8", MAX_PLAYERS),
        ("bags", "i4", MAX_PLAYERS),
        ("points", "i4", MAX_PLAYERS),  # for this hand, once it is scored
        ("new_bags", "i1", MAX_PLAYERS),
        # In order of play.
        ("play_card", "i1", MAX_PACK),
        ("play_seat", "i1", MAX_PACK),
        # The same plays as the observation lays them out: by face, with a card's second copy after all the first.
        ("played_by", "i8", 2 * MAX_PLAYERS),
        ("played_at", "i1", 2 * FACES),  # counting from 1
    ],
    align=True,
)
GAME = np.dtype(
    [
        ("table", TABLE),
        ("cards", "i8", MAX_PLAYERS),
        ("twins", "i8", MAX_PLAYERS),
        ("games", STREAM),  # seeds the next two for each new game
        ("deals", STREAM),
        ("chance", STREAM),  # everything random but deals, so that the deals never depend on the play
        ("gave", "i1", (MAX_PLAYERS, MAX_PASS)),  # the cards that each seat has passed, in order
        ("calls", "u1", 2 * MAX_PLAYERS),  # the looks and bids, in order; then zeros
    ],
    align=True,
)
_WHOLE_GAME = np.dtype((np.void, GAME.itemsize))
"""A game as plain bytes, which NumPy copies in one piece."""


@functools.lru_cache(maxsize=64)
def engine_cards(rules: Rules) -> dict[str, int]:
    """The engine's number for each card of the deck, in order."""
    numbers = {name: card for card, name in enumerate(CARD_NAMES)}
    numbers |= {name: card for card, name in enumerate(rules.promoted, CARDS)}
    return {name: numbers[name] for name in rules.deck}


def _option_numbers(rules: Rules) -> dict[str, int]:
    """The value of each field that is copied from `Rules`."""
    numbers = {"tricks": rules.tricks}
    for name in _OPTION_FIELDS:
        value = rules.value_of(name)
        numbers[name] = CHOICES[name].index(value) if name in CHOICES else value
    return numbers


@functools.lru_cache(maxsize=64)
def rule_numbers(rules: Rules) -> SimpleNamespace:
    """The options as the packed record has them, for calling the functions of `points` from Python.

    They are float32, which holds each exactly and keeps the arrays that they are mixed with from widening.
    """
    return SimpleNamespace(**{name: np.float32(number) for name, number in _option_numbers(rules).items()})


@functools.lru_cache(maxsize=64)
def _empty_game(rules: Rules) -> bytes:
    game = np.zeros(1, GAME)
    packed = game["table"]["rules"]
    for name, number in _option_numbers(rules).items():
        packed[name] = number
    added_actions = [name for name in rules.action_names if name in (*JOKERS, "bid-0")]
    packed["deck"] = sum(1 << card for card in engine_cards(rules).values())
    packed["look_action"] = rules.action_names.index("look")
    packed["added_action"] = len(rules.action_names) - len(added_actions)
    packed["promoted"] = len(rules.promoted)
    packed["promoted_face"][0, : len(rules.promoted)] = [FACE_NAMES.index(name) for name in rules.promoted]
    packed["opener_step"] = 1 if rules.opener == "left" else rules.players - 1
    packed["blind_first"] = rules.blind_timing == "first"
    packed["last_twin_wins"] = rules.twin_winner == "last"
    return game.tobytes()


def empty_games(rules: Rules, size: int) -> np.ndarray:
    """Games that hold their rules and nothing else yet."""
    return np.frombuffer(_empty_game(rules), _WHOLE_GAME).repeat(size).view(GAME)


def take_games(games: np.ndarray, rows: np.ndarray | list[int]) -> np.ndarray:
    """Copies of some games. Far quicker than `games[rows]`, which copies field by field."""
    return games.view(_WHOLE_GAME).take(rows).view(GAME)
