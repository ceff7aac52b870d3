"""A command loses nothing, drops no option in silence, and ends as the shell expects."""

import copy
import errno
import os
import shlex
import shutil
import subprocess
import sys

import pytest

import spades_env
from helpers import DATA, ROOT, python
from spades_agents import load
from spades_agents.formats.hard_tier import SHIPPED
from spades_agents.formats.policy_file import open_policy, save_policy
from spades_agents.policy.factors import factors_of

STORED, RECORD = DATA / "policy-v1.safetensors", DATA / "record-v1.jsonl"


@pytest.mark.parametrize("new", [DATA / "policy-v1-critic.safetensors", DATA / "policy-v1.onnx"])
@pytest.mark.parametrize("writes", [0, 1])
def test_a_failed_install_keeps_the_old_hard(spades, monkeypatch, new, writes):
    spades("export", STORED, "--as-hard", "--force")
    old, allowed = load("hard").source, iter(range(writes * (new.suffix != ".onnx")))

    def fsync(_):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space" in spades("export", new, "--as-hard", "--force", refused=True)
    assert open_policy(load("hard").source).provenance == open_policy(STORED).provenance
    spades("export", new, "--as-hard", "--force")
    assert load("hard").source.endswith(new.suffix)
    assert any("earlier" in name for name in os.listdir(os.path.dirname(old)))


def test_a_collapsed_policy_becomes_hard_only_by_force(tmp_path, spades):
    spades("export", "--as-hard", warned=False)
    policy = copy.deepcopy(load("hard").policy)
    policy.scores.layers[-1][1][factors_of(policy.view).names.index("nil")] = 1000
    save_policy(policy, path := tmp_path / "nil.safetensors")
    before = load("hard").identity()
    refusal = spades("export", path, "--as-hard", "--out", out := tmp_path / "copy.safetensors", refused=True)
    assert "bids nil on" in refusal and "--force" in refusal
    assert load("hard").identity() == before and not out.exists()
    spades("export", path, "--as-hard", "--force", warned="bids nil on")
    assert load("hard").identity() == load(path).identity() | {"installed": True}


def test_one_force_is_never_taken_for_two(tmp_path, spades):
    out = shutil.copy(STORED, tmp_path / "mine.safetensors")
    assert "two commands" in spades("export", "hard", "--out", out, "--as-hard", "--force", refused=True)
    assert out.read_bytes() == STORED.read_bytes()
    assert not load("hard").identity()["installed"]


@pytest.mark.parametrize(
    "name", ["hard@endgame=0,sound_bids=false", "hard-network", f"{STORED}@card_conventions=true,skill=1"]
)
def test_an_export_has_the_settings_of_its_name(tmp_path, spades, name):
    spades("export", name, "--out", out := tmp_path / "mine.safetensors")
    settings = load(out).identity()["settings"]
    assert settings == load(name).identity()["settings"]
    assert settings != load(load(name).source).identity()["settings"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["hard@60%", "--out", "mine.safetensors"], "give skill when"),
        (["hard@temperature=1", "--as-hard"], "give temperature when"),
        (["expert", "--out", "mine.safetensors"], "only a policy"),
        (["easy", "--web", "bot"], "only a policy"),
        (["hard@endgame=2", "--web", "bot"], "no search"),
        (["hard@endgame=0"], "store them with --out"),
        ([f"{DATA / 'policy-v1.onnx'}@card_conventions=true", "--out", "mine.onnx"], "copied as it is"),
    ],
)
def test_an_export_refuses_what_it_cannot_store(tmp_path, monkeypatch, spades, arguments, named):
    monkeypatch.chdir(tmp_path)
    assert named in spades("export", *arguments, refused=True)
    assert os.listdir(tmp_path) == []


def test_the_hint_undoes_an_install_under_any_rules(spades):
    rules = ROOT / "configs" / "house-rules.toml"
    said = spades("export", next(DATA.glob("data-home-v1/**/*.safetensors")), "--as-hard", "--force")
    assert not load("hard", rules).source.startswith(str(SHIPPED))
    spades(*shlex.split(said.partition("undo with: spades ")[2]))
    assert load("hard", rules).source.startswith(str(SHIPPED))


def test_no_output_replaces_an_input(tmp_path, spades):
    record, policy = shutil.copy(RECORD, tmp_path / "game.gif"), shutil.copy(STORED, tmp_path / "policy.safetensors")
    (link := tmp_path / "link.gif").symlink_to(record)
    for arguments in (("replay", link, "--gif", record), ("export", tmp_path, "--out", policy)):
        assert "being read" in spades(*arguments, refused=True)
    assert record.read_bytes() == RECORD.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["hint", RECORD, "--deals", 2, "--scores", "100 0"], "--scores"),
        (["hint", RECORD, "--deals", 2, "--rules", "classic"], "--rules"),
        (["hint", "--hand", "", "--scores", "0 200", "--deals", 2, "--at", "1:2"], "--at"),
        (["replay", RECORD, "--top", 3], "--top"),
        (["arena", "easy", "easy", "--hands", 2, "--max-hands", 5], "--max-hands"),
        (["export", STORED, "--force"], "--force"),
    ],
)
def test_an_option_with_no_effect_is_refused(spades, arguments, named):
    assert f"{named} cannot be used" in spades(*arguments, refused=True)


@pytest.mark.slow
def test_a_closed_pipe_is_status_141():
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run(
        [sys.executable, "-m", "spades_train", "rules"], stdout=write, stderr=subprocess.PIPE, check=False
    )
    os.close(write)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.slow
def test_help_and_names_survive_a_windows_code_page(tmp_path):
    """By simulation."""
    code = """
import contextlib, sys
from spades_app.cli import main, spades
for arguments in [*([name, "--help"] for name in spades.commands), ["export", sys.argv[1]]]:
    try:
        main(arguments)
    except SystemExit as ended:
        assert ended.code == 0"""
    policy = shutil.copy(STORED, tmp_path / "♠.safetensors")
    assert python("-c", code, policy, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).count("Usage:") == 12


def test_closing_the_window_is_heeded():
    import pygame

    env = spades_env.env(render_mode="human")
    env.reset(seed=0)
    assert pygame.display.get_surface() is not None
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    env.step(53)
    env.step(53)
    assert not pygame.display.get_init()


@pytest.mark.slow
def test_a_window_does_not_swallow_sigterm():
    code = "import os, spades_env as s; e = s.env(render_mode='human'); e.reset(); os.kill(os.getpid(), 15); e.render()"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == -15


def test_no_policy_or_record_is_overwritten_without_force(tmp_path, spades):
    policy, record = shutil.copy(STORED, tmp_path / "mine.safetensors"), shutil.copy(RECORD, tmp_path / "games.jsonl")
    assert "--force" in spades("export", "--out", policy, refused=True)
    assert ".gif" in spades("replay", RECORD, "--gif", record, refused=True)
    assert "exists" in spades("arena", "easy", "easy", "--hands", 2, "--record", record, refused=True)
    assert (policy.read_bytes(), record.read_bytes()) == (STORED.read_bytes(), RECORD.read_bytes())
    spades("export", "--out", policy, "--force")
    assert load(policy).identity() == load("hard").identity()


def test_a_policy_is_not_installed_for_rules_that_it_does_not_cover(tmp_path, spades):
    assert "other rules" in spades("export", STORED, "--as-hard", "--rules", "whiz", refused=True)
    assert not (tmp_path / "user-data").exists()


def test_make_train_installs_nothing():
    lines = subprocess.run(["make", "--dry-run", "train"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert [line.split()[0] for line in lines.splitlines() if "--as-hard" in line] == ["echo"]
