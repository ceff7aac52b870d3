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
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (f"v{number}" for number in itertools.count())

    def add(self, operator: str, inputs: Sequence[Any], shape: tuple[int, ...], **attributes: Any) -> "Value":
        names = [given.name if isinstance(given, Value) else self._constant(given) for given in inputs]
        self.nodes.append(helper.make_node(operator, names, [name := next(self._names)], **attributes))
        return Value(self, name, shape)

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return str(self.constants[-1].name)


def _elementwise(operator: str, flipped: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(one: "Value", other: Any) -> "Value":
        result = one.combine(operator, [other, one] if flipped else [one, other])
        return result.cast(TensorProto.FLOAT) if operator in ("Greater", "Less", "Equal") else result

    return apply


class Value:
    __array_ufunc__ = None  # so that `array * value` comes here

    def __init__(self, graph: Graph, name: str, shape: tuple[int, ...]) -> None:
        self.graph, self.name, self.shape = graph, name, shape

    __add__ = __radd__ = _elementwise("Add")
    __mul__ = __rmul__ = _elementwise("Mul")
    __sub__, __rsub__, __truediv__ = _elementwise("Sub"), _elementwise("Sub", flipped=True), _elementwise("Div")
    __gt__, __lt__, equals = _elementwise("Greater"), _elementwise("Less"), _elementwise("Equal")
    at_least, at_most = _elementwise("Max"), _elementwise("Min")

    def combine(self, operator: str, operands: Sequence[Any]) -> "Value":
        """An operator that broadcasts."""
        given = [one if isinstance(one, Value) else np.asarray(one, np.float32) for one in operands]
        shape = np.broadcast_shapes(*(one.shape for one in given))
        ranked = [
            one.reshape(*(1,) * (len(shape) - len(one.shape)), *one.shape) if isinstance(one, Value) else one
            for one in given
        ]
        return self.graph.add(operator, ranked, shape)

    def cast(self, kind: int) -> "Value":
        return self.graph.add("Cast", [self], self.shape, to=kind)

    def choose(self, if_set: Any, otherwise: Any) -> "Value":
        return self.combine("Where", [self.cast(TensorProto.BOOL), if_set, otherwise])

    def round(self) -> "Value":
        return self.graph.add("Round", [self], self.shape)

    def floor(self) -> "Value":
        return self.graph.add("Floor", [self], self.shape)

    def reshape(self, *shape: int) -> "Value":
        shape = np.empty(self.shape).reshape(shape).shape
        return self if shape == self.shape else self.graph.add("Reshape", [self, np.array([0, *shape])], shape)

    def __getitem__(self, key: Any) -> "Value":
        places = np.arange(math.prod(self.shape))
        picked = np.asarray(places.reshape(self.shape)[key])
        if np.array_equal(picked.ravel(), places):
            return self.reshape(*picked.shape)
        return self.graph.add("Gather", [self.reshape(-1), picked], picked.shape, axis=1)

    def look_up(self, places: "Value") -> "Value":
        return self.graph.add("GatherElements", [self, places.cast(TensorProto.INT64)], places.shape, axis=1)

    def __matmul__(self, matrix: Any) -> "Value":
        matrix = matrix if isinstance(matrix, Value) else np.asarray(matrix, np.float32)
        return self.graph.add("MatMul", [self, matrix], (*self.shape[:-1], matrix.shape[-1]))

    def _reduce(self, operator: str, axes: Sequence[int]) -> "Value":
        axes = axes or range(len(self.shape))
        shape = tuple(size for axis, size in enumerate(self.shape) if axis not in axes)
        return self.graph.add(operator, [self, np.array(axes) + 1], shape, keepdims=0)

    def sum(self, *axes: int) -> "Value":
        return self._reduce("ReduceSum", axes)

    def max(self, *axes: int) -> "Value":
        return self._reduce("ReduceMax", axes)


def joined(values: Sequence[Value]) -> Value:
    """All of their numbers in one row."""
    rows = [value.reshape(-1) for value in values]
    return rows[0].graph.add("Concat", rows, (sum(row.shape[0] for row in rows),), axis=1)
