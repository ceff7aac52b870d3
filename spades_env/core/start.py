"""Checking the position that a game is asked to start from."""

import re
from collections import Counter
from typing import Any

import numpy as np

from spades_env.core import kernels
from spades_env.core.cards import COMPASS, FACE_NAMES, parse_cards, split_label, split_words
from spades_env.core.rules import MAX_POINTS, Rules
from spades_env.core.state import NOBODY, empty_games, engine_cards
from spades_env.errors import SpadesError, brief

# A hand can carry a score past the limits on the options, and a record must be able to start there.
MAX_SCORE = 10 * MAX_POINTS
_PBN_DEAL_TAG = re.compile(r'\s*\[Deal\s+"(.*)"\]\s*', re.IGNORECASE)


def _by_team(name: str, value: Any, shape: tuple[int, int], low: int, high: int) -> np.ndarray:
    """Checks numbers that are given once or for each game, and returns them shaped (games, teams)."""
    if value is None:
        return np.zeros(shape, np.int64)
    try:
        numbers = np.asarray(value)
    except (TypeError, ValueError):
        numbers = np.zeros(0)  # It is refused just below.
    if numbers.dtype.kind not in "iu" or numbers.shape not in (shape, shape[1:]):
        raise SpadesError(f"{name} must be {shape[1]} whole numbers, one a team, not {brief(value)}")
    if numbers.min() < low or numbers.max() > high:
        raise SpadesError(f"{name} must be from {low:,} to {high:,}, not {brief(value)}")
    return np.array(np.broadcast_to(numbers, shape), np.int64, order="C")


def check_bags(rules: Rules, size: int, bags: Any) -> np.ndarray:
    """Returns the bags of `size` games as the engine keeps them: shaped (games, teams), and below `bag_limit`.

    Where bags cost nothing, a game may have gone on counting past the limit.
    """
    counted = _by_team("bags", bags, (size, rules.teams), 0, MAX_SCORE)
    if rules.bag_penalty and (counted >= rules.bag_limit).any():
        raise SpadesError(
            f"bags must be below bag_limit = {rules.bag_limit}, not {brief(bags)}: "
            "take off those that were paid for, or set bag_limit or bag_penalty in the rules"
        )
    return counted % rules.bag_limit


def check_standing(rules: Rules, size: int, scores: Any, bags: Any) -> tuple[np.ndarray, np.ndarray]:
    """Returns scores and bags as (games, teams) arrays. Each is given once, for each of `size` games, or as None."""
    checked_scores = _by_team("scores", scores, (size, rules.teams), -MAX_SCORE, MAX_SCORE)
    return checked_scores, check_bags(rules, size, bags)


def check_not_over(rules: Rules, scores: Any, hands_left: int | None = None, tiebreak: bool = False) -> None:
    """Refuses scores at which no hand would be dealt, and names the option that ended the game.

    `scores` are given once or for each of several games, and `check_standing` has passed them.
    """
    games = np.atleast_2d(scores)
    highest = games.max(axis=1)
    lowest = games.min(axis=1)
    has_sole_leader = (games == highest[:, None]).sum(axis=1) == 1
    at_target = (
        f"a team has reached target = {rules.target}. "
        "If it goes on, set its target in the rules, to null if it has none"
    )
    at_floor = (
        f"a team has fallen to floor = {rules.floor}. If it goes on, set its floor in the rules, to null if it has none"
    )
    out_of_hands = f"no hands are left of hand_limit = {rules.hand_limit}, and one team leads"
    limits = (
        (highest >= rules.target, at_target),
        (lowest <= rules.floor, at_floor),
        (hands_left == 0, out_of_hands),
        (tiebreak, "a tiebreak ends as soon as one team leads"),
    )
    for reached, cause in limits:
        final_scores = games[has_sole_leader & reached]
        if len(final_scores):
            raise SpadesError(f"the game is over at scores {final_scores[0].tolist()}: {cause}")


def check_cards(rules: Rules, faces: list[int]) -> list[int]:
    """Returns the engine's numbers for these faces, and refuses one that appears more often than the deck holds it."""
    cards = engine_cards(rules)
    for name, copies in Counter(FACE_NAMES[face] for face in faces).items():
        if name not in cards:
            absence = "removed from" if name in rules.removed else "not in"
            raise SpadesError(f"{name} is {absence} the deck under these rules")
        if copies > rules.decks:
            raise SpadesError(f"{name} appears {copies} times, and the deck holds {rules.decks}")
    return [cards[FACE_NAMES[face]] for face in faces]


def _in_seat_order(hands: list[Any]) -> list[Any]:
    """Hands run clockwise from seat 0, or from where their PBN labels say. North is seat 0."""
    first_seats = set()  # the seat of the first hand, as each label has it
    for place, hand in enumerate(hands):
        if not isinstance(hand, str):
            continue
        seat, _ = split_label(hand)
        if seat is not None:
            first_seats.add((seat - place) % len(COMPASS))
    if not first_seats:
        return hands
    if len(hands) != len(COMPASS) or len(first_seats) > 1:
        raise SpadesError("hands: the labels N, E, S and W are for four hands, in clockwise order")
    first_seat = first_seats.pop()
    return [hands[(seat - first_seat) % len(hands)] for seat in range(len(hands))]


def _split_deal(deal: str) -> list[str]:
    """The hands of a deal in one string, as PBN writes it. Each keeps any label that it has."""
    tag = _PBN_DEAL_TAG.fullmatch(deal)
    hands = tag[1] if tag else deal
    labels_joined_to_hands = re.sub(r":\s+", ":", hands)
    return split_words(labels_joined_to_hands)


def check_hands(rules: Rules, hands: Any) -> list[list[int]]:
    """Returns each seat's cards by the engine's numbers, from a list of hands or from a PBN deal."""
    if isinstance(hands, np.ndarray):
        hands = hands.tolist()
    listed = _split_deal(hands) if isinstance(hands, str) else hands
    if not isinstance(listed, list | tuple) or len(listed) != rules.players:
        raise SpadesError(
            f"hands must be {rules.players} lists of cards, one a seat, or a PBN deal, not {brief(hands)}"
        )
    dealt = [parse_cards(hand) for hand in _in_seat_order(list(listed))]
    for seat, hand in enumerate(dealt):
        if len(hand) != rules.tricks:
            raise SpadesError(f"hands: seat {seat} has {len(hand)} cards, and needs {rules.tricks}")
    check_cards(rules, [face for hand in dealt for face in hand])
    return [check_cards(rules, hand) for hand in dealt]


def new_games(rules: Rules, streams: np.ndarray) -> np.ndarray:
    """Returns a packed game, started from no score, for each random stream."""
    games = empty_games(rules, len(streams))
    games["games"] = streams
    scores, bags = check_standing(rules, len(games), None, None)
    kernels.start_games(games, scores, bags, NOBODY)
    return games
