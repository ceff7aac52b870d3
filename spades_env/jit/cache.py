"""Where compiled code is kept.

Numba notices a change only to a kernel's own file, and not to the helpers and constants that it imports. So each
module's kernels are kept in a folder that is named for a hash of all of those, and any change starts a new folder.
"""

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
_SECONDS_A_DAY = 86_400
_KEY_DIGITS = 16


def keep_compiled(kernel: Any) -> None:
    """Makes a Numba function save its machine code in its module's folder, if there can be one."""
    if _folder(kernel.py_func.__module__):
        kernel._cache = _ForgivingCache(kernel.py_func)


class _Locator(UserProvidedCacheLocator):
    """Points Numba at that folder. Its own locators refuse a read-only one, and go by the source's path and time."""

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        locator = cls(function, file)
        locator._cache_path = _folder(function.__module__)
        return locator

    def get_source_stamp(self) -> int:
        return 0  # The folder's name has changed already if the source has.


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
    """Returns a hash of the compiler, the processor that it compiles for, and all the code that the module reaches."""
    compiler = numba.__version__, llvmlite.__version__, np.__version__, numba.config.BOUNDSCHECK
    # Numba's own account of its target. Under NUMBA_CPU_NAME=generic it says nothing of this machine's processor.
    processor = cpu_target.target_context.codegen().magic_tuple()
    description = repr((module, compiler, processor, fingerprint(module)))
    return hashlib.sha256(description.encode()).hexdigest()[:_KEY_DIGITS]


def cache_root() -> Path:
    """Returns the folder that holds every module's: under NUMBA_CACHE_DIR if that is set, or else the user's cache."""
    numba_folder = os.environ.get("NUMBA_CACHE_DIR")
    if numba_folder:
        return Path(numba_folder, "spades-env")
    return user_folder("cache")


def prune(root: Path) -> None:
    """Deletes the folders that no program has opened for UNUSED_DAYS."""
    oldest_to_keep = time.time() - UNUSED_DAYS * _SECONDS_A_DAY
    for folder in root.glob("[0-9a-f]" * _KEY_DIGITS):
        if folder.stat().st_mtime < oldest_to_keep:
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
        path.touch()  # This tells `prune` that it is in use.
    return str(path) if os.path.isdir(path) else ""
