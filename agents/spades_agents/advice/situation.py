"""What the seat to act can know, in the terms in which a card player reasons.

It is read from a copy of the game without the hidden cards, so no reason can rest on one. Cards have the engine's
numbers, which rise with strength in each suit, and make spades of jokers and high twos.
"""

from functools import cache, cached_property, partial

import numpy as np

from spades_agents.search.playouts import representatives
from spades_env import Game
from spades_env.core.card_sets import suit_of
from spades_env.core.engine import beating
from spades_env.core.points import nil_points
from spades_env.core.scoring import bid_nil, contract, on_nil, tricks_needed
from spades_env.core.state import engine_cards, rule_numbers
from spades_env.jit.bits import has
from spades_env.views.canonical.choices import HIGHEST


def counted(number: int, thing: str) -> str:
    """Such as "1 trick" or "3 tricks"."""
    return f"{number} {thing}" if number == 1 else f"{number} {thing}s"


class Situation:
    """The bids, the score and the cards, as the seat to act knows them.

    Attributes:
        game: The game without the hidden cards.
        table: Its public record, which the engine's functions read.
        partners: The other seats of the team.
        opponents: The seats of every other team.
        hand: The cards that the seat holds.
        out: The unplayed cards in other hands. With two decks, a card may be listed twice.
        tricks_left: The tricks that are not yet won, with the one in progress.
        later_seats: The seats that play to this trick after this one.
        winning_seat: The seat that is winning the trick so far. It is None on a lead.
        winning_card: That seat's card. On a lead it means nothing.
    """

    def __init__(self, game: Game) -> None:
        rules = self.rules = game.rules
        self.seat = game.turn or 0
        self.team = self.seat % rules.teams
        self.game = game.seen_by(self.seat)
        self.table = self.game.packed.view(np.recarray)[0].table
        self.partners = [seat for seat in self.members(self.team) if seat != self.seat]
        self.opponents = [seat for seat in range(rules.players) if seat % rules.teams != self.team]

        self.hand = [self.card_of(action) for action in self.game.hand(self.seat)]
        accounted_for = self.hand + [self.card_of(action) for _, action in self.game.plays]
        deck = engine_cards(rules).values()
        self.out = [card for card in deck for _ in range(rules.decks - accounted_for.count(card))]

        cards_in_trick = int(self.table.trick_size)
        self.tricks_left = int(self.table.tricks_left)
        self.later_seats = [(self.seat + step) % rules.players for step in range(1, rules.players - cards_in_trick)]
        self.winning_seat = int(self.table.best_seat) if cards_in_trick else None
        self.winning_card = int(self.table.best_card)

        # The record's fields are slow to read from Python, and these are asked for often.
        self._voids = self.table.voids.tolist()
        self._beating = cache(partial(beating, self.table))

    @property
    def is_last_hand(self) -> bool:
        """Whether the game ends with this hand whatever the scores are, unless they are tied."""
        return self.game.hands_left in (0, 1) or bool(self.table.tiebreak)

    def members(self, team: int) -> range:
        """The seats of a team."""
        return range(team, self.rules.players, self.rules.teams)

    def contract(self, team: int) -> int:
        """The sum of the bids that the team has made so far."""
        return int(contract(self.table, team))

    def tricks_needed(self, team: int) -> int:
        """What the team lacks of its contract. Overtricks make it negative."""
        return int(tricks_needed(self.table, team))

    def bid_nil(self, seat: int) -> bool:
        """Whether the seat has bid nil, even if it has since taken a trick."""
        return bid_nil(self.table, seat)

    def has_live_nil(self, seat: int) -> bool:
        """Whether the seat's nil still stands, and there are points in it."""
        if not on_nil(self.table, seat):
            return False
        is_blind = int(self.table.blind[seat])
        if_made, if_failed = (nil_points(rule_numbers(self.rules), is_blind, failed) for failed in (0, 1))
        return bool(if_made > if_failed)

    def tricks_count(self, seat: int) -> bool:
        """Whether a trick that the seat takes counts towards its team's contract."""
        return self.rules.nil_tricks_count or not self.bid_nil(seat)

    def is_void(self, seat: int, suit: int) -> bool:
        """Whether the seat has shown that it lacks the suit."""
        return has(self._voids[seat], suit)

    def card_of(self, action: int) -> int:
        """The card that an action plays."""
        return engine_cards(self.rules)[self.rules.action_names[action]]

    def held_in(self, suit: int) -> list[int]:
        """The seat's cards of a suit."""
        return [card for card in self.hand if suit_of(card) == suit]

    def out_in(self, suit: int) -> list[int]:
        """The other seats' cards of a suit."""
        return [card for card in self.out if suit_of(card) == suit]

    def higher_out(self, card: int) -> int:
        """How many cards of its suit in other hands would beat this one, if they were played after it."""
        return sum(self.beats(other, card) for other in self.out_in(suit_of(card)))

    def is_low(self, card: int) -> bool:
        """Whether most of the cards that are out in its suit are higher."""
        others = self.out_in(suit_of(card))
        return 2 * sum(other > card for other in others) > len(others)

    def is_high(self, card: int) -> bool:
        """Whether most of the cards that are out in its suit are lower."""
        others = self.out_in(suit_of(card))
        return 2 * sum(other < card for other in others) > len(others)

    @cached_property
    def _sequence_of(self) -> dict[int, int]:
        legal = self.game.legal_actions()
        highest_touching = representatives(self.game.packed, legal, HIGHEST).tolist()
        return dict(zip(map(self.card_of, legal), map(self.card_of, highest_touching), strict=True))

    @property
    def legal(self) -> list[int]:
        """The cards that may be played or passed."""
        return list(self._sequence_of)

    def touch(self, card: int, other: int) -> bool:
        """Whether two legal cards win and lose the same tricks."""
        return self._sequence_of[card] == self._sequence_of[other]

    def weaker(self, card: int) -> list[int]:
        """The seat's lower cards in the suit of a legal one, apart from those that touch it."""
        return [other for other in self.held_in(suit_of(card)) if other < card and not self.touch(card, other)]

    def stronger(self, card: int) -> list[int]:
        """The seat's higher cards in the suit of a legal one, apart from those that touch it."""
        return [other for other in self.held_in(suit_of(card)) if other > card and not self.touch(card, other)]

    def beats(self, card: int, earlier: int) -> bool:
        """Whether the card would take a trick from an earlier one."""
        return has(self._beating(earlier), card)

    def suit_led(self, card: int) -> int:
        """The suit of the trick, once this card is played."""
        return suit_of(card) if self.winning_seat is None else int(self.table.led_suit)

    def takes_the_lead(self, card: int) -> bool:
        """Whether the card would be winning the trick so far."""
        return self.winning_seat is None or self.beats(card, self.winning_card)

    def threats_to(self, card: int) -> int:
        """How many cards a later seat might hold that beat this one."""
        return sum(
            self.beats(other, card) and not all(self.is_void(seat, suit_of(other)) for seat in self.later_seats)
            for other in self.out
        )

    def surely_wins(self, card: int) -> bool:
        """Whether the card wins the trick, however the hidden cards lie."""
        return self.takes_the_lead(card) and self.threats_to(card) == 0
