"""Runs repeat, survive and resume."""

import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from helpers import DATA, ROOT, TINY, positions, stacked, tiny, weights
from spades_agents import load
from spades_agents.formats.policy_file import open_policy
from spades_agents.formats.tensor_file import VERSIONS
from spades_env import Rules, SpadesError
from spades_train import Config, load_config, resume, train
from spades_train.config import parse_config
from spades_train.networks.optimizer import Optimizer
from spades_train.overlay import flattened
from spades_train.run.run_folder import RunFolder

UPDATES = 40
SETTINGS = TINY | {"updates": UPDATES, "checkpoint_seconds": 0.0}


def run(out, **changes):
    train(parse_config(SETTINGS | changes), out, progress=False)
    return out


def logged_updates(out):
    return [int(line.split(",")[1]) for line in (out / "metrics.csv").read_text().splitlines()[1:]]


def wait_for(condition, process):
    deadline = time.monotonic() + 240
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)


def reached(out, updates):
    return lambda: any(int(path.stem.removeprefix("update-")) >= updates for path in RunFolder(out).checkpoints())


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return weights(run(tmp_path_factory.mktemp("unbroken")))


@pytest.fixture
def recipe(tmp_path):
    path = tmp_path / "recipe.toml"
    path.write_text("\n".join(f"{key} = {value}" for key, value in flattened(SETTINGS).items()))
    return path


def test_a_run_repeats_from_its_seed_on_two_threads(tmp_path):
    first, same, other = (
        weights(run(tmp_path / str(i), seed=seed, updates=6, threads=2)) for i, seed in enumerate((1, 1, 2))
    )
    assert first == same != other


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, recipe, unbroken, spades, how):
    out = tmp_path / "run"
    with subprocess.Popen([sys.executable, "-m", "spades_train", "train", recipe, "--out", out]) as process:
        wait_for(reached(out, 7), process)
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(SpadesError, match="another trainer"):
            resume(out)
        process.send_signal(how)
        process.send_signal(signal.SIGCONT)
    assert process.returncode == (-9 if how == signal.SIGKILL else 130)
    assert not reached(out, UPDATES)()
    spades("train", "--resume", "--out", out)
    assert weights(out) == unbroken
    assert len(list((out / "checkpoints").iterdir())) == 3
    assert logged_updates(out) == list(range(1, UPDATES + 1))


def test_a_full_disk_and_a_damaged_checkpoint_lose_only_the_last_steps(tmp_path, monkeypatch, unbroken):
    def fsync(_):
        if reached(tmp_path, 9)():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(SpadesError, match="No space left"):
            run(tmp_path)
    newest = RunFolder(tmp_path).checkpoints()[-1]
    newest.write_bytes(newest.read_bytes()[:-8] + b"scrawled")
    resume(tmp_path, progress=False)
    assert weights(tmp_path) == unbroken
    assert logged_updates(tmp_path) == list(range(1, UPDATES + 1))


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path, monkeypatch):
    step = Optimizer.step

    def poisoned(self, gradients, rate, threads):
        if reached(tmp_path, 5)():
            gradients = {name: gradient * np.nan for name, gradient in gradients.items()}
        step(self, gradients, rate, threads)

    monkeypatch.setattr(Optimizer, "step", poisoned)
    with pytest.raises(SpadesError, match="gave a NaN"):
        run(tmp_path)
    assert all(np.isfinite(tensor).all() for tensor in RunFolder(tmp_path).latest().state.values())
    assert open_policy(tmp_path / "policy.safetensors").provenance["updates"] == 5


def test_a_run_is_never_overwritten_and_can_be_extended(tmp_path, recipe, spades):
    out = tmp_path / "run"
    spades("train", recipe, "--out", out, "--updates", 3)
    before = weights(out)
    assert "not empty" in spades("train", recipe, "--out", out, refused=True)
    assert "seed" in spades("train", "--out", out, "--resume", "--seed", 9, refused=True)
    assert "no checkpoint" in spades("train", "--out", tmp_path / "none", "--resume", refused=True)
    assert weights(out) == before
    assert "5 updates" in spades("train", recipe, "--out", out, "--resume", "--updates", 5)
    spades("export", out, "--out", tmp_path / "policy.safetensors")
    assert weights(tmp_path) == weights(out) != before


@pytest.mark.parametrize(
    ("name", "hands"),
    [("run-v1", 32), ("run-v1-house", 8), ("run-v2", 8), ("run-v2-own", 8), ("run-v3", 8), ("run-v4", 8)],
)
def test_a_stored_checkpoint_is_a_bot_and_resumes_with_all_its_state(tmp_path, name, hands):
    out = shutil.copytree(DATA / name, tmp_path / "run")
    stored, (path,) = RunFolder(out).latest(), RunFolder(out).checkpoints()
    rules = stored.config.resolved_rules()
    seen = stacked(positions(rules, 60))
    before = load(path, rules).probabilities(seen)
    assert resume(out, progress=False).bot().probabilities(seen) == pytest.approx(before, abs=1e-6)
    saved_again = RunFolder(out).latest().state
    assert saved_again.keys() == stored.state.keys()
    assert all(np.array_equal(array, saved_again[key]) for key, array in stored.state.items())
    assert resume(out, updates=5, progress=False).hands == 5 * hands
    assert RunFolder(out).latest().config.ppo.solved_tricks == 0


def test_an_old_checkpoint_plays_as_the_policy_that_was_exported_from_it():
    rules = Rules.load(ROOT / "configs" / "house-rules.toml")
    exported, checkpoint = (
        load(next(DATA.glob(f"{name}/**/*.safetensors")), rules) for name in ("data-home-v1", "run-v1-house")
    )
    seen = stacked(positions(rules, 100))
    assert np.array_equal(checkpoint.probabilities(seen), exported.probabilities(seen))
    assert load_config(DATA / "run-v1-house" / "config.json").resolved_rules() == rules


def test_a_checkpoint_from_a_later_release_is_refused_and_kept(tmp_path):
    newest = RunFolder(run(tmp_path, updates=2)).checkpoints()[-1]
    version = VERSIONS["checkpoint"]
    later = newest.read_bytes().replace(b'format_version":"%d"' % version, b'format_version":"%d"' % (version + 1))
    newest.write_bytes(later)
    with pytest.raises(SpadesError, match="needs a newer"):
        resume(tmp_path, updates=3)
    assert newest.read_bytes() == later


@pytest.mark.parametrize("hands", [8, 64])
def test_a_run_resumes_with_another_number_of_hands(tmp_path, hands):
    assert resume(run(tmp_path, updates=3), updates=5, ppo={"hands": hands}, progress=False).hands == 3 * 32 + 2 * hands


def full_disk(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_folder_whose_first_checkpoint_failed_can_be_used_again(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SpadesError, match="No space"):
        patch.setattr(os, "fsync", full_disk)
        run(tmp_path)
    assert open_policy(run(tmp_path, updates=1)).provenance["updates"] == 1


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_log_that_cannot_be_written_is_one_warning(tmp_path, monkeypatch, caplog):
    train(
        tiny(updates=6),
        tmp_path,
        callback=lambda _: monkeypatch.setattr(
            "tensorboard.summary.writer.record_writer.RecordWriter.write", full_disk
        ),
        progress=False,
    )
    assert (open_policy(tmp_path).provenance["updates"], caplog.text.count("No space")) == (6, 1)


@pytest.mark.parametrize("leave", [sys.exit, lambda: signal.raise_signal(signal.SIGINT)])
def test_leaving_from_a_callback_loses_nothing(tmp_path, leave):
    with suppress(SystemExit):
        train(tiny(updates=9), tmp_path, callback=lambda progress: progress.updates < 3 or leave(), progress=False)
    assert open_policy(tmp_path).provenance["updates"] == 3


def test_a_program_that_has_the_policy_open_does_not_end_the_run(tmp_path, monkeypatch):
    """Windows, by simulation."""
    move = Path.replace

    def held(source, target):
        if target.name == "policy.safetensors" and reached(tmp_path, 1)() and not reached(tmp_path, 4)():
            raise PermissionError
        return move(source, target)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr("spades_env.files.READER_PAUSES", (0.0,))
    assert open_policy(run(tmp_path, updates=4)).provenance["updates"] == 4


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_live_trainer_is_respected_and_a_dead_one_is_not(tmp_path, monkeypatch, code):
    """By simulation."""

    def no_flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", no_flock)
    monkeypatch.setattr("spades_train.run.run_folder.LEASE_SECONDS", 1.0)
    with RunFolder(run(tmp_path, updates=1)).locked():
        lease = tmp_path / ".lock-lease"
        left_by_a_dead_trainer = lease.read_text().replace(socket.gethostname(), "another-node")
        with pytest.raises(SpadesError, match="another trainer"):
            resume(tmp_path, updates=2)
    lease.write_text(left_by_a_dead_trainer)
    assert resume(tmp_path, updates=2, progress=False).updates == 2


def test_a_callback_sees_evaluations_and_its_failure_loses_nothing(tmp_path):
    evaluated = []

    def watch(progress):
        evaluated.append("win_rate/hard-scripted" in progress.metrics)
        assert progress.updates < 5

    config = Config(**TINY | {"updates": 9, "evaluation_updates": 2, "evaluation_games": 2})
    with pytest.raises(AssertionError):
        train(config, tmp_path, callback=watch, progress=False)
    assert evaluated == [False, True, False, True, False]
    assert open_policy(tmp_path / "policy.safetensors").provenance["updates"] == 5


def test_settings_from_flags_repeat_from_the_runs_own_config(tmp_path, recipe, spades, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs" / "run-1").mkdir(parents=True)  # as another trainer has just claimed it
    settings = ("updates=3", "ppo.entropy=.1", "rules.target=300", "network.policy=Suits", "precision=bfloat16")
    assert "run-2" in spades("train", recipe, *(f"--set={setting}" for setting in settings))
    config = load_config("runs/run-2/config.json")
    assert (config.ppo.entropy, config.resolved_rules().target, config.network.policy) == (0.1, 300, "suits")
    spades("train", "runs/run-2/config.json")
    assert weights(tmp_path / "runs/run-3") == weights(tmp_path / "runs/run-2")
    for setting, named in (
        ("ppo.entropi=1", "'entropy'"),
        ("seed", "KEY=VALUE"),
        ("seed.x=1", "seed"),
        ("version=2", "newer"),
    ):
        assert named in spades("train", "--set", setting, refused=True)
    assert "seed is given twice" in spades("train", "--seed", 1, "--set", "Seed=2", refused=True)
    assert "budget is given twice" in spades("train", "--minutes", 1, "--set", "updates=2", refused=True)


def test_a_config_takes_what_python_programs_have_at_hand(tmp_path):
    config = Config(rules=Rules(target=300), init=tmp_path, seed=np.int64(3), ppo={"entropy": np.float32(0.5)})
    assert (config.resolved_rules().target, config.init) == (300, str(tmp_path))
    assert (config.seed, config.ppo.entropy) == (3, 0.5)
    assert Config(rules=DATA / "rules-v1.toml").resolved_rules().target == 250


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[ppo]\nhnds = 5", "did you mean 'hands'"),
        ("minutes = -1", "minutes"),
        ("minutes = nan", "minutes"),
        ("minutes = 1\nupdates = 1", "not both"),
        ("[network]\nwidth = '64'", "network.width"),
        ("[league]\npast_opponents = 1", "add up"),
        ("[rules]\nteams = 3", "teams"),
        ("rules = 'wiz'\n[[stages]]\n[[stages]]\nrules.target = 300", "bad.toml: unknown preset"),
        ("init = 'missing.safetensors'", "cannot read"),
        ("[league]\nopponent = 'nobody'", "unknown bot"),
        ("[league]\nopponent = 'easy+easy+easy'", "cannot share"),
        ("[league.partners]\n'easy+normal' = 0.1", "cannot share"),
        ("[league.partners]\n'Runs/A' = 0.1", "'Runs/A'"),
        ("prune = true", "prune needs init"),
        ("[variety]\nrule_rate_factor = 2.0", "needs variety.house_rules"),
        ("init = 'hard'\nupdates = 5\n[ppo]\nimitation_updates = 5", "fit only the critic"),
        ("[ppo]\nteacher = 'normal'\nimitation_updates = 0", "ppo.teacher needs"),
    ],
)
def test_a_bad_config_changes_nothing(tmp_path, spades, text, named):
    path = tmp_path / "bad.toml"
    path.write_text(text)
    assert named in spades("train", path, "--out", tmp_path / "run", refused=True)
    assert not (tmp_path / "run").exists()


def test_the_recipes_load():
    recipes = {
        path.stem: load_config(path) for path in (ROOT / "configs").rglob("*.toml") if path.stem != "house-rules"
    }
    assert recipes["default"] == Config(minutes=5)
    assert load_config(DATA / "config-v1.toml").ppo.hands == 32


def test_a_run_or_a_file_can_be_a_partner_and_the_config_keeps_its_name(tmp_path, spades, recipe):
    partner = shutil.copy(DATA / "policy-v1.safetensors", tmp_path / "Partner.v1.safetensors")
    spades("train", recipe, "--updates", 3, "--out", tmp_path / "run", f"--set=league.partners.{partner}=0.6")
    league = load_config(tmp_path / "run" / "config.json").league
    assert league.partners == {str(partner): 0.6} and league.past_opponents == 0.3 > 3 * league.scripted_opponents
    assert resume(tmp_path / "run", updates=4, progress=False).updates == 4
