"""The cache of compiled code."""

import marshal
import os
import shutil
import subprocess
import sys
import time
import zipfile
from functools import partial
from importlib.util import MAGIC_NUMBER
from pathlib import Path

import numba
import pytest
from llvmlite import binding
from numba.core.codegen import JITCPUCodegen
from numba.core.registry import cpu_target

from helpers import ROOT, python
from spades_env.jit import cache, fingerprint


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
        constants.write("CHANGED = True")
    assert hits() == 0


def install(place, layout, **sources):
    """Installs the made-up package `spades_x` in a new place, and returns its entry for `sys.path`."""
    files = {f"spades_x/{module}.py": source for module, source in ({"__init__": ""} | sources).items()}
    if layout == "frozen":  # Bytecode alone, which is how a frozen program holds its modules.
        header = MAGIC_NUMBER + bytes(12)
        files = {f"{name}c": header + marshal.dumps(compile(source, name, "exec")) for name, source in files.items()}
    with zipfile.ZipFile(archive := place.with_suffix(".zip"), "w") as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
        if layout == "folder":
            zipped.extractall(place)
    return place if layout == "folder" else archive


@pytest.fixture
def key(tmp_path):
    """The key of `spades_x.kernel`, among these made-up modules."""

    def of(layout="folder", **sources):
        place = install(tmp_path / f"site-{len(os.listdir(tmp_path))}", layout, **sources)
        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.syspath_prepend(place)
                return cache.cache_key("spades_x.kernel")
        finally:
            for module in [name for name in sys.modules if name.startswith("spades_x")]:
                del sys.modules[module]
            for remembered in (fingerprint._code, fingerprint._code_hash, fingerprint._imports):
                remembered.cache_clear()

    return of


@pytest.mark.parametrize("layout", ["folder", "zip", "frozen"])
@pytest.mark.parametrize("line", ["from spades_x import LIMIT", "from spades_x import door", "import spades_x.door"])
def test_the_key_follows_a_constant_through_other_modules(key, layout, line):
    way = "from spades_x.limits import LIMIT"
    ways = {"door": way} if "door" in line else {"__init__": way}
    first, second, again = (key(layout, kernel=line, limits=f"LIMIT = {limit}", **ways) for limit in (1, 2, 2))
    assert first != second == again


def test_the_key_goes_by_what_the_code_does_and_not_by_where_it_is(key):
    source = "def half(number):\n    return number / 2"
    assert key("folder", kernel=source) == key("zip", kernel=f"{source}  # a comment") == key("frozen", kernel=source)
    changed = [source.replace(old, new) for old, new in (("/", "//"), ("2", "2.0"), ("number /", "other /"))]
    assert len({key(kernel=text) for text in (source, *changed)}) == 4


@pytest.mark.slow
def test_an_upgrade_of_a_program_without_source_runs_its_new_code(tmp_path):
    kernel = """
from spades_env.jit.compiler import kernel
from spades_x.limits import LIMIT
limit = kernel(lambda: LIMIT)"""
    code = """
import sys
sys.path.append(sys.argv[1])
from spades_x.kernel import limit
print(limit(), len(limit.stats.cache_hits))"""

    def limit_and_hits(limit):
        archive = install(tmp_path / "program", "frozen", kernel=kernel, limits=f"LIMIT = {limit}")
        return python("-c", code, archive, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}).split()

    assert [limit_and_hits(limit) for limit in (1, 2, 2)] == [["1", "0"], ["2", "0"], ["2", "1"]]


def test_code_that_cannot_be_hashed_is_not_cached(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(install(tmp_path / "site", "zip", opaque=""))
    monkeypatch.setattr("zipimport.zipimporter.get_code", lambda *_: None)
    monkeypatch.setitem(sys.modules, "spades_x", type(sys)("spades_x"))
    sys.modules["spades_x"].__path__ = [str(tmp_path / "site.zip" / "spades_x")]
    assert cache._folder("spades_x.opaque") == ""


@pytest.mark.parametrize(("cpu_name", "keys"), [(None, 3), ("generic", 1)])
def test_the_key_names_the_processor_unless_the_code_is_generic(monkeypatch, cpu_name, keys):
    monkeypatch.setattr(numba.config, "CPU_NAME", cpu_name)
    monkeypatch.setattr(numba.config, "CPU_FEATURES", None if cpu_name is None else "")  # as Numba sets it
    found = set()
    for name, has_avx2 in (("haswell", True), ("haswell", False), ("znver2", True)):
        monkeypatch.setattr(binding, "get_host_cpu_name", lambda name=name: name)
        monkeypatch.setattr(binding, "get_host_cpu_features", partial(binding.targets.FeatureMap, avx2=has_avx2))
        compiler = JITCPUCodegen("another machine")
        monkeypatch.setattr(cpu_target.target_context, "codegen", lambda compiler=compiler: compiler)
        found.add(cache.cache_key("spades_env.core.kernels"))
    assert len(found) == keys


@pytest.mark.slow
def test_with_the_compiler_turned_off_a_command_gives_one_line(tmp_path):
    code = """
from spades_app.cli import main
for command in ("arena easy easy --games 2", "hint --hand Q9.AT54.75.Q9873", "warm-up", "train --updates 1 --out run"):
    try:
        main(command.split())
    except SystemExit as ended:
        print(ended.code)"""
    options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_DISABLE_JIT": "1"}}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False, **options)
    assert done.stdout.split() == ["2"] * 4
    assert ["NUMBA_DISABLE_JIT" in line for line in done.stderr.splitlines()] == [True] * 4
    assert os.listdir(tmp_path) == []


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


WARM_UP_AND_LIST_WHAT_IT_MISSED = """
import importlib, pathlib, sys
from numba.core.dispatcher import Dispatcher
import spades_agents, spades_env
from spades_app.cli import spades
from spades_env.core.rules import FULL_SIZE_PRESETS

spades.main(["warm-up"], standalone_mode=False)
kernels = {}
for package in ("spades_env", "spades_agents", "spades_train", "spades_app"):
    folder = pathlib.Path(sys.modules[package].__path__[0])
    for file in folder.rglob("*.py"):
        if "@kernel" in file.read_text("utf-8"):
            module = importlib.import_module(".".join(file.relative_to(folder.parent).with_suffix("").parts))
            kernels |= {kernel: name for name, kernel in vars(module).items() if isinstance(kernel, Dispatcher)}
# A kernel that another calls is cached as a part of that one.
called = {name for kernel in kernels for name in kernel.py_func.__code__.co_names}
kernels = {kernel: name for kernel, name in kernels.items() if name not in called}
warmed = {kernel: list(kernel.signatures) for kernel in kernels}

for preset in FULL_SIZE_PRESETS:
    game, bot = spades_env.Game(preset, seed=1), spades_agents.load("hard", preset)
    while game.turn is not None:
        if len(game.moves) % 25 == 0:
            spades_agents.advise(game, deals=2)
        game.step(bot.act(game.observe(game.turn)))
print([name for kernel, name in kernels.items() if not warmed[kernel] or kernel.signatures != warmed[kernel]])
"""


@pytest.mark.slow
def test_a_warm_up_reaches_every_kernel_and_then_a_read_only_cache_serves():
    """Root may write anywhere, so the folder is made read-only by simulation."""
    folder, missed = python("-c", WARM_UP_AND_LIST_WHAT_IT_MISSED).splitlines()
    assert Path(folder).is_dir()
    assert missed == "[]"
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
