"""Views: the ways in which a seat's knowledge and choices are laid out for a learner."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from spades_env.core.cards import CARDS, JOKERS, SIDE_CARDS, SPADES, SUIT_COUNT, SUIT_SIZE
from spades_env.core.hidden import MOVER
from spades_env.core.moves import BLIND_NIL, LOOK, NIL, ZERO_BID
from spades_env.core.rules import Rules, RulesLike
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
    ramp_table,
    rule_features,
)
from spades_env.views.canonical.history import MOVE_FIELDS, move_rows, write_moves
from spades_env.views.canonical.ramps import ramp_runs, workspace
from spades_env.views.reading import read_infostates

SPADE_ROOM = 16
NOT_OFFERED = -1
_NO_BYTES, _NO_FLOATS = np.empty((0, 0), np.uint8), np.empty((0, 0), np.float32)


class Encoded(NamedTuple):
    """One row a position."""

    observation: np.ndarray
    action_mask: np.ndarray
    raw_action: np.ndarray  # what each action in the mask stands for
    slots: np.ndarray  # each suit's

    def rows(self, part: slice) -> "Encoded":
        return Encoded(*(array[part] for array in self))

    def to_raw(self, actions: np.ndarray) -> np.ndarray:
        """The raw action for each row's action, or NOT_OFFERED."""
        found = np.empty(len(actions), np.int64)
        _look_up(self.action_mask, self.raw_action, actions, found)
        return found


@kernel
def _look_up(masks: np.ndarray, raw_actions: np.ndarray, actions: np.ndarray, found: np.ndarray) -> None:
    for row in range(len(actions)):
        offered = 0 <= actions[row] < masks.shape[1] and masks[row, actions[row]]
        found[row] = raw_actions[row, actions[row]] if offered else NOT_OFFERED


class Part(NamedTuple):
    slice: slice
    shape: tuple[int, ...]


class View:
    """The raw view, on which the others build. The methods that take `games` work on packed games."""

    runs = EACH
    dtypes: tuple[str, ...] = ("float32",)
    reads_rules = False
    """Whether the options of the rules are among its features."""
    feature_names: tuple[str, ...]
    action_names: tuple[str, ...]

    def __init__(self, name: str, rules: Rules) -> None:
        self.name, self.rules = name, rules
        self.feature_names, self.action_names = raw.feature_names(rules), rules.action_names
        self.cards = raw.face_count(rules)
        """How many numbers describe one seat's cards."""

    def __reduce__(self) -> tuple[Any, ...]:
        return get_view, (self.name, self.rules)

    @property
    def size(self) -> int:
        return len(self.feature_names)

    @property
    def actions(self) -> int:
        return len(self.action_names)

    @property
    def parts(self) -> dict[str, Part]:
        """Where each part lies in an observation, and its shape."""
        rows = {"played_by": self.rules.decks * self.rules.players, "seats": self.rules.players}
        sizes = {name: (where, where.stop - where.start) for name, where in raw.layout(self.rules).items()}
        return {
            name: Part(where, (rows[name], size // rows[name]) if name in rows else (size,))
            for name, (where, size) in sizes.items()
        }

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return raw.bounds(self.rules)

    def dtype(self, wanted: Any) -> np.dtype:
        """The type of a batch's observations, from its name or from NumPy's type."""
        name = (
            np.dtype(wanted).name
            if isinstance(wanted, np.dtype) or wanted is np.uint8 or wanted is np.float32
            else wanted
        )
        return np.dtype(one_of(f"dtype in the {self.name} view", name, self.dtypes))

    def shows(self, other: "View") -> bool:
        """Whether games that the other view is for can be shown in this one, with nothing lost."""
        return self.feature_names == other.feature_names and set(other.action_names) <= set(self.action_names)

    @property
    def slotted(self) -> "CanonicalView":
        """This view if it has suits in slots, or else the canonical one. Critics and beliefs read it."""
        return cast(CanonicalView, self if isinstance(self, CanonicalView) else get_view("canonical", self.rules))

    def convert(self, observation: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """The raw observation of a seat to act, or a batch of them, in this view. `raw_action` is the way back."""
        infostates, batched = read_infostates(self.rules, observation)
        seen = self.observe(infostates)
        names = ("observation", "action_mask", "raw_action")
        arrays = seen.observation, seen.action_mask, np.where(seen.action_mask, seen.raw_action.astype(int), -1)
        return {name: array if batched else array[0] for name, array in zip(names, arrays, strict=True)}

    def empty(self, rows: int, dtype: Any = np.float32) -> Encoded:
        raw_actions = np.empty((rows, self.actions), np.uint8)
        raw_actions[:] = np.arange(self.actions)
        observations, masks = np.empty((rows, self.size), dtype), np.empty((rows, self.actions), np.int8)
        return Encoded(observations, masks, raw_actions, np.empty((rows, SUIT_COUNT), np.uint8))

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
        encoding.write_forced(games, rows, self.runs, actions)
        return actions

    def from_raw(self, games: np.ndarray, seen: Encoded, actions: np.ndarray) -> np.ndarray:
        """This view's action for a legal raw action in each game, as the seat to act has `seen` it."""
        return actions

    def other_hands(self, games: np.ndarray, seen: Encoded) -> np.ndarray:
        """The cards of the seats that are not to act, going round from the one that is."""
        out = np.empty((len(games), (self.rules.players - 1) * self.cards), np.float32)
        raw.write_hands(games, (games["table"]["turn"].astype(np.int64) + 1) % self.rules.players, out)
        return out


class CanonicalView(View):
    """Suits in slots, and cards by their depth."""

    runs, reads_rules, dtypes = HIGHEST, True, ("float32", "uint8")
    extra_bids: tuple[str, ...] = ("bid-0",)
    """Those for which a network keeps an output even where the rules lack them."""
    features: list[Feature]

    def _lay_out(self) -> tuple[int, list[Feature]]:
        """The number of places for spades, and the features."""
        rules = self.rules
        spades = max(SPADE_ROOM, sum(card[1] == "S" or card in rules.promoted for card in rules.deck))
        return spades, list_features(ramp_table(rules, spades) | house_table(rules)) + rule_features()

    def __init__(self, name: str, rules: Rules) -> None:
        self.name, self.rules = name, rules
        spades, self.features = self._lay_out()
        self.cards = SIDE_CARDS + spades
        self._ramps = ramp_runs(FACTS, self.features)
        self.feature_names = tuple(feature.name for feature in self.features)
        cards = (f"{'spades' if slot == SPADES else f'side{slot}'}-{depth}" for slot, depth in card_entries(spades))
        self.action_names = (*cards, *(name for name in rules.action_names[CARDS:] if name not in JOKERS))
        self._bid_actions = np.zeros(BLIND_NIL + 1 + rules.tricks, np.uint8)
        self._bid_actions[[_bid_move(name) for name in self.action_names[self.cards :]]] = range(
            self.cards, self.actions
        )

    @property
    def parts(self) -> dict[str, Part]:
        return {"features": Part(slice(0, len(self.features)), (len(self.features),))}

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(self.size, np.float32), np.ones(self.size, np.float32)

    def _write(self, games: np.ndarray, rows: np.ndarray, seat: int, out: Encoded) -> None:
        shown, *rest = out
        arrays = (shown, _NO_FLOATS, *rest) if shown.dtype == np.uint8 else (_NO_BYTES, shown, *rest)
        work = workspace(FACTS, len(self.features))
        encoding.encode(games, rows, seat, self.runs, self._bid_actions, self._ramps, *work, *arrays)

    def from_raw(self, games: np.ndarray, seen: Encoded, actions: np.ndarray) -> np.ndarray:
        offered = np.array(actions, np.int64)
        encoding.write_representatives(games, self.runs, offered)
        return np.asarray(
            ((seen.raw_action == offered.astype(np.uint8)[:, None]) & seen.action_mask.view(bool)).argmax(axis=1)
        )

    def other_hands(self, games: np.ndarray, seen: Encoded) -> np.ndarray:
        out = np.zeros((len(games), self.rules.players - 1, self.cards), np.float32)
        encoding.write_other_hands(games, seen.slots, out)
        return out.reshape(len(games), -1)


class HistoryView(CanonicalView):
    """The canonical features, and then the hand so far."""

    def __init__(self, name: str, rules: Rules) -> None:
        super().__init__(name, rules)
        fields = (*(f"seat{seat}" for seat in range(rules.players)), *MOVE_FIELDS)
        self._shape = move_rows(rules), len(fields)
        self.feature_names += tuple(f"moves[{row},{field}]" for row in range(self._shape[0]) for field in fields)

    @property
    def parts(self) -> dict[str, Part]:
        return super().parts | {"moves": Part(slice(len(self.features), self.size), self._shape)}

    @property
    def slotted(self) -> CanonicalView:
        return get_view("canonical", self.rules).slotted

    def _write(self, games: np.ndarray, rows: np.ndarray, seat: int, out: Encoded) -> None:
        super()._write(games, rows, seat, out)
        one = STEPS if out.observation.dtype == np.uint8 else 1
        write_moves(games, rows, seat, out.slots, len(self.features), one, out.observation)


class Ladder1View(CanonicalView):
    """`ladder-1` has 13 spades, offers the lowest card of a run, and reads no rules."""

    runs, extra_bids, reads_rules = LOWEST, (), False

    def _lay_out(self) -> tuple[int, list[Feature]]:
        rules = self.rules
        if rules.jokers or rules.high_twos or rules.nil_pass or rules.blind_nil_pass or rules.zero_bid:
            raise SpadesError("the view ladder-1 has no place for jokers, high twos, passing or a zero bid")
        return SUIT_SIZE, list_features(ramp_table(rules, SUIT_SIZE), multiple=16)


VIEWS = {"raw": View, "canonical": CanonicalView, "history": HistoryView, "ladder-1": Ladder1View}


def _bid_move(name: str) -> int:
    named, (kind, _, tricks) = (
        {"nil": NIL, "bid-0": ZERO_BID, "look": LOOK, "blind-nil": BLIND_NIL},
        name.partition("-"),
    )
    return named.get(name) or (NIL if kind == "bid" else BLIND_NIL) + int(tricks)


def get_view(name: str = "canonical", rules: RulesLike = "standard") -> View:
    """A view's `feature_names`, `action_names` and `convert`."""
    return _cached_view(one_of("view", name, VIEWS), Rules.load(rules))


@functools.lru_cache(maxsize=64)
def _cached_view(name: str, rules: Rules) -> View:
    return VIEWS[name](name, rules)


def whole_states(rules: Rules, games: np.ndarray) -> np.ndarray:
    """Seat 0's raw observation, then every seat's cards."""
    hands = np.empty((len(games), rules.players * raw.face_count(rules)), np.float32)
    raw.write_hands(games, np.zeros(len(games), np.int64), hands)
    return np.hstack([get_view("raw", rules).observe(games, 0).observation, hands])
