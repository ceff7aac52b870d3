"""A run's folder: its lock, its checkpoints and its exported policy."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from spades_agents.hard_tier import StoredPolicy
from spades_agents.neural.foreign_policy import OnnxPolicy
from spades_agents.neural.policy import CHECKPOINT_VERSION
from spades_agents.neural.tensor_file import Tensors, read_tensors, write_tensors
from spades_env.errors import LaterVersionError, SpadesError
from spades_env.files import FilePath, as_path, write_file
from spades_train.config import Config, parse_config
from spades_train.runtime.migration import from_version_1

MAX_CHECKPOINT_BYTES = 16 << 30
_LOCK = ".lock"


@dataclass
class Checkpoint:
    config: Config
    state: Tensors
    seconds: float


class RunFolder:
    def __init__(self, path: FilePath) -> None:
        self.path = as_path(path)
        self.config = self.path / "config.json"
        self.logs = self.path / "tensorboard"
        self._checkpoints = self.path / "checkpoints"

    def policy_path(self, own_network: bool) -> Path:
        return self.path / ("policy.onnx" if own_network else "policy.safetensors")

    def check_unused(self) -> None:
        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise SpadesError(f"{self.path} is a file, and a run needs a folder")
        # What a run leaves if its first checkpoint fails does not count.
        entries = [*self.path.glob("*"), *self._checkpoints.glob("*")] if os.path.isdir(self.path) else []
        ours = (self.path / _LOCK, self._checkpoints)
        if any(entry not in ours and not entry.match(".update-*.partial") for entry in entries):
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

    def save(self, updates: int, checkpoint: Checkpoint, policy: StoredPolicy) -> None:
        config, own_network = checkpoint.config, isinstance(policy, OnnxPolicy)
        path = self._checkpoints / f"update-{updates:010}.safetensors"
        details = {"config": config.model_dump(), "features": config.network.view, "seconds": checkpoint.seconds}
        details["architecture"] = None if own_network else config.network.policy
        if not isinstance(policy, OnnxPolicy):
            details |= policy.extras()
        write_tensors(path, "checkpoint", CHECKPOINT_VERSION, checkpoint.state, details)
        if own_network:
            policy.save(path.with_suffix(".onnx"))
        write_file(self.config, config.model_dump_json(indent=2).encode())
        policy.save(self.policy_path(own_network))
        # Any that are later than this one were found damaged, and must not push good ones out.
        earlier = [old for old in self.checkpoints() if old <= path]
        leftovers = [*self._checkpoints.glob(".*.partial"), *self.path.glob(".*.partial")]
        for old in earlier[: -checkpoint.config.keep_checkpoints] + leftovers:
            old.unlink(missing_ok=True)
            old.with_suffix(".onnx").unlink(missing_ok=True)

    def latest(self) -> Checkpoint:
        """The newest checkpoint that is whole."""
        for path in reversed(self.checkpoints() if os.path.isdir(self.path) else []):
            try:
                _, version, state, details = read_tensors(
                    path, {"checkpoint": CHECKPOINT_VERSION}, MAX_CHECKPOINT_BYTES
                )
                config = details["config"] | {"network": details["config"]["network"] | {"view": details["features"]}}
                state = from_version_1(state) if version == 1 else state
                return Checkpoint(parse_config(config), state, float(details["seconds"]))
            except LaterVersionError:
                raise
            except (KeyError, TypeError, SpadesError) as error:
                print(f"spades: skipping {path.name}: {error}", file=sys.stderr)
        raise SpadesError(f"{self.path} holds no checkpoint that can be read")
