"""The errors that bad input raises, and the checks that every module words alike."""

import difflib
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np


class SpadesError(ValueError):
    """A mistake in what was asked for. The message is one line that names the cause."""


class IllegalActionError(SpadesError):
    """An action that the rules do not allow now. The game is unchanged."""


def brief(value: object) -> str:
    """A value's repr, cut to fit in a one-line message."""
    text = " ".join(repr(value).split())
    return text if len(text) <= 60 else text[:57] + "..."


def suggest(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or all of them."""
    names = list(known)
    near = difflib.get_close_matches(str(word)[:100].lower(), names, n=1)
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
