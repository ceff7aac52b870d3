"""The options of the game, their presets and their limits."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, create_model

from spades_env.checked import Checked, choice
from spades_env.core.cards import CARD_NAMES, FACE_NAMES, JOKERS, find_card, parse_cards
from spades_env.errors import SpadesError, as_integer, brief, check_version, one_of, suggest, whole_number
from spades_env.files import FilePath, read_table

MAX_PLAYERS = 6
MAX_POINTS = 100_000
MAX_TRICK_POINTS = 1000
MAX_PASS = 4
SUICIDE_BID = 4
FORMAT_VERSION = 1

CHOICES = {
    "opener": ("left", "right"),
    "blind": ("never", "always", "behind"),
    "blind_timing": ("turn", "first"),
    "double_nil": ("separate", "doubled", "wins"),
    "twin_winner": ("first", "last"),
    "bidding": ("free", "whiz", "mirror", "suicide"),
}
_CLASSIC: dict[str, Any] = {
    "opener": "right",
    "break_spades": False,
    "nil_tricks_count": False,
    "blind": "always",
    "blind_timing": "first",
    "double_nil": "doubled",
    "floor": -200,
}
_SIX = _CLASSIC | {"players": 6, "decks": 2, "removed": ("3C",), "nil": False}
_JOKERS: dict[str, Any] = {"jokers": True, "removed": ("2C", "2H")}
_FIXED_BIDDING_NEEDS = {"nil": True, "blind": "never", "minimum_contract": 0, "zero_bid": False, "cap_contract": False}
PRESETS: dict[str, dict[str, Any]] = {
    "standard": {},
    "classic": _CLASSIC | {"blind_numbers": True},
    "solo": _CLASSIC | {"teams": 4},
    "three": _CLASSIC | {"players": 3, "teams": 3, "removed": ("3D",), "nil": False},
    "five": _CLASSIC | {"players": 5, "teams": 5, "removed": ("3D", "3H"), "nil": False},
    "six": _SIX | {"teams": 6},
    "six-pairs": _SIX | {"teams": 3},
    "six-trios": _SIX | {"teams": 2},
    "jokers": _JOKERS,
    "joker-deuce": _JOKERS | {"high_twos": ("2S", "2D"), "minimum_contract": 4, "ten_for_200": True},
    **{style: {"bidding": style, "blind": "never"} for style in ("whiz", "mirror", "suicide")},
}


def _card_set(cards: Any) -> tuple[str, ...]:
    return tuple(FACE_NAMES[face] for face in sorted(set(parse_cards(cards))))


def _twos(cards: Any) -> tuple[str, ...]:
    names = tuple(FACE_NAMES[face] for face in parse_cards(cards))
    if len(set(names)) < len(names) or any(name[0] != "2" for name in names):
        raise SpadesError(f"it must list twos, each once, not {' '.join(names)[:60]}")
    return names


def _none_is(limit: int) -> BeforeValidator:
    """Reads no limit as the furthest one that is allowed. TOML has no null, so it may be written as a word."""

    def read(value: Any) -> Any:
        is_word = isinstance(value, str) and value.strip().lower() in ("none", "null")
        return limit if value is None or is_word else value

    return BeforeValidator(read)


_Amount = Annotated[int, Field(ge=0, le=MAX_POINTS)]
_Score = Annotated[int, Field(ge=-MAX_POINTS, le=MAX_POINTS)]
_TrickPoints = Annotated[int, Field(ge=-MAX_TRICK_POINTS, le=MAX_TRICK_POINTS)]
_Cards = Annotated[int, Field(ge=0, le=MAX_PASS)]


@dataclass(frozen=True, kw_only=True)
class Rules:
    """One way to play Spades. The defaults are the `standard` preset; docs/rules.md explains each option."""

    players: Annotated[int, Field(ge=3, le=MAX_PLAYERS)] = 4
    teams: Annotated[int, Field(ge=2, le=MAX_PLAYERS)] = 2
    decks: Annotated[int, Field(ge=1, le=2)] = 1
    removed: Annotated[tuple[str, ...], BeforeValidator(_card_set)] = ()
    opener: Annotated[str, choice(*CHOICES["opener"])] = "left"
    break_spades: bool = True
    nil: bool = True
    nil_tricks_count: bool = True
    blind: Annotated[str, choice(*CHOICES["blind"])] = "behind"
    blind_deficit: _Amount = 100
    blind_timing: Annotated[str, choice(*CHOICES["blind_timing"])] = "turn"
    blind_numbers: bool = False
    double_nil: Annotated[str, choice(*CHOICES["double_nil"])] = "separate"
    cap_contract: bool = False
    twin_winner: Annotated[str, choice(*CHOICES["twin_winner"])] = "last"
    nil_bonus: _Amount = 100
    blind_nil_bonus: _Amount = 200
    blind_bonus: _Amount = 100
    bag_limit: Annotated[int, Field(ge=1, le=MAX_POINTS)] = 10
    bag_penalty: _Amount = 100
    target: Annotated[_Score, _none_is(MAX_POINTS)] = 500
    floor: Annotated[_Score, _none_is(-MAX_POINTS)] = -201
    # A new option goes last, and its default is the game without it. Stored files rely on both.
    jokers: bool = False
    high_twos: Annotated[tuple[str, ...], BeforeValidator(_twos)] = ()
    bidding: Annotated[str, choice(*CHOICES["bidding"])] = "free"
    minimum_contract: _Amount = 0
    zero_bid: bool = False
    nil_pass: _Cards = 0
    blind_nil_pass: _Cards = 0
    set_points: Annotated[int, Field(ge=-MAX_TRICK_POINTS, le=0)] = -10
    overtrick_points: _TrickPoints = 1
    nil_trick_points: _TrickPoints = 0
    ten_for_200: bool = False
    boston_bonus: _Amount = 0
    hand_limit: _Amount = 0

    def __post_init__(self) -> None:
        vars(self).update(_Options(**vars(self)))
        if self.players % self.teams:
            raise SpadesError(f"teams = {self.teams} does not divide players = {self.players}")
        if self.floor >= self.target:
            raise SpadesError(f"floor = {self.floor} must be below target = {self.target}")
        self._check_deck()
        self._check_bidding()

    def _shown(self, name: str) -> str:
        return f"{name} = {json.dumps(getattr(self, name))}"

    def _check_deck(self) -> None:
        for card in self.removed:
            if card in self.high_twos:
                raise SpadesError(f"{card} is in both removed and high_twos")
            if card in JOKERS and not self.jokers:
                raise SpadesError(f"removed names {card}, and jokers = false")
        cards = self.decks * len(self.deck)
        if cards == 0 or cards % self.players:
            jokers = ", jokers included," if self.jokers else ""
            raise SpadesError(f"{cards} cards{jokers} do not deal evenly to {self.players} players: change removed")

    def _check_bidding(self) -> None:
        members = self.players // self.teams
        for name, needed in _FIXED_BIDDING_NEEDS.items():
            if self.bidding != "free" and getattr(self, name) != needed:
                clash = f"{self._shown('bidding')} clashes with {self._shown(name)}"
                raise SpadesError(f"{clash}: it needs {name} = {json.dumps(needed)}")
        # For each option in use: the tricks that it needs, and whether it suits a team of this size.
        needs = {
            "bidding": (SUICIDE_BID * (self.bidding == "suicide"), members == 2),
            "nil_pass": (self.nil_pass, members == 2),
            "blind_nil_pass": (self.blind_nil_pass, members == 2),
            "minimum_contract": (self.minimum_contract, members >= 2),
        }
        for name, (tricks, suits_team) in needs.items():
            if tricks and not suits_team:
                size = "two or more" if name == "minimum_contract" else "two"
                table = f"{self._shown('teams')} with {self._shown('players')}"
                raise SpadesError(f"{self._shown(name)} needs teams of {size}, not {table}")
            if tricks > self.tricks:
                raise SpadesError(
                    f"{self._shown(name)} needs {tricks} tricks, and players and removed give {self.tricks}"
                )
        if self.cap_contract and not (self.nil or self.zero_bid) and members > self.tricks:
            raise SpadesError("cap_contract leaves no legal bid: a team has more members than there are tricks")

    @classmethod
    def preset(cls, name: str = "standard", /, **options: Any) -> "Rules":
        """The named preset, with any options changed."""
        for key in options:
            if key not in OPTIONS:
                raise SpadesError(f"unknown option {brief(key)}: {suggest(key, (*OPTIONS, 'preset'))}")
        return cls(**PRESETS[one_of("preset", name, PRESETS)] | options)

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> "Rules":
        """Rules from what a rules file holds: options, over an optional `preset`."""
        if not isinstance(table, Mapping):
            raise SpadesError(f"rules must be a table of options, not {brief(table)}")
        options = dict(table)
        check_version("the rules", options.pop("version", FORMAT_VERSION), FORMAT_VERSION)
        return cls.preset(options.pop("preset", "standard"), **{str(key): value for key, value in options.items()})

    @classmethod
    def written(cls, rules: str | Mapping[str, Any]) -> "Rules":
        """As a request or a record has them: a preset's name or the changed options, and never a file."""
        return cls.preset(rules) if isinstance(rules, str) else cls.from_dict(rules)

    @classmethod
    def load(cls, rules: "RulesLike") -> "Rules":
        """Rules from a preset's name, the path of a TOML file, or Rules."""
        if isinstance(rules, Rules):
            return rules
        if not isinstance(rules, str | os.PathLike):
            raise SpadesError(f"rules must be a preset, a TOML file or a Rules, not {brief(rules)}")
        if isinstance(rules, str):
            looks_like_file = os.path.isfile(rules) or "." in rules or os.sep in rules
            if rules.strip().lower() in PRESETS or not looks_like_file:
                return cls.preset(rules)
        table = read_table(rules)
        try:
            return cls.from_dict(table)
        except SpadesError as error:
            raise SpadesError(f"{rules}: {error}") from None

    def to_dict(self) -> dict[str, Any]:
        """Every option, ready for JSON."""
        return {name: getattr(self, name) for name in OPTIONS} | {name: list(getattr(self, name)) for name in _LISTS}

    def differences(self, other: "Rules") -> list[str]:
        """The options in which `other` differs."""
        other = Rules.load(other)
        return [name for name in OPTIONS if getattr(self, name) != getattr(other, name)]

    @cached_property
    def name(self) -> str:
        """The preset that these rules equal, or `house`."""
        return next((name for name in PRESETS if Rules.preset(name) == self), "house")

    @cached_property
    def promoted(self) -> tuple[str, ...]:
        """The cards that rank above the ace of spades, weakest first."""
        return tuple(card for card in (*JOKERS * self.jokers, *self.high_twos)[::-1] if card not in self.removed)

    @cached_property
    def deck(self) -> tuple[str, ...]:
        """One deck's cards, suit by suit and weakest first. The spades end with those that are promoted."""
        return (*(card for card in CARD_NAMES if card not in self.removed + self.high_twos), *self.promoted)

    @property
    def tricks(self) -> int:
        """Tricks in a hand."""
        return self.decks * len(self.deck) // self.players

    def bidders(self, dealer: int) -> list[int]:
        """The seats from the opener round."""
        first = whole_number("dealer", dealer, 0, self.players - 1) + (1 if self.opener == "left" else -1)
        return [(first + step) % self.players for step in range(self.players)]

    @cached_property
    def action_names(self) -> tuple[str, ...]:
        numbers = range(1, self.tricks + 1)
        blind = [f"blind-{n}" for n in numbers] if self.blind_numbers else []
        added = JOKERS * self.jokers + ("bid-0",) * self.zero_bid
        return (*CARD_NAMES, "nil", *(f"bid-{n}" for n in numbers), "look", "blind-nil", *blind, *added)

    def find_action(self, action: object) -> int | None:
        """The number of an action that is given by name or as an integer, or None."""
        if not isinstance(action, str):
            return as_integer(action)
        name = action.strip().lower() if (face := find_card(action)) is None else FACE_NAMES[face]
        return self.action_names.index(name) if name in self.action_names else None

    def parse_move(self, move: object) -> int:
        """As `parse_action`, and a bid may be its bare number. 0 is nil, unless there is a zero bid."""
        word = str(move) if as_integer(move) in range(100) else move
        if isinstance(word, str) and (word.isdecimal() or word.lower() == "n"):
            word = "nil" if word.lower() == "n" or (word == "0" and not self.zero_bid) else f"bid-{word}"
        return self.parse_action(word)

    def parse_action(self, text: object) -> int:
        """The action with this name. A card may be in any spelling."""
        if not isinstance(text, str) or (action := self.find_action(text)) is None:
            raise SpadesError(f"{brief(text)} is not a card or a bid under these rules")
        return action


OPTIONS = tuple(field.name for field in fields(Rules))
_ANNOTATED: dict[str, Any] = {one.name: (one.type, ...) for one in fields(Rules)}
_Options = create_model("Options", __base__=Checked, **_ANNOTATED)
_LISTS = ("removed", "high_twos")
RulesLike = Rules | FilePath
