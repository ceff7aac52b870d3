"""A position as a person would type it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spades_env import Game, Rules
from spades_env.core.cards import FACE_NAMES, parse_cards, split_words
from spades_env.core.rules import RulesLike, point_amounts
from spades_env.errors import SpadesError, brief, listed, whole_number
from spades_env.position import Request, WrongTurnError, position_of

Words = str | Sequence[object]


def _words(typed: Words) -> list[str]:
    if isinstance(typed, str):
        return split_words(typed)
    return [str(word) if isinstance(word, str | np.generic) else brief(word) for word in listed("each part", typed)]


def _numbers(name: str, typed: Words | None) -> list[int] | None:
    try:
        return None if typed is None else [int(word) for word in _words(typed)]
    except ValueError:
        raise SpadesError(f"{name} must be whole numbers, one a team, not {brief(typed)}") from None


def _bags_in(rules: Rules, scores: list[int] | None) -> list[int] | None:
    """The bags, where the scores tell them."""
    if not (scores and any(scores) and rules.bag_penalty):
        return None
    a_point_each = rules.overtrick_points == 1 and (
        not rules.nil or rules.nil_tricks_count or rules.nil_trick_points == 1
    )
    if rules.bag_limit != 10 or not a_point_each or any(points % 10 for points in point_amounts(rules)):
        raise SpadesError("under these rules the scores do not show the bags: give each team's, as with --bags")
    return [score % 10 for score in scores]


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
    """A game in which it is your turn, as seat 0, with the hidden cards dealt at random.

    `hand` is the cards that you hold now, or none before a blind choice. `bids` go clockwise from the opener,
    and `plays` are in order. `scores` and `bags` start with your team.
    `gave` and `received` are the cards that you and your partner passed after a nil. `seat` is your place in the
    bidding, from 1. It and the bags are asked for only where they do not follow from the rest.
    """
    rules = Rules.load(rules)
    held, played, given, taken = (
        cards if isinstance(cards, str) else _words(cards) for cards in (hand, plays, gave, received)
    )
    made, cards = _words(bids), [(None, FACE_NAMES[face]) for face in parse_cards(played)]
    if len(made) > rules.players or (cards and len(made) < rules.players):
        raise SpadesError(f"{len(made)} bids were given, and the table makes {rules.players} before any card is played")
    nothing, points = [0] * rules.teams, _numbers("scores", scores)
    carried = _bags_in(rules, points) if bags is None else _numbers("bags", bags)
    if hands_left is None and rules.hand_limit > 1 and any(points or ()):
        raise SpadesError("say how many hands are left, this one included, as with --hands-left")
    known: dict[str, Any] = {"seat": 0, "hand": held, "plays": cards, "gave": given, "received": taken}
    known |= {"scores": nothing if points is None else points, "bags": nothing if carried is None else carried}
    known["hands_left"] = (rules.hand_limit or None) if hands_left is None else hands_left
    wanted = None if seat is None else whole_number("seat", seat, 1, rules.players)
    fitting, refusals = {}, []
    for dealer in range(rules.players):
        order = rules.bidders(dealer)
        by_seat = dict(zip(order, made, strict=False))
        if wanted in (None, place := order.index(0) + 1):
            try:
                fitting[place] = position_of(
                    Request(dealer=dealer, bids=list(map(by_seat.get, sorted(order))), **known), rules
                )
            except SpadesError as refusal:
                refusals.append(refusal)
    if len(fitting) > 1:
        raise SpadesError(f"you could be bidder {' or '.join(map(str, sorted(fitting)))}: say which, as with --seat")
    if not fitting:
        raise min(refusals, key=lambda refusal: isinstance(refusal, WrongTurnError))
    return next(iter(fitting.values()))
