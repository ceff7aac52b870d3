"""How code is compiled and where it is cached.

`kernel` marks a function that Python calls, and `helper` one that only compiled code calls. Neither may
allocate: reference counting is off, which is much of the speed. Use `bits.scratch` for small work arrays.
"""

import contextlib
import functools
import hashlib
import importlib
import inspect
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba import types
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import lower_builtin, type_callable

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_IMPORT = re.compile(r"^from (spades_[\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def helper(function: F) -> F:
    """Every integer argument is widened to int64, so that one compilation serves all callers."""
    compiled = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)

    def typer(*given: Any) -> Any:
        wide = tuple(types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind) for kind in given)
        compiled.compile(wide)
        return compiled.overloads[wide].signature

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compiled.overloads[signature.args]
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    typer.pysig = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda _context: typer)
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


def inlined(function: F) -> F:
    """A helper pasted into its callers. Numba optimises all that a function reaches again for each function
    above it, so thin layers over a large body of code are pasted to keep compilation short."""
    return cast(F, numba.njit(inline="always", **_OPTIONS)(function))


def kernel(function: F) -> F:
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    if folder := _cache_folder(function.__module__):
        # Numba reads the folder as the cache is made, so other libraries' functions keep their own.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
        try:
            compiled._cache = _ForgivingCache(function)
        finally:
            numba.config.CACHE_DIR = usual
    return cast(F, compiled)


class Direct:
    """Calls a kernel without looking up its arguments' types, which takes as long as a move does.

    Every `call` must have arguments of exactly the types that the first had.
    """

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        self.call: Callable[..., Any] = self._first_call

    def _first_call(self, *arguments: Any) -> Any:
        self.call = self._compiled.compile(tuple(map(numba.typeof, arguments)))
        return self.call(*arguments)


class _ForgivingCache(FunctionCache):
    """A cache only saves time, so a file that is cut short or cannot be written costs no more than compiling."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, compiled)


@functools.cache
def _source(module: str) -> bytes:
    """The text of one of the project's modules, or nothing if the name is not that of a file."""
    package, *inner = module.split(".")
    file = Path(importlib.import_module(package).__path__[0], *inner).with_suffix(".py")
    return file.read_bytes() if file.is_file() else b""


@functools.cache
def _imports(module: str) -> frozenset[str]:
    """The module and all of the project's that it imports, directly or not."""
    found = {module}
    for source, names in _IMPORT.findall(_source(module).decode()):
        for name in [source] if _source(source) else [f"{source}.{name}" for name in re.findall(r"\w+", names)]:
            found |= _imports(name)
    return frozenset(found)


@functools.cache
def _cache_folder(module: str) -> str:
    """A writable folder named for all the source that the module can reach, or "".

    Numba checks only a kernel's own file for changes, and would keep stale copies of helpers and constants.
    """
    digest = hashlib.sha256(b"".join(map(_source, sorted(_imports(module)))))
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
