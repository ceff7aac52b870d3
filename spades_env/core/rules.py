"""The rules: every option, the presets, and the mixes of options that cannot be played.

Each option is declared once, as a field of `Rules`. Its checks, its place in the packed record, its features, the
values that training draws, a policy's coverage, the table's help and form, and the web package follow from that.
"""

import contextlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from pydantic import create_model

from spades_env.checked import Checked
from spades_env.core.cards import CARD_NAMES, FACE_NAMES, JOKERS, find_card, parse_cards
from spades_env.core.options import Cards, Choice, Flag, FormField, Number, Option, Reading, Sentence, option
from spades_env.core.points import BIG_CONTRACT, BIG_CONTRACT_BONUS
from spades_env.errors import OptionError, SpadesError, as_integer, brief, check_version, one_of, suggest, whole_number
from spades_env.files import FilePath, read_settings

MAX_PLAYERS = 6
MAX_POINTS = 100_000
MAX_TRICK_POINTS = 1000
MAX_PASS = 4
SUICIDE_BID = 4
FORMAT_VERSION = 1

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
FULL_SIZE_PRESETS: dict[str, dict[str, Any]] = {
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
    "whiz": {"bidding": "whiz", "blind": "never"},
    "mirror": {"bidding": "mirror", "blind": "never"},
    "suicide": {"bidding": "suicide", "blind": "never"},
}
"""The games that people play. A policy ships for each, the browser table offers them, and training draws from them."""
_TINY_DECK = ("9H", "TH", "JH", "QH", "KH", "AH", "KS", "AS")
_TINY: dict[str, Any] = {
    "removed": tuple(card for card in CARD_NAMES if card not in _TINY_DECK),
    "break_spades": False,
    "blind": "never",
    "nil_bonus": 10,
    "bag_penalty": 0,
    "target": 200,
    "floor": -200,
}
"""A game of two tricks, which is small enough to solve exactly."""
PRESETS = FULL_SIZE_PRESETS | {"tiny": _TINY}
_FIXED_BIDDING_NEEDS = {"nil": True, "blind": "never", "minimum_contract": 0, "zero_bid": False, "cap_contract": False}
"""The values that other options must have under Whiz, Mirror and Suicide."""


def _card_set(cards: Any) -> tuple[str, ...]:
    return tuple(FACE_NAMES[face] for face in sorted(set(parse_cards(cards))))


def _twos(cards: Any) -> tuple[str, ...]:
    names = tuple(FACE_NAMES[face] for face in parse_cards(cards))
    if len(set(names)) < len(names) or any(name[0] != "2" for name in names):
        raise SpadesError(f"it must list twos, each once, not {' '.join(names)[:60]}")
    return names


def _always(_rules: "Rules") -> bool:
    return True


_AMOUNT = Number(0, MAX_POINTS)
_POINTS_A_TRICK = Number(-MAX_TRICK_POINTS, MAX_TRICK_POINTS)
_WHEN_ON = (0, 1)
_WHEN_OFF = (1, 0)
"""The ramps for a `Reading` of a flag that is off under the standard rules, and of one that is on."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Rules:
    """One way to play Spades. Each option is a keyword argument, and the defaults are the `standard` preset.

    Two `Rules` are equal if they describe the same game. A value or a mix that cannot be played raises a `SpadesError`
    whose `option` and `wanted` name the option and the value.
    """

    players: int = option(4, Number(3, MAX_PLAYERS))
    """The number of seats."""

    teams: int = option(2, Number(2, MAX_PLAYERS))
    """The number of teams, which divides `players`. Seat `s` is in team `s % teams`."""

    decks: int = option(
        1,
        Number(1, 2),
        help=[
            Sentence(
                "The deal",
                "There are two decks, and of two equal cards the {twin_winner} played wins.",
                lambda rules: rules.decks > 1,
            )
        ],
    )
    """The number of decks that are shuffled together."""

    removed: tuple[str, ...] = option(
        (), Cards(_card_set, ordered=False), help=[Sentence("The deal", "Left out: {removed}.")]
    )
    """The cards that are left out of each deck."""

    opener: str = option(
        "left",
        Choice("left", "right"),
        help=[Sentence("The deal", "The player on the dealer's {opener} bids and leads first.")],
        reads=[Reading(_WHEN_ON, word="right", name="opener_right")],
    )
    """The side of the dealer on which the first bidder and leader sits."""

    break_spades: bool = option(
        True,
        Flag(),
        help=[
            Sentence("Play", "You may not lead a spade until one has been played, unless you have nothing else."),
            Sentence("Play", "Spades may be led at any time.", lambda rules: not rules.break_spades),
        ],
        reads=[Reading(_WHEN_OFF)],
    )
    """Whether a spade must have been played before one is led."""

    nil: bool = option(True, Flag(), reads=[Reading(_WHEN_OFF)])
    """Whether nil and blind nil can be bid."""

    nil_tricks_count: bool = option(
        True,
        Flag(),
        help=[
            Sentence(
                "Nil",
                "The tricks of a failed nil count for the contract.",
                lambda rules: rules.nil_tricks_count and rules.team_size > 1,
            )
        ],
        reads=[Reading(_WHEN_OFF)],
    )
    """Whether a nil bidder's tricks count for the contract. If they do not, each is a bag."""

    blind: str = option(
        "behind",
        Choice("never", "always", "behind"),
        help=[
            Sentence("Blind bids", "You may bid before you look.", lambda rules: rules.blind == "always"),
            Sentence(
                "Blind bids",
                "When you are {blind_deficit} or more behind, you may bid before you look.",
                lambda rules: rules.blind == "behind",
            ),
        ],
        reads=[
            Reading(_WHEN_ON, word="never", name="blind_never"),
            Reading(_WHEN_ON, word="always", name="blind_always"),
        ],
    )
    """When a seat may bid before it sees its cards."""

    blind_deficit: int = option(
        100, _AMOUNT, draws=(0, 50, 150, 200, 300, MAX_POINTS), reads=[Reading((100, 0), (100, 200))]
    )
    """How far a team must be behind the best other team, for `blind = "behind"`."""

    blind_timing: str = option(
        "turn", Choice("turn", "first"), reads=[Reading(_WHEN_ON, word="first", name="blind_first")]
    )
    """Whether the blind choice comes at each seat's turn, or before any ordinary bid."""

    blind_numbers: bool = option(False, Flag(), reads=[Reading(_WHEN_ON)])
    """Whether numbers can be bid blind, as well as nil."""

    double_nil: str = option(
        "separate",
        Choice("separate", "doubled", "wins"),
        help=[
            Sentence(
                "Nil",
                "If a whole team makes nil, the bonuses are doubled.",
                lambda rules: rules.double_nil == "doubled" and rules.team_size > 1,
            ),
            Sentence(
                "Nil",
                "A whole team that makes nil wins the game at once.",
                lambda rules: rules.double_nil == "wins" and rules.team_size > 1,
            ),
        ],
        reads=[Reading((0, 1, 2))],
    )
    """What happens when every member of a team makes nil."""

    cap_contract: bool = option(
        False, Flag(), help=[Sentence("Bidding", "A contract cannot be more than {tricks}.")], reads=[Reading(_WHEN_ON)]
    )
    """Whether a contract is limited to the tricks in a hand."""

    twin_winner: str = option(
        "last", Choice("first", "last"), reads=[Reading(_WHEN_OFF, word="last", name="last_twin_wins")]
    )
    """Which of two equal cards wins a trick."""

    nil_bonus: int = option(
        100,
        _AMOUNT,
        help=[
            Sentence(
                "Nil",
                "Nil promises to take no trick, for {nil_bonus} won or lost.",
                lambda rules: not rules.uses("nil_penalty"),
            ),
            Sentence(
                "Nil", "Nil promises to take no trick, and wins {nil_bonus}.", lambda rules: rules.uses("nil_penalty")
            ),
        ],
        draws=(0, 25, 50, 50, 60, 75, 125, 150, 200, 300),
        reads=[Reading((100, 0), (100, 200))],
        is_points=True,
    )
    """What a nil wins if its bidder takes no trick."""

    blind_nil_bonus: int = option(
        200,
        _AMOUNT,
        help=[
            Sentence(
                "Blind bids",
                "Blind nil wins or loses {blind_nil_bonus}.",
                lambda rules: rules.nil and not rules.uses("nil_penalty"),
            ),
            Sentence(
                "Blind bids",
                "Blind nil wins {blind_nil_bonus}, or loses {blind_nil_penalty}.",
                lambda rules: rules.nil and rules.uses("nil_penalty"),
            ),
        ],
        draws=(0, 50, 100, 100, 150, 250, 300, 400, 500),
        reads=[Reading((200, 0), (200, 400))],
        is_points=True,
    )
    """What a blind nil wins."""

    blind_bonus: int = option(
        100,
        _AMOUNT,
        help=[
            Sentence(
                "Blind bids",
                "A blind number wins {blind_bonus} more if the contract is made exactly. "
                "It loses as much if the contract is missed.",
                lambda rules: rules.blind_numbers,
            )
        ],
        draws=(0, 50, 150, 200, 300),
        reads=[Reading((100, 0), (100, 200))],
        is_points=True,
    )
    """What a team with a blind number wins if it makes its contract exactly, and loses if it misses it."""

    bag_limit: int = option(
        10,
        Number(1, MAX_POINTS),
        draws=(1, 3, 4, 5, 5, 6, 7, 8, 12, 15, 20, MAX_POINTS),
        reads=[Reading((10, 0), (10, 20))],
    )
    """The number of bags that brings the penalty."""

    bag_penalty: int = option(
        100,
        _AMOUNT,
        help=[Sentence("Scoring", "Every {bag_limit} bags cost {bag_penalty}.")],
        draws=(0, 0, 25, 50, 50, 75, 150, 200, 300),
        reads=[Reading((100, 0), (100, 200))],
        is_points=True,
    )
    """What a team loses each time that its bags reach `bag_limit`."""

    # A network reads `target`, `floor` and `hand_limit` as its distances from them, which `facts` works out.
    target: int = option(
        500,
        Number(-MAX_POINTS, MAX_POINTS, no_limit=MAX_POINTS),
        help=[Sentence("The end", "The game ends when a score reaches {target}, or falls to {floor}.", _always)],
        draws=(50, 100, 200, 250, 300, 300, 400, 600, 750, 1000, MAX_POINTS),
        form=FormField("Target score", "the target score", low=1),
    )
    """The game ends when a team has this score or more. None is no limit."""

    floor: int = option(
        -201,
        Number(-MAX_POINTS, MAX_POINTS, no_limit=-MAX_POINTS),
        draws=(-50, -100, -150, -200, -250, -300, -500, -MAX_POINTS),
    )
    """The game ends when a team has this score or less. None is no limit."""

    # A network reads `jokers` and `high_twos` as the number of `promoted` cards, and `removed` as that of `tricks`.
    jokers: bool = option(False, Flag())
    """Whether each deck gains two jokers, which are the top trumps."""

    high_twos: tuple[str, ...] = option((), Cards(_twos, ordered=True))
    """The twos that rank as spades above the ace, the highest first."""

    bidding: str = option(
        "free",
        Choice("free", "whiz", "mirror", "suicide"),
        help=[
            Sentence(
                "Bidding",
                "Bid the tricks that you expect to take. "
                "Count aces, guarded kings, long spades and suits you can trump.",
                lambda rules: rules.bidding == "free",
            ),
            Sentence(
                "Bidding", "Bid the number of spades that you hold, or nil.", lambda rules: rules.bidding == "whiz"
            ),
            Sentence(
                "Bidding",
                "Bid the number of spades that you hold, which is nil with none.",
                lambda rules: rules.bidding == "mirror",
            ),
            Sentence(
                "Bidding",
                f"One partner must bid nil, and the other {SUICIDE_BID} or more. The first to bid chooses which.",
                lambda rules: rules.bidding == "suicide",
            ),
        ],
        reads=[Reading(_WHEN_ON, word=style, name=style) for style in ("whiz", "mirror", "suicide")],
    )
    """Whether bids are free, or fixed as in Whiz, Mirror or Suicide."""

    minimum_contract: int = option(
        0,
        Number(0, MAX_POINTS, packed_as="i1"),
        help=[Sentence("Bidding", "A contract must be at least {minimum_contract}.")],
        draws=(0, 2, 3, 4, 4, 5, 6, 7),
        reads=[Reading((0, 4, 7))],
        form=FormField("Least team bid", "the least team bid", high=36),
    )
    """The least that a team's bids may add up to."""

    zero_bid: bool = option(
        False,
        Flag(),
        help=[Sentence("Bidding", "A bid of 0 promises nothing, and risks nothing.")],
        reads=[Reading(_WHEN_ON)],
    )
    """Whether there is a bid of 0 that is not nil."""

    nil_pass: int = option(
        0,
        Number(0, MAX_PASS),
        help=[Sentence("Nil", "After a nil, its bidder and their partner pass {nil_pass} each to one another.")],
        draws=(0, 1, 1, 2, 2, 3, 4),
        reads=[Reading((0, 1, MAX_PASS))],
        form=FormField("Cards passed on nil", "cards passed on nil"),
    )
    """The number of cards that partners exchange after a nil."""

    blind_nil_pass: int = option(
        0,
        Number(0, MAX_PASS),
        help=[
            Sentence(
                "Blind bids",
                "After it, the partners pass {blind_nil_pass} each.",
                lambda rules: rules.nil and rules.blind_nil_pass,
            )
        ],
        draws=(0, 1, 2, 2, 3, 4),
        reads=[Reading((0, 1, MAX_PASS))],
        form=FormField("On blind nil", "cards passed on blind nil"),
    )
    """The number of cards that partners exchange after a blind nil."""

    set_points: int = option(
        -10,
        Number(-MAX_TRICK_POINTS, 0),
        help=[
            Sentence("Scoring", "One that is missed {set_points:scores} a trick."),
            Sentence("Scoring", "One that is missed scores nothing.", lambda rules: rules.set_points == 0),
        ],
        draws=(0, 0, 0, -5, -20),
        reads=[Reading((-10, -20), (-10, 0))],
        is_points=True,
    )
    """The points for each trick of a contract that is missed."""

    overtrick_points: int = option(
        1,
        _POINTS_A_TRICK,
        help=[Sentence("Scoring", "Each extra trick is a bag, and {overtrick_points:scores}.", _always)],
        draws=(-10, -1, -1, 0, 0, 2, 10),
        reads=[Reading((1, -1, -10), (1, 10))],
    )
    """The points for each trick beyond the contract."""

    nil_trick_points: int = option(
        0,
        _POINTS_A_TRICK,
        help=[
            Sentence(
                "Nil",
                "A failed nil's trick is a bag, and {nil_trick_points:scores}.",
                lambda rules: not rules.nil_tricks_count,
            )
        ],
        draws=(-10, -1, 1, 1, 10),
        reads=[Reading((0, -10), (0, 10))],
    )
    """The points for each trick of a failed nil, where `nil_tricks_count` is false."""

    ten_for_200: bool = option(
        False,
        Flag(),
        help=[Sentence("Scoring", f"A contract of {BIG_CONTRACT} or more plays for a further {BIG_CONTRACT_BONUS}.")],
        reads=[Reading(_WHEN_ON)],
    )
    """Whether a contract of 10 or more plays for a further 100."""

    boston_bonus: int = option(
        0,
        _AMOUNT,
        help=[Sentence("Scoring", "Taking every trick scores a further {boston_bonus}.")],
        draws=(0, 50, 100, 200, 500),
        reads=[Reading((0, 200))],
        is_points=True,
    )
    """What a team wins for taking every trick."""

    hand_limit: int = option(
        0,
        _AMOUNT,
        help=[Sentence("The end", "At the latest, it ends after hand {hand_limit}.")],
        draws=(0, 1, 2, 3, 4, 6, 8, 12, MAX_POINTS),
    )
    """The most hands in a game, before any tie-break. 0 is no limit."""

    nil_penalty: int | None = option(
        None,
        Number(0, MAX_POINTS, follows="nil_bonus"),
        help=[Sentence("Nil", "A nil that fails costs {nil_penalty}.", lambda rules: rules.uses("nil_penalty"))],
        draws=(0, 25, 50, 50, 100, 150, 200),
        reads=[Reading((0, -200), (0, 200))],
        is_points=True,
        also_packs=["blind_nil_penalty"],
    )
    """What a failed nil costs. While it is None, that is `nil_bonus`. A failed blind nil costs `blind_nil_penalty`."""

    # A new option goes here, last, and its default is the game without it. Stored files rely on both.

    def __post_init__(self) -> None:
        vars(self).update(_CheckedOptions(**vars(self)))
        if self.players % self.teams:
            raise self._clash(f"teams = {self.teams} does not divide players = {self.players}", "teams", "players")
        if self.floor >= self.target:
            message = f"floor = {self.floor} must be below target = {self.target}"
            raise self._clash(message, "target", "floor", limit=self.floor)
        if self.blind_nil_penalty > MAX_POINTS:
            cost = f"{self._shown('nil_penalty')} makes a failed blind nil cost {self.blind_nil_penalty:,}"
            raise self._clash(f"{cost}, and the limit is {MAX_POINTS:,}", "nil_penalty", "blind_nil_bonus")
        self._check_deck()
        self._check_bidding()

    def _shown(self, name: str) -> str:
        return f"{name} = {json.dumps(getattr(self, name))}"

    def _clash(self, message: str, name: str, other: str, limit: int | None = None) -> OptionError:
        """The error for an option whose value the `other` option rules out."""
        return OptionError(message, option=name, wanted=getattr(self, name), clashes_with=other, limit=limit)

    def _check_deck(self) -> None:
        for card in self.removed:
            if card in self.high_twos:
                raise self._clash(f"{card} is in both removed and high_twos", "removed", "high_twos")
            if card in JOKERS and not self.jokers:
                raise self._clash(f"removed names {card}, and jokers = false", "removed", "jokers")
        cards = self.decks * len(self.deck)
        if cards == 0 or cards % self.players:
            jokers = ", jokers included," if self.jokers else ""
            message = f"{cards} cards{jokers} do not deal evenly to {self.players} players: change removed"
            raise self._clash(message, "removed", "players")

    def _check_bidding(self) -> None:
        if self.bidding != "free":
            for name, needed in _FIXED_BIDDING_NEEDS.items():
                if getattr(self, name) != needed:
                    clash = f"{self._shown('bidding')} clashes with {self._shown(name)}"
                    raise self._clash(f"{clash}: it needs {name} = {json.dumps(needed)}", name, "bidding")
        in_pairs = self.team_size == 2
        if self.bidding == "suicide":
            self._check_needs("bidding", SUICIDE_BID, "two", in_pairs)
        if self.nil_pass:
            self._check_needs("nil_pass", self.nil_pass, "two", in_pairs)
        if self.blind_nil_pass:
            self._check_needs("blind_nil_pass", self.blind_nil_pass, "two", in_pairs)
        if self.minimum_contract:
            self._check_needs("minimum_contract", self.minimum_contract, "two or more", self.team_size >= 2)
        can_bid_nothing = self.nil or self.zero_bid
        if self.cap_contract and not can_bid_nothing and self.team_size > self.tricks:
            message = "cap_contract leaves no legal bid: a team has more members than there are tricks"
            raise self._clash(message, "cap_contract", "tricks")

    def _check_needs(self, name: str, tricks: int, team_size: str, teams_fit: bool) -> None:
        """Refuses an option that needs more `tricks` than a hand has, or teams of another size."""
        if not teams_fit:
            table = f"{self._shown('teams')} with {self._shown('players')}"
            raise self._clash(f"{self._shown(name)} needs teams of {team_size}, not {table}", name, "teams")
        if tricks > self.tricks:
            message = f"{self._shown(name)} needs {tricks} tricks, and players and removed give {self.tricks}"
            raise self._clash(message, name, "tricks", limit=self.tricks)

    @cached_property
    def _meaning(self) -> tuple[Any, ...]:
        """Each option's value. One that only restates the option that it follows counts as not given."""
        return tuple(getattr(self, name) if self.uses(name) else OPTIONS[name].default for name in OPTIONS)

    def __eq__(self, other: object) -> bool:
        return self._meaning == other._meaning if isinstance(other, Rules) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._meaning)

    @classmethod
    def preset(cls, name: str = "standard", /, **options: Any) -> "Rules":
        """The named preset, with any options changed.

        Args:
            name: A preset, such as `classic` or `whiz`, in any letter case.
            **options: The options that differ from it.
        """
        for key, value in options.items():
            if key not in OPTIONS:
                message = f"unknown option {brief(key)}: {suggest(key, (*OPTIONS, 'preset'))}"
                raise OptionError(message, option=key, wanted=value)
        return cls(**PRESETS[one_of("preset", name, PRESETS)] | options)

    @classmethod
    def from_dict(cls, table: Mapping[str, Any]) -> "Rules":
        """Rules from what a rules file holds.

        Args:
            table: Options by name. It may also have a `preset` that they change, and a format `version`.
        """
        if not isinstance(table, Mapping):
            raise SpadesError(f"rules must be a table of options, not {brief(table)}")
        options = {str(key): value for key, value in table.items()}
        check_version("the rules", options.pop("version", FORMAT_VERSION), FORMAT_VERSION)
        preset = options.pop("preset", "standard")
        return cls.preset(preset, **options)

    @classmethod
    def written(cls, rules: str | Mapping[str, Any]) -> "Rules":
        """Rules as a request or a record has them. This never opens a file.

        Args:
            rules: A preset's name, or what `from_dict` takes.
        """
        return cls.preset(rules) if isinstance(rules, str) else cls.from_dict(rules)

    @classmethod
    def load(cls, rules: "RulesLike") -> "Rules":
        """Rules from anything that names them.

        Args:
            rules: A preset's name, the path of a TOML file, or a `Rules`, which is returned as it is.
        """
        if isinstance(rules, Rules):
            return rules
        if not isinstance(rules, str | os.PathLike):
            raise SpadesError(f"rules must be a preset, a TOML file or a Rules, not {brief(rules)}")
        if isinstance(rules, str):
            looks_like_file = os.path.isfile(rules) or "." in rules or os.sep in rules
            if rules.strip().lower() in PRESETS or not looks_like_file:
                return cls.preset(rules)
        options = read_settings(rules)
        try:
            return cls.from_dict(options)
        except SpadesError as error:
            raise error.at(rules) from None

    def to_dict(self) -> dict[str, Any]:
        """The options by name, ready for JSON.

        One of the ADDED_OPTIONS is listed only if it is set, so programs that do not know it can read other rules.
        """
        options = {}
        for name, declared in OPTIONS.items():
            value = getattr(self, name)
            if name in BASE_OPTIONS or value != declared.default:
                options[name] = list(value) if isinstance(value, tuple) else value
        return options

    def to_written(self) -> str | dict[str, Any]:
        """The shortest form that `written` reads: a preset's name, or the options that are not standard."""
        if self.name != "house":
            return self.name
        return {name: value for name, value in self.to_dict().items() if self.uses(name)}

    def differences(self, other: "Rules") -> list[str]:
        """The names of the options in which two sets of rules differ.

        Args:
            other: The rules to compare these with.
        """
        values = zip(OPTIONS, self._meaning, Rules.load(other)._meaning, strict=True)
        return [name for name, ours, theirs in values if ours != theirs]

    def value_of(self, name: str) -> Any:
        """The value that an option has in play. One that follows another has that one's, until it is set.

        Args:
            name: An option, or a property such as `tricks`.
        """
        if not isinstance(name, str) or not hasattr(self, name):
            raise SpadesError(f"unknown option {brief(name)}: {suggest(name, OPTIONS)}")
        value = getattr(self, name)
        return getattr(self, str(OPTIONS[name].follows)) if value is None else value

    def uses(self, name: str) -> bool:
        """Whether an option makes the game differ from what it would be with that option left out.

        Args:
            name: The option.
        """
        name = one_of("option", name, OPTIONS)
        declared = OPTIONS[name]
        if declared.follows is not None:
            return bool(self.value_of(name) != self.value_of(declared.follows))
        return bool(getattr(self, name) != declared.default)

    @cached_property
    def name(self) -> str:
        """The preset that these rules equal, or `house`."""
        return next((name for name in PRESETS if Rules.preset(name) == self), "house")

    @cached_property
    def promoted(self) -> tuple[str, ...]:
        """The cards that rank above the ace of spades, weakest first."""
        strongest_first = (*self._jokers, *self.high_twos)
        return tuple(card for card in reversed(strongest_first) if card not in self.removed)

    @property
    def _jokers(self) -> tuple[str, ...]:
        return JOKERS if self.jokers else ()

    @cached_property
    def deck(self) -> tuple[str, ...]:
        """One deck's cards, suit by suit and weakest first. The spades end with those that are promoted."""
        ordinary = [card for card in CARD_NAMES if card not in self.removed + self.high_twos]
        return (*ordinary, *self.promoted)

    @property
    def tricks(self) -> int:
        """The number of tricks in a hand."""
        return self.decks * len(self.deck) // self.players

    @property
    def team_size(self) -> int:
        """The number of seats in a team."""
        return self.players // self.teams

    @property
    def blind_nil_penalty(self) -> int:
        """What a failed blind nil costs: a nil's penalty, scaled as its bonus is and rounded down.

        A `nil_bonus` of 0 gives no scale. The cost is then the larger of `blind_nil_bonus` and a nil's penalty.
        """
        penalty: int = self.value_of("nil_penalty")
        if self.nil_bonus == 0:
            return max(self.blind_nil_bonus, penalty)
        return penalty * self.blind_nil_bonus // self.nil_bonus

    def bidders(self, dealer: int) -> list[int]:
        """The seats in the order in which they bid, from the opener.

        Args:
            dealer: The dealer's seat.
        """
        dealer = whole_number("dealer", dealer, 0, self.players - 1)
        opener = dealer + 1 if self.opener == "left" else dealer - 1
        return [(opener + step) % self.players for step in range(self.players)]

    @cached_property
    def action_names(self) -> tuple[str, ...]:
        """The name of each raw action, in the order of their numbers."""
        numbers = range(1, self.tricks + 1)
        names = [*CARD_NAMES, "nil", *(f"bid-{tricks}" for tricks in numbers), "look", "blind-nil"]
        if self.blind_numbers:
            names += [f"blind-{tricks}" for tricks in numbers]
        names += self._jokers
        if self.zero_bid:
            names.append("bid-0")
        return tuple(names)

    def find_action(self, action: object) -> int | None:
        """The number of an action, or None if it is neither an action's name nor an integer.

        Args:
            action: A name, with a card in any spelling, or an integer, which is returned unchecked.
        """
        if not isinstance(action, str):
            return as_integer(action)
        face = find_card(action)
        name = action.strip().lower() if face is None else FACE_NAMES[face]
        return self.action_names.index(name) if name in self.action_names else None

    def parse_move(self, move: object) -> int:
        """The number of a move as people write it.

        Args:
            move: What `parse_action` takes, `n` for nil, or a bid's bare number. 0 is nil, unless there is a zero bid.
        """
        is_small_number = as_integer(move) in range(100)
        word = str(move) if is_small_number else move
        if isinstance(word, str):
            if word.lower() == "n" or (word == "0" and not self.zero_bid):
                word = "nil"
            elif word.isdecimal():
                word = f"bid-{word}"
        return self.parse_action(word)

    def parse_action(self, text: object) -> int:
        """The number of the action with this name.

        Args:
            text: One of `action_names`. A card may be in any spelling.
        """
        action = self.find_action(text) if isinstance(text, str) else None
        if action is None:
            raise SpadesError(f"{brief(text)} is not a card or a bid under these rules")
        return action


RulesLike = Rules | FilePath

OPTIONS: dict[str, Option] = {field.name: field.metadata["option"] for field in fields(Rules)}
"""Each option's declaration, by name."""
CHOICES = {name: declared.values.words for name, declared in OPTIONS.items() if isinstance(declared.values, Choice)}
TABLE_OPTIONS = ("players", "teams", "decks")
"""The options that fix the shape of every observation, so no policy and no batch spans two values of one."""


def options_up_to(last: str) -> tuple[str, ...]:
    """The names of the options, from the first to this one."""
    names = tuple(OPTIONS)
    return names[: names.index(last) + 1]


BASE_OPTIONS = options_up_to("hand_limit")
"""The options that are in all stored rules, in every canonical view, and in all of training's draws."""
ADDED_OPTIONS = tuple(name for name in OPTIONS if name not in BASE_OPTIONS)
"""Each of these appears in those places only under rules that use it, so other rules stay exactly as they were."""

_CHECKED_FIELDS: dict[str, Any] = {name: (declared.values.annotation(), ...) for name, declared in OPTIONS.items()}
_CheckedOptions = create_model("Options", __base__=Checked, **_CHECKED_FIELDS)


def added_options_in(rules: Rules) -> tuple[str, ...]:
    """Those of the ADDED_OPTIONS that the rules use."""
    return tuple(name for name in ADDED_OPTIONS if rules.uses(name))


def using(rules: Rules, names: Iterable[str]) -> Rules:
    """The rules with each of these options in use, at any value. A view for the result has the options' columns."""
    for name in names:
        for value in OPTIONS[name].draws:
            if not rules.uses(name):
                with contextlib.suppress(OptionError):  # This value clashes with another option.
                    rules = replace(rules, **{name: value})
        if not rules.uses(name):
            raise OptionError(f"{name} cannot be used with the {rules.name} rules", option=name)
    return rules


def point_amounts(rules: Rules, names: Iterable[str] = OPTIONS) -> list[int]:
    """The amounts that are won or lost, by all the options that are declared `is_points`, or by those among `names`."""
    amounts = []
    for name in names:
        if OPTIONS[name].is_points:
            amounts += [rules.value_of(amount) for amount in (name, *OPTIONS[name].also_packs)]
    return amounts
