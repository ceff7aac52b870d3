"""The manual's Python runs, and its defaults are the product's."""

import re
import shutil

import pytest

from helpers import DATA, ROOT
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
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_every_python_block_runs_on_a_small_budget(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DATA / "record-v1.jsonl", "games.jsonl")
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        for budget, small in SMALL.items():
            block = re.sub(budget, small, block)
        exec(compile(block, page.name, "exec"), {"__name__": "manual"})


def test_the_listed_defaults_are_the_configs():
    page, checked = (ROOT / "docs" / "training.md").read_text(), 0
    for keys, values in re.findall(r"^\| ((?:`[\w.]+`(?:, )?)+) \| ([^|]+) \|.*\|$", page, re.MULTILINE):
        first, *rest = re.findall(r"[\w.]+", keys)
        section, _, name = first.rpartition(".")
        for key, value in zip([name, *rest], values.split(", "), strict=True) if first != "threads" else ():
            default = getattr(getattr(Config(), section) if section else Config(), key)
            assert str(default).lower().removesuffix(".0") == value
            checked += 1
    assert checked > 30
