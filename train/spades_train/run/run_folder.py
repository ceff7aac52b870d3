"""A run's folder: its lock, its checkpoints and its exported policy."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, SoftFileLease, Timeout

from spades_agents.formats.policy_file import SUFFIXES, as_stored, open_policy, read_stored, save_policy, suffix_of
from spades_agents.formats.tensor_file import Tensors, damage_to, write_tensors
from spades_agents.policy.coverage import Coverage
from spades_agents.policy.policy import Policy
from spades_env.errors import LaterVersionError, SpadesError, log
from spades_env.files import FileInUseError, FilePath, as_path, write_file
from spades_train.config import Config
from spades_train.run.earlier_releases import stored_config
from spades_train.run.effects import settings_to_train_again

MAX_CHECKPOINT_BYTES = 16 << 30
_LOCK, _LEASE = ".lock", ".lock-lease"
LEASE_SECONDS = 15.0


@dataclass
class Checkpoint:
    config: Config
    state: Tensors
    seconds: float
    covers: Coverage
    believes: bool

    @property
    def updates(self) -> int:
        return int(self.state["counts"][0])


def budget_spent(config: Config, updates: int, seconds: float) -> float:
    """The share of the config's budget that so many updates and seconds use, from 0 to 1."""
    if config.updates:
        return min(updates / config.updates, 1.0)
    assert config.minutes, "a planned or stored config has a budget"
    return min(seconds / 60 / config.minutes, 1.0)


def stage_name(index: int) -> str:
    """The name of the folder of the stage at `index`, unless that is the last."""
    return f"stage-{index + 1}"


def read_checkpoint(path: FilePath) -> Checkpoint:
    """From a file, or the newest of a run, which its folder or the policy there names."""
    if os.path.isdir(path := as_path(path)) or path.stem == "policy":
        return RunFolder(path if path.is_dir() else path.parent).latest()
    _, _, state, details = read_stored(path.with_suffix(".safetensors"), ["checkpoint"], MAX_CHECKPOINT_BYTES)
    with damage_to(path):
        config, believes = stored_config(details["config"]), "belief" in details["networks"]
        return Checkpoint(config, state, float(details["seconds"]), details.get("covers", {}), believes)


class RunFolder:
    def __init__(self, path: FilePath) -> None:
        self.path = as_path(path)
        self.recipe = self.path / "recipe.json"
        self.config = self.path / "config.json"
        self.logs = self.path / "tensorboard"
        self._checkpoints = self.path / "checkpoints"
        self._lock: Any = None

    def stages(self, count: int) -> list["RunFolder"]:
        """The last stage runs in this folder itself, which so ends as any run's does."""
        return [*(RunFolder(self.path / stage_name(index)) for index in range(count - 1)), self]

    def check_unused(self) -> None:
        """Refuses a folder that holds anything but what a run leaves if it dies before its plan is stored."""
        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise SpadesError(f"{self.path} is a file, and a run needs a folder")
        entries = {*self.path.glob("*"), *self._checkpoints.glob("*")} if os.path.isdir(self.path) else set()
        leftovers = (_LOCK, f".{self.recipe.name}.", ".update-")
        if any(not entry.name.startswith(leftovers) for entry in entries - {self._checkpoints}):
            raise SpadesError(f"{self.path} is not empty: choose another --out, or continue that run with --resume")

    def has_recipe(self) -> bool:
        return os.path.exists(self.recipe)

    def has_begun(self) -> bool:
        """Whether anything was trained here. A policy counts even if its checkpoints have been deleted."""
        return bool(self.checkpoints()) or any(os.path.exists(self.path / f"policy{suffix}") for suffix in SUFFIXES)

    def has_finished(self, config: Config) -> bool:
        """Whether the stage that has begun here has spent the budget of `config`, and exported its last policy."""
        checkpoint = self.latest()
        if budget_spent(config, checkpoint.updates, checkpoint.seconds) < 1:
            return False
        try:
            exported = open_policy(self.path)
        except SpadesError:
            return False
        # A kill between the two files leaves the policy of an earlier checkpoint.
        return exported.provenance.get("updates") == checkpoint.updates

    def _acquire(self) -> Any:
        try:
            return FileLock(self.path / _LOCK, fallback_to_soft=False).acquire(timeout=0).lock
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
        return SoftFileLease(self.path / _LEASE, lease_duration=LEASE_SECONDS).acquire(timeout=1.5 * LEASE_SECONDS).lock

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the folder against other trainers.

        The system frees a lock however the process ends. Where it has none, a lease runs out unless it is renewed.
        """
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = self._acquire()
        except Timeout:
            raise SpadesError(f"another trainer is using {self.path}") from None
        except OSError as error:
            raise SpadesError(f"cannot write {self.path}: {error.strerror}") from None
        try:
            yield
        finally:
            self._lock.release()

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        if not os.path.isdir(self._checkpoints):
            return []
        return sorted(self._checkpoints.glob("update-*.safetensors"))

    def save(self, updates: int, checkpoint: Checkpoint, policy: Policy, last: bool) -> Path:
        """Returns the path of the policy. Until the `last` time, a program that has it open only delays it."""
        if getattr(self._lock, "compromise", None):
            raise SpadesError(f"another trainer has taken over {self.path}")
        config, path = checkpoint.config, self._checkpoints / f"update-{updates:010}.safetensors"
        tensors, details = as_stored(policy)
        details |= {"config": config.model_dump(), "seconds": checkpoint.seconds}
        exported = self.path / f"policy{suffix_of(policy)}"
        try:
            if exported.suffix == ".onnx":
                save_policy(policy, path.with_suffix(".onnx"))
            write_tensors(path, "checkpoint", checkpoint.state | tensors, details)
            save_policy(policy, exported)
            write_file(self.config, json.dumps(settings_to_train_again(config), indent=2).encode())
        except FileInUseError as error:
            if last:
                raise SpadesError(f"{error}; close it, and resume the run to finish") from None
            log.warning(f"{error}; training goes on")
        # Any that are later than this one were found damaged, and must not push good ones out.
        earlier = [old for old in self.checkpoints() if old <= path]
        leftovers = [*self._checkpoints.glob(".*.partial"), *self.path.glob(".*.partial")]
        for old in earlier[: -config.keep_checkpoints] + leftovers:
            with suppress(PermissionError):
                old.unlink(missing_ok=True)
                old.with_suffix(".onnx").unlink(missing_ok=True)
        return exported

    def latest(self) -> Checkpoint:
        """The newest checkpoint that is whole."""
        for path in reversed(self.checkpoints()):
            try:
                return read_checkpoint(path)
            except LaterVersionError:
                raise
            except SpadesError as error:
                log.warning(f"skipping {path.name}: {error}")
        raise SpadesError(f"{self.path} holds no checkpoint that can be read")
