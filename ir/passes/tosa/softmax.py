"""The pass `softmax-to-tosa`."""

from collections.abc import Sequence
from functools import reduce

from ...core.ops import Value
from ...core.types import FloatType, TensorType, i8
from ...dialects import linalg, onnx, tosa
from ...dialects.base import OpView
from ...dialects.onnx.base import axis_in
from ..builder import Builder
from ..registry import rule_pass
from ..rules import Declined, Outcome, rule
from .constants import vector

softmax_to_tosa = rule_pass("softmax-to-tosa", "Write linalg.softmax and onnx.Softmax in TOSA's ops.")


@softmax_to_tosa.add
@rule(linalg.Softmax, exact=False)
def linalg_softmax_to_tosa(softmax: linalg.Softmax, build: Builder) -> Outcome:
    """softmax(x) is e × (1 / sum(e)), where e is exp(x − max): TOSA has no float division."""
    if not isinstance(softmax.input.type, TensorType) or not softmax.op.results:
        return Declined("it works on memrefs, and TOSA has only tensors")
    return _softmax(build, softmax.input, [softmax.dimension])


@softmax_to_tosa.add
@rule(onnx.Softmax, exact=False)
def onnx_softmax_to_tosa(softmax: onnx.Softmax, build: Builder) -> Outcome:
    """Softmax(x) is e × (1 / sum(e)), where e is exp(x − max): TOSA has no float division."""
    return _softmax(build, softmax.input, [axis_in(softmax.input.rank, softmax.axis)])


def _softmax(build: Builder, x: Value, axes: Sequence[int]) -> Outcome:
    if not isinstance(x.element, FloatType):
        return Declined(f"there is no exponential of {x.element}")
    if 0 in x.shape:
        return Declined("TOSA has no empty tensors")

    def along_axes(reduction: type[OpView], source: Value) -> Value:
        return reduce(lambda partial, axis: build(reduction, partial, axis=axis), axes, source)

    exponentials = build(tosa.Exp, build(tosa.Sub, x, along_axes(tosa.ReduceMax, x)))
    scale = build(tosa.Reciprocal, along_axes(tosa.ReduceSum, exponentials))
    return build(tosa.Mul, exponentials, scale, vector(build, [0], i8))
