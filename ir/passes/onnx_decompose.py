"""The pass `decompose-onnx`."""

from ..core.attributes import Elements
from ..core.types import i64, tensor
from ..dialects import onnx
from ..dialects.onnx.base import axis_in
from .builder import Builder
from .registry import rule_pass
from .rules import Outcome, rule

decompose_onnx = rule_pass("decompose-onnx", "Write ONNX's compound ops in terms of its simple ones.")


@decompose_onnx.add
@rule(onnx.Softmax, exact=False)
def softmax_with_maximum(softmax: onnx.Softmax, build: Builder) -> Outcome:
    """Softmax is Exp(x − max) / sum; with the maximum subtracted, no exponential is above 1."""
    x = softmax.input
    axis = axis_in(x.rank, softmax.axis)
    axes = build(onnx.Constant, value=Elements.of([axis], tensor([1], i64)))
    per_row = x.tensor.with_shape(1 if each == axis else size for each, size in enumerate(x.shape))
    largest = build(onnx.ReduceMax, x, axes, keepdims=1, result=per_row)
    exponentials = build(onnx.Exp, build(onnx.Sub, x, largest))
    return build(onnx.Div, exponentials, build(onnx.ReduceSum, exponentials, axes, keepdims=1, result=per_row))
