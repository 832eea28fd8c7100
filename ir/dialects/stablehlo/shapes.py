"""StableHLO's ops that change a tensor's shape, or ask for it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import prod

from ...backends.layout import with_axes_at
from ...core.constraints import declare, require
from ...core.schema import Operand
from ...core.shapes import dims_agree, is_permutation
from ...core.types import Dim, QuantType, TensorType, Type, i32, tensor
from ...kernels.windows import pad
from ...numerics import Array
from ...syntax.fields import Int, Ints
from ..machine import Machine
from .base import (
    FULL_SYNTAX,
    Rearrangement,
    TensorOp,
    require_axes,
    require_axis,
    require_length,
    require_scalar,
    require_unique,
    shape_in,
    stablehlo,
    with_keywords,
)
from .types import ANY_OR_PER_AXIS, bounds_of, elements_agree, with_bounds

_BROADCAST_CONSTRAINTS = declare(
    C2="broadcast_dimensions must have an entry for each axis of its operand",
    C3="broadcast_dimensions must be axes of its result",
    C4="broadcast_dimensions must not repeat",
    C5="each axis of its operand must have size 1, or that of the axis that it becomes",
)


class AxisMoving(Rearrangement):
    """It may move the axis along which its operand is quantized."""

    kinds = ANY_OR_PER_AXIS
    result_constraints = declare(
        Rearrangement.result_constraints,
        C1="its result must have its operand's element type, but for the axis of quantization",
    )

    def verify(self) -> None:
        super().verify()
        source, target = self.operand.element, self.result.element
        if isinstance(source, QuantType) and isinstance(target, QuantType) and None not in (source.axis, target.axis):
            require(
                elements_agree(replace(source, axis=target.axis), target), "C1", "it cannot change the element type"
            )
            self.check_quantized_axis(source, target)
        else:
            require(source == target, "C1", "it cannot change the element type")

    def check_quantized_axis(self, source: QuantType, target: QuantType) -> None:
        require(replace(source, axis=target.axis) == target, "C1", "it cannot change the scales or zero points")

    def shaped(self, shape: Iterable[Dim]) -> TensorType:
        return tensor(shape, self.result.element if self.op.results else self.operand.element)


class Broadcasting(AxisMoving):
    broadcast_dimensions: Ints

    def check_dimensions(self, source: Sequence[Dim], target: Sequence[Dim]) -> None:
        dimensions = self.broadcast_dimensions
        require_length(dimensions, len(source), "C2", "dims")
        require_axes(dimensions, len(target), "C3", "dims")
        require_unique(dimensions, "C4", "dims")
        for size, axis in zip(source, dimensions, strict=True):
            require(
                size == 1 or dims_agree(size, target[axis]),
                "C5",
                f"an axis that becomes {target[axis]} must be that or 1, but is {size}",
            )

    def check_quantized_axis(self, source: QuantType, target: QuantType) -> None:
        moved = dict(enumerate(self.broadcast_dimensions)).get(source.axis or 0)
        require(moved == target.axis, "C6", f"its result must be quantized along axis {moved}")
        copies = len(target.scales) if len(source.scales) == 1 else 1
        is_same = (source.scales * copies, source.zero_points * copies) == (target.scales, target.zero_points)
        require(is_same, "C6", "it cannot change the scales or zero points")

    def broadcast(self, machine: Machine, x: Array, shape: Sequence[int]) -> Array:
        return machine.broadcast(with_axes_at(x, self.broadcast_dimensions, len(shape)), shape)


@stablehlo.op("broadcast_in_dim", with_keywords(dims="broadcast_dimensions"))
class BroadcastInDim(Broadcasting):
    result_constraints = declare(
        AxisMoving.result_constraints, _BROADCAST_CONSTRAINTS, C6="a scale must stay with the elements that it scales"
    )

    def verify(self) -> None:
        super().verify()
        require(_is_static_or_bounded(self.result.tensor), "", "its result must have a static or bounded shape")
        self.check_dimensions(self.operand.shape, self.result.shape)

    def evaluate(self, machine: Machine, x: Array) -> Array:
        if (type := self.result.tensor).is_static:
            return self.broadcast(machine, x, type.static_shape)
        carried = dict(zip(self.broadcast_dimensions, x.shape, strict=True))
        shape = [carried.get(axis) if size is None else size for axis, size in enumerate(self.result.shape)]
        return self.broadcast(machine, x, type.with_shape(shape).static_shape)


def _is_static_or_bounded(type: TensorType) -> bool:
    """One size may be left to follow from the operand, if it has a bound."""
    if type.is_static or type.dims is None:
        return type.is_static
    return type.shape.count(None) == 1 and bounds_of(type)[type.shape.index(None)] is not None


@stablehlo.op("dynamic_broadcast_in_dim", with_keywords(dims="broadcast_dimensions"))
class DynamicBroadcastInDim(Broadcasting):
    output_dimensions: Operand
    known_expanding_dimensions: Ints | None = None
    known_nonexpanding_dimensions: Ints | None = None
    result_label = "C7"
    input_constraints = declare(
        _BROADCAST_CONSTRAINTS,
        I2="output_dimensions must be a vector of sizes",
        C8="the known expanding and nonexpanding dimensions must not repeat an axis",
        C9="known_expanding_dimensions must be axes of its operand",
        C10="known_nonexpanding_dimensions must be axes of its operand",
    )
    result_constraints = declare(
        BroadcastInDim.result_constraints, C7="its result must have the shape that output_dimensions gives"
    )

    def infer(self) -> TensorType:
        shape = shape_in(self, self.output_dimensions, "I2")
        self.check_dimensions(self.operand.shape, shape)
        expanding, nonexpanding = self.known_expanding_dimensions or (), self.known_nonexpanding_dimensions or ()
        require_unique(expanding + nonexpanding, "C8", "the known expanding and nonexpanding dimensions")
        require_axes(expanding, self.operand.rank, "C9", "known_expanding_dimensions")
        require_axes(nonexpanding, self.operand.rank, "C10", "known_nonexpanding_dimensions")
        return self.shaped(shape)

    def verify(self) -> None:
        super().verify()
        self.check_dimensions(self.operand.shape, self.result.shape)

    def evaluate(self, machine: Machine, x: Array, sizes: Array) -> Array:
        shape = machine.ints(sizes)
        self.check_dimensions(x.shape, shape)
        return self.broadcast(machine, x, shape)


@stablehlo.op("broadcast", with_keywords(sizes="broadcast_sizes"))
class Broadcast(Rearrangement):
    broadcast_sizes: Ints

    def infer(self) -> TensorType:
        require(
            min(self.broadcast_sizes, default=0) >= 0,
            "",
            fault=f"sizes {list(self.broadcast_sizes)} has a negative one",
        )
        return self.shaped(self.broadcast_sizes + self.operand.shape)

    def evaluate(self, machine: Machine, x: Array) -> Array:
        return machine.broadcast(x, self.broadcast_sizes + x.shape)


def _require_same_count(source: Dim, target: Dim) -> None:
    require(
        dims_agree(source, target),
        "C2",
        f"the number of elements must stay; it cannot reshape {source} elements into {target}",
    )


class Reshaping(AxisMoving):
    rearranges = True
    result_constraints = declare(
        AxisMoving.result_constraints,
        C2="its result must have as many elements as its operand",
        C3="a scale must stay with the elements that it scales",
    )

    def verify(self) -> None:
        super().verify()
        _require_same_count(self.operand.tensor.size, self.result.tensor.size)

    def check_quantized_axis(self, source: QuantType, target: QuantType) -> None:
        super().check_quantized_axis(source, target)
        before = self.shaped(self.operand.shape[: source.axis]).size, self.shaped(self.result.shape[: target.axis]).size
        require(dims_agree(*before), "C3", "it cannot move elements from one scale to another")


@stablehlo.op("reshape", FULL_SYNTAX)
class Reshape(Reshaping):
    def verify(self) -> None:
        super().verify()
        require(_is_static_or_bounded(self.result.tensor), "", "its result must have a static or bounded shape")

    def evaluate(self, machine: Machine, x: Array) -> Array:
        static = prod(size for size in self.result.shape if size is not None)
        shape = [x.size // max(static, 1) if size is None else size for size in self.result.shape]
        _require_same_count(x.size, prod(shape))
        return x.reshape(shape)


@stablehlo.op("dynamic_reshape", FULL_SYNTAX)
class DynamicReshape(Reshaping):
    output_shape: Operand
    result_label = "C4"
    input_constraints = declare(
        I2="output_shape must be a vector of sizes", C2="output_shape must give as many elements as its operand has"
    )
    result_constraints = declare(
        Reshaping.result_constraints, C4="its result must have the shape that output_shape gives"
    )

    def infer(self) -> TensorType:
        result = self.shaped(shape_in(self, self.output_shape, "I2"))
        _require_same_count(self.operand.tensor.size, result.size)
        return result

    def evaluate(self, machine: Machine, x: Array, sizes: Array) -> Array:
        shape = machine.ints(sizes)
        machine.check_size(shape, x.itemsize)
        _require_same_count(x.size, prod(shape))
        return x.reshape(shape)


@stablehlo.op("transpose", with_keywords(dims="permutation"))
class Transpose(AxisMoving):
    permutation: Ints
    result_label = "C3"
    rearranges = True
    input_constraints = declare(C2="permutation must name each axis of its operand once")
    result_constraints = declare(
        AxisMoving.result_constraints,
        C3="its result must have its operand's sizes, in the permutation's order",
        C4="the axis of quantization must move with the others",
    )

    def infer(self) -> TensorType:
        source, order = self.operand.tensor, self.permutation
        require(
            is_permutation(order, source.rank), "C2", f"dims {list(order)} must name each of {source.rank} axes once"
        )
        result = self.shaped(source.shape[axis] for axis in order)
        return with_bounds(result, (bounds_of(source)[axis] for axis in order)) if source.layout else result

    def check_quantized_axis(self, source: QuantType, target: QuantType) -> None:
        super().check_quantized_axis(source, target)
        require(source.axis == self.permutation[target.axis or 0], "C4", "the quantized axis must move with the others")

    def detail(self) -> str:
        return str(list(self.permutation))

    def evaluate(self, machine: Machine, x: Array) -> Array:
        return x.transpose(self.permutation)


@stablehlo.op("reverse", with_keywords("short-type", dims="dimensions"))
class Reverse(Rearrangement):
    dimensions: Ints
    result_label = "C1"
    rearranges = True
    input_constraints = declare(C2="dimensions must not repeat", C3="dimensions must be axes of its operand")
    result_constraints = declare(Rearrangement.result_constraints, C1="its result must have its operand's type")

    def infer(self) -> TensorType:
        require_unique(self.dimensions, "C2", "dims")
        require_axes(self.dimensions, self.operand.rank, "C3", "dims")
        return self.operand.tensor

    def detail(self) -> str:
        return f"along {list(self.dimensions)}"

    def evaluate(self, machine: Machine, x: Array) -> Array:
        return machine.xp.flip(x, self.dimensions) if self.dimensions else x


@stablehlo.op("get_dimension_size", with_keywords(dim="dimension"))
class GetDimensionSize(TensorOp):
    operand: Operand
    dimension: Int
    hidden_in_graph = reads_only_shapes = True
    input_constraints = declare(
        I1="its operand must hold elements that StableHLO allows", C1="dimension must be an axis of its operand"
    )

    def infer(self) -> Type:
        ANY_OR_PER_AXIS.require(self.operand, "I1")
        require_axis(self.dimension, self.operand.tensor.rank, "C1", "dim")
        return tensor((), i32)

    def detail(self) -> str:
        return f"of axis {self.dimension}"

    def evaluate(self, machine: Machine, x: Array) -> Array:
        return machine.index_array(x.shape[self.dimension])


@stablehlo.op("set_dimension_size", with_keywords(dim="dimension"))
class SetDimensionSize(Rearrangement):
    """Cuts an axis short, or grows it up to its bound. Elements that it uncovers are unspecified; here they are 0."""

    size: Operand
    dimension: Int
    moved_operands = slice(0)

    def infer(self) -> TensorType:
        require(self.size.element == i32, "", f"{self.size.name} must hold i32")
        require_scalar(self.size, "")
        source, axis = self.operand.tensor, self.dimension
        require_axis(axis, source.rank, "", "dim")
        shape, bounds = list(source.shape), list(bounds_of(source))
        bounds[axis] = bounds[axis] if shape[axis] is None else shape[axis]
        shape[axis] = shape[axis] if self.known_ints(self.size) == (shape[axis],) else None
        return with_bounds(self.shaped(shape), bounds)

    def evaluate(self, machine: Machine, x: Array, size: Array) -> Array:
        (wanted,), length = machine.ints(size), x.shape[self.dimension]
        bound = bounds_of(self.operand.tensor)[self.dimension] or length
        require(0 <= wanted <= bound, "", f"the size {wanted} must lie between 0 and the bound, {bound}")
        return pad(machine, x, 0, [(0, (wanted - length) * (axis == self.dimension), 0) for axis in range(x.ndim)])
