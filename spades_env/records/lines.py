"""JSON Lines as people save them: one object a line, in any Unicode encoding."""

import io
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from spades_env.errors import NotARecordError, SpadesError, brief

MAX_LINE = 65_536


class UnfinishedLineError(SpadesError):
    """A line starts a JSON object and does not finish it."""


def numbered_lines(file: BinaryIO) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number in the file."""
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    lines = io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)), errors="replace")
    for number, text in enumerate(iter(lambda: lines.readline(MAX_LINE + 1), ""), 1):
        text = text.lstrip("\ufeff")
        if text.strip():
            yield number, text


def _with_lower_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = {}
    for key, value in pairs:
        if key.lower() in table:
            raise SpadesError(f"{brief(key.lower())} is given twice")
        table[key.lower()] = value
    return table


def _number(text: str) -> int | float:
    """JSON has one kind of number, and some programs write 3 as 3.0."""
    number = float(text)
    return int(number) if number.is_integer() else number


def parse_line(text: str) -> dict[str, Any]:
    """The object on a line, with its keys in lower case."""
    if len(text) > MAX_LINE:
        raise NotARecordError(f"longer than the limit of {MAX_LINE:,} characters")
    text = text.rstrip()
    if not text.lstrip().startswith("{"):
        form = "a JSON list" if text.lstrip().startswith("[") else "not a Spades record"
        raise NotARecordError(f"this is {form}, and a record has one JSON object on each line")
    try:
        return dict(json.loads(text, object_pairs_hook=_with_lower_keys, parse_float=_number))
    except json.JSONDecodeError as error:
        has_ended = text.endswith("}") or error.msg == "Extra data"
        if error.pos == len(text) or not has_ended:
            raise UnfinishedLineError("the line is cut short") from None
        raise SpadesError(f"not valid JSON at column {error.colno}: {error.msg}") from None
    except SpadesError:
        raise
    except (ValueError, RecursionError):
        raise SpadesError("the JSON has a number that is too long, or is nested too deeply") from None


def next_object(text: str, later_lines: Iterator[tuple[int, str]]) -> dict[str, Any]:
    """As `parse_line`. If the line is unfinished, the next is read to tell pretty-printed JSON from a cut file."""
    try:
        return parse_line(text)
    except UnfinishedLineError:
        _, following = next(later_lines, (0, ""))
        if following and not following.lstrip().startswith("{"):
            raise SpadesError(
                "the JSON is spread over several lines: put each object on one line, as `jq -c .` does"
            ) from None
        raise
