"""A run's metrics.csv has each update once, whatever happens to the run or to the file."""

import csv

import pytest

from helpers import tiny
from spades_train import resume, train
from spades_train.run.metrics_file import MetricsFile, StageRows


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def updates_in(path):
    return [int(row["update"]) for row in read(path)]


def write(path, updates, metrics):
    file = MetricsFile(StageRows(path, stage=1), first_update=updates[0])
    for update in updates:
        file.add(update, 32 * update, 0.5, metrics)
    return file


@pytest.fixture
def path(tmp_path):
    return tmp_path / "metrics.csv"


def test_one_file_holds_what_every_stage_reported(tmp_path, path):
    reported = []

    def stop_after_one(progress):
        reported.append(progress)
        return len(reported) > 1

    train(tiny(stages=[{"updates": 4}, {"updates": 3}]), tmp_path, callback=stop_after_one, progress=False)
    resume(tmp_path, callback=stop_after_one, progress=False)
    rows = read(path)
    assert [row["stage"] + row["update"] for row in rows] == ["11", "12", "13", "14", "21", "22", "23"]
    assert rows[0]["loss/policy"] == "" != rows[2]["loss/policy"]
    for row, progress in zip(rows, reported, strict=True):
        metrics = {name: float(cell) for name, cell in list(row.items())[4:] if cell}
        assert (metrics, int(row["hands"])) == (progress.metrics, progress.hands)


def test_a_kill_at_any_byte_after_the_checkpoint_doubles_and_loses_nothing(path):
    write(path, range(1, 11), {"loss": 0.25})
    saved_length = path.stat().st_size
    write(path, range(11, 13), {"loss": 0.25})
    whole = path.read_bytes()
    for length in range(saved_length, len(whole) + 1):
        path.write_bytes(whole[:length])
        write(path, range(11, 13), {"loss": 0.25})
        assert path.read_bytes() == whole


def test_names_stay_text_and_stay_apart(path):
    names = ["=1+1", "'=1+1", "+a", "-a", "@a", "\t=a", "1/2", "update", "", 'a,"b"\n=c', "größe"]
    metrics = {name: -float(number) for number, name in enumerate(names)}
    write(path, [1], metrics)
    write(path, [2], metrics)
    for row in read(path):
        assert list(row)[4:] == [f"'{name}" for name in names[:-2]] + names[-2:]
        assert [float(cell) for cell in list(row.values())[4:]] == list(metrics.values())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_a_spreadsheet_saved_goes_on(path, encoding):
    write(path, [1, 2], {"größe": 1.0})
    path.write_text(path.read_text("utf-8").rstrip(), encoding)
    write(path, [3], {"größe": 1.0})
    assert [(row["update"], row["größe"]) for row in read(path)] == [("1", "1.0"), ("2", "1.0"), ("3", "1.0")]


def test_a_file_that_became_another_table_is_kept(tmp_path, path):
    path.write_text("my;notes")
    write(path, [3], {})
    assert updates_in(path) == [3]
    assert [kept.read_text() for kept in tmp_path.glob("metrics-edited-*.csv")] == ["my;notes"]


def test_rows_wait_while_the_file_cannot_be_written(tmp_path, path, caplog):
    file = write(path, [1], {})
    hidden = path.rename(tmp_path / "hidden")
    path.mkdir()
    for update in (2, 3):
        file.add(update, 0, 0.0, {})
    path.rmdir()
    hidden.rename(path)
    file.close()
    assert (updates_in(path), caplog.text.count("cannot write")) == ([1, 2, 3], 1)
