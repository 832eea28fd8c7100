"""The pass `decompose-softmax`."""

from collections.abc import Callable, Sequence

from ..core.affine import AffineMap, Dimension
from ..core.attributes import FloatAttr, IntAttr
from ..core.ops import Value
from ..core.shapes import without
from ..core.types import FloatType, TensorType, index
from ..dialects import arith, linalg, math, tensor
from ..dialects.linalg.elementwise import fill_body
from .builder import Builder
from .registry import rule_pass
from .rules import Declined, Outcome, rule

decompose_softmax = rule_pass("decompose-softmax", "Take linalg.softmax apart: max, exp(x − max), sum, divide.")


@decompose_softmax.add
@rule(linalg.Softmax, exact=False)
def softmax_in_four_steps(softmax: linalg.Softmax, build: Builder) -> Outcome:
    """softmax(x) is exp(x − max) / sum(exp(x − max)); with the maximum subtracted, no exponential is above 1."""
    x, output, axis, element = softmax.input, softmax.output, softmax.dimension, softmax.input.element
    if not isinstance(x.type, TensorType) or not isinstance(output.type, TensorType):
        return Declined("it works on memrefs, and the four steps are written for tensors")
    if not isinstance(element, FloatType):
        return Declined(f"there is no exponential of {element}")
    loops = range(x.rank)
    whole, row = AffineMap.selecting(loops, x.rank), AffineMap.selecting(without(loops, [axis]), x.rank)
    per_row = empty_like(build, x, without(loops, [axis]))

    def along_axis(source: Value, combine: type[arith.FloatOp], seed: float) -> Value:
        start = build(
            linalg.Fill, [build(arith.Constant, value=FloatAttr.of(seed, element))], [per_row], body=fill_body(element)
        )
        return generic(build, [source], start, [whole, row], lambda b, item, total: b(combine, item, total))

    def with_row_value(source: Value, value: Value, body: Callable[..., Value]) -> Value:
        return generic(build, [source, value], output, [whole, row, whole], body)

    largest = along_axis(x, arith.MaxNumF, element.format.lowest)
    exponentials = with_row_value(x, largest, lambda b, item, top, _: b(math.Exp, b(arith.SubF, item, top)))
    total = along_axis(exponentials, arith.AddF, 0)
    return with_row_value(exponentials, total, lambda b, item, sum, _: b(arith.DivF, item, sum))


def empty_like(build: Builder, x: Value, axes: Sequence[int]) -> Value:
    """A `tensor.empty` with the sizes of these axes of `x`."""
    dynamic = [axis for axis in axes if x.shape[axis] is None]
    sizes = [build(tensor.Dim, x, build(arith.Constant, value=IntAttr(axis, index))) for axis in dynamic]
    return build(tensor.Empty, sizes, result=x.tensor.with_shape(x.shape[axis] for axis in axes))


def generic(
    build: Builder, inputs: Sequence[Value], output: Value, maps: Sequence[AffineMap], body: Callable[..., Value]
) -> Value:
    """A generic with one output. The loops that its map leaves out are the reductions."""
    written = maps[-1]
    iterators = [
        "parallel" if Dimension(loop) in written.results else "reduction" for loop in range(written.dimension_count)
    ]
    elements = [value.element for value in (*inputs, output)]
    region = build.region(elements, linalg.Yield, lambda *arguments: [body(*arguments)])
    return build(linalg.Generic, inputs, [output], indexing_maps=maps, iterator_types=iterators, body=region)
