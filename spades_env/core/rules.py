"""The options of the game, their presets and their limits."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from spades_env.core.cards import CARD_NAMES, CARDS, find_card, parse_cards
from spades_env.errors import SpadesError, brief, one_of, suggest, whole_number
from spades_env.files import FilePath, read_toml

MAX_PLAYERS = 6
MAX_POINTS = 100_000
FORMAT_VERSION = 1

CHOICES = {
    "opener": ("left", "right"),
    "blind": ("never", "always", "behind"),
    "blind_timing": ("turn", "first"),
    "double_nil": ("separate", "doubled", "wins"),
    "twin_winner": ("first", "last"),
}
_LIMITS = {
    "players": (3, MAX_PLAYERS),
    "teams": (2, MAX_PLAYERS),
    "decks": (1, 2),
    "blind_deficit": (0, MAX_POINTS),
    "nil_bonus": (0, MAX_POINTS),
    "blind_nil_bonus": (0, MAX_POINTS),
    "blind_bonus": (0, MAX_POINTS),
    "bag_limit": (1, MAX_POINTS),
    "bag_penalty": (0, MAX_POINTS),
    "target": (-MAX_POINTS, MAX_POINTS),
    "floor": (-MAX_POINTS, MAX_POINTS),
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
PRESETS: dict[str, dict[str, Any]] = {
    "standard": {},
    "classic": _CLASSIC | {"blind_numbers": True},
    "solo": _CLASSIC | {"teams": 4},
    "three": _CLASSIC | {"players": 3, "teams": 3, "removed": ("3D",), "nil": False},
    "five": _CLASSIC | {"players": 5, "teams": 5, "removed": ("3D", "3H"), "nil": False},
    "six": _SIX | {"teams": 6},
    "six-pairs": _SIX | {"teams": 3},
    "six-trios": _SIX | {"teams": 2},
}


@dataclass(frozen=True, kw_only=True)
class Rules:
    """One way to play Spades. The defaults are the `standard` preset; docs/rules.md explains each option."""

    players: int = 4
    teams: int = 2
    decks: int = 1
    removed: tuple[str, ...] = ()
    opener: str = "left"
    break_spades: bool = True
    nil: bool = True
    nil_tricks_count: bool = True
    blind: str = "behind"
    blind_deficit: int = 100
    blind_timing: str = "turn"
    blind_numbers: bool = False
    double_nil: str = "separate"
    cap_contract: bool = False
    twin_winner: str = "last"
    nil_bonus: int = 100
    blind_nil_bonus: int = 200
    blind_bonus: int = 100
    bag_limit: int = 10
    bag_penalty: int = 100
    target: int = 500
    floor: int = -201

    def __post_init__(self) -> None:
        for name in OPTIONS:
            object.__setattr__(self, name, _clean_option(name, getattr(self, name)))
        if self.players % self.teams:
            raise SpadesError(f"teams = {self.teams} does not divide players = {self.players}")
        cards = self.decks * (CARDS - len(self.removed))
        if cards == 0 or cards % self.players:
            raise SpadesError(f"{cards} cards do not deal evenly to {self.players} players: change removed")
        if self.floor >= self.target:
            raise SpadesError(f"floor = {self.floor} must be below target = {self.target}")
        if self.cap_contract and not self.nil and self.players // self.teams > self.tricks:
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
        if (version := options.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise SpadesError(f"version must be {FORMAT_VERSION}, not {brief(version)}: is a newer spades-env needed?")
        return cls.preset(options.pop("preset", "standard"), **options)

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
        table = read_toml(rules)
        try:
            return cls.from_dict(table)
        except SpadesError as error:
            raise SpadesError(f"{rules}: {error}") from None

    def to_dict(self) -> dict[str, Any]:
        """Every option, ready for JSON."""
        return {name: getattr(self, name) for name in OPTIONS} | {"removed": list(self.removed)}

    def differences(self, other: "Rules") -> list[str]:
        """The options in which `other` differs."""
        return [name for name in OPTIONS if getattr(self, name) != getattr(other, name)]

    @property
    def name(self) -> str:
        """The preset that these rules equal, or `house`."""
        return next((name for name in PRESETS if Rules.preset(name) == self), "house")

    @property
    def tricks(self) -> int:
        """Tricks in a hand."""
        return self.decks * (CARDS - len(self.removed)) // self.players

    @cached_property
    def action_names(self) -> tuple[str, ...]:
        numbers = range(1, self.tricks + 1)
        blind = [f"blind-{n}" for n in numbers] if self.blind_numbers else []
        return (*CARD_NAMES, "nil", *(f"bid-{n}" for n in numbers), "look", "blind-nil", *blind)

    def parse_action(self, text: object) -> int:
        """The action with this name. A card may be in any spelling."""
        if isinstance(text, str):
            if (card := find_card(text)) is not None:
                return card
            if (name := text.strip().lower()) in self.action_names:
                return self.action_names.index(name)
        raise SpadesError(f"{brief(text)} is not a card or a bid under these rules")


OPTIONS = tuple(field.name for field in fields(Rules))
RulesLike = Rules | FilePath


def _clean_option(name: str, value: Any) -> Any:
    if name in CHOICES:
        return one_of(name, value, CHOICES[name])
    if name in _LIMITS:
        return whole_number(name, value, *_LIMITS[name])
    if name == "removed":
        try:
            cards = parse_cards(value)
        except SpadesError as error:
            raise SpadesError(f"removed: {error}") from None
        return tuple(CARD_NAMES[card] for card in sorted(set(cards)))
    if not isinstance(value, bool):
        raise SpadesError(f"{name} must be true or false, not {brief(value)}")
    return value
