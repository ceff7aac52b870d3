"""A run's folder: its lock, its checkpoints and its exported policy.

| in the folder | holds |
|---|---|
| `recipe.json` | the plan of the whole run (`plan_file`) |
| `metrics.csv` | a row for each update of every stage (`metrics_file`) |
| `stage-1/`, `stage-2/`, ... | each stage but the last, laid out as the rows below |
| `checkpoints/update-N.safetensors` | the policy and the trainer's state after N updates |
| `policy.safetensors`, or `policy.onnx` for a user's network | the policy of the newest checkpoint |
| `config.json` | the stage's config |
| `tensorboard/` | its log |

Each file but the logs is written under a temporary name and then moved into place,
so a kill never leaves half of one.
"""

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
LEASE_SECONDS = 15.0
"""Where the file system has no locks, a killed trainer's hold on a folder runs out after so long."""

_LOCK_NAME = ".lock"
_LEASE_NAME = ".lock-lease"
_HAS_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@dataclass
class Checkpoint:
    """All that a stage needs to go on."""

    config: Config
    state: Tensors
    """The learner's networks, optimizers, league and games. Its `counts` begin with the updates and the hands."""
    seconds: float
    """The time that the stage has trained for."""
    covers: Coverage
    """The other rules that the policy supports."""
    believes: bool
    """Whether the belief has been trained."""

    @property
    def updates(self) -> int:
        """How many updates the stage has made."""
        return int(self.state["counts"][0])

    @property
    def hands(self) -> int:
        """How many hands the stage has played."""
        return int(self.state["counts"][1])


def budget_spent(config: Config, updates: int, seconds: float) -> float:
    """The share of the config's budget that these updates and seconds use, from 0 to 1."""
    if config.updates:
        return min(updates / config.updates, 1.0)
    assert config.minutes, "a planned or stored config has a budget"
    return min(seconds / 60 / config.minutes, 1.0)


def stage_name(index: int) -> str:
    """The name of the folder of the stage at `index`, unless that is the last."""
    return f"stage-{index + 1}"


def read_checkpoint(path: FilePath) -> Checkpoint:
    """The checkpoint in a file, or the newest of a run. A run is named by its folder, or by the policy there."""
    path = as_path(path)
    if os.path.isdir(path):
        return RunFolder(path).latest()
    if path.stem == "policy":
        return RunFolder(path.parent).latest()
    # The checkpoint of a user's network has an ONNX file beside it, and either names it.
    stored = read_stored(path.with_suffix(".safetensors"), ["checkpoint"], MAX_CHECKPOINT_BYTES)
    details = stored.details
    with damage_to(path):
        return Checkpoint(
            config=stored_config(details["config"]),
            state=stored.tensors,
            seconds=float(details["seconds"]),
            covers=details.get("covers", {}),
            believes="belief" in details["networks"],
        )


class RunFolder:
    """The folder of a run, or of one of its stages. It need not exist."""

    def __init__(self, path: FilePath) -> None:
        self.path = as_path(path)
        self.recipe = self.path / "recipe.json"
        self.metrics = self.path / "metrics.csv"
        self.config = self.path / "config.json"
        self.logs = self.path / "tensorboard"
        self._checkpoints = self.path / "checkpoints"
        self._lock: Any = None

    def stages(self, count: int) -> list["RunFolder"]:
        """The folder of each of `count` stages. The last is this one, so a run with stages ends as any other does."""
        earlier = [RunFolder(self.path / stage_name(index)) for index in range(count - 1)]
        return [*earlier, self]

    def check_unused(self) -> None:
        """Refuses a folder that holds anything but what a run leaves if it dies before its plan is stored."""
        if not os.path.exists(self.path):
            return
        if not os.path.isdir(self.path):
            raise SpadesError(f"{self.path} is a file, and a run needs a folder")
        entries = {*self.path.glob("*"), *self._checkpoints.glob("*")} - {self._checkpoints}
        leftover_prefixes = (_LOCK_NAME, f".{self.recipe.name}.", ".update-")
        if not all(entry.name.startswith(leftover_prefixes) for entry in entries):
            raise SpadesError(f"{self.path} is not empty: choose another --out, or continue that run with --resume")

    def has_recipe(self) -> bool:
        """Whether there is a recipe.json."""
        return os.path.exists(self.recipe)

    def has_begun(self) -> bool:
        """Whether anything was trained here. A policy counts even if its checkpoints have been deleted."""
        has_policy = any(os.path.exists(self.path / f"policy{suffix}") for suffix in SUFFIXES)
        return has_policy or bool(self.checkpoints())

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

    def checkpoints(self) -> list[Path]:
        """The files of the checkpoints, oldest first."""
        if not os.path.isdir(self._checkpoints):
            return []
        return sorted(self._checkpoints.glob("update-*.safetensors"))

    def latest(self) -> Checkpoint:
        """The newest checkpoint that is not damaged."""
        for path in reversed(self.checkpoints()):
            try:
                return read_checkpoint(path)
            except LaterVersionError:
                raise
            except SpadesError as error:
                log.warning(f"skipping {path.name}: {error}")
        raise SpadesError(f"{self.path} holds no checkpoint that can be read")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder if need be, and holds it against other trainers.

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

    def _acquire(self) -> Any:
        try:
            return FileLock(self.path / _LOCK_NAME, fallback_to_soft=False).acquire(timeout=0).lock
        except OSError as error:
            if error.errno not in _HAS_NO_LOCKS:
                raise
        lease = SoftFileLease(self.path / _LEASE_NAME, lease_duration=LEASE_SECONDS)
        return lease.acquire(timeout=1.5 * LEASE_SECONDS).lock  # Long enough for a dead trainer's to run out.

    def save(self, checkpoint: Checkpoint, policy: Policy, last: bool) -> Path:
        """Writes a checkpoint, its policy and its config, and returns the path of the policy.

        A program that has one of the files open only delays it until the next time, unless this is the `last`.
        """
        lease_was_lost = getattr(self._lock, "compromise", None)
        if lease_was_lost:
            raise SpadesError(f"another trainer has taken over {self.path}")
        checkpoint_path = self._checkpoints / f"update-{checkpoint.updates:010}.safetensors"
        policy_path = self.path / f"policy{suffix_of(policy)}"
        try:
            _write_checkpoint(checkpoint_path, checkpoint, policy)
            save_policy(policy, policy_path)
            # A method may export another kind of module once it has started.
            for other_suffix in set(SUFFIXES) - {policy_path.suffix}:
                policy_path.with_suffix(other_suffix).unlink(missing_ok=True)
            write_file(self.config, json.dumps(settings_to_train_again(checkpoint.config), indent=2).encode())
        except FileInUseError as error:
            if last:
                raise SpadesError(f"{error}; close it, and resume the run to finish") from None
            log.warning(f"{error}; training goes on")
        self._delete_old_files(checkpoint_path, checkpoint.config.keep_checkpoints)
        return policy_path

    def _delete_old_files(self, newest: Path, checkpoints_to_keep: int) -> None:
        # Any that are later than the one just written were found damaged, and must not push good ones out.
        good_checkpoints = [path for path in self.checkpoints() if path <= newest]
        old_checkpoints = good_checkpoints[:-checkpoints_to_keep]
        half_written = [*self._checkpoints.glob(".*.partial"), *self.path.glob(".*.partial")]
        for path in old_checkpoints + half_written:
            with suppress(PermissionError):
                path.unlink(missing_ok=True)
                path.with_suffix(".onnx").unlink(missing_ok=True)


def _write_checkpoint(path: Path, checkpoint: Checkpoint, policy: Policy) -> None:
    """The file is also a policy file. A user's network needs its graph for that, which goes in a file beside it."""
    tensors, details = as_stored(policy)
    details |= {"config": checkpoint.config.model_dump(), "seconds": checkpoint.seconds}
    if suffix_of(policy) == ".onnx":
        save_policy(policy, path.with_suffix(".onnx"))
    write_tensors(path, "checkpoint", checkpoint.state | tensors, details)
