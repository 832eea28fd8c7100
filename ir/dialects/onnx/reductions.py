"""ONNX's reductions, and Softmax."""

from collections.abc import Sequence
from typing import ClassVar

from ...core.constraints import require
from ...core.schema import Operand
from ...core.shapes import is_unique
from ...core.types import Dim, FloatType, IntType, Type
from ...kernels import functions, reductions
from ...kernels.functions import Function
from ...kernels.sums import sum_over
from ...numerics import Array
from ..families import FLOATS, INTEGERS
from ..machine import Machine
from .base import NONE, Int, OnnxOp, axis_in, onnx


@onnx.op("Softmax")
class Softmax(OnnxOp):
    input: Operand
    axis: Int = -1

    def infer(self) -> Type:
        FLOATS.require(self.input)
        axis_in(self.input.rank, self.axis)
        return self.input.tensor

    def evaluate(self, machine: Machine, x: Array) -> Array:
        return reductions.softmax(machine, x, axis_in(x.ndim, self.axis), self.input.element)

    def detail(self) -> str:
        return f"axis {self.axis}"


class Reduction(OnnxOp):
    data: Operand
    axes: Operand
    keepdims: Int = 1
    noop_with_empty_axes: Int = 0
    combiner: ClassVar[Function]

    def verify(self) -> None:
        (INTEGERS | FLOATS).require(self.data)
        require(self.axes.type == NONE or INTEGERS.includes(self.axes.element), "", "its axes must be integers or none")
        require(self.result.tensor.element == self.data.tensor.element, "", "it cannot change the element type")

    def reduced_axes(self, given: Sequence[int], rank: int) -> list[int]:
        axes = sorted(axis_in(rank, axis) for axis in given)
        require(is_unique(axes), "", f"axes {list(given)} repeat")
        return axes if axes or self.noop_with_empty_axes else list(range(rank))

    def result_shape(self, shape: Sequence[Dim], axes: Sequence[int]) -> list[Dim]:
        return [1 if axis in axes else size for axis, size in enumerate(shape) if self.keepdims or axis not in axes]

    def start(self, element: Type) -> float:
        """The value that changes nothing when combined. A format without -inf has its lowest finite value."""
        if self.combiner is functions.add:
            return 0
        assert isinstance(element, FloatType | IntType)
        return element.format.lowest if isinstance(element, FloatType) else element.min

    def evaluate(self, machine: Machine, x: Array, given: Array | None) -> Array:
        axes, element = self.reduced_axes(() if given is None else machine.ints(given), x.ndim), self.data.element
        if self.combiner is functions.add:
            result = sum_over(machine, x, axes, element)
        else:
            computed_in = FloatType(machine.format_of(element)) if isinstance(element, FloatType) else element
            start = machine.full((), self.start(computed_in), element)
            result = reductions.reduce(machine, self.combiner, x, axes, start, element)
        return result.reshape(self.result_shape(x.shape, axes))


ReduceMax = onnx.row("ReduceMax", Reduction, combiner=functions.maximum)
ReduceSum = onnx.row("ReduceSum", Reduction, combiner=functions.add)
