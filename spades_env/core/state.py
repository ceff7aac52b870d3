"""The records that compiled code works on.

A GAME is a TABLE, which everyone may see, and the secrets: the hands and the stream of later deals.
Compiled bots are handed the table and one hand, so they cannot see more than their seat.
"""

import functools
from typing import Any

import numpy as np

from spades_env.core.cards import CARDS, parse_card
from spades_env.core.rules import CHOICES, MAX_PLAYERS, Rules

Record = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""

Hand = tuple[int, int]
"""The cards held, and those of them held twice."""

NIL = CARDS
NO_BID = -1
NOBODY = -1

BLIND_CHOICE, BIDDING, PLAYING, SCORED = range(4)
NEVER, ALWAYS, BEHIND = range(3)
SEPARATE, DOUBLED, WINS = range(3)

_COPIED_NUMBERS = (
    *("players", "teams", "decks", "tricks", "blind_deficit", "nil_bonus", "blind_nil_bonus"),
    *("blind_bonus", "bag_limit", "bag_penalty", "target", "floor"),
)
_COPIED_FLAGS = ("break_spades", "nil", "nil_tricks_count", "blind_numbers", "cap_contract")

STREAM = np.dtype([("state", "u8")])
RULES = np.dtype(
    [
        ("deck", "i8"),
        *((name, "i4") for name in _COPIED_NUMBERS),
        ("look", "i4"),  # the action; blind nil and the blind numbers follow it
        *((name, "?") for name in _COPIED_FLAGS),
        ("opener_step", "i1"),  # seats from the dealer to the opener
        ("blind", "i1"),
        ("double_nil", "i1"),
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
        ("phase", "i4"),
        ("turn", "i4"),
        ("dealer", "i4"),
        ("leader", "i4"),
        ("plays", "i4"),  # cards played in this hand
        ("tricks_left", "i4"),  # the one in progress included
        ("trick_size", "i4"),
        ("led_suit", "i4"),
        ("best_card", "i4"),  # what wins the trick so far
        ("best_seat", "i4"),
        ("hands_played", "i4"),
        ("winner", "i4"),
        ("broken", "?"),
        ("tiebreak", "?"),
        # By seat.
        ("seen", "i1", MAX_PLAYERS),  # has seen its cards
        ("blind", "i1", MAX_PLAYERS),
        ("bid", "i1", MAX_PLAYERS),  # 0 is nil
        ("tricks", "i1", MAX_PLAYERS),
        ("voids", "i1", MAX_PLAYERS),  # a bit for each suit that it has shown it lacks
        # By team.
        ("scores", "i8", MAX_PLAYERS),
        ("bags", "i4", MAX_PLAYERS),
        ("points", "i4", MAX_PLAYERS),  # for this hand, once it is scored
        ("new_bags", "i1", MAX_PLAYERS),
        # In order of play.
        ("play_card", "i1", 2 * CARDS),
        ("play_seat", "i1", 2 * CARDS),
        # The same plays as the observation lays them out, with a card's second copy after all the first.
        ("played_by", "i8", 2 * MAX_PLAYERS),
        ("played_at", "i1", 2 * CARDS),  # counting from 1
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
    ],
    align=True,
)


@functools.lru_cache(maxsize=64)
def _empty_game(rules: Rules) -> bytes:
    game = np.zeros(1, GAME)
    packed = game["table"]["rules"]
    for name in _COPIED_NUMBERS + _COPIED_FLAGS:
        packed[name] = getattr(rules, name)
    for name in ("blind", "double_nil"):
        packed[name] = CHOICES[name].index(getattr(rules, name))
    packed["deck"] = (1 << CARDS) - 1 - sum(1 << parse_card(card) for card in rules.removed)
    packed["look"] = rules.action_names.index("look")
    packed["opener_step"] = 1 if rules.opener == "left" else rules.players - 1
    packed["blind_first"] = rules.blind_timing == "first"
    packed["last_twin_wins"] = rules.twin_winner == "last"
    return game.tobytes()


def empty_games(rules: Rules, size: int) -> np.ndarray:
    """Games that hold their rules and nothing else yet."""
    return np.frombuffer(bytearray(_empty_game(rules)) * size, GAME)


def take_games(games: np.ndarray, rows: np.ndarray | list[int]) -> np.ndarray:
    """Copies of some games. Far quicker than `games[rows]`, which copies field by field."""
    return games.view(np.uint8).reshape(len(games), GAME.itemsize)[rows].reshape(-1).view(GAME)
