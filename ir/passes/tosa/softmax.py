"""The pass `softmax-to-tosa`."""

from ...core.ops import Value
from ...core.types import FloatType, TensorType, Type, i8
from ...dialects import linalg, onnx, tosa
from ...dialects.onnx.base import axis_in
from ...dialects.onnx.shapes import Flatten, Reshape, ShapeOf
from ...kernels.reductions import softmax_type
from ..builder import Builder
from ..registry import rule_pass
from ..rules import Declined, Outcome, RuleBuilder, rule
from .constants import reshaped, vector

softmax_to_tosa = rule_pass("softmax-to-tosa", "Write linalg.softmax and onnx.Softmax in TOSA's ops.")


@softmax_to_tosa.add
@rule(linalg.Softmax, exact=False)
def linalg_softmax_to_tosa(softmax: linalg.Softmax, build: Builder) -> Outcome:
    """softmax(x) is e × (1 / sum(e)), where e is exp(x − max): TOSA has no float division."""
    if not isinstance(softmax.input.type, TensorType) or not softmax.op.results:
        return Declined("it works on memrefs, and TOSA has only tensors")
    return _softmax(build, softmax.input, softmax.dimension)


@softmax_to_tosa.add
@rule(onnx.Softmax, exact=False)
def onnx_softmax_to_tosa(softmax: onnx.Softmax, build: RuleBuilder) -> Outcome:
    """Softmax(x) is e × (1 / sum(e)), where e is exp(x − max): TOSA has no float division."""
    x = softmax.input
    if (flatten := build.producer(x, Flatten)) and _suits_reshape(x):
        x = reshaped(build, flatten.data, x.shape)
    return _softmax(build, x, axis_in(x.rank, softmax.axis))


@softmax_to_tosa.add
@rule(Reshape, exact=True)
def restore_shape_in_tosa(reshape: Reshape, build: RuleBuilder) -> Outcome:
    """Before opset 13, a softmax flattens its input and restores the shape afterwards. TOSA can do both too."""
    last_step = build.producer(reshape.data, tosa.Mul) or build.producer(reshape.data, tosa.Cast)
    follows_softmax = last_step and build.producer(reshape.shape, ShapeOf)
    if not follows_softmax or not _suits_reshape(reshape.result):
        return None
    return reshaped(build, reshape.data, reshape.result.shape)


def _suits_reshape(value: Value) -> bool:
    return value.shape.count(None) <= 1 and 0 not in value.shape


def _softmax(build: Builder, x: Value, axis: int) -> Outcome:
    if not isinstance(x.element, FloatType):
        return Declined(f"there is no exponential of {x.element}")
    if 0 in x.shape:
        return Declined("TOSA has no empty tensors")
    wide = _converted(build, x, softmax_type(x.element))
    exponentials = build(tosa.Exp, build(tosa.Sub, wide, build(tosa.ReduceMax, wide, axis=axis)))
    scale = build(tosa.Reciprocal, build(tosa.ReduceSum, exponentials, axis=axis))
    return _converted(build, build(tosa.Mul, exponentials, scale, vector(build, [0], i8)), x.element)


def _converted(build: Builder, x: Value, element: Type) -> Value:
    return x if x.element == element else build(tosa.Cast, x, result=x.tensor.with_element(element))
