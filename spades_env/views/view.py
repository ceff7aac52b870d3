"""Views: the ways in which a seat's knowledge and choices are laid out for a learner.

A view turns packed games (the engine's NumPy records) into observations and action masks, and maps its own actions back
to the engine's *raw* actions. The canonical views use three more terms:

- A suit's *slot* is its position once the side suits are sorted. Spades come last.
- A card's *depth* is the number of cards above it in its suit that are unplayed or are winning the trick.
- *Touching* cards are cards of one hand that win and lose the same tricks. Only one of them is offered as an action.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from spades_env.core.cards import CARDS, JOKERS, SIDE_CARDS, SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.core.hidden import MOVER
from spades_env.core.moves import BLIND_NIL, LOOK, NIL, ZERO_BID
from spades_env.core.rules import Rules, RulesLike, added_options_in, using
from spades_env.core.state import take_games
from spades_env.errors import SpadesError, one_of
from spades_env.jit.compiler import kernel
from spades_env.views import raw
from spades_env.views.canonical import encoding
from spades_env.views.canonical.choices import EACH, HIGHEST, LOWEST
from spades_env.views.canonical.facts import FACTS
from spades_env.views.canonical.features import (
    STEPS,
    Feature,
    card_entries,
    house_table,
    list_features,
    option_features,
    ramp_table,
    rule_features,
)
from spades_env.views.canonical.history import MOVE_FIELDS, move_rows, write_moves
from spades_env.views.canonical.ramps import ramp_blocks, workspace
from spades_env.views.reading import read_infostates

SPADE_ROOM = 16
"""The canonical view has columns for at least this many spades, so that decks with jokers have the usual view."""
NOT_OFFERED = -1
_NO_BYTES = np.empty((0, 0), np.uint8)
_NO_FLOATS = np.empty((0, 0), np.float32)
_NAMED_BIDS = {"nil": NIL, "bid-0": ZERO_BID, "look": LOOK, "blind-nil": BLIND_NIL}


class Encoded(NamedTuple):
    """Positions as a view shows them, with one row for each in every array."""

    observation: np.ndarray
    action_mask: np.ndarray
    raw_action: np.ndarray  # what each action in the mask stands for
    slots: np.ndarray  # the slot of each suit

    def rows(self, part: slice) -> "Encoded":
        """Some of the positions, sharing this memory."""
        return Encoded(*(array[part] for array in self))

    def to_raw(self, actions: np.ndarray) -> np.ndarray:
        """The raw action for each row's action, or NOT_OFFERED."""
        raw_actions = np.empty(len(actions), np.int64)
        _look_up(self.action_mask, self.raw_action, actions, raw_actions)
        return raw_actions


@kernel
def _look_up(masks: np.ndarray, raw_actions: np.ndarray, actions: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(actions)):
        offered = 0 <= actions[row] < masks.shape[1] and masks[row, actions[row]]
        out[row] = raw_actions[row, actions[row]] if offered else NOT_OFFERED


class Part(NamedTuple):
    """Where a part lies in an observation, and the shape that it has there."""

    slice: slice
    shape: tuple[int, ...]


class View:
    """The raw view, on which the others build. Get one from `get_view`.

    The methods that take `games` work on packed games, and are for this project's own code.

    Attributes:
        name: The view's name.
        rules: The rules that it is laid out for.
        feature_names: The name of each number in an observation.
        action_names: The name of each action.
    """

    touching_cards = EACH
    """Which cards of a sequence of touching cards the view offers: EACH, LOWEST or HIGHEST."""
    dtypes: tuple[str, ...] = ("float32",)
    reads_rules = False
    """Whether the options of the rules are among its features."""
    added_options: tuple[str, ...] = ()
    """The options that the view has columns for only because its rules use them. See `ADDED_OPTIONS`."""
    feature_names: tuple[str, ...]
    action_names: tuple[str, ...]

    def __init__(self, name: str, rules: Rules) -> None:
        self.name = name
        self.rules = rules
        self.feature_names = raw.feature_names(rules)
        self.action_names = rules.action_names
        self.cards = raw.face_count(rules)
        """How many numbers describe one seat's cards."""

    def __reduce__(self) -> tuple[Any, ...]:
        return get_view, (self.name, self.rules)

    @property
    def size(self) -> int:
        """The number of features in an observation."""
        return len(self.feature_names)

    @property
    def actions(self) -> int:
        """The number of actions."""
        return len(self.action_names)

    @property
    def parts(self) -> dict[str, Part]:
        """Where each part lies in an observation, and its shape."""
        row_counts = {"played_by": self.rules.decks * self.rules.players, "seats": self.rules.players}
        parts = {}
        for name, where in raw.layout(self.rules).items():
            size = where.stop - where.start
            shape = (row_counts[name], size // row_counts[name]) if name in row_counts else (size,)
            parts[name] = Part(where, shape)
        return parts

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value of each feature."""
        return raw.bounds(self.rules)

    def dtype(self, wanted: Any) -> np.dtype:
        """The type of a batch's observations, from its name or from NumPy's type."""
        is_numpy_type = isinstance(wanted, np.dtype) or wanted is np.uint8 or wanted is np.float32
        name = np.dtype(wanted).name if is_numpy_type else wanted
        return np.dtype(one_of(f"dtype in the {self.name} view", name, self.dtypes))

    def under(self, rules: Rules) -> "View":
        """This kind of view for other rules. It keeps the columns of its `added_options`, used there or not."""
        return get_view(self.name, using(rules, self.added_options))

    def shows(self, other: "View") -> bool:
        """Whether games that the other view is for can be shown in this one, with nothing lost."""
        unused_options = set(self.added_options) - set(other.added_options)
        always_zero = {feature.name for option in unused_options for feature in option_features(option)}
        features = tuple(name for name in self.feature_names if name not in always_zero)
        return features == other.feature_names and set(other.action_names) <= set(self.action_names)

    @property
    def canonical(self) -> "CanonicalView":
        """This view if it has suits in slots, or else the canonical one. Critics and beliefs read it."""
        return cast(CanonicalView, get_view("canonical", self.rules))

    def convert(self, observation: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Shows a raw observation in this view.

        Args:
            observation: The raw `observation` and `action_mask` of a seat that is to act, or a batch of them.

        Returns:
            This view's `observation` and `action_mask`, and `raw_action`, which is the way back: the raw action that
            each action in the mask stands for, and -1 for the others.
        """
        infostates, batched = read_infostates(self.rules, observation)
        seen = self.observe(infostates)
        arrays = {
            "observation": seen.observation,
            "action_mask": seen.action_mask,
            "raw_action": np.where(seen.action_mask, seen.raw_action.astype(int), NOT_OFFERED),
        }
        return arrays if batched else {name: array[0] for name, array in arrays.items()}

    def empty(self, rows: int, dtype: Any = np.float32) -> Encoded:
        """Allocates the arrays in which `observe` writes `rows` positions."""
        raw_actions = np.empty((rows, self.actions), np.uint8)
        raw_actions[:] = np.arange(self.actions)
        return Encoded(
            observation=np.empty((rows, self.size), dtype),
            action_mask=np.empty((rows, self.actions), np.int8),
            raw_action=raw_actions,
            slots=np.empty((rows, SUIT_COUNT), np.uint8),
        )

    def observe(
        self, games: np.ndarray, seat: int = MOVER, rows: np.ndarray | None = None, out: Encoded | None = None
    ) -> Encoded:
        """What the seat sees in these rows of the games, or in all. `out` has a row for each."""
        rows = np.arange(len(games)) if rows is None else rows
        out = self.empty(len(rows)) if out is None else out
        self._write(games, rows, seat, out)
        return out

    def _write(self, games: np.ndarray, rows: np.ndarray, seat: int, out: Encoded) -> None:
        raw.observe_games(take_games(games, rows), seat, out.observation.ravel(), out.action_mask.ravel())

    def forced(self, games: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each of these games, the raw action if this view offers only one, or else FREE_CHOICE."""
        actions = np.empty(len(rows), np.int64)
        encoding.write_forced(games, rows, self.touching_cards, actions)
        return actions

    def from_raw(self, games: np.ndarray, seen: Encoded, actions: np.ndarray) -> np.ndarray:
        """This view's action for a legal raw action in each game, as the seat to act has `seen` it."""
        return actions

    def other_hands(self, games: np.ndarray, seen: Encoded) -> np.ndarray:
        """The cards of the seats that are not to act, going round from the one that is."""
        out = np.empty((len(games), (self.rules.players - 1) * self.cards), np.float32)
        next_seats = (games["table"]["turn"].astype(np.int64) + 1) % self.rules.players
        raw.write_hands(games, next_seats, out)
        return out


class CanonicalView(View):
    """Suits in slots, and cards by their depth. `canonical.facts` has the table of what it shows."""

    touching_cards = HIGHEST
    dtypes = ("float32", "uint8")
    reads_rules = True
    extra_bids: tuple[str, ...] = ("bid-0",)
    """The bids for which a network keeps an output even where the rules lack them."""

    def __init__(self, name: str, rules: Rules) -> None:
        self.name = name
        self.rules = rules
        if self.reads_rules:
            self.added_options = added_options_in(rules)
        spade_places, self.features = self._lay_out()
        self.cards = SIDE_CARDS + spade_places
        self.feature_names = tuple(feature.name for feature in self.features)
        self._ramps = ramp_blocks(FACTS, self.features)

        cards = [_card_action_name(slot, depth) for slot, depth in card_entries(spade_places)]
        bids = [name for name in rules.action_names[CARDS:] if name not in JOKERS]
        self.action_names = (*cards, *bids)
        self._bid_actions = np.zeros(BLIND_NIL + 1 + rules.tricks, np.uint8)
        """This view's action for each of the engine's moves that is a bid."""
        for action, bid in enumerate(bids, self.cards):
            self._bid_actions[_bid_move(bid)] = action

    def _lay_out(self) -> tuple[int, list[Feature]]:
        """The number of places for spades, and the features."""
        rules = self.rules
        spades = [card for card in rules.deck if card[1] == "S" or card in rules.promoted]
        spade_places = max(SPADE_ROOM, len(spades))
        features = list_features(ramp_table(rules, spade_places) | house_table(rules)) + rule_features()
        for option in self.added_options:
            features += option_features(option)
        return spade_places, features

    @property
    def canonical(self) -> "CanonicalView":
        """This view itself."""
        return self

    @property
    def parts(self) -> dict[str, Part]:
        """The observation's one part, `features`."""
        return {"features": Part(slice(0, len(self.features)), (len(self.features),))}

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest value of each feature, which are 0 and 1."""
        return np.zeros(self.size, np.float32), np.ones(self.size, np.float32)

    def _write(self, games: np.ndarray, rows: np.ndarray, seat: int, out: Encoded) -> None:
        in_bytes = out.observation.dtype == np.uint8
        encoding.encode(
            games,
            rows,
            seat,
            self.touching_cards,
            self._bid_actions,
            self._ramps,
            *workspace(FACTS, len(self.features)),
            out.observation if in_bytes else _NO_BYTES,
            _NO_FLOATS if in_bytes else out.observation,
            out.action_mask,
            out.raw_action,
            out.slots,
        )

    def from_raw(self, games: np.ndarray, seen: Encoded, actions: np.ndarray) -> np.ndarray:
        """This view's action for a legal raw action in each game. Touching cards share the one that is offered."""
        offered = np.array(actions, np.int64)
        encoding.write_representatives(games, self.touching_cards, offered)
        stands_for_it = seen.raw_action == offered.astype(np.uint8)[:, None]
        return np.asarray((stands_for_it & seen.action_mask.view(bool)).argmax(axis=1))

    def other_hands(self, games: np.ndarray, seen: Encoded) -> np.ndarray:
        """The cards of the seats that are not to act, by slot and depth, going round from the one that is."""
        out = np.zeros((len(games), self.rules.players - 1, self.cards), np.float32)
        encoding.write_other_hands(games, seen.slots, out)
        return out.reshape(len(games), -1)


class HistoryView(CanonicalView):
    """The canonical features, and then the hand so far."""

    def __init__(self, name: str, rules: Rules) -> None:
        super().__init__(name, rules)
        fields = (*(f"seat{seat}" for seat in range(rules.players)), *MOVE_FIELDS)
        rows = move_rows(rules)
        self._moves_shape = rows, len(fields)
        self.feature_names += tuple(f"moves[{row},{field}]" for row in range(rows) for field in fields)

    @property
    def parts(self) -> dict[str, Part]:
        """The observation's two parts: `features`, and then `moves`, which has a row for each bid and card."""
        return super().parts | {"moves": Part(slice(len(self.features), self.size), self._moves_shape)}

    @property
    def canonical(self) -> CanonicalView:
        """The canonical view for the same rules, which lacks the moves."""
        return get_view("canonical", self.rules).canonical

    def _write(self, games: np.ndarray, rows: np.ndarray, seat: int, out: Encoded) -> None:
        super()._write(games, rows, seat, out)
        full_scale = STEPS if out.observation.dtype == np.uint8 else 1
        write_moves(games, rows, seat, out.slots, len(self.features), full_scale, out.observation)


class Ladder1View(CanonicalView):
    """`ladder-1` has 13 spades, offers the lowest of touching cards, and reads no rules."""

    touching_cards = LOWEST
    reads_rules = False
    extra_bids = ()

    def _lay_out(self) -> tuple[int, list[Feature]]:
        rules = self.rules
        if rules.jokers or rules.high_twos or rules.nil_pass or rules.blind_nil_pass or rules.zero_bid:
            raise SpadesError("the view ladder-1 has no place for jokers, high twos, passing or a zero bid")
        return SUIT_SIZE, list_features(ramp_table(rules, SUIT_SIZE), multiple=16)


VIEWS = {"raw": View, "canonical": CanonicalView, "history": HistoryView, "ladder-1": Ladder1View}


def _card_action_name(slot: int, depth: int) -> str:
    suit = "spades" if slot == SPADES else f"side{slot}"
    return f"{suit}-{depth}"


def _bid_move(name: str) -> int:
    """The engine's move for the bid with this name."""
    if name in _NAMED_BIDS:
        return _NAMED_BIDS[name]
    kind, _, tricks = name.partition("-")
    return (NIL if kind == "bid" else BLIND_NIL) + int(tricks)


def get_view(name: str = "canonical", rules: RulesLike = "standard") -> View:
    """A view, which has `feature_names`, `action_names`, `parts` and `convert`.

    Args:
        name: `raw`, `canonical`, `history` or `ladder-1`.
        rules: A preset's name, a rules file or a `Rules`.
    """
    return _cached_view(one_of("view", name, VIEWS), Rules.load(rules))


@functools.lru_cache(maxsize=64)
def _cached_view(name: str, rules: Rules) -> View:
    return VIEWS[name](name, rules)


def whole_states(rules: Rules, games: np.ndarray) -> np.ndarray:
    """For each game, seat 0's raw observation and then every seat's cards."""
    hands = np.empty((len(games), rules.players * raw.face_count(rules)), np.float32)
    raw.write_hands(games, np.zeros(len(games), np.int64), hands)
    return np.hstack([get_view("raw", rules).observe(games, 0).observation, hands])
