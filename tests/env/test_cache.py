"""The cache of compiled code."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from helpers import ROOT, python
from spades_env.jit import cache


@pytest.mark.slow
def test_the_cache_is_outside_the_install_and_survives_cuts_and_changes(tmp_path):
    package = shutil.copytree(
        ROOT / "spades_env", tmp_path / "site" / "spades_env", ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "__pycache__").write_text("a file here stops even root from writing a cache")
    code = "import spades_env as s; s.Game(); print(s.__file__, len(s.core.kernels.start_games.stats.cache_hits))"
    options = {
        "cwd": package.parent,
        "env": os.environ | {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "cache")},
    }

    def hits():
        where, count = python("-c", code, **options).split()
        assert where == str(package / "__init__.py")
        return int(count)

    assert (hits(), hits()) == (0, 1)
    for file in (tmp_path / "cache").rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:40])
    assert (hits(), hits()) == (0, 1)
    with open(package / "core" / "cards.py", "a") as constants:  # The kernel's own file does not import it.
        constants.write("# changed")
    assert hits() == 0


@pytest.fixture
def key(monkeypatch):
    """The key of a made-up module, among these made-up sources."""

    def of(**sources):
        monkeypatch.setattr(cache, "_source", lambda name: sources.get(name.replace(".", "__"), ""))
        cache._imports.cache_clear()
        return cache.cache_key("spades_x.kernel")

    yield of
    cache._imports.cache_clear()


@pytest.mark.parametrize(
    "line", ["from spades_x import LIMIT", "from spades_x import (\n    door,\n)", "import spades_x.door"]
)
def test_the_key_follows_a_constant_through_other_modules(key, line):
    ways = dict.fromkeys(("spades_x", "spades_x__door"), "from spades_x.limits import LIMIT")
    assert len({key(spades_x__kernel=line, spades_x__limits=f"LIMIT = {n}", **ways) for n in (1, 2, 2)}) == 2


def test_the_key_names_the_processor(key, monkeypatch):
    here = key()
    monkeypatch.setattr(cache.binding, "get_host_cpu_name", lambda: "another")
    assert key() != here


def test_only_our_folders_that_have_long_been_unused_are_pruned(tmp_path):
    for name, days in (("a" * 16, 31), ("b" * 16, 29), ("notes", 99)):
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, (time.time() - days * 86_400,) * 2)
    cache.prune(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["b" * 16, "notes"]


def test_a_user_with_no_home_folder_can_import_and_load_hard(tmp_path):
    code = """
import pwd
pwd.getpwuid = {}.__getitem__
import spades_agents
print(spades_agents.load("hard").identity()["installed"])"""
    bare = {name: value for name, value in os.environ.items() if not name.startswith(("HOME", "XDG_", "NUMBA_CACHE"))}
    assert python("-c", code, env=bare, cwd=tmp_path).strip() == "False"
    assert os.listdir(tmp_path) == []


@pytest.mark.slow
def test_after_a_warm_up_a_read_only_cache_serves(spades):
    """Root may write anywhere, so the folder is made read-only by simulation."""
    assert Path(spades("warm-up").strip()).is_dir()
    code = """
import sys, spades_agents, spades_env
spades_agents.load("expert@1").move({"seat": 0, "dealer": 3, "scores": [0, 0], "bags": [0, 0],
    "hand": "AKQ.JT9.876.5432", "bids": [None] * 4, "plays": []})
spades_agents.play_match("hard", "normal", games=2)
spades_env.BatchEnv(2, view="history").reset()"""
    read_only = """
import os, sys
def refuse(event, given):
    writes = event in ("os.utime", "os.mkdir") or event == "open" and given[2] & (os.O_WRONLY | os.O_RDWR)
    if writes and "spades-env" in str(given[0]):
        raise OSError(30, "Read-only file system")
sys.addaudithook(refuse)"""
    done = subprocess.run([sys.executable, "-c", read_only + code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
