"""How code is compiled.

`kernel` marks a function that Python calls, and `helper` one that only compiled code calls. Neither may
allocate: reference counting is off, which is much of the speed. Use `bits.scratch` for small work arrays.
"""

import functools
import gc
import inspect
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import numba
from numba import types
from numba.core import compiler, event
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

from spades_env.errors import SpadesError, log
from spades_env.jit.cache import keep_compiled

F = TypeVar("F", bound=Callable[..., Any])

Record = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_HELPER_OPTIONS = _OPTIONS | dict.fromkeys(("nopython", "no_cpython_wrapper", "no_cfunc_wrapper"), True)


class _Piece(JITCodeLibrary):
    """A helper's code, kept as it was written out. Only the kernels that it is linked into need machine code.

    Numba's own library optimises and assembles each helper, with all that it calls, and so doubles a first start.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Left to the kernel."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


def helper(function: F, inlined: bool = True) -> F:
    """Every integer argument is widened to int64, so that one compilation serves all callers."""

    @functools.cache
    def compiled(kinds: tuple[Any, ...]) -> Any:
        flags, context = compiler.Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, _HELPER_OPTIONS | {"forceinline": inlined})
        flags.no_compile, piece = True, _Piece(context.codegen(), function.__qualname__)
        return compiler.compile_extra(cpu_target.typing_context, context, function, kinds, None, flags, {}, piece)

    def typer(*given: Any) -> Any:
        wide = tuple(types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind) for kind in given)
        return compiled(wide).signature

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compiled(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    typer.pysig = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda _context: typer)
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


def large_helper(function: F) -> F:
    """One that need not be inlined, since the optimiser is very slow over a large body inside a loop.

    It takes a quarter off a first run's compiling, and costs the scripted bots about a tenth of their speed.
    """
    return helper(function, inlined=False)


def _refuse_to_interpret(*_arguments: Any) -> NoReturn:
    raise SpadesError("NUMBA_DISABLE_JIT is set, but the engine runs only as compiled code: unset it")


def kernel(function: F) -> F:
    if numba.config.DISABLE_JIT:
        # Refused at the call and not at the import, so that a command can report it as it does any other mistake.
        return cast(F, _refuse_to_interpret)
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    keep_compiled(compiled)
    return cast(F, compiled)


class Direct:
    """Calls a kernel without looking up its arguments' types, without which the AEC loop takes 1.2 times as long.

    Every `call` must have arguments of exactly the types that the first had.
    """

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        self.call: Callable[..., Any] = compiled if numba.config.DISABLE_JIT else self._first_call

    def _first_call(self, *arguments: Any) -> Any:
        self.call = self._compiled.compile(tuple(map(numba.typeof, arguments)))
        return self.call(*arguments)


class _WhileCompiling(event.Listener):
    """Says once that a pause is compilation, and holds off the garbage collector, which would add a sixth to it."""

    said = collecting = False
    depth = 0

    def on_start(self, started: Any) -> None:
        if not str(started.data["dispatcher"].py_func.__module__).startswith("spades_"):
            return
        if not self.said:
            self.said = True
            log.warning("compiling on first use; later runs start at once")
        self.depth += 1
        if self.depth == 1:
            self.collecting = gc.isenabled()
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if str(ended.data["dispatcher"].py_func.__module__).startswith("spades_"):
            self.depth -= 1
            if self.depth == 0 and self.collecting:
                gc.enable()


event.register("numba:compile", _WhileCompiling())
