"""The move that is most like another, which is played in its place when a request excludes it."""

from collections.abc import Sequence

from spades_env import Game
from spades_env.core.card_sets import suit_of
from spades_env.core.cards import SUIT_SIZE
from spades_env.core.state import engine_cards


def _bid_distance(wanted: str, other: str) -> tuple[int, ...]:
    """Looking is nearest to any blind bid. A nil is a last resort, and of two numbers the lower is the safer."""

    def tricks_of(bid: str) -> int:
        number = bid.rpartition("-")[2]
        return int(number) if number.isdecimal() else 0

    return other != "look", other.endswith("nil"), abs(tricks_of(other) - tricks_of(wanted)), tricks_of(other)


def _takes_the_lead(game: Game, action: int) -> bool:
    after = game.copy()
    after.step(action)
    return after.trick_winner == game.turn


def _rank_of(card: int) -> int:
    return card - SUIT_SIZE * suit_of(card)


def _card_distance(game: Game, wanted: int, other: int) -> tuple[int, ...]:
    """What matters most is whether it beats the cards so far, then its suit, and then its rank."""
    cards = engine_cards(game.rules)
    wanted_card = cards[game.rules.action_names[wanted]]
    other_card = cards[game.rules.action_names[other]]
    changes_the_trick = _takes_the_lead(game, other) != _takes_the_lead(game, wanted)
    changes_the_suit = suit_of(other_card) != suit_of(wanted_card)
    return changes_the_trick, changes_the_suit, abs(_rank_of(other_card) - _rank_of(wanted_card))


def nearest_move(game: Game, wanted: int, allowed: Sequence[int]) -> int:
    """Returns the legal action `wanted` if it is among the `allowed` ones, and otherwise the one most like it."""
    if wanted in allowed:
        return wanted
    if game.phase in ("blind", "bid"):
        names = game.rules.action_names
        return min(allowed, key=lambda other: _bid_distance(names[wanted], names[other]))
    return min(allowed, key=lambda other: _card_distance(game, wanted, other))
