"""Where compiled code is kept. Numba watches only a kernel's own file, so each folder is named for all the rest."""

import functools
import hashlib
import os
import pickle
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator
from numba.core.registry import cpu_target

from spades_env.errors import SpadesError
from spades_env.files import user_folder
from spades_env.jit.fingerprint import NoCodeError, fingerprint

UNUSED_DAYS = 30


def keep_compiled(kernel: Any) -> None:
    if _folder(kernel.py_func.__module__):
        kernel._cache = _ForgivingCache(kernel.py_func)


class _Locator(UserProvidedCacheLocator):
    """Numba's own refuse a folder that cannot be written, and go by the source's path and time."""

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        locator = cls(function, file)
        locator._cache_path = _folder(function.__module__)
        return locator

    def get_source_stamp(self) -> int:
        return 0


class _Results(CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _ForgivingCache(FunctionCache):
    """A cache only saves time, so a file that is cut short or cannot be written costs no more than compiling."""

    _impl_class = _Results

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, compiled)


def cache_key(module: str) -> str:
    """A hash of the compiler, the processor that it compiles for, and all the code that the module reaches."""
    compiler = numba.__version__, llvmlite.__version__, np.__version__, numba.config.BOUNDSCHECK
    # Numba's own account of its target. Under NUMBA_CPU_NAME=generic it says nothing of this machine's processor.
    processor = cpu_target.target_context.codegen().magic_tuple()
    return hashlib.sha256(repr((module, compiler, processor, fingerprint(module))).encode()).hexdigest()[:16]


def cache_root() -> Path:
    return Path(chosen, "spades-env") if (chosen := os.environ.get("NUMBA_CACHE_DIR")) else user_folder("cache")


def prune(root: Path) -> None:
    """Deletes the folders that no program has opened for UNUSED_DAYS."""
    for folder in root.glob("[0-9a-f]" * 16):
        if folder.stat().st_mtime < time.time() - UNUSED_DAYS * 86_400:
            shutil.rmtree(folder, ignore_errors=True)


@functools.cache
def _folder(module: str) -> str:
    """The folder for the module's kernels, which may be read-only.

    It is "" for a user with no home folder, and for code that cannot be hashed. Each process then compiles for itself.
    """
    try:
        path = cache_root() / cache_key(module)
    except (SpadesError, NoCodeError):
        return ""
    with suppress(OSError):
        if not path.exists():
            path.mkdir(parents=True, exist_ok=True)
            prune(path.parent)
        path.touch()
    return str(path) if os.path.isdir(path) else ""
