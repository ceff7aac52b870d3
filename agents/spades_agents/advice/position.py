"""A position as a person would type it."""

from collections.abc import Sequence

import numpy as np

from spades_env.compiled.jit import kernel
from spades_env.core import kernels
from spades_env.core.cards import CARD_NAMES, SPADES, SUIT_NAMES, parse_cards, split_words
from spades_env.core.engine import lay_card
from spades_env.core.rules import Rules, RulesLike
from spades_env.core.start import check_copies
from spades_env.errors import SpadesError, brief
from spades_env.game import Game

Words = str | Sequence[object]


@kernel
def _lay(games: np.ndarray, card: int) -> None:
    lay_card(games[0].table, card)


def _words(typed: Words) -> list[str]:
    return split_words(typed) if isinstance(typed, str) else [str(word) for word in typed]


def _numbers(name: str, typed: Words | None) -> list[int] | None:
    try:
        return None if typed is None else [int(word) for word in _words(typed)]
    except ValueError:
        raise SpadesError(f"{name} must be whole numbers, one a team, not {brief(typed)}") from None


def _bid(rules: Rules, word: str) -> int:
    name = {"0": "nil", "n": "nil"}.get(word.lower(), f"bid-{word}" if word.isdecimal() else word)
    try:
        return rules.parse_action(name)
    except SpadesError:
        raise SpadesError(f"{brief(word)} is not a bid: write 1 to {rules.tricks}, nil or blind-nil") from None


def _make_bids(game: Game, bids: list[int], unseen: bool) -> None:
    """Makes the bids in order. A seat that could have bid blind, and did not, is taken to have looked."""
    look = game.rules.action_names.index("look")
    waiting = {((game.dealer + _opener_step(game.rules)) + n) % game.rules.players: bid for n, bid in enumerate(bids)}
    while game.phase != "play":
        seat = game.turn or 0
        if game.phase == "blind" and waiting.get(seat, look) <= look:
            if unseen and seat == 0:
                return
            game.step(look)
        elif seat not in waiting:
            return
        elif waiting[seat] in game.legal_actions():
            game.step(waiting[seat])
        else:
            raise SpadesError(f"{game.rules.action_names[waiting[seat]]} is not a legal bid at that point and score")


def _opener_step(rules: Rules) -> int:
    return 1 if rules.opener == "left" else -1


def _play_cards(game: Game, plays: list[int], held: list[int]) -> None:
    """Lays the cards in order, refusing any that its player has shown it cannot hold, or could not play."""
    for card in plays:
        if game._table["voids"][game.turn] >> card // 13 & 1:
            raise SpadesError(
                f"a revoke: {CARD_NAMES[card]} comes from a player who had shown no {SUIT_NAMES[card // 13]}"
            )
        _lay(game._games, card)
    for card in held:
        if game._table["voids"][game.turn] >> card // 13 & 1:
            why = "did not follow that suit" if card // 13 == SPADES else "did not follow it, or led an unbroken spade"
            raise SpadesError(f"a revoke: you hold {CARD_NAMES[card]}, but earlier {why}")


def typed_position(
    hand: Words,
    bids: Words = "",
    plays: Words = "",
    scores: Words | None = None,
    bags: Words | None = None,
    rules: RulesLike = "standard",
) -> Game:
    """A game in which it is your turn, as seat 0, with the hidden cards dealt at random.

    `hand` is the cards that you hold now, or none before a blind choice. `bids` go clockwise from the opener,
    and `plays` are in order. `scores` and `bags` start with your team. Who opened follows from the rest.
    """
    rules = Rules.load(rules)
    held, played = parse_cards(_words(hand)), parse_cards(_words(plays))
    made = [_bid(rules, word) for word in _words(bids)]
    check_copies(rules, held + played)
    if len(made) > rules.players or (played and len(made) < rules.players):
        raise SpadesError(f"{len(made)} bids were given, and the table makes {rules.players} before any card is played")
    expected = rules.tricks - len(played) // rules.players
    if expected == 0:
        raise SpadesError("every card has been played")
    if len(held) != expected and (held or played):
        raise SpadesError(f"the hand has {len(held)} cards, and after {len(played)} plays it should have {expected}")
    standing = {"scores": _numbers("scores", scores), "bags": _numbers("bags", bags)}
    refusals = []
    for dealer in range(rules.players):
        game = Game(rules, 0, dealer=dealer, **standing)
        try:
            _make_bids(game, made, unseen=not held)
            _play_cards(game, played, held)
        except SpadesError as refusal:
            refusals.append(refusal)
            continue
        if game.turn == 0 and game.seen[0] == bool(held) and sum(map(bool, game.bids)) == len(made):
            kernels.set_hand(game._games, 0, np.array(held, np.int64))
            return game.resample(0, 0)
    raise (refusals[0] if refusals else SpadesError("the hand has no cards, and no blind bid is open to you here"))
