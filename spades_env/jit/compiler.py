"""How code is compiled.

`kernel` marks a function that Python calls, and `helper` one that only compiled code calls. Neither may
allocate: reference counting is off, which is much of the speed. Use `bits.scratch` for small work arrays.
"""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import event
from numba.extending import lower_builtin, type_callable

from spades_env.errors import log
from spades_env.jit.cache import keep_compiled

F = TypeVar("F", bound=Callable[..., Any])

Record = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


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
    keep_compiled(compiled)
    return cast(F, compiled)


class Direct:
    """Calls a kernel without looking up its arguments' types, without which the AEC loop takes 1.2 times as long.

    Every `call` must have arguments of exactly the types that the first had.
    """

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        self.call: Callable[..., Any] = self._first_call

    def _first_call(self, *arguments: Any) -> Any:
        self.call = self._compiled.compile(tuple(map(numba.typeof, arguments)))
        return self.call(*arguments)


class _Notice(event.Listener):
    """Says once that a pause is compilation."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and str(started.data["dispatcher"].py_func.__module__).startswith("spades_"):
            self.said = True
            log.warning("compiling on first use; later runs start at once")

    def on_end(self, ended: Any) -> None:
        """Numba requires both halves of a listener."""


event.register("numba:compile", _Notice())
