"""A position as a person would type it.

A person gives the bids in the order made, and does not say who dealt. So each dealer is tried in turn, and the position
stands if just one of them makes it that person's turn.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spades_env import Game, Rules
from spades_env.core.cards import FACE_NAMES, parse_cards, split_words
from spades_env.core.rules import RulesLike, point_amounts
from spades_env.errors import SpadesError, brief, listed, whole_number
from spades_env.position import Request, WrongTurnError, position_of

Words = str | Sequence[object]
"""Text with spaces between its words, or a list of them."""


def _words(typed: Words) -> list[str]:
    if isinstance(typed, str):
        return split_words(typed)
    return [str(word) if isinstance(word, str | np.generic) else brief(word) for word in listed("each part", typed)]


def _cards(typed: Words) -> str | list[str]:
    """Text stays whole, since a hand may be written by suits."""
    return typed if isinstance(typed, str) else _words(typed)


def _numbers(name: str, typed: Words) -> list[int]:
    try:
        return [int(word) for word in _words(typed)]
    except ValueError:
        raise SpadesError(f"{name} must be whole numbers, one a team, not {brief(typed)}") from None


def _last_digit_is_the_bags(rules: Rules) -> bool:
    """Whether each bag scores one point, all else scores tens, and the count of bags starts again at ten."""
    other_points = point_amounts(rules)
    nil_tricks_score_as_bags = not rules.nil or rules.nil_tricks_count or rules.nil_trick_points == 1
    return (
        rules.bag_limit == 10
        and rules.overtrick_points == 1
        and nil_tricks_score_as_bags
        and all(points % 10 == 0 for points in other_points)
    )


def _bags_in(rules: Rules, scores: list[int]) -> list[int]:
    """The bags that the scores show. With no penalty for bags, their number does not matter."""
    if not any(scores) or not rules.bag_penalty:
        return [0] * rules.teams
    if not _last_digit_is_the_bags(rules):
        raise SpadesError("under these rules the scores do not show the bags: give each team's, as with --bags")
    return [score % 10 for score in scores]


def _hands_left_at_start(rules: Rules, scores: list[int]) -> int | None:
    """The hands left where the person does not say, which only the start of a game tells."""
    if rules.hand_limit > 1 and any(scores):
        raise SpadesError("say how many hands are left, this one included, as with --hands-left")
    return rules.hand_limit or None


def _with_fitting_dealer(rules: Rules, known: dict[str, Any], bids: list[str], place: int | None) -> Game:
    """The one position that fits the `known` parts of a request, and seat 0's `place` in the bidding if it is given."""
    games_by_place = {}
    refusals = []
    for dealer in range(rules.players):
        bidders = rules.bidders(dealer)
        place_with_dealer = bidders.index(0) + 1
        if place is not None and place != place_with_dealer:
            continue
        bid_of_seat = dict(zip(bidders, bids, strict=False))
        bids_by_seat = [bid_of_seat.get(seat) for seat in range(rules.players)]
        try:
            games_by_place[place_with_dealer] = position_of(Request(dealer=dealer, bids=bids_by_seat, **known), rules)
        except SpadesError as refusal:
            refusals.append(refusal)
    if len(games_by_place) > 1:
        places = " or ".join(map(str, sorted(games_by_place)))
        raise SpadesError(f"you could be bidder {places}: say which, as with --seat")
    if not games_by_place:
        # A wrong dealer makes it another seat's turn, so any other refusal is likelier to name the real fault.
        other_faults = [refusal for refusal in refusals if not isinstance(refusal, WrongTurnError)]
        raise (other_faults or refusals)[0]
    (game,) = games_by_place.values()
    return game


def typed_position(
    hand: Words,
    bids: Words = "",
    plays: Words = "",
    scores: Words | None = None,
    bags: Words | None = None,
    rules: RulesLike = "standard",
    gave: Words = "",
    received: Words = "",
    seat: int | None = None,
    hands_left: int | None = None,
) -> Game:
    """Makes a game from what a player at a real table knows, for `advise`.

    Cards, bids and numbers may each be text, such as `"AS KS 10h"`, or a list.

    Args:
        hand: The cards that you hold now, or none before a blind choice.
        bids: The bids so far, clockwise from the opener.
        plays: Every card played in this hand, in order.
        scores: Each team's score, starting with yours. The default is the start of a game.
        bags: Each team's bags, starting with yours. They are needed only where the scores do not show them.
        rules: A preset, a rules file or a `Rules`.
        gave: The cards that you passed after a nil.
        received: The cards that your partner passed to you.
        seat: Your place in the bidding, from 1. It is needed only where it does not follow from the rest.
        hands_left: Under a `hand_limit`, how many hands are left, this one included.

    Returns:
        A game in which you are seat 0 and it is your turn, with the hidden cards dealt at random.
    """
    rules = Rules.load(rules)
    known: dict[str, Any] = {"seat": 0, "hand": _cards(hand), "gave": _cards(gave), "received": _cards(received)}
    bids_made = _words(bids)
    cards_played = parse_cards(_cards(plays))
    if len(bids_made) > rules.players or (cards_played and len(bids_made) < rules.players):
        raise SpadesError(
            f"{len(bids_made)} bids were given, and the table makes {rules.players} before any card is played"
        )
    known["plays"] = [(None, FACE_NAMES[face]) for face in cards_played]  # Who played each follows from the rest.

    team_scores = [0] * rules.teams if scores is None else _numbers("scores", scores)
    known["scores"] = team_scores
    known["bags"] = _bags_in(rules, team_scores) if bags is None else _numbers("bags", bags)
    known["hands_left"] = _hands_left_at_start(rules, team_scores) if hands_left is None else hands_left
    place = None if seat is None else whole_number("seat", seat, 1, rules.players)
    return _with_fitting_dealer(rules, known, bids_made, place)
