"""JSON Lines as people save them: one object a line, in any Unicode encoding."""

import io
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from spades_env.checked import with_whole_numbers
from spades_env.errors import NotARecordError, SpadesError
from spades_env.files import JsonPairs, with_lower_keys

MAX_LINE = 65_536
BYTE_ORDER_MARK = "\ufeff"


class UnfinishedLineError(SpadesError):
    """A line starts a JSON object and does not finish it."""


def numbered_lines(file: BinaryIO) -> Iterator[tuple[int, str]]:
    """Yields the lines that are not blank, each with its number in the file."""
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    encoding = json.detect_encoding(buffered.peek(4))
    reader = io.TextIOWrapper(buffered, encoding, errors="replace")
    number = 0
    while text := reader.readline(MAX_LINE + 1):
        number += 1
        text = text.lstrip(BYTE_ORDER_MARK)  # Files that were joined end to end have one in the middle.
        if text.strip():
            yield number, text


def parse_line(text: str) -> dict[str, Any]:
    """Returns the object on a line, with its keys in lower case. What is in `notes` is the writer's own affair."""
    if len(text) > MAX_LINE:
        raise NotARecordError(f"longer than the limit of {MAX_LINE:,} characters")
    text = text.rstrip()
    if not text.lstrip().startswith("{"):
        form = "a JSON list" if text.lstrip().startswith("[") else "not a Spades record"
        raise NotARecordError(f"this is {form}, and a record has one JSON object on each line")
    try:
        as_written = json.loads(text, object_pairs_hook=JsonPairs)
        return dict(with_whole_numbers(with_lower_keys(as_written, verbatim=("notes",))))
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
    """Parses a line. If it is unfinished, the next is read to tell pretty-printed JSON from a file that is cut."""
    try:
        return parse_line(text)
    except UnfinishedLineError:
        _, following = next(later_lines, (0, ""))
        if following and not following.lstrip().startswith("{"):
            raise SpadesError(
                "the JSON is spread over several lines: put each object on one line, as `jq -c .` does"
            ) from None
        raise
