"""Reading text as people save it, and writing files that are never left half-written."""

import json
import os
import re
import time
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal

import platformdirs

from spades_env.errors import SpadesError, brief

MAX_TABLE_BYTES = 65_536
READER_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 0.0)
"""The seconds waited after each try at replacing a file."""
_TRUTHS = dict.fromkeys(("true", "yes", "on"), "true") | dict.fromkeys(("false", "no", "off"), "false")

FilePath = str | os.PathLike[str]


def as_path(path: Any) -> Path:
    with suppress(TypeError, UnicodeError):
        if not isinstance(path, bytes) and b"\0" not in os.fsencode(path):
            return Path(os.fsdecode(path))
    raise SpadesError(f"expected the path of a file, not {brief(path)}")


def user_folder(kind: Literal["cache", "data"]) -> Path:
    with suppress(RuntimeError, KeyError):
        if (path := getattr(platformdirs, f"user_{kind}_path")("spades-env", appauthor=False)).is_absolute():
            return Path(path)
    raise SpadesError(f"this user has no home folder: set XDG_{kind.upper()}_HOME")


def open_file(path: FilePath) -> BinaryIO:
    try:
        return open(as_path(path), "rb")
    except OSError as error:
        raise SpadesError(f"cannot read {path}: {error.strerror}") from None


def check_size(path: FilePath, max_bytes: int) -> None:
    with open_file(path) as file:
        if os.fstat(file.fileno()).st_size > max_bytes:
            raise _too_large(path, max_bytes)


def _too_large(path: FilePath, max_bytes: int) -> SpadesError:
    return SpadesError(f"{path} is larger than the limit of {max_bytes:,} bytes")


def read_file(path: FilePath, max_bytes: int) -> bytes:
    with open_file(path) as file:
        size = os.fstat(file.fileno()).st_size  # 0 for a pipe, which is read to find out
        data = b"" if size > max_bytes else file.read(size or max_bytes + 1)
    if max(size, len(data)) > max_bytes:
        raise _too_large(path, max_bytes)
    return data


def read_table(path: FilePath, verbatim: tuple[str, ...] = ()) -> dict[str, Any]:
    """The table in a TOML file, or in a JSON file such as the commands write, with its keys in lower case.

    The tables named in `verbatim` keep the case of theirs.
    """
    data = read_file(path, MAX_TABLE_BYTES)
    # Bytes of a legacy code page are harmless in a comment, and are refused as a bad value elsewhere.
    text = data.decode(json.detect_encoding(data), errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise SpadesError(f"{path} is empty")
    kind, parse = ("JSON", json.loads) if text.lstrip().startswith("{") else ("TOML", tomllib.loads)
    try:
        return dict(_lower_keys(parse(text), verbatim))
    except (ValueError, RecursionError) as error:
        raise SpadesError(f"{path} is not valid {kind}: {_explain(text, error)}") from None


def _explain(text: str, error: Exception) -> str:
    """The parser's complaint, or the cause of it if that is a value typed as people do."""
    if "integer string conversion" in str(error):
        return "a number has thousands of digits"
    place = re.search(r"\(at line (\d+)", str(error))
    line = text.rstrip().split("\n")[-1] if place is None else text.split("\n")[int(place[1]) - 1]
    typed = re.fullmatch(r"\s*([\w.]+)\s*=\s*([A-Za-z][\w./-]*)\s*(#.*)?", line)
    if typed is None or typed[2] in ("true", "false") or not str(error).startswith("Invalid value"):
        return str(error)
    truth = _TRUTHS.get(typed[2].lower())
    return f"write {typed[1]} = {truth or json.dumps(typed[2])}, not {typed[1]} = {typed[2]}"


def _lower_keys(table: Any, verbatim: tuple[str, ...]) -> Any:
    if not isinstance(table, dict):
        return [_lower_keys(entry, verbatim) for entry in table] if isinstance(table, list) else table
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        if key.lower() in lowered:
            raise ValueError(f"{key.lower()!r} is given twice")
        lowered[key.lower()] = value if key.lower() in verbatim else _lower_keys(value, verbatim)
    return lowered


class FileInUseError(SpadesError):
    """Windows replaces no file that another program has open."""


def _move_over(source: Path, target: Path) -> None:
    for pause in READER_PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    raise FileInUseError(f"cannot replace {target}: another program has it open, or it is protected")


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is wholly on disk."""
    target = as_path(path)
    partial = target.parent / f".{target.name}.{uuid.uuid4().hex[:8]}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(partial, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _move_over(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise SpadesError(f"cannot write {target}: {error.strerror}") from None


def write_file(path: FilePath, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def check_output(output: FilePath, *inputs: FilePath) -> None:
    """Refuses an output that is one of the inputs, under any name."""
    for source in inputs:
        if os.path.exists(as_path(output)) and os.path.exists(source) and os.path.samefile(output, source):
            raise SpadesError(f"{output} is the file being read, and writing there would destroy it")
