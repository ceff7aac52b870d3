"""Checking the position that a game is asked to start from."""

from collections import Counter
from typing import Any

import numpy as np

from spades_env.core import kernels
from spades_env.core.cards import FACE_NAMES, parse_cards
from spades_env.core.rules import MAX_POINTS, Rules
from spades_env.core.state import NOBODY, empty_games, engine_cards
from spades_env.errors import SpadesError, brief

# A hand can carry a score past the limits on the options, and a record must be able to start there.
MAX_SCORE = 10 * MAX_POINTS


def _by_team(name: str, value: Any, shape: tuple[int, int], low: int, high: int) -> np.ndarray:
    if value is None:
        return np.zeros(shape, np.int64)
    try:
        numbers = np.asarray(value)
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    if numbers.dtype.kind not in "iu" or numbers.shape not in (shape, shape[1:]):
        raise SpadesError(f"{name} must be {shape[1]} whole numbers, one a team, not {brief(value)}")
    if numbers.min() < low or numbers.max() > high:
        raise SpadesError(f"{name} must be from {low:,} to {high:,}, not {brief(value)}")
    return np.array(np.broadcast_to(numbers, shape), np.int64, order="C")


def check_standing(rules: Rules, size: int, scores: Any, bags: Any) -> tuple[np.ndarray, np.ndarray]:
    """Scores and bags, each given once or for every game, as (games, teams) arrays."""
    shape = (size, rules.teams)
    return (
        _by_team("scores", scores, shape, -MAX_SCORE, MAX_SCORE),
        _by_team("bags", bags, shape, 0, rules.bag_limit - 1),
    )


def check_cards(rules: Rules, faces: list[int]) -> list[int]:
    """The engine's numbers for these faces. Refuses one that the deck holds fewer times than it appears."""
    cards = engine_cards(rules)
    for name, copies in Counter(FACE_NAMES[face] for face in faces).items():
        if name not in cards:
            raise SpadesError(
                f"{name} is {'removed from' if name in rules.removed else 'not in'} the deck under these rules"
            )
        if copies > rules.decks:
            raise SpadesError(f"{name} appears {copies} times, and the deck holds {rules.decks}")
    return [cards[FACE_NAMES[face]] for face in faces]


def check_hands(rules: Rules, hands: Any) -> list[list[int]]:
    if isinstance(hands, np.ndarray):
        hands = hands.tolist()
    if not isinstance(hands, list | tuple) or len(hands) != rules.players:
        raise SpadesError(f"hands must be {rules.players} lists of cards, one a seat, not {brief(hands)}")
    dealt = [parse_cards(hand) for hand in hands]
    for seat, hand in enumerate(dealt):
        if len(hand) != rules.tricks:
            raise SpadesError(f"hands: seat {seat} has {len(hand)} cards, and needs {rules.tricks}")
    check_cards(rules, [face for hand in dealt for face in hand])
    return [check_cards(rules, hand) for hand in dealt]


def new_games(rules: Rules, streams: np.ndarray) -> np.ndarray:
    """A game from no score for each stream of deals."""
    games = empty_games(rules, len(streams))
    games["games"] = streams
    kernels.start_games(games, *check_standing(rules, len(games), None, None), NOBODY)
    return games
