"""The manual's Python runs, and its defaults are the product's."""

import re
import shutil

import pytest

from helpers import DATA, ROOT
from spades_env import read_records
from spades_train import Config

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SMALL = {
    r"minutes=5\b": "updates=1",
    r"minutes=20\b": "updates=2",
    r"100_000": "1",
    r"(games|hands|deals)=\d{3,}": r"\1=20",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text() and page.name != "own-method.md"],
    ids=lambda page: page.name,
)
def test_every_python_block_runs_on_a_small_budget(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DATA / "record-v1.jsonl", "games.jsonl")
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        for budget, small in SMALL.items():
            block = re.sub(budget, small, block)
        exec(compile(block, page.name, "exec"), {"__name__": "manual"})


def test_the_reference_lists_every_key_with_its_default():
    def flat(table, prefix=""):
        for key, value in table.items():
            yield from flat(value, f"{key}.") if value and isinstance(value, dict) else [(prefix + key, value)]

    defaults = {
        key: "" if value in (None, {}, []) else str(value).lower().removesuffix(".0")
        for key, value in flat(Config().model_dump())
    }
    rows = re.findall(r"^\| `([\w.]+)` \| ?([^|]*?) \|", (ROOT / "docs" / "config.md").read_text(), re.MULTILINE)
    assert dict(rows) == defaults


def test_the_manuals_least_log_is_a_record(tmp_path):
    (log,) = re.findall(r"```json\n(.*?)```", (ROOT / "docs" / "your-game.md").read_text(), re.DOTALL)
    (path := tmp_path / "games.jsonl").write_text(log)
    (record,) = read_records(path)
    assert record.hands[0].scores is not None
