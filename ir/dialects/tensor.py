"""The tensor dialect."""

from ..core.constraints import require
from ..core.schema import Operand, Operands
from ..core.shapes import types_agree
from ..core.types import Type, index
from ..errors import RunError
from ..numerics import Array
from .base import Dialect, OpView
from .machine import Machine

tensor = Dialect("tensor")


@tensor.op("empty", "`(` $dynamicSizes `)` attr-dict `:` type(results)")
class Empty(OpView):
    """Its contents are unspecified; here they are zeros."""

    dynamicSizes: Operands
    moves_data = plumbing = True

    def verify(self) -> None:
        wanted = self.result.tensor.shape.count(None)
        require(len(self.dynamicSizes) == wanted, "", f"{self.result.type} needs {wanted} sizes")
        require(all(size.type == index for size in self.dynamicSizes), "", "its sizes must be of type index")

    def evaluate(self, machine: Machine, sizes: list[Array]) -> Array:
        given = iter(sizes)
        shape = [machine.ints(next(given))[0] if dim is None else dim for dim in self.result.shape]
        return machine.full(shape, 0, self.result.element)


@tensor.op("dim", "attr-dict $source `,` $index `:` type($source)", results=lambda _: [index])
class Dim(OpView):
    source: Operand
    index_: Operand
    plumbing = True

    def infer(self) -> Type:
        require(self.index_.type == index, "", f"{self.index_.name} must be of type index")
        require(self.source.tensor.dims != (), "", "a tensor of rank 0 has no dimensions")
        return index

    def evaluate(self, machine: Machine, source: Array, position: Array) -> Array:
        (axis,) = machine.ints(position)
        if not 0 <= axis < source.ndim:
            raise RunError(f"there is no dimension {axis} in a tensor of rank {source.ndim}")
        return machine.index_array(source.shape[axis])


@tensor.op("cast", "$source attr-dict `:` type($source) `to` type(results)")
class Cast(OpView):
    source: Operand
    moves_data = plumbing = True

    def verify(self) -> None:
        agree = types_agree(self.source.tensor, self.result.tensor)
        require(agree, "", f"no tensor is both {self.source.type} and {self.result.type}")

    def evaluate(self, machine: Machine, source: Array) -> Array:
        return source
