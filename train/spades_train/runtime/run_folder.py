"""A run's folder: its lock, its checkpoints and its exported policy."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from spades_agents.neural.features import FEATURES
from spades_agents.neural.tensor_file import Tensors, read_tensors, write_tensors
from spades_env.errors import SpadesError
from spades_env.files import FilePath
from spades_train.config import Config, parse_config

CHECKPOINT_VERSION = 1
MAX_CHECKPOINT_BYTES = 16 << 30
_LOCK = ".lock"


@dataclass
class Checkpoint:
    config: Config
    state: Tensors
    seconds: float


class RunFolder:
    def __init__(self, path: FilePath) -> None:
        self.path = Path(path)
        self.policy = self.path / "policy.safetensors"
        self.config = self.path / "config.json"
        self.logs = self.path / "tensorboard"
        self._checkpoints = self.path / "checkpoints"

    def check_unused(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise SpadesError(f"{self.path} is a file, and a run needs a folder")
        if self.path.exists() and any(entry.name != _LOCK for entry in self.path.iterdir()):
            raise SpadesError(f"{self.path} is not empty: choose another --out, or continue that run with --resume")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the folder against other trainers. The system frees the lock however the process ends."""
        lock = FileLock(self.path / _LOCK)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0)
        except Timeout:
            raise SpadesError(f"another trainer is using {self.path}") from None
        except OSError as error:
            raise SpadesError(f"cannot write {self.path}: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        return sorted(self._checkpoints.glob("update-*.safetensors"))

    def save(self, updates: int, checkpoint: Checkpoint) -> None:
        path = self._checkpoints / f"update-{updates:010}.safetensors"
        details = {"config": checkpoint.config.model_dump(), "features": FEATURES, "seconds": checkpoint.seconds}
        write_tensors(path, "checkpoint", CHECKPOINT_VERSION, checkpoint.state, details)
        # Any that are later than this one were found damaged, and must not push good ones out.
        earlier = [old for old in self.checkpoints() if old <= path]
        leftovers = [*self._checkpoints.glob(".*.partial"), *self.path.glob(".*.partial")]
        for old in earlier[: -checkpoint.config.keep_checkpoints] + leftovers:
            old.unlink(missing_ok=True)

    def latest(self) -> Checkpoint:
        """The newest checkpoint that is whole."""
        for path in reversed(self.checkpoints()):
            try:
                state, details = read_tensors(path, "checkpoint", CHECKPOINT_VERSION, MAX_CHECKPOINT_BYTES)
                return Checkpoint(parse_config(details["config"]), state, float(details["seconds"]))
            except (KeyError, TypeError, SpadesError) as error:
                print(f"spades: skipping {path.name}: {error}", file=sys.stderr)
        raise SpadesError(f"{self.path} holds no checkpoint that can be read")
