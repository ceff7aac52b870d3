"""How code is compiled and where it is cached.

`kernel` marks a function that Python calls, and `helper` one that only compiled code calls. Neither may
allocate: reference counting is off, which is much of the speed. Use `bits.scratch` for small work arrays.
"""

import functools
import hashlib
import importlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_PACKAGES = ("spades_env", "spades_agents", "spades_train")
_CONSTANTS = ("cards.py", "jit.py", "state.py", "vectors.py")


def helper(function: F) -> F:
    return cast(F, register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def inlined(function: F) -> F:
    """A helper pasted into its callers. Numba optimises all that a function reaches again for each function
    above it, so thin layers over a large body of code are pasted to keep compilation short."""
    return cast(F, numba.njit(inline="always", **_OPTIONS)(function))


def kernel(function: F) -> F:
    folder = _cache_folder(function.__module__.partition(".")[0])
    # Numba reads the folder as it decorates, so other libraries' functions keep their own.
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        compiler = numba.njit(cache=bool(folder), nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
        return cast(F, compiler(function))
    finally:
        numba.config.CACHE_DIR = usual


@functools.cache
def _cache_folder(package: str) -> str:
    """A writable folder named for all the compiled source that `package` can reach, or "".

    Numba checks only a kernel's own file for changes, and would keep stale copies of the helpers it calls.
    """
    digest = hashlib.sha256()
    for name in _PACKAGES[: _PACKAGES.index(package) + 1]:
        for file in sorted(Path(importlib.import_module(name).__path__[0]).rglob("*.py")):
            source = file.read_bytes()
            if b"spades_env.compiled.jit" in source or file.name in _CONSTANTS:
                digest.update(source)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("spades-env")
    path = Path(root, digest.hexdigest()[:16])
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError:
        return ""
    return str(path)


class _Notice(event.Listener):
    """Says once that a pause is compilation."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and str(started.data["dispatcher"].py_func.__module__).startswith("spades_"):
            self.said = True
            print("spades: compiling on first use; later runs start at once", file=sys.stderr, flush=True)

    def on_end(self, ended: Any) -> None:
        """Numba requires both halves of a listener."""


event.register("numba:compile", _Notice())
