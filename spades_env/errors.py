"""The errors that bad input raises, and the checks that every module words alike."""

import difflib
import importlib
import inspect
import logging
import operator
from collections.abc import Iterable
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

Kind = TypeVar("Kind")
log = logging.getLogger("spades")


class SpadesError(ValueError):
    """A mistake in what was asked for. The message is one line that names the cause."""


class IllegalActionError(SpadesError):
    """An action that the rules do not allow now. The game is unchanged."""


def brief(value: object) -> str:
    """A value's repr, cut to fit in a one-line message."""
    try:
        text = " ".join(repr(value).split())
    except (ValueError, RecursionError):  # Python refuses to print thousands of digits.
        return "a value too large to show"
    return text if len(text) <= 60 else text[:57] + "..."


def fault(error: BaseException) -> str:
    """Another's exception, as part of a one-line message."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def suggest(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or all of them."""
    names = list(known)
    near = difflib.get_close_matches(word[:100].lower(), names, n=1) if isinstance(word, str) else []
    return f"did you mean {near[0]!r}?" if near else "choose from " + ", ".join(names)


def one_of(name: str, value: object, known: Iterable[str]) -> str:
    """`value` as one of the `known` words, in any letter case."""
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
    """`value` as an int from `low` to `high`."""
    number = as_integer(value)
    if number is None or not low <= number <= high:
        raise SpadesError(f"{name} must be a whole number from {low:,} to {high:,}, not {brief(value)}")
    return number


def real_number(name: str, value: Any, low: float, high: float, above: bool = False) -> float:
    """`value` as a float from `low`, or from just `above` it, to `high`."""
    value = value.item() if isinstance(value, np.generic) else value
    if not (isinstance(value, int | float) and low <= value <= high) or (above and value == low):
        bounds = f"above {low:g} and at most" if above else f"from {low:g} to"
        raise SpadesError(f"{name} must be a number {bounds} {high:g}, not {brief(value)}")
    return float(min(value, 1e300))


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise SpadesError(f"{name} must be true or false, not {brief(value)}")
    return bool(value)


def instance(name: str, value: object, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise SpadesError(f"{name} must be a {kind.__name__}, not {brief(value)}")
    return value


def listed(name: str, value: Any) -> list[Any]:
    """The items of anything that can be looped over, but not of text."""
    if isinstance(value, str | bytes) or not np.iterable(value):
        raise SpadesError(f"{name} must be a list, not {brief(value)}")
    return list(value)


def function(name: str, value: Any) -> Any:
    if not callable(value):
        raise SpadesError(f"{name} must be a function, not {brief(value)}")
    return value


def check_options(options: Iterable[str], receiver: Any, but: Iterable[str] = ()) -> None:
    """Refuses a keyword that could not be passed on to the function or class."""
    known = [name for name in inspect.signature(receiver).parameters if name not in but]
    for name in options:
        if name not in known:
            raise SpadesError(f"unknown option {brief(name)}: {suggest(name, known)}")


def check_version(what: str, found: object, newest: int) -> int:
    """The format version of a stored thing. Every one up to `newest` is read."""
    number = int(found) if isinstance(found, float) and found.is_integer() else as_integer(found)
    if number is None or number < 1:
        hint = ", with no quotes" if isinstance(found, str) else ""
        raise SpadesError(f"the version of {what} must be a number such as {newest}{hint}, not {brief(found)}")
    if number > newest:
        raise LaterVersionError(f"{what} has format version {brief(number)}, and this release reads up to {newest}")
    return number


class LaterVersionError(SpadesError):
    """A stored thing that a later release wrote. It is not damaged."""

    def __str__(self) -> str:
        return f"{self.args[0]}: it needs a newer spades-env"


def import_extra(module: str, extra: str) -> ModuleType:
    """Imports a module that needs one of the package's extras."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise SpadesError(f"{error.name} is missing: install spades-env with its [{extra}] extra") from None
