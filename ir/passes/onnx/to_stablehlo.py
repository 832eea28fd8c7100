"""The pass `convert-onnx-to-stablehlo`."""

from collections.abc import Sequence

from ...core.attributes import Elements, IntAttr
from ...core.ops import Value
from ...core.shapes import without
from ...core.types import TensorType, index, tensor
from ...dialects import arith, shape, stablehlo
from ...dialects.base import OpView
from ...dialects.onnx.base import Constant, axis_in
from ...dialects.onnx.elementwise import Broadcasting
from ...dialects.onnx.reductions import SimpleReduction, Softmax
from ...dialects.onnx.terms import identity_of
from ...dialects.stablehlo.regions.reduce import applying
from ...kernels import functions
from ..builder import Builder
from ..registry import rule_pass
from ..rules import Declined, Outcome, RuleBuilder, rule
from .knowledge import informed

to_stablehlo = rule_pass("convert-onnx-to-stablehlo", "Lower ONNX ops to StableHLO.")
_BY_FUNCTION: dict[object, type[OpView]] = {
    functions.add: stablehlo.Add,
    functions.subtract: stablehlo.Subtract,
    functions.divide: stablehlo.Divide,
    functions.maximum: stablehlo.Maximum,
    functions.exp: stablehlo.Exponential,
}


@to_stablehlo.add
@rule(Softmax, exact=False)
def softmax_directly(softmax: Softmax, build: Builder) -> Outcome:
    """Softmax is exp(x) / sum(exp(x)), as onnx-mlir lowers it. No maximum is subtracted, so exp can overflow."""
    x = softmax.input
    axis = axis_in(x.rank, softmax.axis)
    exponentials = build(stablehlo.Exponential, x)
    total = _reduce(build, exponentials, stablehlo.Add, 0, [axis])
    extents = None if x.tensor.is_static else build(shape.ShapeOf, x)
    spread = _broadcast(build, total, without(range(x.rank), [axis]), x.tensor, extents)
    return build(stablehlo.Divide, exponentials, spread)


@to_stablehlo.add
@rule(Broadcasting, exact=True)
def lower_elementwise(op: Broadcasting, build: Builder) -> Outcome:
    """StableHLO's elementwise ops do not broadcast, so their operands are broadcast first."""
    result = op.infer()
    if len(op.operands) == 1:
        return build(_BY_FUNCTION[op.function], *op.operands)
    extents = None
    if not result.is_static:
        shapes = [build(shape.ShapeOf, operand) for operand in op.operands]
        extents = build(shape.Broadcast, shapes, result=tensor([result.rank], index))
    spread = [_broadcast(build, x, range(result.rank - x.rank, result.rank), result, extents) for x in op.operands]
    return build(_BY_FUNCTION[op.function], *spread)


@to_stablehlo.add
@rule(SimpleReduction, exact=False)
def lower_reduction(op: SimpleReduction, build: RuleBuilder) -> Outcome:
    """A reduction is `stablehlo.reduce`, whose body adds in the element type, and then a reshape for `keepdims`."""
    x, given = op.data, informed(op, build).ints_of(op.axes)
    if given is None:
        return Declined("its axes are computed, and stablehlo.reduce needs them as an attribute")
    axes = op.reduced_axes(given, x.rank)
    if not axes:
        return x
    reduced = _reduce(build, x, _BY_FUNCTION[op.combiner], identity_of(op.combiner, x.element), axes)
    if not op.keepdims:
        return reduced
    result = x.tensor.with_shape(op.result_shape(x.shape, axes))
    if result.is_static:
        return build(stablehlo.Reshape, reduced, result=result)
    extents = build(shape.ShapeOf, x)
    sizes = [
        build(shape.GetExtent, extents, _index(build, axis)) if size is None else _index(build, size)
        for axis, size in enumerate(result.shape)
    ]
    target = build(shape.ToExtentTensor, build(shape.FromExtents, sizes), result=extents.type)
    return build(stablehlo.DynamicReshape, reduced, target, result=result)


@to_stablehlo.add
@rule(Constant, exact=True)
def lower_constant(constant: Constant, build: Builder) -> Outcome:
    """A constant is the same in both dialects."""
    return build(stablehlo.Constant, value=constant.value)


def _index(build: Builder, value: int) -> Value:
    return build(arith.Constant, value=IntAttr(value, index))


def _reduce(build: Builder, x: Value, combine: type[OpView], seed: float, axes: Sequence[int]) -> Value:
    start = build(stablehlo.Constant, value=Elements.of(seed, tensor((), x.element)))
    return build(stablehlo.Reduce, [x], [start], dimensions=axes, body=applying(combine.op_name, x.element))


def _broadcast(build: Builder, x: Value, axes: Sequence[int], result: TensorType, extents: Value | None) -> Value:
    if extents is not None:
        return build(stablehlo.DynamicBroadcastInDim, x, extents, broadcast_dimensions=axes, result=result)
    return x if x.type == result else build(stablehlo.BroadcastInDim, x, broadcast_dimensions=axes, result=result)
