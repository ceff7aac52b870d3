"""Array arithmetic that writes itself down as an ONNX graph. It needs the `onnx` extra.

Code is written for one position, as it would be with NumPy, and the graph has a batch axis in front. Every value is
float32, and a comparison gives 0 or 1.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper


class Graph:
    """The nodes and the constants that have been written so far."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (f"v{number}" for number in itertools.count())

    def add(self, operator: str, inputs: Sequence[Any], shape: tuple[int, ...], **attributes: Any) -> "Value":
        """Adds a node, whose inputs are values or NumPy arrays. Returns its result, which has this `shape`."""
        input_names = [given.name if isinstance(given, Value) else self._constant(given) for given in inputs]
        name = next(self._names)
        self.nodes.append(helper.make_node(operator, input_names, [name], **attributes))
        return Value(self, name, shape)

    def fixed(self, array: np.ndarray) -> "Value":
        """A value that is the same in every position, so a runtime works out what follows from it only once.

        Its batch axis has size 1. That broadcasts in arithmetic, but not in `joined` or `look_up`.
        """
        return Value(self, self._constant(array[None]), array.shape)

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return str(self.constants[-1].name)


_COMPARISONS = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal")


def _elementwise(operator: str, flipped: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(value: "Value", other: Any) -> "Value":
        operands = [other, value] if flipped else [value, other]
        result = value.combine(operator, operands)
        return result.cast(TensorProto.FLOAT) if operator in _COMPARISONS else result

    return apply


class Value:
    """An array in a graph. Its `shape` leaves out the batch axis, and its methods are NumPy's where NumPy has them."""

    __array_ufunc__ = None  # so that `array * value` comes here

    def __init__(self, graph: Graph, name: str, shape: tuple[int, ...]) -> None:
        self.graph = graph
        self.name = name
        self.shape = shape

    __add__ = __radd__ = _elementwise("Add")
    __mul__ = __rmul__ = _elementwise("Mul")
    __sub__ = _elementwise("Sub")
    __rsub__ = _elementwise("Sub", flipped=True)
    __truediv__ = _elementwise("Div")
    __gt__ = _elementwise("Greater")
    __ge__ = _elementwise("GreaterOrEqual")
    __lt__ = _elementwise("Less")
    __le__ = _elementwise("LessOrEqual")
    equals = _elementwise("Equal")
    at_least = _elementwise("Max")
    at_most = _elementwise("Min")

    def __neg__(self) -> "Value":
        return 0 - self

    def __bool__(self) -> bool:
        raise TypeError("a graph cannot branch on a value: multiply by it, or use choose")

    def combine(self, operator: str, operands: Sequence[Any]) -> "Value":
        """Applies an operator that broadcasts, to values and constants."""
        arrays = [operand if isinstance(operand, Value) else np.asarray(operand, np.float32) for operand in operands]
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        aligned = [array._with_axes(len(shape)) if isinstance(array, Value) else array for array in arrays]
        return self.graph.add(operator, aligned, shape)

    def _with_axes(self, count: int) -> "Value":
        """Adds leading axes of size 1. Broadcasting would put them before the batch axis, and they belong after it."""
        missing = (1,) * (count - len(self.shape))
        return self.reshape(*missing, *self.shape)

    def cast(self, kind: int) -> "Value":
        """The same numbers as one of ONNX's types."""
        return self.graph.add("Cast", [self], self.shape, to=kind)

    def choose(self, if_set: Any, otherwise: Any) -> "Value":
        """As `np.where`, with this as the condition."""
        return self.combine("Where", [self.cast(TensorProto.BOOL), if_set, otherwise])

    def round(self) -> "Value":
        """The nearest whole numbers."""
        return self.graph.add("Round", [self], self.shape)

    def floor(self) -> "Value":
        """The numbers rounded down."""
        return self.graph.add("Floor", [self], self.shape)

    def reshape(self, *shape: int) -> "Value":
        """The same numbers in another shape, in which one size may be -1."""
        shape = np.empty(self.shape).reshape(shape).shape
        if shape == self.shape:
            return self
        keep_the_batch = 0
        return self.graph.add("Reshape", [self, np.array([keep_the_batch, *shape])], shape)

    def __getitem__(self, key: Any) -> "Value":
        places = np.arange(math.prod(self.shape))
        picked = np.asarray(places.reshape(self.shape)[key])
        if np.array_equal(picked.ravel(), places):
            return self.reshape(*picked.shape)
        return self.graph.add("Gather", [self.reshape(-1), picked], picked.shape, axis=1)

    def look_up(self, places: "Value") -> "Value":
        """The numbers of this row at `places` that depend on the position."""
        return self.graph.add("GatherElements", [self, places.cast(TensorProto.INT64)], places.shape, axis=1)

    def __matmul__(self, matrix: Any) -> "Value":
        matrix = matrix if isinstance(matrix, Value) else np.asarray(matrix, np.float32)
        return self.graph.add("MatMul", [self, matrix], (*self.shape[:-1], matrix.shape[-1]))

    def _reduce(self, operator: str, axes: Sequence[int]) -> "Value":
        axes = axes or range(len(self.shape))
        shape = tuple(size for axis, size in enumerate(self.shape) if axis not in axes)
        return self.graph.add(operator, [self, np.array(axes) + 1], shape, keepdims=0)

    def sum(self, *axes: int) -> "Value":
        """The sum over these axes, or over all."""
        return self._reduce("ReduceSum", axes)

    def max(self, *axes: int) -> "Value":
        """The largest number over these axes, or over all."""
        return self._reduce("ReduceMax", axes)


def joined(values: Sequence[Value]) -> Value:
    """All of their numbers in one row."""
    rows = [value.reshape(-1) for value in values]
    return rows[0].graph.add("Concat", rows, (sum(row.shape[0] for row in rows),), axis=1)
