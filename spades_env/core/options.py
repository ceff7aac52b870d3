"""`option`, and the classes with which an option of the rules is declared. The declarations are the fields of `Rules`.

A declaration gives the option's valid values, its help, the values that training draws, and its features in the
canonical view, which is the observation that the trainer learns on. It also gives the option's type in the *packed
record*: the NumPy record of the rules that compiled code reads (`RULES` in `state.py`).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar, cast

import numpy as np
from pydantic import BeforeValidator, Field

from spades_env.checked import choice

if TYPE_CHECKING:
    from spades_env.core.rules import Rules

Default = TypeVar("Default")


@dataclass(frozen=True)
class Number:
    """The values of an option that is a whole number from `low` to `high`."""

    low: int
    high: int
    no_limit: int | None = None
    """For an option that is a limit: the number that is stored when a user writes None, meaning no limit."""
    follows: str | None = None
    """The option whose value this one takes for as long as it is None."""
    packed_as: str | None = None
    """A type for the packed record, where the checks of `Rules` keep the number well inside its range."""

    def annotation(self) -> Any:
        """The type that pydantic checks a value against."""
        in_range = Annotated[int, Field(ge=self.low, le=self.high)]
        if self.follows is not None:
            return Annotated[in_range | None, BeforeValidator(self._read_none)]
        if self.no_limit is not None:
            return Annotated[in_range, BeforeValidator(self._read_none)]
        return in_range

    def _read_none(self, value: Any) -> Any:
        """TOML has no null, so None may be written as a word."""
        is_word = isinstance(value, str) and value.strip().lower() in ("none", "null")
        return self.no_limit if value is None or is_word else value

    def packed_type(self) -> str:
        """The narrowest of NumPy's signed types that holds the range."""
        largest = max(-self.low, self.high)
        return self.packed_as or next(kind for kind in ("i1", "i2", "i4") if largest <= np.iinfo(kind).max)


@dataclass(frozen=True)
class Flag:
    """The values of an option that is true or false."""

    def annotation(self) -> Any:
        """The type that pydantic checks a value against."""
        return bool

    def packed_type(self) -> str:
        """The option's NumPy type in the packed record."""
        return "?"


class Choice:
    """The values of an option that is one of some words. The packed record holds the word's index."""

    def __init__(self, *words: str) -> None:
        self.words = words

    def annotation(self) -> Any:
        """The type that pydantic checks a value against."""
        return Annotated[str, choice(*self.words)]

    def packed_type(self) -> str:
        """The option's NumPy type in the packed record."""
        return "i1"


@dataclass(frozen=True)
class Cards:
    """The values of an option that lists cards."""

    read: Callable[[Any], tuple[str, ...]]
    """Checks the cards as a user wrote them, and returns their names."""
    ordered: bool
    """Whether their order matters."""

    def annotation(self) -> Any:
        """The type that pydantic checks a value against."""
        return Annotated[tuple[str, ...], BeforeValidator(self.read)]

    def packed_type(self) -> None:
        """None: the packed record holds the deck that results, and not the list."""


class Sentence(NamedTuple):
    """A sentence of the browser table's help."""

    topic: str
    """One of the headings in `spades_env.help.OUTLINE`."""
    text: str
    """A format string over the options and properties of the rules. `{name:scores}` gives "scores 2" or "costs 1"."""
    when: "Callable[[Rules], object] | None" = None
    """Whether it applies. By default it does unless the option is false, 0 or empty."""


class Reading:
    """One number that the canonical view shows a network about an option.

    The number is the option's value, a choice's index, or how far the option is above the one that it follows.

    Args:
        ramps: Lists of values. Each pair of neighbours gives a feature that rises from 0 at the first to 1 at the
            second. Every list starts at the number's value under the standard rules, where each feature is then 0.
            So `Reading((100, 0), (100, 200))` gives two features: how far the number is below 100, and how far above.
        word: For a choice. The number is then 1 if the option is this word, and otherwise 0.
        name: The features are named `rule_NAME`. By default this is the option's name.
    """

    def __init__(self, *ramps: Sequence[int], word: str | None = None, name: str | None = None) -> None:
        self.ramps = ramps
        self.word = word
        self.name = name


class FormField(NamedTuple):
    """How the browser table's form lets a player change a number."""

    label: str
    phrase: str
    """What a refusal calls it, in the middle of a sentence."""
    low: int | None = None
    high: int | None = None
    """The form's limits, where they are narrower than the option's."""


@dataclass(frozen=True)
class Option:
    """All that is declared about one option. `option` explains the fields."""

    default: Any
    values: Number | Flag | Choice | Cards
    help: Sequence[Sentence]
    draws: Sequence[Any]
    reads: Sequence[Reading]
    is_points: bool
    also_packs: Sequence[str]
    form: FormField | None

    @property
    def follows(self) -> str | None:
        """The option whose value this one takes for as long as it is None, if there is one."""
        return self.values.follows if isinstance(self.values, Number) else None


def option(
    default: Default,
    values: Number | Flag | Choice | Cards,
    *,
    help: Sequence[Sentence] = (),
    draws: Sequence[int] = (),
    reads: Sequence[Reading] = (),
    is_points: bool = False,
    also_packs: Sequence[str] = (),
    form: FormField | None = None,
) -> Default:
    """Declares a field of `Rules`.

    Args:
        default: Its value under the standard rules.
        values: Its type and range.
        help: What the browser table tells a player about it.
        draws: The numbers that `variety.house_rules` picks from. A repeat is picked more often. A flag or a choice
            needs none, as all of its values are drawn.
        reads: How a network reads it in the canonical view.
        is_points: Whether it is an amount that is won or lost, and is a multiple of ten in most games. Hints read
            the bags from a score's last digit only if all such amounts are multiples of ten. OpenSpiel's bound on
            rewards also allows for these amounts.
        also_packs: Properties of `Rules` that are worked out from it. They join it in the packed record, with its type.
        form: Its field in the browser table's form, if it has one.
    """
    drawn: Sequence[Any] = draws
    if isinstance(values, Choice):
        drawn = values.words
    elif isinstance(values, Flag):
        drawn = (False, True)
    declared = Option(default, values, help, drawn, reads, is_points, also_packs, form)
    return cast(Default, field(default=default, metadata={"option": declared}))
