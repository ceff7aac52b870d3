"""Reading text as people save it, and writing files that are never left half-written."""

import json
import os
import re
import shutil
import time
import tomllib
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal

import platformdirs

from spades_env.errors import SpadesError, brief

MAX_TABLE_BYTES = 65_536
READER_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 0.0)
"""The seconds waited after each try at replacing a file."""
_TOML_BOOLEANS = {"true": "true", "yes": "true", "on": "true", "false": "false", "no": "false", "off": "false"}
_KEY_AND_BARE_WORD = re.compile(r"\s*(?P<key>[\w.]+)\s*=\s*(?P<word>[A-Za-z][\w./-]*)\s*(#.*)?")

FilePath = str | os.PathLike[str]


def as_path(path: Any) -> Path:
    """Returns a user's path as a `Path`, and refuses what cannot be one."""
    with suppress(TypeError, UnicodeError):
        if not isinstance(path, bytes) and b"\0" not in os.fsencode(path):
            return Path(os.fsdecode(path))
    raise SpadesError(f"expected the path of a file, not {brief(path)}")


def user_folder(kind: Literal["cache", "data"]) -> Path:
    """Returns the folder in which this user's cache or data is kept. It may not exist yet."""
    with suppress(RuntimeError, KeyError):
        find_folder = platformdirs.user_cache_path if kind == "cache" else platformdirs.user_data_path
        folder = find_folder("spades-env", appauthor=False)
        if folder.is_absolute():
            return folder
    raise SpadesError(f"this user has no home folder: set XDG_{kind.upper()}_HOME")


def open_file(path: FilePath) -> BinaryIO:
    """Opens a file to read its bytes, or says in one line why it cannot."""
    try:
        return open(as_path(path), "rb")
    except OSError as error:
        raise SpadesError(f"cannot read {path}: {error.strerror}") from None


def check_size(path: FilePath, max_bytes: int) -> None:
    """Refuses a file that cannot be read, or that is larger than `max_bytes`."""
    with open_file(path) as file:
        if os.fstat(file.fileno()).st_size > max_bytes:
            raise _too_large(path, max_bytes)


def _too_large(path: FilePath, max_bytes: int) -> SpadesError:
    return SpadesError(f"{path} is larger than the limit of {max_bytes:,} bytes")


def read_file(path: FilePath, max_bytes: int) -> bytes:
    """Returns all of a file or a pipe, and refuses one that is larger than `max_bytes`."""
    with open_file(path) as file:
        size = os.fstat(file.fileno()).st_size
        if size > max_bytes:
            raise _too_large(path, max_bytes)
        data = file.read(size or max_bytes + 1)  # A pipe's size is 0, so it is read to find out.
    if len(data) > max_bytes:
        raise _too_large(path, max_bytes)
    return data


def read_settings(path: FilePath, verbatim: tuple[str, ...] = ()) -> dict[str, Any]:
    """Returns the settings in a TOML file, or in a JSON file such as the commands write, with keys in lower case.

    The sections that are named in `verbatim` keep the case of theirs.
    """
    data = read_file(path, MAX_TABLE_BYTES)
    # Bytes of a legacy code page are harmless in a comment, and are refused as a bad value elsewhere.
    text = data.decode(json.detect_encoding(data), errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise SpadesError(f"{path} is empty")
    language = "JSON" if text.lstrip().startswith("{") else "TOML"
    try:
        settings = json.loads(text) if language == "JSON" else tomllib.loads(text)
        return dict(with_lower_keys(settings, verbatim))
    except (ValueError, RecursionError) as error:
        raise SpadesError(f"{path} is not valid {language}: {_explain(text, error)}") from None


def _explain(text: str, error: Exception) -> str:
    """The parser's complaint, or the cause of it if that is a value typed as people do."""
    if "integer string conversion" in str(error):
        return "a number has thousands of digits"
    lines = text.split("\n")
    place = re.search(r"\(at line (\d+)", str(error))
    # A fault at the end of the text comes with no line number.
    line = lines[int(place[1]) - 1] if place else text.rstrip().split("\n")[-1]
    typed = _KEY_AND_BARE_WORD.fullmatch(line)
    if typed is None or typed["word"] in ("true", "false") or not str(error).startswith("Invalid value"):
        return str(error)
    key, word = typed.group("key", "word")
    meant = _TOML_BOOLEANS.get(word.lower(), json.dumps(word))
    return f"write {key} = {meant}, not {key} = {word}"


class JsonPairs(list[tuple[str, Any]]):
    """A JSON object as it was written. As `object_pairs_hook`, it keeps a repeated key for `with_lower_keys` to see."""


def with_lower_keys(value: Any, verbatim: tuple[str, ...] = ()) -> Any:
    """Returns parsed JSON or TOML with its keys in lower case at every depth, and refuses a key that is given twice.

    Whatever lies under a key that is named in `verbatim` is left as it is.
    """
    if isinstance(value, JsonPairs):
        pairs = list(value)
    elif isinstance(value, dict):
        pairs = list(value.items())
    elif isinstance(value, list):
        return [with_lower_keys(entry, verbatim) for entry in value]
    else:
        return value
    lowered = {}
    for written_key, entry in pairs:
        key = written_key.lower()
        if key in lowered:
            raise SpadesError(f"{brief(key)} is given twice")
        lowered[key] = entry if key in verbatim else with_lower_keys(entry, verbatim)
    return lowered


class FileInUseError(SpadesError):
    """Windows replaces no file that another program has open."""


def _move_over(source: Path, target: Path, named: Path | None = None) -> None:
    """Renames a file, waiting a little for a reader to let go. A refusal speaks of `named`, or else of the target."""
    for pause in READER_PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    raise FileInUseError(f"cannot replace {named or target}: another program has it open, or it is protected")


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    """A new file that is wholly on disk once it is closed."""
    with open(path, "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Opens a file to write, which takes the place of `path` only once it is wholly on disk."""
    target = as_path(path)
    partial = target.parent / f".{target.name}.{uuid.uuid4().hex[:8]}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with _synced(partial) as file:
                yield file
            _move_over(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise SpadesError(f"cannot write {target}: {error.strerror}") from None


def write_file(path: FilePath, data: bytes) -> None:
    """Writes or replaces a file, wholly or not at all."""
    with replacing(path) as file:
        file.write(data)


def write_together(folder: Path, files: Mapping[str, bytes], outdated: Iterable[str] = ()) -> None:
    """Writes files that only work as a set, and deletes the `outdated` ones of the set before. Others are left alone.

    A failure leaves the folder's files as they were. Every old file leaves before any new one arrives, so even a
    killed process never leaves old beside new.
    """
    names_of_both_sets = dict.fromkeys([*files, *outdated])
    leaving = [name for name in names_of_both_sets if os.path.lexists(folder / name)]
    for name in leaving:
        if (folder / name).is_dir():
            raise SpadesError(f"cannot replace {folder / name}: it is a folder")
    work = folder / f".{uuid.uuid4().hex[:8]}.partial"
    old = work / "old"
    new = work / "new"
    try:
        try:
            new.mkdir(parents=True)
            for name, data in files.items():
                with _synced(new / name) as file:
                    file.write(data)
            old.mkdir()
            _exchange(folder, old, leaving, new, list(files))
            shutil.rmtree(old, ignore_errors=True)
        finally:
            shutil.rmtree(new, ignore_errors=True)
            for emptied in (old, work):
                with suppress(OSError):  # Any old file that could not be put back is kept here.
                    emptied.rmdir()
    except OSError as error:
        raise SpadesError(f"cannot write {folder}: {error.strerror}") from None


def _exchange(folder: Path, old: Path, leaving: list[str], new: Path, arriving: list[str]) -> None:
    """Moves files from `folder` to `old`, and then from `new` to `folder`. If one move fails, all are undone."""
    moves = [(folder / name, old / name) for name in leaving]
    moves += [(new / name, folder / name) for name in arriving]
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            _move_over(source, target, named=folder / source.name)
    except BaseException:
        for source, target in reversed(begun):
            has_moved = not os.path.lexists(source)
            if has_moved:
                target.replace(source)
        raise


def check_output(output: FilePath, *inputs: FilePath) -> None:
    """Refuses an output that is one of the inputs, under any name."""
    for source in inputs:
        if os.path.exists(as_path(output)) and os.path.exists(source) and os.path.samefile(output, source):
            raise SpadesError(f"{output} is the file being read, and writing there would destroy it")
