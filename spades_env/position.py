"""From what one seat knows to a game in which it is to move. An impossible position is refused with its cause.

The request's bids, passes and cards are made again on the public table of a new game, whatever its hands hold. The
seat is then given its own cards, and the others are dealt at random to fit.
"""

import functools
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, StrictInt, StrictStr

from spades_env.checked import Checked, with_whole_numbers, without_unused_keys
from spades_env.core import kernels
from spades_env.core.cards import FACE_NAMES, MAX_PACK, SPADES, SUIT_NAMES, SUIT_SIZE, parse_card, parse_cards
from spades_env.core.engine import lay_card, make_opening_move
from spades_env.core.moves import move_of
from spades_env.core.rules import Rules
from spades_env.core.start import check_cards, check_not_over
from spades_env.core.state import PLAYING, engine_cards
from spades_env.errors import SpadesError, brief, whole_number
from spades_env.game import Game
from spades_env.jit.compiler import kernel
from spades_env.views.reading import read_infostates


def _card_names(cards: Any) -> list[str]:
    return [FACE_NAMES[face] for face in parse_cards(cards)]


Cards = Annotated[list[str], BeforeValidator(_card_names)]
Play = Annotated[tuple[StrictInt | None, StrictStr], Field(strict=False)]
"""A seat, which may be null, and the card that it played."""


class Request(Checked):
    """A decision as a game sends it. The keys from `phase` on follow from the rest, and are checked if given."""

    rules: Any = None
    seat: int
    dealer: int
    scores: Sequence[int]
    bags: Sequence[int]
    hand: Cards
    bids: Sequence[Any]
    plays: Sequence[Play] = Field(max_length=MAX_PACK)
    gave: Cards = Field(default_factory=list)
    received: Cards = Field(default_factory=list)
    hands_left: int | None = None
    tiebreak: bool | None = None
    exclude: Sequence[Any] = ()
    advise: bool = False
    phase: str | None = None
    passes: Sequence[int] | None = None
    tricks: Sequence[int] | None = None
    legal: Sequence[str] | None = None


@kernel
def _show_move(games: np.ndarray, action: int) -> None:
    """Makes the public side of a move, whatever the hands hold."""
    game = games[0]
    if game.table.phase == PLAYING:
        lay_card(game.table, move_of(game.table.rules, action))
    else:
        make_opening_move(game, move_of(game.table.rules, action))


def _parse_bid(rules: Rules, word: Any) -> int:
    with suppress(SpadesError):
        action = rules.parse_move(word)
        if rules.action_names[action].startswith(("nil", "bid-", "blind-")):
            return action
    raise SpadesError(f"{brief(word)} is not a bid: write 1 to {rules.tricks}, nil or blind-nil")


def _make_bids(game: Game, bids: list[int | None], face_down_seat: int | None) -> None:
    """Stops at the first bid that is not made. A seat that did not bid blind has looked, unless it is face down."""
    names = game.rules.action_names
    bids_count_spades = game.rules.bidding in ("whiz", "mirror")
    while game.phase in ("blind", "bid"):
        seat = game.turn or 0
        bid = bids[seat]
        is_blind = bid is not None and names[bid].startswith("blind")
        checked_by_the_deal = bids_count_spades and not is_blind  # No deal of the hidden cards fits a wrong count.
        if game.phase == "blind" and not is_blind:
            if seat == face_down_seat:
                return
            game.step("look")
        elif bid is None:
            return
        elif checked_by_the_deal or bid in game.legal_actions():
            _show_move(game.packed, bid)
        else:
            raise SpadesError(f"{names[bid]} is not a legal bid at that point and score")


def _pass_cards(game: Game, seat: int, gave: list[str], received: list[str]) -> None:
    """Stops where it is the seat's turn to pass. What other teams passed is not known, so any card stands for it."""
    rules = game.rules
    partner = (seat + rules.teams) % rules.players
    still_to_pass = {seat: gave.copy(), partner: received.copy()}
    while game.phase == "pass":
        giver = game.turn or 0
        if giver not in still_to_pass:
            card = rules.deck[0]
        elif still_to_pass[giver]:
            card = still_to_pass[giver].pop(0)
        else:
            break
        _show_move(game.packed, rules.parse_action(card))
    too_many = any(still_to_pass.values())
    too_few = game.phase == "pass" and game.turn != seat
    if too_many or too_few:
        raise SpadesError("the cards that you gave and received do not fit the bids: give all of them, and no others")


def _suit_of(rules: Rules, card: str) -> int:
    """High twos and jokers are spades."""
    return min(engine_cards(rules)[card] // SUIT_SIZE, SPADES)


def _play_cards(game: Game, plays: list[tuple[int | None, str]], seat: int, held: list[str]) -> None:
    """Lays the cards in order, and refuses one, played or `held`, of a suit that its seat has shown it lacks."""
    if plays and game.phase == "pass":
        raise SpadesError("cards are passed after a nil under these rules: give those that you gave and received")
    if plays and game.phase != "play":
        raise SpadesError("every seat bids before any card is played")
    voids = game.packed["table"]["voids"][0]  # This is a view, which follows the game.
    for player, card in plays:
        turn = game.turn
        if player not in (None, turn):
            raise SpadesError(f"{card} is seat {turn}'s play, not seat {brief(player)}'s")
        suit = _suit_of(game.rules, card)
        if voids[turn] & (1 << suit):
            raise SpadesError(f"a revoke: {card} comes from a player who had shown no {SUIT_NAMES[suit]}")
        _show_move(game.packed, game.rules.parse_action(card))
    if game.turn != seat:
        return  # The wrong turn is the fault to name.
    for card in held:
        suit = _suit_of(game.rules, card)
        if voids[seat] & (1 << suit):
            why = "did not follow that suit" if suit == SPADES else "did not follow it, or led an unbroken spade"
            raise SpadesError(f"a revoke: you hold {card}, but earlier {why}")


class WrongTurnError(SpadesError):
    """All else may be possible, but another seat is to move."""


def _check_counts(request: Request, rules: Rules, played: list[str]) -> None:
    """Refuses what is wrong before any move is made."""
    for cards in (request.hand + played, request.gave, request.received):
        check_cards(rules, [FACE_NAMES.index(card) for card in cards])
    if len(request.bids) != rules.players:
        raise SpadesError(f"bids must have one for each of the {rules.players} seats, or null where it is not made")
    if len(played) == rules.players * rules.tricks:
        raise SpadesError("every card has been played")
    if rules.hand_limit and request.hands_left is None:
        raise SpadesError("these rules have a hand_limit, so hands_left is needed")


def _give_hand(game: Game, seat: int, request: Request) -> None:
    """Gives the seat to act the request's cards, if it can hold them."""
    rules = game.rules
    held = request.hand
    plays = len(request.plays)
    expected = rules.tricks - plays // rules.players - len(request.gave) + len(request.received)
    if game.seen[seat] and len(held) != expected:
        raise SpadesError(f"the hand has {len(held)} cards, and after {plays} plays it should have {expected}")
    kernels.set_hand(game.packed, seat, np.array([engine_cards(rules)[card] for card in held], np.int64))
    try:
        # Reading the observation back checks the one thing that is left: where the passed cards are.
        read_infostates(rules, {"observation": game.observe(seat)["observation"]})
    except SpadesError:
        raise SpadesError("a card that you gave your partner cannot be where you have put it") from None


def _check_derived_keys(request: Request, game: Game) -> None:
    """Checks those keys that follow from the others, if they are given."""
    for key in ("phase", "passes", "tricks"):
        given = getattr(request, key)
        actual = getattr(game, key)
        if given is not None and list(given) != list(actual):
            raise SpadesError(f"{key} is {actual} in this position, not {brief(given)}")
    if request.legal is None:
        return
    given_legal = {game.rules.parse_move(move) for move in request.legal}
    if given_legal != set(game.legal_actions()):
        legal = " ".join(game.rules.action_names[action] for action in game.legal_actions())
        raise SpadesError(f"legal is not what the rules give, which is {legal}")


def position_of(request: Request, rules: Rules) -> Game:
    """Returns a game at the request's position under these rules, with the hidden cards dealt at random."""
    seat = whole_number("seat", request.seat, 0, rules.players - 1)
    plays = [(player, FACE_NAMES[parse_card(card)]) for player, card in request.plays]
    _check_counts(request, rules, played=[card for _, card in plays])

    game = Game(
        rules, 0, dealer=request.dealer, scores=request.scores, bags=request.bags, hands_left=request.hands_left
    )
    check_not_over(rules, game.scores, request.hands_left, bool(request.tiebreak))
    if request.tiebreak:
        game.packed["table"]["tiebreak"] = True

    bids = [None if bid is None else _parse_bid(rules, bid) for bid in request.bids]
    _make_bids(game, bids, face_down_seat=None if request.hand else seat)
    _pass_cards(game, seat, request.gave, request.received)
    _play_cards(game, plays, seat, request.hand)
    if game.turn != seat:
        raise WrongTurnError(f"it is seat {game.turn}'s turn, not seat {seat}'s")
    if [bid is None for bid in bids] != [bid is None for bid in game.bids]:
        raise WrongTurnError("a seat has bid out of turn")

    _give_hand(game, seat, request)
    game = game.resample(seat, 0)
    _check_derived_keys(request, game)
    return game


@functools.lru_cache(maxsize=256)
def _cached_rules(text: str) -> Rules:
    return Rules.written(json.loads(text))


def _rules_of(request: Request, default: Rules) -> Rules:
    if request.rules is None:
        return default
    if isinstance(request.rules, Rules):
        return request.rules
    try:
        text = json.dumps(request.rules)  # A dict cannot be the key of a cache, but its text can.
    except (TypeError, ValueError, RecursionError):
        raise SpadesError(f"rules must be a preset's name or a table of options, not {brief(request.rules)}") from None
    return _cached_rules(text)


class Decision(NamedTuple):
    """A position, and those of its legal actions that may be answered."""

    game: Game
    allowed: list[int]


def _allowed_actions(game: Game, exclude: Sequence[Any]) -> list[int]:
    """An excluded move need not be legal now, so that a game can send one list with all of its requests."""
    try:
        excluded = {game.rules.parse_move(move) for move in exclude}
    except SpadesError as error:
        raise SpadesError(f"exclude: {error}") from None
    allowed = [action for action in game.legal_actions() if action not in excluded]
    if not allowed:
        legal = " ".join(game.rules.action_names[action] for action in game.legal_actions())
        raise SpadesError(f"exclude leaves no legal move: the rules give {legal}")
    return allowed


def read_decision(request: Any, rules: Rules) -> Decision:
    """Checks a request's parsed JSON, and returns what it asks. It has these rules, unless it names others."""
    if not isinstance(request, Mapping) or not all(isinstance(key, str) for key in request):
        raise SpadesError(f"a request is a table of keys such as seat and hand, not {brief(request)}")
    values = without_unused_keys(with_whole_numbers(request), Request)
    checked = Request(**values)
    game = position_of(checked, _rules_of(checked, rules))
    return Decision(game, _allowed_actions(game, checked.exclude))


def read_request(request: Any, rules: Rules) -> Game:
    """As `read_decision`, for the position alone."""
    return read_decision(request, rules).game
