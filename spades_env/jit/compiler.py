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
from spades_env.jit.fingerprint import PROJECT

F = TypeVar("F", bound=Callable[..., Any])

Record = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_HELPER_OPTIONS = _OPTIONS | {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class _HelperLibrary(JITCodeLibrary):
    """A helper's code, kept as it was written out. Only the kernels that it is linked into need machine code.

    Numba's own library optimises and assembles each helper, with all that it calls, and so doubles a first start.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Left to the kernel."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _widened(argument_type: Any) -> Any:
    return types.int64 if isinstance(argument_type, types.Integer) else types.unliteral(argument_type)


def helper(function: F, inlined: bool = True) -> F:
    """Lets compiled code call a function. From Python, it stays the plain function that it was.

    Every integer argument is widened to int64, so that one compilation serves all callers.
    """

    @functools.cache
    def compile_for(argument_types: tuple[Any, ...]) -> Any:
        context = cpu_target.target_context
        flags = compiler.Flags()
        cpu_target.options.parse_as_flags(flags, _HELPER_OPTIONS | {"forceinline": inlined})
        flags.no_compile = True
        library = _HelperLibrary(context.codegen(), function.__qualname__)
        typing_context = cpu_target.typing_context
        return compiler.compile_extra(typing_context, context, function, argument_types, None, flags, {}, library)

    def signature_for(*argument_types: Any) -> Any:
        return compile_for(tuple(map(_widened, argument_types))).signature

    def build_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        compiled = compile_for(signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, arguments)

    signature_for.pysig = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda _context: signature_for)
    lower_builtin(function, types.VarArg(types.Any))(build_call)
    return function


def large_helper(function: F) -> F:
    """Marks a helper that need not be inlined, since the optimiser is very slow over a large body inside a loop.

    It takes a quarter off a first run's compiling, and costs the scripted bots about a tenth of their speed.
    """
    return helper(function, inlined=False)


def _refuse_to_interpret(*_arguments: Any) -> NoReturn:
    raise SpadesError("NUMBA_DISABLE_JIT is set, but the engine runs only as compiled code: unset it")


def kernel(function: F) -> F:
    """Compiles a function for Python to call, on first use, and keeps its code on disk. It runs without the GIL."""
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


def _is_our_kernel(compilation: Any) -> bool:
    return str(compilation.data["dispatcher"].py_func.__module__).startswith(PROJECT)


class _WhileCompiling(event.Listener):
    """Says once that a pause is compilation, and holds off the garbage collector, which would add a sixth to it."""

    has_warned = False
    collector_was_enabled = False
    depth = 0  # Compiling one kernel may compile others that it calls.

    def on_start(self, compilation: Any) -> None:
        if not _is_our_kernel(compilation):
            return
        if not self.has_warned:
            self.has_warned = True
            log.warning("compiling on first use; later runs start at once")
        self.depth += 1
        if self.depth == 1:
            self.collector_was_enabled = gc.isenabled()
            gc.disable()

    def on_end(self, compilation: Any) -> None:
        if not _is_our_kernel(compilation):
            return
        self.depth -= 1
        if self.depth == 0 and self.collector_was_enabled:
            gc.enable()


event.register("numba:compile", _WhileCompiling())
