"""Arithmetic that adds nodes to an ONNX graph, so that a formula reads as it does in NumPy.

Tensors are float32 (batch, planes, rows, columns), with a length of 1 along what has been reduced.
Truth values are 0 and 1, since not every runtime can compute with booleans.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ommatid.backends.onnx import OnnxGraph

PLANES, ROWS, COLUMNS = 1, 2, 3
_FLOAT32 = 1


@dataclass(frozen=True, eq=False)
class Tensor:
    """A node's output. The other operand may also be a number, or a sequence with one for each plane."""

    graph: OnnxGraph
    name: str

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> "Tensor":
        """Apply any operator, with this as its first input."""
        names = [value.name if isinstance(value, Tensor) else value for value in inputs]
        return Tensor(self.graph, self.graph.add(operator, self.name, *names, **attributes))

    def _with(self, operator: str, other: Any) -> "Tensor":
        if not isinstance(other, Tensor):
            other = np.array(other, float).reshape(1, -1, 1, 1)
        return self.node(operator, other)

    def __add__(self, other: Any) -> "Tensor":
        return self._with("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self._with("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self._with("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self._with("Div", other)

    def __lt__(self, other: Any) -> "Tensor":
        return self._with("Less", other).as_float()

    def __gt__(self, other: Any) -> "Tensor":
        return self._with("Greater", other).as_float()

    def __invert__(self) -> "Tensor":
        return self * -1 + 1

    def __abs__(self) -> "Tensor":
        return self.node("Abs")

    def as_float(self) -> "Tensor":
        """Convert booleans or integers to floats."""
        return self.node("Cast", to=_FLOAT32)

    def sqrt(self) -> "Tensor":
        """Return the square root."""
        return self.node("Sqrt")

    def at_least(self, other: Any) -> "Tensor":
        """Return the greater of the two, element by element."""
        return self._with("Max", other)

    def at_most(self, other: Any) -> "Tensor":
        """Return the lesser of the two, element by element."""
        return self._with("Min", other)

    def choose(self, if_true: Any, if_false: Any) -> "Tensor":
        """Choose as `numpy.where` does. Both must be finite everywhere."""
        return self * if_true + ~self * if_false

    def sum(self, *axes: int) -> "Tensor":
        """Taking one axis at a time keeps float32 sums accurate."""
        total = self
        for axis in sorted(axes, reverse=True):
            total = total.node("ReduceSum", [axis])
        return total

    def max(self, *axes: int) -> "Tensor":
        """Return the largest along these axes. Of truth values, whether any is true."""
        return self.node("ReduceMax", axes=list(axes))

    def min(self, *axes: int) -> "Tensor":
        """Return the least along these axes."""
        return self.node("ReduceMin", axes=list(axes))

    def length(self, axis: int) -> "Tensor":
        """Along one axis, as an integer without axes."""
        return self.node("Shape").node("Gather", axis)

    def count_up(self) -> "Tensor":
        """Return the integers from 0 to below this one."""
        return Tensor(self.graph, self.graph.add("Range", 0, self.name, 1))
