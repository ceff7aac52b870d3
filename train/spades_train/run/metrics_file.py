"""A run's metrics.csv, which has a row for each update of each stage.

Rows are appended as they come. The file is written anew, whole or not at all, where appending will not do: when a
metric first appears, after a failed write, and when a stage opens it. That drops the rows of any updates that were lost
with a kill, since those are made again.
"""

import csv
import io
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from spades_env.errors import SpadesError, log
from spades_env.files import replacing

COUNTS = ("stage", "update", "hands", "seconds")
"""The first columns. The metrics follow, in the order in which they first appeared."""
RETRY_SECONDS = 30.0
"""After a failed write, rows wait in memory for this long before the next try."""

Row = dict[str, float]


class StageRows(NamedTuple):
    """Where a stage's rows go."""

    path: Path
    stage: int  # counting from 1


def heading_of(metric: str) -> str:
    """An apostrophe keeps a spreadsheet from taking a name for a formula or a number, and sets it apart from COUNTS."""
    is_plain = metric[:1].isalpha() and metric not in COUNTS
    return metric if is_plain else f"'{metric}"


class MetricsFile:
    """Adds the rows of one stage, from `first_update` on. A failure to write is one warning, and training goes on."""

    def __init__(self, place: StageRows, first_update: int) -> None:
        self._path = place.path
        self._stage = place.stage
        self._next_update = first_update
        """The first update that is not safely in the file. Any rows there from it on are to be dropped."""
        self._waiting_rows: list[Row] = []
        self._headings: list[str] | None = None
        """Those of the file, while it is known to be fit for appending."""
        self._retry_time: float | None = None
        if self._path.exists():
            self._write()

    def add(self, update: int, hands: int, seconds: float, metrics: Mapping[str, float]) -> None:
        """Writes the row of an update. The counts are those of the stage."""
        counts = dict(zip(COUNTS, (self._stage, update, hands, round(seconds, 3)), strict=True))
        self._waiting_rows.append(counts | {heading_of(name): float(value) for name, value in metrics.items()})
        if self._retry_time is None or time.monotonic() >= self._retry_time:
            self._write()

    def close(self) -> None:
        """Tries once more to write any rows that are waiting."""
        if self._waiting_rows:
            self._write()

    def _write(self) -> None:
        needed_headings = [heading for row in self._waiting_rows for heading in row]
        try:
            if self._headings is not None and set(needed_headings) <= set(self._headings):
                self._append(self._headings)
            else:
                self._rewrite(needed_headings)
        except (OSError, SpadesError) as error:
            if self._retry_time is None:
                cause = f"cannot write {self._path}: {error.strerror}" if isinstance(error, OSError) else error
                log.warning(f"{cause}; training goes on, and the rows are kept for a later try")
            self._headings = None
            self._retry_time = time.monotonic() + RETRY_SECONDS
            return
        self._next_update += len(self._waiting_rows)
        self._waiting_rows = []
        self._retry_time = None

    def _append(self, headings: list[str]) -> None:
        # This mode makes no new file, so one that was deleted is written anew with its headings.
        with open(self._path, "r+b") as file:
            file.seek(0, io.SEEK_END)
            file.write(b"".join(self._waiting_lines(headings)))

    def _rewrite(self, needed_headings: list[str]) -> None:
        self._set_aside_if_foreign()
        with replacing(self._path) as file, self._stored_rows() as stored_rows:
            headings = list(dict.fromkeys([*next(stored_rows, COUNTS), *needed_headings]))
            file.write(_line(headings))
            for cells in filter(self._is_kept, stored_rows):
                file.write(_line(cells + [""] * (len(headings) - len(cells))))
            file.writelines(self._waiting_lines(headings))
        self._headings = headings

    def _waiting_lines(self, headings: list[str]) -> list[bytes]:
        return [_line(row.get(heading, "") for heading in headings) for row in self._waiting_rows]

    def _is_kept(self, cells: list[str]) -> bool:
        """Whether a stored row is of an update that stands. One that a kill cut short may lack its counts."""
        try:
            stage, update, _hands, *_ = cells
            return (int(stage), int(update)) < (self._stage, self._next_update)
        except ValueError:
            return False

    @contextmanager
    def _stored_rows(self) -> Iterator[Iterator[list[str]]]:
        """The file's rows, headings first. A spreadsheet may have saved it in another encoding."""
        if not self._path.exists():
            yield iter(())
            return
        with open(self._path, "rb") as file:
            encoding = json.detect_encoding(file.peek())
            with io.TextIOWrapper(file, encoding, errors="replace", newline="") as text:
                yield _readable(csv.reader(text))

    def _set_aside_if_foreign(self) -> None:
        """Keeps, under another name, a file that has been edited into some other table."""
        with self._stored_rows() as stored_rows:
            headings = next(stored_rows, list(COUNTS))
        if tuple(headings[: len(COUNTS)]) == COUNTS:
            return
        kept_path = self._path.rename(self._path.with_stem(f"{self._path.stem}-edited-{time.time_ns()}"))
        log.warning(f"{self._path} no longer begins with {','.join(COUNTS)}, so it is kept as {kept_path.name}")


def _readable(rows: Iterator[list[str]]) -> Iterator[list[str]]:
    """The rows up to any that cannot be parsed, such as the long run of zeros that a power cut may leave at the end."""
    with suppress(csv.Error):
        yield from rows


def _line(cells: Iterable[str | float]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().encode()
