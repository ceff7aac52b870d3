"""One game of Spades as a plain Python object: the checked face of the compiled engine."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spades_env.compiled.rng import new_streams
from spades_env.core import kernels
from spades_env.core.cards import CARDS
from spades_env.core.hidden import EVEN_ODDS, redeal_games
from spades_env.core.rules import Rules, RulesLike
from spades_env.core.start import check_hands, check_standing
from spades_env.core.state import GAME, NIL, NO_BID, NOBODY, SCORED, Record, empty_games
from spades_env.errors import IllegalActionError, SpadesError, as_integer, brief, whole_number
from spades_env.views.raw import observation_size, observe_one, state_size, write_states

Observation = dict[str, np.ndarray]

PHASES = ("blind", "bid", "play", "scored")


class Game:
    """A game that stops at the end of each hand, until `next_hand` is called."""

    def __init__(self, rules: RulesLike = "standard", seed: int | None = None, **position: Any) -> None:
        """`position` takes the arguments of `restart`."""
        self._attach(Rules.load(rules), empty_games(Rules.load(rules), 1))
        self._games["games"] = new_streams(seed)
        self.restart(**position)

    def _attach(self, rules: Rules, games: np.ndarray) -> None:
        self.rules = rules
        self._games = games
        self._table: Record = games[0]["table"]
        self._sizes = observation_size(rules), len(rules.action_names)

    @classmethod
    def _wrap(cls, rules: Rules, record: bytes) -> "Game":
        game = cls.__new__(cls)
        game._attach(rules, np.frombuffer(bytearray(record), GAME))
        return game

    def __reduce__(self) -> tuple[Any, ...]:
        return Game._wrap, (self.rules, self._games.tobytes())

    def restart(
        self,
        hands: Sequence[Sequence[str]] | None = None,
        dealer: int | None = None,
        scores: Sequence[int] | None = None,
        bags: Sequence[int] | None = None,
    ) -> None:
        """Starts the seed's next game. `hands` fixes the first deal only."""
        standing = check_standing(self.rules, 1, scores, bags)
        dealer = NOBODY if dealer is None else whole_number("dealer", dealer, 0, self.rules.players - 1)
        dealt = [] if hands is None else check_hands(self.rules, hands)
        kernels.start_games(self._games, *standing, dealer)
        self._set_hands(dealt)

    def _set_hands(self, dealt: list[list[int]]) -> None:
        for seat, cards in enumerate(dealt):
            kernels.set_hand(self._games, seat, np.array(cards, np.int64))

    def copy(self) -> "Game":
        """An independent game that plays on identically, later deals included."""
        return Game._wrap(self.rules, self._games.tobytes())

    def resample(self, seat: int, seed: int | None = None) -> "Game":
        """A copy in which all that `seat` cannot see, later deals included, is dealt afresh."""
        game = self.copy()
        if not redeal_games(game._games, self._seat(seat), EVEN_ODDS, new_streams(seed)):
            raise SpadesError("no deal of the hidden cards fits the suits that the players have shown they lack")
        return game

    def legal_actions(self) -> list[int]:
        first, bits = kernels.legal_bits(self._games)
        return [first + bit for bit in range(bits.bit_length()) if bits >> bit & 1]

    def step(self, action: Any) -> int | None:
        """Makes a move, and returns the next seat to act, or None if the move ended the hand."""
        number = as_integer(action)
        if number is not None and 0 <= number < self._sizes[1]:
            turn = kernels.try_action(self._games, number)
            if turn != kernels.ILLEGAL:
                return None if turn == kernels.HAND_OVER else turn
        raise IllegalActionError(self.refusal(action))

    def refusal(self, action: Any) -> str:
        """Why the action cannot be played, and what can."""
        if self.turn is None:
            return f"no action is legal: the {'hand' if self.winner is None else 'game'} is over"
        names = self.rules.action_names
        number = as_integer(action)
        if number is None:
            fault = f"action {brief(action)} is not an integer"
        elif 0 <= number < len(names):
            fault = f"action {number} ({names[number]}) is illegal"
        else:
            fault = f"action {brief(number)} is outside 0 to {len(names) - 1}"
        legal = ", ".join(f"{legal} ({names[legal]})" for legal in self.legal_actions())
        return f"{fault}; the legal actions of player_{self.turn} are {legal}"

    def next_hand(self) -> None:
        if self.turn is not None or self.winner is not None:
            raise SpadesError("the game is over" if self.turn is None else "this hand is not over yet")
        kernels.next_hands(self._games)

    def observe(self, seat: int) -> Observation:
        return self._observe(self._seat(seat))

    def _observe(self, seat: int) -> Observation:
        observation, mask = np.empty(self._sizes[0], np.float32), np.empty(self._sizes[1], np.int8)
        observe_one(self._games, seat, observation, mask)
        return {"observation": observation, "action_mask": mask}

    def state(self) -> np.ndarray:
        """Seat 0's observation followed by every seat's cards."""
        state = np.empty((1, state_size(self.rules)), np.float32)
        write_states(self._games, state)
        return state[0]

    def hand(self, seat: int) -> list[int]:
        """The seat's unplayed cards, whether or not it has seen them."""
        held = [int(self._games[field][0, self._seat(seat)]) for field in ("cards", "twins")]
        return [card for card in range(CARDS) for cards in held if cards >> card & 1]

    def dealt(self) -> list[list[int]]:
        """Each seat's cards as this hand began."""
        plays = self.plays
        return [
            sorted(self.hand(seat) + [card for player, card in plays if player == seat])
            for seat in range(self.rules.players)
        ]

    def _seat(self, seat: int) -> int:
        return whole_number("seat", seat, 0, self.rules.players - 1)

    def _by_seat(self, field: str) -> list[Any]:
        return list(self._table[field][: self.rules.players].tolist())

    def _by_team(self, field: str) -> list[int]:
        return list(self._table[field][: self.rules.teams].tolist())

    @property
    def phase(self) -> str:
        """`blind` (a blind bid or a look), `bid`, `play` or `scored`."""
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
        names = self.rules.action_names
        blind_nil = names.index("blind-nil")
        return [
            None if bid == NO_BID else names[(blind_nil if blind else NIL) + bid]
            for bid, blind in zip(self._by_seat("bid"), self._by_seat("blind"), strict=True)
        ]

    @property
    def plays(self) -> list[tuple[int, int]]:
        """(seat, card) for each card played in this hand, in order."""
        count = self._table["plays"]
        return list(zip(*(self._table[f][:count].tolist() for f in ("play_seat", "play_card")), strict=True))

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
    def winner(self) -> int | None:
        winner = int(self._table["winner"])
        return None if winner == NOBODY else winner
