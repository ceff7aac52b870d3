"""Files that work only as a set, such as the web package's graphs and weights, are replaced as a set."""

import errno
import itertools
import os

import pytest

from spades_env import SpadesError, files

OLD = {"graph-1": b"old", "graph-2": b"old", "weights": b"old", "notes": b"the user's"}
NEW = {"graph-1": b"new", "weights": b"new", "manifest": b"new"}


@pytest.fixture
def folder(tmp_path):
    for name, data in OLD.items():
        (tmp_path / name).write_bytes(data)
    return tmp_path


def contents(folder):
    return {entry.name: entry.is_file() and entry.read_bytes() for entry in folder.iterdir()}


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()], ids=repr)
def test_a_failure_at_any_step_keeps_the_old_set_and_no_moment_mixes_the_two(folder, monkeypatch, failure):
    def failing(function):
        def call(*arguments):
            assert not {b"old", b"new"} <= set(contents(folder).values())
            if next(steps) == failing_step:
                raise failure
            return function(*arguments)

        return call

    monkeypatch.setattr(os, "fsync", failing(os.fsync))
    monkeypatch.setattr(os, "replace", failing(os.replace))
    every_step = 3 + 3 + 3  # Three files are written, three leave and three arrive.
    for failing_step in range(every_step):  # noqa: B007  `failing` reads it.
        steps = itertools.count()
        with pytest.raises(SpadesError if isinstance(failure, OSError) else KeyboardInterrupt):
            files.write_together(folder, NEW, outdated=["graph-2"])
        assert contents(folder) == OLD
    steps, failing_step = itertools.count(), None
    files.write_together(folder, NEW, outdated=["graph-2"])
    assert contents(folder) == NEW | {"notes": OLD["notes"]}


def test_a_folder_in_the_way_is_refused(folder):
    (folder / "manifest").mkdir()
    with pytest.raises(SpadesError, match="manifest: it is a folder"):
        files.write_together(folder, NEW)
    assert contents(folder) == OLD | {"manifest": False}
