"""The errors that bad input raises, and the checks that every module words alike."""

import copy
import difflib
import importlib
import inspect
import logging
import operator
from collections.abc import Iterable
from types import ModuleType
from typing import Any, Self, TypeVar, cast

import numpy as np

Kind = TypeVar("Kind")
log = logging.getLogger("spades")

MAX_SHOWN_VALUE = 60
MAX_SHOWN_FAULT = 300
MAX_COMPARED_WORD = 100
"""These three are in characters."""
LARGEST_NUMBER = 1e300
"""What `real_number` makes of anything larger, so that arithmetic on the result stays finite."""


class SpadesError(ValueError):
    """A mistake in what was asked for. The message is one line that names the cause.

    The message is for people. A program should go by the error's class and its fields.

    Attributes:
        line: The number of the line at fault, if the mistake is in a file of records.
    """

    line: int | None = None

    def at(self, place: object, line: int | None = None) -> Self:
        """The same error, with a message that starts by naming where it arose.

        Args:
            place: A file or a setting.
            line: The number of a line in that file.
        """
        located = copy.copy(self)
        if line is not None:
            located.line = line
            place = f"{place}, line {line}"
        located.args = (f"{place}: {self.args[0]}",)
        return located


class IllegalActionError(SpadesError):
    """An action that the rules do not allow now. The game is unchanged."""


class OptionError(SpadesError):
    """An option or a setting cannot have the value that was asked for. A field that is not known is None.

    Attributes:
        option: The option's name.
        wanted: The value that was asked for.
        allowed: The values that it could have had, in words, such as "from 0 to 300".
        clashes_with: The other option, or `tricks`, whose value rules this one out.
        limit: The number that the other option sets as a bound on this one.
    """

    def __init__(
        self,
        message: str,
        *,
        option: str | None = None,
        wanted: Any = None,
        allowed: str | None = None,
        clashes_with: str | None = None,
        limit: int | None = None,
    ) -> None:
        super().__init__(message)
        self.option = option
        self.wanted = wanted
        self.allowed = allowed
        self.clashes_with = clashes_with
        self.limit = limit


class NotARecordError(SpadesError):
    """What was given as a record of games is something else, as opposed to a damaged record."""


class VersionError(SpadesError):
    """A stored thing does not have a format version that this release reads."""


class LaterVersionError(VersionError):
    """A stored thing that a later release wrote. It is not damaged."""

    def __str__(self) -> str:
        return f"{self.args[0]}: it needs a newer spades-env"


def brief(value: object) -> str:
    """A value's repr, cut to fit in a one-line message."""
    try:
        text = " ".join(repr(value).split())
    except (ValueError, RecursionError):  # Python refuses to print thousands of digits.
        return "a value too large to show"
    if len(text) <= MAX_SHOWN_VALUE:
        return text
    return text[: MAX_SHOWN_VALUE - len("...")] + "..."


def fault(error: BaseException) -> str:
    """An exception from code that is not ours, as part of a one-line message."""
    words = f"{type(error).__name__}: {error}".split()
    return " ".join(words)[:MAX_SHOWN_FAULT]


def suggest(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    names = list(known)
    if isinstance(word, str):
        nearest = difflib.get_close_matches(word[:MAX_COMPARED_WORD].lower(), names, n=1)
        if nearest:
            return f"did you mean {nearest[0]!r}?"
    return "choose from " + ", ".join(names)


def one_of(name: str, value: object, known: Iterable[str]) -> str:
    """Returns `value` as one of the `known` words, in any letter case. A refusal calls it `name`, as in each check."""
    word = value.strip().lower() if isinstance(value, str) else None
    if word is None or word not in known:
        raise SpadesError(f"unknown {name} {brief(value)}: {suggest(value, known)}")
    return word


def as_integer(value: Any) -> int | None:
    """`value` as an int if it is of an integer type. Floats and booleans are not."""
    if isinstance(value, bool | np.bool_):
        return None
    try:
        return operator.index(value)
    except TypeError:
        return None


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """Returns `value` as an int from `low` to `high`."""
    number = as_integer(value)
    if number is None or not low <= number <= high:
        raise SpadesError(f"{name} must be a whole number from {low:,} to {high:,}, not {brief(value)}")
    return number


def real_number(name: str, value: Any, low: float, high: float, above: bool = False) -> float:
    """Returns `value` as a float from `low`, or from just `above` it, to `high`."""
    if isinstance(value, np.generic):
        value = value.item()
    in_range = isinstance(value, int | float) and low <= value <= high
    if not in_range or (above and value == low):
        bounds = f"above {low:g} and at most" if above else f"from {low:g} to"
        raise SpadesError(f"{name} must be a number {bounds} {high:g}, not {brief(value)}")
    return float(min(value, LARGEST_NUMBER))


def flag(name: str, value: object) -> bool:
    """Returns `value` as a bool. Numbers and words are refused."""
    if not isinstance(value, bool | np.bool_):
        raise SpadesError(f"{name} must be true or false, not {brief(value)}")
    return bool(value)


def instance(name: str, value: object, kind: type[Kind]) -> Kind:
    """Returns `value` if it is of this `kind`."""
    if not isinstance(value, kind):
        raise SpadesError(f"{name} must be a {kind.__name__}, not {brief(value)}")
    return value


def listed(name: str, value: Any) -> list[Any]:
    """The items of anything that can be looped over, but not of text."""
    if isinstance(value, str | bytes) or not np.iterable(value):
        raise SpadesError(f"{name} must be a list, not {brief(value)}")
    return list(value)


def function(name: str, value: Any) -> Any:
    """Returns `value` if it can be called."""
    if not callable(value):
        raise SpadesError(f"{name} must be a function, not {brief(value)}")
    return value


def check_options(options: Iterable[str], receiver: Any, but: Iterable[str] = ()) -> None:
    """Refuses a keyword that the function or class `receiver` does not take, or that is named in `but`."""
    known = [name for name in inspect.signature(receiver).parameters if name not in but]
    for name in options:
        if name not in known:
            raise SpadesError(f"unknown option {brief(name)}: {suggest(name, known)}")


def check_version(what: str, found: object, newest: int) -> int:
    """Returns the format version that was `found` in a stored thing. Every one up to `newest` is read."""
    is_whole_float = isinstance(found, float) and found.is_integer()
    number = int(cast(float, found)) if is_whole_float else as_integer(found)
    if number is None or number < 1:
        hint = ", with no quotes" if isinstance(found, str) else ""
        raise VersionError(f"the version of {what} must be a number such as {newest}{hint}, not {brief(found)}")
    if number > newest:
        raise LaterVersionError(f"{what} has format version {brief(number)}, and this release reads up to {newest}")
    return number


def import_extra(module: str, extra: str) -> ModuleType:
    """Imports a module that needs one of the package's extras."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise SpadesError(f"{error.name} is missing: install spades-env with its [{extra}] extra") from None
