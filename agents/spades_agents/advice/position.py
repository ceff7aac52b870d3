"""A position as a person would type it."""

from collections.abc import Sequence

import numpy as np

from spades_env import Game, Rules
from spades_env.errors import SpadesError, brief, listed, whole_number
from spades_env.jit.compiler import kernel
from spades_env.packed import (
    FACE_NAMES,
    PLAYING,
    SPADES,
    SUIT_NAMES,
    SUIT_SIZE,
    RulesLike,
    check_cards,
    engine_cards,
    lay_card,
    move_of,
    open_with,
    parse_cards,
    read_infostates,
    split_words,
)

Words = str | Sequence[object]


@kernel
def _show_move(games: np.ndarray, action: int) -> None:
    """The public side of a move, whatever the hands hold."""
    game = games[0]
    if game.table.phase == PLAYING:
        lay_card(game.table, move_of(game.table.rules, action))
    else:
        open_with(game, move_of(game.table.rules, action))


def _words(typed: Words) -> list[str]:
    if isinstance(typed, str):
        return split_words(typed)
    return [str(word) if isinstance(word, str | np.generic) else brief(word) for word in listed("each part", typed)]


def _cards(rules: Rules, typed: Words) -> list[str]:
    faces = parse_cards(_words(typed))
    check_cards(rules, faces)
    return [FACE_NAMES[face] for face in faces]


def _numbers(name: str, typed: Words | None) -> list[int] | None:
    try:
        return None if typed is None else [int(word) for word in _words(typed)]
    except ValueError:
        raise SpadesError(f"{name} must be whole numbers, one a team, not {brief(typed)}") from None


def _bid(rules: Rules, word: str) -> int:
    name = {"0": "bid-0" if rules.zero_bid else "nil", "n": "nil"}.get(
        word.lower(), f"bid-{word}" if word.isdecimal() else word
    )
    try:
        return rules.parse_action(name)
    except SpadesError:
        raise SpadesError(f"{brief(word)} is not a bid: write 1 to {rules.tricks}, nil or blind-nil") from None


def _make_bids(game: Game, bids: list[int], unseen: bool) -> None:
    """Makes the bids in order. A seat that could have bid blind, and did not, is taken to have looked."""
    look = game.rules.action_names.index("look")
    counted = game.rules.bidding in ("whiz", "mirror")  # Dealing the hidden cards checks these bids.
    waiting = {((game.dealer + _opener_step(game.rules)) + n) % game.rules.players: bid for n, bid in enumerate(bids)}
    while game.phase in ("blind", "bid"):
        seat = game.turn or 0
        if game.phase == "blind" and not game.rules.action_names[waiting.get(seat, look)].startswith("blind"):
            if unseen and seat == 0:
                return
            game.step(look)
        elif seat not in waiting:
            return
        elif waiting[seat] in game.legal_actions() or (
            counted and look - game.rules.tricks <= waiting[seat] + 1 <= look
        ):
            _show_move(game.packed, waiting[seat])
        else:
            raise SpadesError(f"{game.rules.action_names[waiting[seat]]} is not a legal bid at that point and score")


def _opener_step(rules: Rules) -> int:
    return 1 if rules.opener == "left" else -1


def _pass_cards(game: Game, gave: list[str], received: list[str]) -> None:
    """Stops where it is your turn to pass. What others passed is not known."""
    rules = game.rules
    known = {0: gave.copy(), rules.teams: received.copy()}
    while game.phase == "pass" and (cards := known.get(game.turn or 0, [rules.deck[0]])):
        _show_move(game.packed, rules.parse_action(cards.pop(0)))
    if any(known.values()) or (game.phase == "pass" and game.turn != 0):
        raise SpadesError("the cards that you gave and received do not fit the bids: give all of them, and no others")


def _play_cards(game: Game, plays: list[str], held: list[str]) -> None:
    """Lays the cards in order, refusing any that its player has shown it cannot hold, or could not play."""
    suits = {name: min(card // SUIT_SIZE, SPADES) for name, card in engine_cards(game.rules).items()}
    voids = game.packed["table"]["voids"][0]
    if plays and game.phase != "play":
        raise SpadesError("cards are passed after a nil under these rules: give those that you gave and received")
    for card in plays:
        if voids[game.turn] >> suits[card] & 1:
            raise SpadesError(f"a revoke: {card} comes from a player who had shown no {SUIT_NAMES[suits[card]]}")
        _show_move(game.packed, game.rules.parse_action(card))
    for card in held:
        if voids[game.turn] >> suits[card] & 1:
            why = "did not follow that suit" if suits[card] == SPADES else "did not follow it, or led an unbroken spade"
            raise SpadesError(f"a revoke: you hold {card}, but earlier {why}")


def _bags_in(rules: Rules, scores: list[int] | None) -> list[int] | None:
    """The bags, where the scores tell them."""
    if not (scores and any(scores) and rules.bag_penalty):
        return None
    tens = (
        rules.nil_bonus,
        rules.blind_nil_bonus,
        rules.blind_bonus,
        rules.boston_bonus,
        rules.bag_penalty,
        rules.set_points,
    )
    a_point_each = rules.overtrick_points == 1 and (
        not rules.nil or rules.nil_tricks_count or rules.nil_trick_points == 1
    )
    if rules.bag_limit != 10 or not a_point_each or any(points % 10 for points in tens):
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
    held, played, given, taken = (_cards(rules, cards) for cards in (hand, plays, gave, received))
    made = [_bid(rules, word) for word in _words(bids)]
    _cards(rules, held + played)
    if len(made) > rules.players or (played and len(made) < rules.players):
        raise SpadesError(f"{len(made)} bids were given, and the table makes {rules.players} before any card is played")
    expected = rules.tricks - len(played) // rules.players - len(given) + len(taken)
    if len(played) == rules.players * rules.tricks:
        raise SpadesError("every card has been played")
    if len(held) != expected and (held or played):
        raise SpadesError(f"the hand has {len(held)} cards, and after {len(played)} plays it should have {expected}")
    points = _numbers("scores", scores)
    carried = _bags_in(rules, points) if bags is None else _numbers("bags", bags)
    if hands_left is None and rules.hand_limit > 1 and any(points or ()):
        raise SpadesError("say how many hands are left, this one included, as with --hands-left")
    places = range(1, rules.players + 1) if seat is None else [whole_number("seat", seat, 1, rules.players)]
    fitting, refusals = {}, []
    for place in places:
        game = Game(
            rules,
            0,
            dealer=(1 - place - _opener_step(rules)) % rules.players,
            scores=points,
            bags=carried,
            hands_left=hands_left,
        )
        try:
            _make_bids(game, made, unseen=not held)
            _pass_cards(game, given, taken)
            _play_cards(game, played, held)
        except SpadesError as refusal:
            refusals.append(refusal)
            continue
        if game.turn == 0 and game.seen[0] == bool(held) and sum(map(bool, game.bids)) == len(made):
            fitting[place] = game
    if len(fitting) > 1:
        raise SpadesError(f"you could be bidder {' or '.join(map(str, fitting))}: say which, as with --seat")
    if not fitting:
        lost = "it is not that seat's turn" if held else "the hand has no cards, and no blind bid is open to you here"
        raise refusals[0] if refusals else SpadesError(lost)
    (game,) = fitting.values()
    game.set_hands([[engine_cards(rules)[card] for card in held]])
    try:
        read_infostates(rules, game.observe(0))
    except SpadesError:
        raise SpadesError("a card that you gave your partner cannot be where you have put it") from None
    return game.resample(0, 0)
