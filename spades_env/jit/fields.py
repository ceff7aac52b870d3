"""Copying fields from one record to another, by a list that is fixed when the code is compiled.

Compiled code cannot look up a field by a name that is in a variable. So the loop over the list runs in the compiler,
and leaves the same straight code as one assignment for each field would.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numba import types
from numba.extending import intrinsic

from spades_env.jit.compiler import Record


class FieldCopy(NamedTuple):
    """One assignment to a field of the target record, from whole numbers in the source record."""

    target: str
    source: str
    minus: str | None = None
    """Another field of the source, which is subtracted."""
    equals: int | None = None
    """If this is given, the result is 1 where the number equals it, and otherwise 0."""


def field_copier(copies: Sequence[FieldCopy], limit: int) -> Callable[[Record, Record], None]:
    """A function `(source, target)` for compiled code that makes these copies, each kept within `limit` of 0."""

    def write_code(context: Any, builder: Any, signature: Any, records: Any) -> Any:
        source_type, target_type = signature.args
        source, target = records

        def constant(number: int) -> Any:
            return context.get_constant(types.int64, number)

        def read(name: str) -> Any:
            value = context.get_getattr(source_type, name)(context, builder, source_type, source, name)
            return context.cast(builder, value, source_type.typeof(name), types.int64)

        for copy in copies:
            number = read(copy.source)
            if copy.minus is not None:
                number = builder.sub(number, read(copy.minus))
            if copy.equals is not None:
                number = builder.zext(builder.icmp_signed("==", number, constant(copy.equals)), number.type)
            for beyond, bound in ((">", constant(limit)), ("<", constant(-limit))):
                number = builder.select(builder.icmp_signed(beyond, number, bound), bound, number)
            write = context.get_setattr(copy.target, types.void(target_type, types.int64))
            write(builder, (target, number))
        return context.get_dummy_value()

    @intrinsic
    def copy_fields(_typing: Any, source: Any, target: Any) -> Any:
        return types.void(source, target), write_code

    return copy_fields
