"""Reading text as people save it, and writing files that are never left half-written."""

import codecs
import os
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from spades_env.errors import SpadesError

MAX_TOML_BYTES = 65_536

FilePath = str | os.PathLike[str]


def detect_encoding(start: bytes) -> str:
    """The encoding of a file that begins with `start`, whose first character is ASCII."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start[1:2] == b"\0":
        return "utf-16-le"
    return "utf-16-be" if start[:1] == b"\0" else "utf-8-sig"


def open_file(path: FilePath) -> BinaryIO:
    try:
        return open(path, "rb")
    except (OSError, ValueError) as error:
        raise SpadesError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


def read_toml(path: FilePath) -> dict[str, Any]:
    """A TOML file's table, with its keys in lower case."""
    with open_file(path) as file:
        data = file.read(MAX_TOML_BYTES + 1)
    if len(data) > MAX_TOML_BYTES:
        raise SpadesError(f"{path} is larger than the limit of {MAX_TOML_BYTES:,} bytes")
    # Bytes of a legacy code page are harmless in a comment, and are refused as a bad value elsewhere.
    text = data.decode(detect_encoding(data), errors="replace")
    if not text.strip():
        raise SpadesError(f"{path} is empty")
    try:
        return _lower_keys(tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n")))
    except (ValueError, RecursionError) as error:
        raise SpadesError(f"{path} is not valid TOML: {error}") from None


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        if key.lower() in lowered:
            raise ValueError(f"{key.lower()!r} is given twice")
        lowered[key.lower()] = _lower_keys(value) if isinstance(value, dict) else value
    return lowered


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is wholly on disk."""
    target = Path(path)
    partial = target.parent / f".{target.name}.{uuid.uuid4().hex[:8]}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(partial, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise SpadesError(f"cannot write {target}: {error.strerror}") from None


def write_file(path: FilePath, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)
