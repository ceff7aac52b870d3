"""From what one seat knows to a game in which it is to move. An impossible position is refused with its cause."""

import functools
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, StrictInt, StrictStr

from spades_env.checked import Checked, with_whole_numbers, without_unused_keys
from spades_env.core import kernels
from spades_env.core.cards import FACE_NAMES, MAX_PACK, SPADES, SUIT_NAMES, SUIT_SIZE, parse_card, parse_cards
from spades_env.core.engine import lay_card, open_with
from spades_env.core.moves import move_of
from spades_env.core.rules import Rules
from spades_env.core.start import check_cards, check_not_over
from spades_env.core.state import PLAYING, engine_cards
from spades_env.errors import SpadesError, brief, whole_number
from spades_env.game import Game
from spades_env.jit.compiler import kernel
from spades_env.views.reading import read_infostates

Cards = Annotated[list[str], BeforeValidator(lambda cards: [FACE_NAMES[face] for face in parse_cards(cards)])]


class Request(Checked):
    """A decision as a game sends it. The keys from `phase` on follow from the rest, and are checked if given."""

    rules: Any = None
    seat: int
    dealer: int
    scores: Sequence[int]
    bags: Sequence[int]
    hand: Cards
    bids: Sequence[Any]
    plays: Sequence[Annotated[tuple[StrictInt | None, StrictStr], Field(strict=False)]] = Field(max_length=MAX_PACK)
    gave: Cards = Field(default_factory=list)
    received: Cards = Field(default_factory=list)
    hands_left: int | None = None
    tiebreak: bool | None = None
    phase: str | None = None
    passes: Sequence[int] | None = None
    tricks: Sequence[int] | None = None
    legal: Sequence[str] | None = None


@kernel
def _show_move(games: np.ndarray, action: int) -> None:
    """The public side of a move, whatever the hands hold."""
    game = games[0]
    if game.table.phase == PLAYING:
        lay_card(game.table, move_of(game.table.rules, action))
    else:
        open_with(game, move_of(game.table.rules, action))


def _bid(rules: Rules, word: Any) -> int:
    with suppress(SpadesError):
        if "nil" in (name := rules.action_names[action := rules.parse_move(word)]) or "-" in name:
            return action
    raise SpadesError(f"{brief(word)} is not a bid: write 1 to {rules.tricks}, nil or blind-nil")


def _make_bids(game: Game, bids: list[int | None], face_down: int | None) -> None:
    """A seat that could have bid blind, and did not, has looked, unless its cards are `face_down`."""
    names = game.rules.action_names
    counted = game.rules.bidding in ("whiz", "mirror")  # Dealing the hidden cards checks these bids.
    while game.phase in ("blind", "bid"):
        bid = bids[seat := game.turn or 0]
        if game.phase == "blind" and (bid is None or not names[bid].startswith("blind")):
            if seat == face_down:
                return
            game.step("look")
        elif bid is None:
            return
        elif bid in game.legal_actions() or (counted and not names[bid].startswith("blind")):
            _show_move(game.packed, bid)
        else:
            raise SpadesError(f"{names[bid]} is not a legal bid at that point and score")


def _pass_cards(game: Game, seat: int, gave: list[str], received: list[str]) -> None:
    """Stops where it is the seat's turn to pass. What others passed is not known."""
    rules = game.rules
    known = {seat: gave.copy(), (seat + rules.teams) % rules.players: received.copy()}
    while game.phase == "pass" and (cards := known.get(game.turn or 0, [rules.deck[0]])):
        _show_move(game.packed, rules.parse_action(cards.pop(0)))
    if any(known.values()) or (game.phase == "pass" and game.turn != seat):
        raise SpadesError("the cards that you gave and received do not fit the bids: give all of them, and no others")


def _play_cards(game: Game, plays: list[tuple[int | None, str]], seat: int, held: list[str]) -> None:
    """Lays the cards in order, refusing any that its player has shown it cannot hold, or could not play."""
    cards, voids = engine_cards(game.rules), game.packed["table"]["voids"][0]
    if plays and game.phase != "play":
        passing = "cards are passed after a nil under these rules: give those that you gave and received"
        raise SpadesError(passing if game.phase == "pass" else "every seat bids before any card is played")
    for player, card in plays:
        if player not in (None, turn := game.turn):
            raise SpadesError(f"{card} is seat {turn}'s play, not seat {brief(player)}'s")
        if voids[turn] >> (suit := min(cards[card] // SUIT_SIZE, SPADES)) & 1:
            raise SpadesError(f"a revoke: {card} comes from a player who had shown no {SUIT_NAMES[suit]}")
        _show_move(game.packed, game.rules.parse_action(card))
    for card in held if game.turn == seat else ():
        if voids[seat] >> (suit := min(cards[card] // SUIT_SIZE, SPADES)) & 1:
            why = "did not follow that suit" if suit == SPADES else "did not follow it, or led an unbroken spade"
            raise SpadesError(f"a revoke: you hold {card}, but earlier {why}")


class WrongTurnError(SpadesError):
    """All else may be possible, but another seat is to move."""


def position_of(request: Request, rules: Rules) -> Game:
    """With the hidden cards dealt at random."""
    seat, held = whole_number("seat", request.seat, 0, rules.players - 1), request.hand
    plays = [(player, FACE_NAMES[parse_card(card)]) for player, card in request.plays]
    for cards in ([*held, *(card for _, card in plays)], request.gave, request.received):
        check_cards(rules, [FACE_NAMES.index(card) for card in cards])
    if len(request.bids) != rules.players:
        raise SpadesError(f"bids must have one for each of the {rules.players} seats, or null where it is not made")
    if len(plays) == rules.players * rules.tricks:
        raise SpadesError("every card has been played")
    if rules.hand_limit and request.hands_left is None:
        raise SpadesError("these rules have a hand_limit, so hands_left is needed")

    game = Game(
        rules, 0, dealer=request.dealer, scores=request.scores, bags=request.bags, hands_left=request.hands_left
    )
    check_not_over(rules, game.scores, request.hands_left, bool(request.tiebreak))
    game.packed["table"]["tiebreak"] |= bool(request.tiebreak)
    bids = [None if bid is None else _bid(rules, bid) for bid in request.bids]
    _make_bids(game, bids, None if held else seat)
    _pass_cards(game, seat, request.gave, request.received)
    _play_cards(game, plays, seat, held)
    if game.turn != seat:
        raise WrongTurnError(f"it is seat {game.turn}'s turn, not seat {seat}'s")
    if [bid is None for bid in bids] != [bid is None for bid in game.bids]:
        raise WrongTurnError("a seat has bid out of turn")
    expected = rules.tricks - len(plays) // rules.players - len(request.gave) + len(request.received)
    if game.seen[seat] and len(held) != expected:
        raise SpadesError(f"the hand has {len(held)} cards, and after {len(plays)} plays it should have {expected}")
    kernels.set_hand(game.packed, seat, np.array([engine_cards(rules)[card] for card in held], np.int64))
    try:
        read_infostates(rules, {"observation": game.observe(seat)["observation"]})
    except SpadesError:
        raise SpadesError("a card that you gave your partner cannot be where you have put it") from None
    game = game.resample(seat, 0)
    _check_the_rest(request, game)
    return game


def _check_the_rest(request: Request, game: Game) -> None:
    for key in ("phase", "passes", "tricks"):
        if (given := getattr(request, key)) is not None and list(given) != list(getattr(game, key)):
            raise SpadesError(f"{key} is {getattr(game, key)} in this position, not {brief(given)}")
    if request.legal is not None and sorted(set(map(game.rules.parse_move, request.legal))) != game.legal_actions():
        legal = " ".join(game.rules.action_names[action] for action in game.legal_actions())
        raise SpadesError(f"legal is not what the rules give, which is {legal}")


@functools.lru_cache(maxsize=256)
def _cached_rules(text: str) -> Rules:
    return Rules.written(json.loads(text))


def read_request(request: Any, rules: Rules) -> Game:
    """The position in a request. It has these rules, unless it names others."""
    if not isinstance(request, Mapping) or not all(isinstance(key, str) for key in request):
        raise SpadesError(f"a request is a table of keys such as seat and hand, not {brief(request)}")
    asked = Request(**without_unused_keys(with_whole_numbers(request), Request))
    if asked.rules is None or isinstance(asked.rules, Rules):
        return position_of(asked, asked.rules or rules)
    try:
        text = json.dumps(asked.rules)
    except (TypeError, ValueError, RecursionError):
        raise SpadesError(f"rules must be a preset's name or a table of options, not {brief(asked.rules)}") from None
    return position_of(asked, _cached_rules(text))
