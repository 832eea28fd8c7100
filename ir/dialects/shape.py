"""The shape dialect. A shape runs as a vector of integers, and a size as one integer."""

from collections.abc import Sequence
from typing import Annotated

from ..core.attributes import Attribute, Elements
from ..core.constraints import require
from ..core.ops import Value
from ..core.schema import Operand, Operands
from ..core.shapes import broadcast_shapes
from ..core.types import OpaqueType, TensorType, Type, index, tensor
from ..errors import RunError
from ..numerics import Array
from ..syntax.fields import Integers, Text
from .base import Dialect, OpView
from .machine import Machine

shape = Dialect("shape")
SHAPE, SIZE = OpaqueType("!shape.shape"), OpaqueType("!shape.size")
_ARROW_SYNTAX = "operands attr-dict `:` type(operands) `->` type(results)"


def _require_shapes(*values: Value) -> None:
    for value in values:
        is_extents = isinstance(value.type, TensorType) and value.element == index and value.rank == 1
        require(is_extents or value.type == SHAPE, "", f"{value.name} must be a shape, but is {value.type}")


class ShapeOp(OpView):
    plumbing = True

    def verify(self) -> None:
        _require_shapes(self.result)


class Extents(Integers):
    def encode(self, value: Sequence[int]) -> Attribute:
        return Elements.of(value, tensor([len(value)], index))


@shape.op("const_shape", "attr-dict $shape `:` type(results)")
class ConstShape(ShapeOp):
    shape: Annotated[tuple[int, ...], Extents()]

    def constant(self) -> Elements:
        return Elements.of(self.shape, tensor([len(self.shape)], index))

    def evaluate(self, machine: Machine) -> Array:
        return machine.index_array(self.shape)


@shape.op("shape_of", _ARROW_SYNTAX)
class ShapeOf(ShapeOp):
    arg: Operand

    def infer(self) -> Type | None:
        if self.op.results and self.result.type == SHAPE:
            return None
        return tensor([None if self.arg.shaped.dims is None else self.arg.rank], index)

    def evaluate(self, machine: Machine, x: Array) -> Array:
        return machine.index_array(x.shape)


@shape.op("from_extents", "$extents attr-dict `:` type($extents)", results=lambda _: [SHAPE])
class FromExtents(ShapeOp):
    extents: Operands

    def infer(self) -> Type:
        require(all(extent.type in (index, SIZE) for extent in self.extents), "", "its operands must be sizes")
        return SHAPE

    def evaluate(self, machine: Machine, extents: list[Array]) -> Array:
        return machine.index_array([machine.ints(extent)[0] for extent in extents])


@shape.op("to_extent_tensor", _ARROW_SYNTAX)
class ToExtentTensor(ShapeOp):
    input: Operand

    def infer(self) -> None:
        _require_shapes(self.input)

    def evaluate(self, machine: Machine, extents: Array) -> Array:
        return extents


@shape.op("broadcast", _ARROW_SYNTAX)
class Broadcast(ShapeOp):
    shapes: Operands
    error: Text | None = None

    def infer(self) -> None:
        _require_shapes(*self.shapes)

    def evaluate(self, machine: Machine, shapes: list[Array]) -> Array:
        return machine.index_array([size or 0 for size in broadcast_shapes(*map(machine.ints, shapes))])


@shape.op("get_extent", _ARROW_SYNTAX)
class GetExtent(OpView):
    shape: Operand
    dim: Operand
    plumbing = True

    def infer(self) -> Type:
        _require_shapes(self.shape)
        return SIZE if self.shape.type == SHAPE or self.dim.type == SIZE else index

    def evaluate(self, machine: Machine, extents: Array, dim: Array) -> Array:
        (axis,) = machine.ints(dim)
        if not 0 <= axis < len(extents):
            raise RunError(f"there is no dimension {axis} in a shape of rank {len(extents)}")
        return extents[axis]
