"""StableHLO's ops that make a tensor or change its shape."""

from collections.abc import Sequence
from math import prod

from ...core.attributes import Elements
from ...core.constraints import require
from ...core.ops import Value
from ...core.schema import Operand
from ...core.shapes import dims_agree, is_unique
from ...core.types import Dim, Type
from ...numerics import Array
from ...syntax.fields import Dense, Ints
from ..arith import type_of
from ..base import OpView
from ..families import INTEGERS
from ..machine import Machine
from .base import stablehlo


@stablehlo.op("constant", "attr-dict $value", results=lambda draft: [type_of(draft.attributes["value"])])
class Constant(OpView):
    value: Dense
    moves_data = lanewise = plumbing = True

    def infer(self) -> Type:
        return self.value.type

    def constant(self) -> Elements:
        return self.value

    def evaluate(self, machine: Machine) -> Array:
        return machine.constant(self.value)


class Rearrangement(OpView):
    operand: Operand
    moves_data = True

    def verify(self) -> None:
        require(self.operand.tensor.element == self.result.tensor.element, "C1", "it cannot change the element type")

    def require_extents(self, extents: Value, label: str) -> None:
        INTEGERS.require(extents, "I2")
        fits = extents.rank == 1 and dims_agree(extents.shape[0], self.result.rank)
        require(fits, label, f"{extents.name} must hold one size for each of the result's {self.result.rank} axes")


class Broadcasting(Rearrangement):
    broadcast_dimensions: Ints

    def check_dimensions(self, source: Sequence[Dim], target: Sequence[Dim]) -> None:
        dimensions = self.broadcast_dimensions
        require(
            len(dimensions) == len(source), "C2", f"dims must name {len(source)} axes, one for each of the operand's"
        )
        require(all(0 <= axis < len(target) for axis in dimensions), "C3", f"dims {list(dimensions)} are out of range")
        require(is_unique(dimensions), "C4", f"dims {list(dimensions)} repeat")
        for size, axis in zip(source, dimensions, strict=True):
            require(size == 1 or dims_agree(size, target[axis]), "C5", f"cannot broadcast {size} to {target[axis]}")

    def broadcast(self, machine: Machine, x: Array, shape: Sequence[int]) -> Array:
        dimensions = self.broadcast_dimensions
        ordered = x.transpose(sorted(range(x.ndim), key=dimensions.__getitem__))
        spread = ordered[tuple(slice(None) if axis in dimensions else None for axis in range(len(shape)))]
        return machine.broadcast(machine.xp.asarray(spread), shape)


@stablehlo.op("broadcast_in_dim", "$operand `,` `dims` `=` $broadcast_dimensions attr-dict `:` functional-type")
class BroadcastInDim(Broadcasting):
    def verify(self) -> None:
        super().verify()
        self.check_dimensions(self.operand.shape, self.result.tensor.static_shape)

    def evaluate(self, machine: Machine, x: Array) -> Array:
        return self.broadcast(machine, x, self.result.tensor.static_shape)


@stablehlo.op("dynamic_broadcast_in_dim", "operands `,` `dims` `=` $broadcast_dimensions attr-dict `:` functional-type")
class DynamicBroadcastInDim(Broadcasting):
    output_dimensions: Operand
    known_expanding_dimensions: Ints | None = None
    known_nonexpanding_dimensions: Ints | None = None

    def verify(self) -> None:
        super().verify()
        self.check_dimensions(self.operand.shape, self.result.shape)
        self.require_extents(self.output_dimensions, "C7")

    def evaluate(self, machine: Machine, x: Array, extents: Array) -> Array:
        shape = machine.ints(extents)
        self.check_dimensions(x.shape, shape)
        return self.broadcast(machine, x, shape)


def _require_same_size(source: Dim, target: Dim) -> None:
    require(dims_agree(source, target), "C2", f"cannot reshape {source} elements into {target}")


@stablehlo.op("reshape", "$operand attr-dict `:` functional-type")
class Reshape(Rearrangement):
    def verify(self) -> None:
        super().verify()
        _require_same_size(self.operand.tensor.size, prod(self.result.tensor.static_shape))

    def evaluate(self, machine: Machine, x: Array) -> Array:
        return x.reshape(self.result.tensor.static_shape)


@stablehlo.op("dynamic_reshape", "operands attr-dict `:` functional-type")
class DynamicReshape(Rearrangement):
    output_shape: Operand

    def verify(self) -> None:
        super().verify()
        _require_same_size(self.operand.tensor.size, self.result.tensor.size)
        self.require_extents(self.output_shape, "C4")

    def evaluate(self, machine: Machine, x: Array, extents: Array) -> Array:
        shape = machine.ints(extents)
        machine.check_size(shape)
        _require_same_size(x.size, prod(shape))
        return x.reshape(shape)
