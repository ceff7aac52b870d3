"""A hash of a module's code, and of all the project's code that it imports.

The code comes from Python's own loaders, so a folder, a zip and a frozen program with no source are all read alike.
"""

import functools
import hashlib
from importlib.util import find_spec
from types import CodeType
from typing import Any

PROJECT = "spades_"
"""The name of each of the project's packages starts with this."""


class NoCodeError(ImportError):
    """The module's loader does not give its code, so a change to the module could not be noticed."""


def fingerprint(module: str) -> str:
    """Returns a hash that changes with any code or constant that the module reaches, but not with comments or paths."""
    reached = {module}
    unread = [module]
    while unread:
        newly_reached = _imports(unread.pop()) - reached
        reached |= newly_reached
        unread += newly_reached
    return _hash([(name, _code_hash(name)) for name in sorted(reached)])


@functools.cache
def _code(module: str) -> CodeType:
    spec: Any = find_spec(module)
    code = spec.loader.get_code(module) if spec and hasattr(spec.loader, "get_code") else None
    if not isinstance(code, CodeType):
        raise NoCodeError(module)
    return code


@functools.cache
def _imports(module: str) -> frozenset[str]:
    """The project's modules that it imports at its top level, where `co_names` has both halves of `from a import b`."""
    names = _code(module).co_names
    imported = set()
    for name in names:
        spec = find_spec(name) if name.startswith(PROJECT) else None
        if spec is None:
            continue
        imported.add(name)
        is_package = spec.submodule_search_locations is not None
        if is_package:
            imported |= {f"{name}.{inner}" for inner in names if _is_submodule(name, inner)}
    return frozenset(imported)


@functools.cache
def _is_submodule(package: str, name: str) -> bool:
    return name.isidentifier() and not name.startswith("__") and find_spec(f"{package}.{name}") is not None


@functools.cache
def _code_hash(module: str) -> str:
    return _hash(_meaning(_code(module)))


def _meaning(constant: Any) -> Any:
    """A constant or a piece of code, in a form whose repr is the same in every process and every install."""
    if isinstance(constant, frozenset):
        return sorted(map(repr, constant))
    if isinstance(constant, CodeType):
        arguments = constant.co_argcount, constant.co_posonlyargcount, constant.co_kwonlyargcount
        names = constant.co_names, constant.co_varnames, constant.co_freevars
        constants = [_meaning(inner) for inner in constant.co_consts]
        return constant.co_code, constant.co_exceptiontable, arguments, names, constants
    return constant


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
