"""One game of Spades as a plain Python object: the checked face of the compiled engine."""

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

_TRY_ACTION, _OBSERVE = Direct(kernels.try_action), Direct(observe_games)
_INTEGERS = (int, np.int64)
_FLOATS, _FLAGS = np.dtype(np.float32), np.dtype(np.int8)


@functools.lru_cache(maxsize=64)
def _card_actions(rules: Rules) -> dict[int, int]:
    """The action for each of the engine's cards, weakest first in each suit."""
    return {card: rules.action_names.index(name) for name, card in engine_cards(rules).items()}


class Game:
    """A game that stops at the end of each hand, until `next_hand` is called. A card's number is its action.

    `packed` is the record that compiled code works on. Its form may change in any release.
    """

    def __init__(self, rules: RulesLike = "standard", seed: int | None = None, **position: Any) -> None:
        """`position` takes the arguments of `restart`."""
        rules = Rules.load(rules)
        self._attach(rules, empty_games(rules, 1))
        self.packed["games"] = new_streams(seed)
        self.restart(**position)

    def _attach(self, rules: Rules, games: np.ndarray) -> None:
        self.rules = rules
        self.packed = games
        self._table: Record = games[0]["table"]
        self._sizes = observation_size(rules), len(rules.action_names)

    @classmethod
    def unpack(cls, rules: Rules, record: bytes) -> "Game":
        game = cls.__new__(cls)
        game._attach(rules, np.frombuffer(bytearray(record), GAME))
        return game

    @classmethod
    def from_observation(
        cls, observation: Mapping[str, Any], rules: RulesLike = "standard", seed: int | None = None
    ) -> "Game":
        """The position that a seat to act sees in a raw observation, with it as seat 0 and the rest dealt at random."""
        infostates, batched = read_infostates(rules := Rules.load(rules), observation)
        if batched:
            raise SpadesError("from_observation takes one observation, not a batch")
        game = cls.unpack(rules, infostates.tobytes()).resample(0, seed)
        # The order of the looks and bids follows from the rules.
        hands = [[rules.action_names[card] for card in hand] for hand in game.dealt()]
        again, bids, seen = cls(rules, 0, hands=hands, dealer=game.dealer, scores=game.scores), game.bids, game.seen
        while (seat := again.turn) is not None and seen[seat] and again.phase in ("blind", "bid"):
            looked = again.phase == "blind" and not str(bids[seat]).startswith("blind")
            if not (looked or bids[seat]):
                break
            again.step("look" if looked else bids[seat])
        game.packed["calls"] = again.packed["calls"]
        return game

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

        `hands` fixes the first deal only: each seat's cards, or a PBN deal. `scores` and `bags` have a number for
        each team. `hands_left` counts down to a `hand_limit`, and is 0 in a tie-break.
        """
        standing = check_standing(self.rules, 1, scores, bags)
        dealer = NOBODY if dealer is None else whole_number("dealer", dealer, 0, self.rules.players - 1)
        dealt = [] if hands is None else check_hands(self.rules, hands)
        limit = self.rules.hand_limit
        if hands_left is not None and not limit:
            raise SpadesError("the hands left count only under a hand_limit, and these rules have none")
        left = limit if hands_left is None else whole_number("hands_left", hands_left, 0, limit)
        kernels.start_games(self.packed, *standing, dealer)
        self._table["hands_played"] = limit - left
        self._table["tiebreak"] |= left == 0 < limit
        self.set_hands(dealt)

    def set_hands(self, dealt: list[list[int]]) -> None:
        """Replaces a fresh deal by one that `check_hands` has passed."""
        for seat, cards in enumerate(dealt):
            kernels.set_hand(self.packed, seat, np.array(cards, np.int64))

    def copy(self) -> "Game":
        """An independent game that plays on identically, later deals included."""
        return Game.unpack(self.rules, self.packed.tobytes())

    def resample(self, seat: int, seed: int | None = None) -> "Game":
        """A copy in which all that `seat` cannot see, later deals included, is dealt afresh."""
        game = self.copy()
        redeal_games(game.packed, self._seat(seat), EVEN_ODDS, new_streams(seed))
        return game

    def reseed(self, seed: int | None = None) -> None:
        """Draws later deals from this seed. The hand in play stays as it is."""
        self.packed["games"], self.packed["deals"], self.packed["chance"] = new_streams(seed, 3)

    def seen_by(self, seat: int) -> "Game":
        """A copy to read, from which all that `seat` cannot see is gone."""
        return Game.unpack(self.rules, infostates_of(self.packed, [0], self._seat(seat)).tobytes())

    def describe(self, seat: int) -> str:
        """What the seat knows, as text."""
        return seat_text(self, self._seat(seat))

    def legal_actions(self) -> list[int]:
        actions = np.empty(self._sizes[1], np.int64)
        return sorted(actions[: kernels.list_actions(self.packed, actions)].tolist())

    def step(self, action: Any) -> int | None:
        """Makes a move, by number or by name. Returns the next seat to act, or None if the move ended the hand."""
        number = int(action) if type(action) in _INTEGERS else self.rules.find_action(action)
        if number is not None and 0 <= number < self._sizes[1]:
            turn: int = _TRY_ACTION.call(self.packed, number)
            if turn >= 0:
                return turn
            if turn == kernels.HAND_OVER:
                return None
        raise IllegalActionError(self.refusal(action))

    def refusal(self, action: Any, view: str = "raw") -> str:
        """Why the action cannot be played, and what can."""
        if self.turn is None:
            return f"no action is legal: the {'hand' if self.winner is None else 'game'} is over"
        view = "raw" if isinstance(action, str) else view
        names, number = get_view(view, self.rules).action_names, self.rules.find_action(action)
        if number is None:
            fault = f"action {brief(action)} is not an integer, or the name of a move"
        elif 0 <= number < len(names):
            fault = f"action {number} ({names[number]}) is illegal"
        else:
            fault = f"action {brief(number)} is outside 0 to {len(names) - 1}"
        legal = ", ".join(f"{n} ({names[n]})" for n in np.flatnonzero(self.observe(self.turn, view)["action_mask"]))
        return f"{fault}; the legal actions of player_{self.turn} are {legal}"

    def next_hand(self) -> None:
        if self.turn is not None or self.winner is not None:
            raise SpadesError("the game is over" if self.turn is None else "this hand is not over yet")
        kernels.next_hands(self.packed)

    def observe(self, seat: int, view: str = "raw") -> Observation:
        if isinstance(view, str) and view == "raw":
            return self._observe(self._seat(seat))
        seen = get_view(view, self.rules).observe(self.packed, self._seat(seat))
        return {"observation": seen.observation[0], "action_mask": seen.action_mask[0]}

    def _observe(self, seat: int) -> Observation:
        observation, mask = np.empty(self._sizes[0], _FLOATS), np.empty(self._sizes[1], _FLAGS)
        _OBSERVE.call(self.packed, seat, observation, mask)
        return {"observation": observation, "action_mask": mask}

    def state(self) -> np.ndarray:
        """Seat 0's observation followed by every seat's cards."""
        return np.asarray(whole_states(self.rules, self.packed)[0])

    def hand(self, seat: int) -> list[int]:
        """The seat's unplayed cards, whether or not it has seen them, weakest first in each suit."""
        held = [int(self.packed[field][0, self._seat(seat)]) for field in ("cards", "twins")]
        return [action for card, action in _card_actions(self.rules).items() for cards in held if cards >> card & 1]

    def gave(self, seat: int) -> list[int]:
        """The cards that the seat has passed to its partner."""
        cards, actions = self.packed["gave"][0, self._seat(seat), : self.passes[seat]], _card_actions(self.rules)
        return [actions[card] for card in cards.tolist() if card in actions]

    def dealt(self) -> list[list[int]]:
        """Each seat's cards as this hand began."""
        rules, order = self.rules, list(_card_actions(self.rules).values())
        hands = [self.hand(seat) + self.gave(seat) for seat in range(rules.players)]
        for seat, card in self.plays:
            hands[seat].append(card)
        for seat, hand in enumerate(hands):
            for card in self.gave((seat + rules.teams) % rules.players):
                hand.remove(card)
        return [sorted(hand, key=order.index) for hand in hands]

    def _seat(self, seat: int) -> int:
        return whole_number("seat", seat, 0, self.rules.players - 1)

    def _by_seat(self, field: str) -> list[Any]:
        return list(self._table[field][: self.rules.players].tolist())

    def _by_team(self, field: str) -> list[int]:
        return list(self._table[field][: self.rules.teams].tolist())

    @property
    def phase(self) -> str:
        """`blind` (a blind bid or a look), `bid`, `pass`, `play` or `scored`."""
        return PHASES[int(self._table["phase"])]

    @property
    def turn(self) -> int | None:
        return None if self._table["phase"] == SCORED else int(self._table["turn"])

    @property
    def dealer(self) -> int:
        return int(self._table["dealer"])

    @property
    def seen(self) -> list[bool]:
        """Whether each seat has seen its cards."""
        return [bool(seen) for seen in self._by_seat("seen")]

    @property
    def bids(self) -> list[str | None]:
        """Each seat's bid by name, or None until it is made."""
        return [
            None
            if bid == NO_BID
            else f"{'blind' if blind else 'bid'}-{bid}"
            if bid or zero
            else "blind-" * blind + "nil"
            for bid, blind, zero in zip(*map(self._by_seat, ("bid", "blind", "zero")), strict=True)
        ]

    @property
    def passes(self) -> list[int]:
        """How many cards each seat has passed."""
        return self._by_seat("passed")

    @property
    def plays(self) -> list[tuple[int, int]]:
        """(seat, card) for each card played in this hand, in order."""
        count, actions = self._table["plays"], _card_actions(self.rules)
        seats, cards = (self._table[field][:count].tolist() for field in ("play_seat", "play_card"))
        return [(seat, actions[card]) for seat, card in zip(seats, cards, strict=True)]

    @property
    def moves(self) -> list[tuple[int, int]]:
        """(seat, action) for every look, bid, pass and card of this hand, in order."""
        opening = np.empty((self.rules.players * (2 + MAX_PASS), 2), np.int64)
        size = kernels.list_opening(take_games(self.packed, [0, 0]), opening)
        return [(seat, action) for seat, action in opening[:size].tolist()] + self.plays

    @property
    def trick(self) -> list[tuple[int, int]]:
        """The trick in progress, or the last one until the next is led."""
        return self.plays[-(int(self._table["trick_size"]) or self.rules.players) :]

    @property
    def trick_winner(self) -> int | None:
        """The seat whose card is best in `trick`."""
        return int(self._table["best_seat"]) if self._table["plays"] else None

    @property
    def tricks(self) -> list[int]:
        return self._by_seat("tricks")

    @property
    def spades_broken(self) -> bool:
        return bool(self._table["broken"])

    @property
    def scores(self) -> list[int]:
        return self._by_team("scores")

    @property
    def bags(self) -> list[int]:
        return self._by_team("bags")

    @property
    def points(self) -> list[int] | None:
        """What each team scored in this hand, once it is over."""
        return self._by_team("points") if self.turn is None else None

    @property
    def hands_played(self) -> int:
        return int(self._table["hands_played"])

    @property
    def hands_left(self) -> int | None:
        """Under a `hand_limit`, the hands still to be scored."""
        return max(self.rules.hand_limit - self.hands_played, 0) if self.rules.hand_limit else None

    @property
    def winner(self) -> int | None:
        winner = int(self._table["winner"])
        return None if winner == NOBODY else winner
