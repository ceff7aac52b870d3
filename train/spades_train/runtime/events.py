"""TensorBoard's event file, written as each figure comes, so that a full disk is one warning and not a dead thread."""

import sys
import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


class EventLog:
    def __init__(self, folder: Path, first_step: int) -> None:
        """Figures that an earlier start logged from `first_step` on are dropped."""
        self._path = folder / "events.out.tfevents.{}.{:09}".format(*divmod(time.time_ns(), 10**9))
        self._failed = False
        self._write(file_version="brain.Event:2")
        self._write(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def add(self, step: int, figures: dict[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in figures.items()]
        self._write(step=step, summary=Summary(value=values))

    def _write(self, **event: Any) -> None:
        if self._failed:
            return
        try:
            self._path.parent.mkdir(exist_ok=True)
            with open(self._path, "ab") as file:
                RecordWriter(file).write(Event(wall_time=time.time(), **event).SerializeToString())
        except OSError as error:
            self._failed = True
            print(f"spades: cannot write {self._path}: {error.strerror}; training goes on without it", file=sys.stderr)
