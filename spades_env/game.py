"""One game of Spades as a plain Python object: the checked interface to the compiled engine."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spades_env.core import kernels
from spades_env.core.hidden import infostates_of
from spades_env.core.redeal import EVEN_ODDS, redeal_games
from spades_env.core.rules import MAX_PASS, Rules, RulesLike
from spades_env.core.start import check_hands, check_standing
from spades_env.core.state import GAME, NO_BID, NOBODY, SCORED, empty_games, engine_cards, take_games
from spades_env.errors import IllegalActionError, SpadesError, brief, whole_number
from spades_env.jit.compiler import Direct, Record
from spades_env.jit.rng import new_streams
from spades_env.seat import seat_text
from spades_env.views.raw import observation_size, observe_games
from spades_env.views.reading import read_infostates
from spades_env.views.view import get_view, whole_states

Observation = dict[str, np.ndarray]

PHASES = ("blind", "bid", "play", "scored", "pass")

_TRY_ACTION = Direct(kernels.try_action)
_OBSERVE = Direct(observe_games)
_INTEGERS = (int, np.int64)
_OBSERVATION_DTYPE = np.dtype(np.float32)
_MASK_DTYPE = np.dtype(np.int8)


@functools.lru_cache(maxsize=64)
def _card_actions(rules: Rules) -> dict[int, int]:
    """The action for each of the engine's cards, weakest first in each suit."""
    return {card: rules.action_names.index(name) for name, card in engine_cards(rules).items()}


def _bid_name(tricks: int, is_blind: bool, is_zero_bid: bool) -> str | None:
    if tricks == NO_BID:
        return None
    if tricks == 0 and not is_zero_bid:
        return "blind-nil" if is_blind else "nil"
    return f"blind-{tricks}" if is_blind else f"bid-{tricks}"


class Game:
    """One game of Spades. It stops at the end of each hand, until `next_hand` is called.

    Moves are the raw view's actions, so a card's number is its action. Seat `s` is in team `s % rules.teams`.

    Args:
        rules: A preset's name, the path of a rules file, or a `Rules`.
        seed: The seed of the deals. With None, they are not repeatable.
        **position: Where to start: any arguments of `restart`.

    Attributes:
        rules: The game's `Rules`.
        packed: The record that compiled code works on. Its form may change in any release.
    """

    def __init__(self, rules: RulesLike = "standard", seed: int | None = None, **position: Any) -> None:
        rules = Rules.load(rules)
        self._attach(rules, empty_games(rules, 1))
        self.packed["games"] = new_streams(seed)
        self.restart(**position)

    def _attach(self, rules: Rules, games: np.ndarray) -> None:
        self.rules = rules
        self.packed = games
        self._table: Record = games[0]["table"]
        self._observation_size = observation_size(rules)
        self._action_count = len(rules.action_names)

    @classmethod
    def unpack(cls, rules: Rules, record: bytes) -> "Game":
        """Makes a game from the bytes of another's `packed`. Nothing is checked."""
        game = cls.__new__(cls)
        game._attach(rules, np.frombuffer(bytearray(record), GAME))
        return game

    @classmethod
    def from_observation(
        cls, observation: Mapping[str, Any], rules: RulesLike = "standard", seed: int | None = None
    ) -> "Game":
        """Makes a game in which seat 0 sees the given position, with the hidden cards dealt at random.

        Args:
            observation: The raw observation of a seat to act, as the environment's dict.
            rules: The rules that it was made under.
            seed: The seed for the hidden cards and for later deals.
        """
        rules = Rules.load(rules)
        infostates, batched = read_infostates(rules, observation)
        if batched:
            raise SpadesError("from_observation takes one observation, not a batch")
        game = cls.unpack(rules, infostates.tobytes()).resample(0, seed)
        game._restore_calls()
        return game

    def _restore_calls(self) -> None:
        """Finds the order of the looks and bids, which an observation lacks, by making them again on the same deal."""
        hands = [[self.rules.action_names[card] for card in hand] for hand in self.dealt()]
        replay = Game(self.rules, 0, hands=hands, dealer=self.dealer, scores=self.scores)
        bids = self.bids
        seen = self.seen
        while replay.phase in ("blind", "bid"):
            seat = replay.turn
            if seat is None or not seen[seat]:
                break
            bid = bids[seat]
            has_bid_blind = bid is not None and bid.startswith("blind")
            if replay.phase == "blind" and not has_bid_blind:
                replay.step("look")
            elif bid is not None:
                replay.step(bid)
            else:
                break
        self.packed["calls"] = replay.packed["calls"]

    def __deepcopy__(self, _memo: Any) -> "Game":
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return Game.unpack, (self.rules, self.packed.tobytes())

    def restart(
        self,
        hands: str | Sequence[Sequence[str]] | None = None,
        dealer: int | None = None,
        scores: Sequence[int] | None = None,
        bags: Sequence[int] | None = None,
        hands_left: int | None = None,
    ) -> None:
        """Starts the seed's next game, which plays at least one hand whatever the scores are.

        Args:
            hands: The first deal, as each seat's cards or as one PBN deal. By default it is random, as later ones are.
            dealer: The seat that deals first. By default it is drawn.
            scores: Each team's score. By default, 0.
            bags: Each team's bags. By default, 0.
            hands_left: Under a `hand_limit`, the hands still to be scored. It is 0 in a tie-break.
        """
        starting_scores, starting_bags = check_standing(self.rules, 1, scores, bags)
        dealer = NOBODY if dealer is None else whole_number("dealer", dealer, 0, self.rules.players - 1)
        dealt = [] if hands is None else check_hands(self.rules, hands)
        limit = self.rules.hand_limit
        if hands_left is not None and not limit:
            raise SpadesError("the hands left count only under a hand_limit, and these rules have none")
        hands_left = limit if hands_left is None else whole_number("hands_left", hands_left, 0, limit)
        kernels.start_games(self.packed, starting_scores, starting_bags, dealer)
        self._table["hands_played"] = limit - hands_left
        if limit and hands_left == 0:
            self._table["tiebreak"] = True
        self.set_hands(dealt)

    def set_hands(self, dealt: list[list[int]]) -> None:
        """Replaces a fresh deal by one that `check_hands` has passed."""
        for seat, cards in enumerate(dealt):
            kernels.set_hand(self.packed, seat, np.array(cards, np.int64))

    def copy(self) -> "Game":
        """Returns an independent game that plays on identically, later deals included."""
        return Game.unpack(self.rules, self.packed.tobytes())

    def resample(self, seat: int, seed: int | None = None) -> "Game":
        """Returns a copy in which all that a seat cannot see, later deals included, is dealt afresh.

        Args:
            seat: The seat whose knowledge is kept.
            seed: The seed of the new deal and of later ones. With None, they are not repeatable.
        """
        game = self.copy()
        redeal_games(game.packed, self._seat(seat), EVEN_ODDS, new_streams(seed))
        return game

    def reseed(self, seed: int | None = None) -> None:
        """Draws later deals from a new seed. The hand in play stays as it is.

        Args:
            seed: The seed. With None, the deals are not repeatable.
        """
        self.packed["games"], self.packed["deals"], self.packed["chance"] = new_streams(seed, 3)

    def seen_by(self, seat: int) -> "Game":
        """Returns a copy to read, from which all that the seat cannot see is gone.

        Args:
            seat: The seat, from 0.
        """
        return Game.unpack(self.rules, infostates_of(self.packed, [0], self._seat(seat)).tobytes())

    def describe(self, seat: int) -> str:
        """Returns what the seat knows, as text.

        Args:
            seat: The seat, from 0.
        """
        return seat_text(self, self._seat(seat))

    def legal_actions(self) -> list[int]:
        """Returns the legal actions of the seat to act, in order. There are none once the hand is over."""
        actions = np.empty(self._action_count, np.int64)
        count = kernels.list_actions(self.packed, actions)
        return sorted(actions[:count].tolist())

    def step(self, action: Any) -> int | None:
        """Makes a move. An illegal one raises `IllegalActionError`, and changes nothing.

        Args:
            action: The move's number, or its name, such as `"QS"` or `"bid-3"`.

        Returns:
            The next seat to act, or None if the move ended the hand.
        """
        number = int(action) if type(action) in _INTEGERS else self.rules.find_action(action)
        if number is not None and 0 <= number < self._action_count:
            turn: int = _TRY_ACTION.call(self.packed, number)
            if turn >= 0:
                return turn
            if turn == kernels.HAND_OVER:
                return None
        raise IllegalActionError(self.refusal(action))

    def refusal(self, action: Any, view: str = "raw") -> str:
        """Returns a line that says why an action cannot be played, and what can.

        Args:
            action: The illegal action, by number or by name.
            view: The view that a number belongs to.
        """
        if self.turn is None:
            what_is_over = "hand" if self.winner is None else "game"
            return f"no action is legal: the {what_is_over} is over"
        if isinstance(action, str):
            view = "raw"  # A name is a real card or bid, whatever the view.
        names = get_view(view, self.rules).action_names
        number = self.rules.find_action(action)
        if number is None:
            fault = f"action {brief(action)} is not an integer, or the name of a move"
        elif 0 <= number < len(names):
            fault = f"action {number} ({names[number]}) is illegal"
        else:
            fault = f"action {brief(number)} is outside 0 to {len(names) - 1}"
        mask = self.observe(self.turn, view)["action_mask"]
        legal = ", ".join(f"{allowed} ({names[allowed]})" for allowed in np.flatnonzero(mask))
        return f"{fault}; the legal actions of player_{self.turn} are {legal}"

    def next_hand(self) -> None:
        """Deals the next hand, once this one is scored and if nobody has won."""
        if self.turn is not None:
            raise SpadesError("this hand is not over yet")
        if self.winner is not None:
            raise SpadesError("the game is over")
        kernels.next_hands(self.packed)

    def observe(self, seat: int, view: str = "raw") -> Observation:
        """Returns what a seat knows, as a dict of its `observation` and its `action_mask`.

        Args:
            seat: The seat, from 0.
            view: How they are laid out: `"raw"`, `"canonical"` or `"history"`.
        """
        if isinstance(view, str) and view == "raw":
            return self._observe(self._seat(seat))
        encoded = get_view(view, self.rules).observe(self.packed, self._seat(seat))
        return {"observation": encoded.observation[0], "action_mask": encoded.action_mask[0]}

    def _observe(self, seat: int) -> Observation:
        """The raw observation of a seat that is known to exist."""
        observation = np.empty(self._observation_size, _OBSERVATION_DTYPE)
        mask = np.empty(self._action_count, _MASK_DTYPE)
        _OBSERVE.call(self.packed, seat, observation, mask)
        return {"observation": observation, "action_mask": mask}

    def state(self) -> np.ndarray:
        """Returns seat 0's raw observation, followed by every seat's cards."""
        return np.asarray(whole_states(self.rules, self.packed)[0])

    def hand(self, seat: int) -> list[int]:
        """Returns the seat's unplayed cards, whether or not it has seen them, weakest first in each suit.

        Args:
            seat: The seat, from 0.
        """
        seat = self._seat(seat)
        cards = int(self.packed["cards"][0, seat])
        twins = int(self.packed["twins"][0, seat])
        hand = []
        for card, action in _card_actions(self.rules).items():
            if cards & (1 << card):
                hand.append(action)
            if twins & (1 << card):
                hand.append(action)
        return hand

    def gave(self, seat: int) -> list[int]:
        """Returns the cards that the seat has passed to its partner.

        Args:
            seat: The seat, from 0.
        """
        cards = self.packed["gave"][0, self._seat(seat), : self.passes[seat]]
        actions = _card_actions(self.rules)
        return [actions[card] for card in cards.tolist() if card in actions]  # A hidden card has no action.

    def dealt(self) -> list[list[int]]:
        """Returns each seat's cards as this hand began."""
        rules = self.rules
        hands = [self.hand(seat) + self.gave(seat) for seat in range(rules.players)]
        for seat, card in self.plays:
            hands[seat].append(card)
        for seat, hand in enumerate(hands):
            partner = (seat + rules.teams) % rules.players
            for card in self.gave(partner):
                hand.remove(card)
        deck_order = list(_card_actions(rules).values())
        return [sorted(hand, key=deck_order.index) for hand in hands]

    def _seat(self, seat: int) -> int:
        return whole_number("seat", seat, 0, self.rules.players - 1)

    def _by_seat(self, field: str) -> list[Any]:
        return list(self._table[field][: self.rules.players].tolist())

    def _by_team(self, field: str) -> list[int]:
        return list(self._table[field][: self.rules.teams].tolist())

    @property
    def phase(self) -> str:
        """The stage of the hand: `blind` (a blind bid or a look), `bid`, `pass`, `play` or `scored`."""
        return PHASES[int(self._table["phase"])]

    @property
    def turn(self) -> int | None:
        """The seat to act, or None once the hand is scored."""
        return None if self._table["phase"] == SCORED else int(self._table["turn"])

    @property
    def dealer(self) -> int:
        """The seat that dealt this hand."""
        return int(self._table["dealer"])

    @property
    def seen(self) -> list[bool]:
        """Whether each seat has seen its cards."""
        return [bool(seen) for seen in self._by_seat("seen")]

    @property
    def bids(self) -> list[str | None]:
        """Each seat's bid by name, or None until it is made."""
        tricks = self._by_seat("bid")
        is_blind = self._by_seat("blind")
        is_zero_bid = self._by_seat("zero")
        return list(map(_bid_name, tricks, is_blind, is_zero_bid))

    @property
    def passes(self) -> list[int]:
        """How many cards each seat has passed."""
        return self._by_seat("passed")

    @property
    def plays(self) -> list[tuple[int, int]]:
        """(seat, card) for each card played in this hand, in order."""
        count = self._table["plays"]
        seats = self._table["play_seat"][:count].tolist()
        cards = self._table["play_card"][:count].tolist()
        actions = _card_actions(self.rules)
        return [(seat, actions[card]) for seat, card in zip(seats, cards, strict=True)]

    @property
    def moves(self) -> list[tuple[int, int]]:
        """(seat, action) for every look, bid, pass and card of this hand, in order."""
        most_for_a_seat = 2 + MAX_PASS  # a look, a bid and its passes
        opening = np.empty((self.rules.players * most_for_a_seat, 2), np.int64)
        two_copies = take_games(self.packed, [0, 0])
        size = kernels.list_opening(two_copies, opening)
        return [(seat, action) for seat, action in opening[:size].tolist()] + self.plays

    @property
    def trick(self) -> list[tuple[int, int]]:
        """The trick in progress, or the last one until the next is led."""
        size = int(self._table["trick_size"]) or self.rules.players
        return self.plays[-size:]

    @property
    def trick_winner(self) -> int | None:
        """The seat whose card is best in `trick`."""
        return int(self._table["best_seat"]) if self._table["plays"] else None

    @property
    def tricks(self) -> list[int]:
        """How many tricks each seat has taken in this hand."""
        return self._by_seat("tricks")

    @property
    def spades_broken(self) -> bool:
        """Whether a spade has been played in this hand."""
        return bool(self._table["broken"])

    @property
    def scores(self) -> list[int]:
        """Each team's score. It changes when a hand is scored."""
        return self._by_team("scores")

    @property
    def bags(self) -> list[int]:
        """The bags that each team is carrying."""
        return self._by_team("bags")

    @property
    def points(self) -> list[int] | None:
        """What each team scored in this hand, once it is over."""
        return self._by_team("points") if self.turn is None else None

    @property
    def hands_played(self) -> int:
        """How many hands have been scored."""
        return int(self._table["hands_played"])

    @property
    def hands_left(self) -> int | None:
        """The hands still to be scored, or None if the rules have no `hand_limit`."""
        return max(self.rules.hand_limit - self.hands_played, 0) if self.rules.hand_limit else None

    @property
    def winner(self) -> int | None:
        """The team that has won the game, or None."""
        winner = int(self._table["winner"])
        return None if winner == NOBODY else winner
