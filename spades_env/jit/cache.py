"""Where compiled code is kept. Numba watches only a kernel's own file, so each folder is named for all the rest."""

import functools
import hashlib
import importlib
import os
import pickle
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core.caching import CompileResultCacheImpl, FunctionCache, UserProvidedCacheLocator

from spades_env.errors import SpadesError
from spades_env.files import user_folder

UNUSED_DAYS = 30
_IMPORT = re.compile(r"^(?:from (spades_[\w.]+) import (\([^)]*\)|.*)|import (spades_[\w.]+))", re.MULTILINE)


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


@functools.cache
def _source(module: str) -> str:
    """The text of one of the project's modules or packages, or nothing if the name is neither."""
    package, *inner = module.split(".")
    path = Path(importlib.import_module(package).__path__[0], *inner)
    return next(
        (file.read_text("utf-8") for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), ""
    )


@functools.cache
def _imports(module: str) -> set[str]:
    found = set()
    for source, names, whole in _IMPORT.findall(_source(module)):
        found |= {source or whole, *(f"{source}.{name}" for name in re.findall(r"\b[a-z_]+\b", names))}
    return set(filter(_source, found))


def cache_key(module: str) -> str:
    """A hash of the processor, the compiler, and all the source that the module imports, directly or not."""
    reached, new = set[str](), {module}
    while new:
        reached |= new
        new = set().union(*map(_imports, new)) - reached
    processor = numba.config.CPU_NAME or binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    compiler = numba.__version__, numba.config.CPU_FEATURES, numba.config.BOUNDSCHECK
    return hashlib.sha256(
        "".join([repr((module, processor, compiler)), *map(_source, sorted(reached))]).encode()
    ).hexdigest()[:16]


def cache_root() -> Path:
    return Path(chosen, "spades-env") if (chosen := os.environ.get("NUMBA_CACHE_DIR")) else user_folder("cache")


def prune(root: Path) -> None:
    """Deletes the folders that no program has opened for UNUSED_DAYS."""
    for folder in root.glob("[0-9a-f]" * 16):
        if folder.stat().st_mtime < time.time() - UNUSED_DAYS * 86_400:
            shutil.rmtree(folder, ignore_errors=True)


@functools.cache
def _folder(module: str) -> str:
    """The folder for the module's kernels, which may be read-only, or "". A user with no home folder has none."""
    try:
        path = cache_root() / cache_key(module)
    except SpadesError:
        return ""
    with suppress(OSError):
        if not path.exists():
            path.mkdir(parents=True, exist_ok=True)
            prune(path.parent)
        path.touch()
    return str(path) if os.path.isdir(path) else ""
