"""The manual's Python runs, and its defaults are the product's."""

import dataclasses
import re
import shutil

import pytest

import spades_agents
import spades_env
import spades_train
from helpers import DATA, ROOT
from spades_env import read_records
from spades_train import Config

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
# The examples of own-method.md are trained for real in tests/train/test_methods.py.
PAGES_TO_RUN = [page for page in PAGES if "```python" in page.read_text() and page.name != "own-method.md"]
SMALLER_BUDGETS = {
    r"minutes=5\b": "updates=1",
    r"minutes=20\b": "updates=2",
    r"100_000": "1",
    r"(games|hands|deals)=\d{3,}": r"\1=20",
}


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES_TO_RUN, ids=lambda page: page.name)
def test_every_python_block_runs_on_a_small_budget(page, tmp_path, monkeypatch, small_budgets):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DATA / "record-v1.jsonl", "games.jsonl")
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        for budget, small in SMALLER_BUDGETS.items():
            block = re.sub(budget, small, block)
        exec(compile(block, page.name, "exec"), {"__name__": "manual"})


def dotted_keys(settings, prefix=""):
    """Each key of nested settings, as in `ppo.hands`, with its value."""
    for key, value in settings.items():
        if value and isinstance(value, dict):
            yield from dotted_keys(value, f"{key}.")
        else:
            yield prefix + key, value


def as_the_manual_writes(value):
    if value in (None, {}, []):
        return ""
    return str(value).lower().removesuffix(".0")


def test_the_reference_lists_every_key_with_its_default():
    defaults = {key: as_the_manual_writes(value) for key, value in dotted_keys(Config().model_dump())}
    page = (DOCS / "reference" / "config.md").read_text()
    rows = re.findall(r"^\| `([\w.]+)` \| ?([^|]*?) \|", page, re.MULTILINE)
    assert dict(rows) == defaults


def test_the_reference_describes_every_option_of_the_rules():
    page = (DOCS / "reference" / "rules.md").read_text()
    described = re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)
    assert {option.name for option in dataclasses.fields(spades_env.Rules)} - set(described) == set()


@pytest.mark.parametrize("package", [spades_env, spades_agents, spades_train], ids=lambda package: package.__name__)
def test_the_api_reference_has_every_public_name(package):
    page = (DOCS / "reference" / "api" / f"{package.__name__}.md").read_text()
    listed = re.findall(rf"{package.__name__}\.(\w+)", page)
    assert set(package.__all__) - set(listed) == set()


def test_the_manuals_least_log_is_a_record(tmp_path):
    (log,) = re.findall(r"```json\n(.*?)```", (DOCS / "how-to" / "learn-from-records.md").read_text(), re.DOTALL)
    path = tmp_path / "games.jsonl"
    path.write_text(log)
    (record,) = read_records(path)
    assert record.hands[0].scores is not None
