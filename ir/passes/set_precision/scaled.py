"""Writes a `Scaled` product in StableHLO: each operand is scaled, converted to the narrow format, and brought back.

That is the form from which compilers make an FP8 matmul.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.attributes import Attribute, DenseArray, Elements
from ...core.module import Module
from ...core.ops import Op, Value
from ...core.shapes import without
from ...core.types import TensorType, Type, f32, i1, i32, tensor
from ...dialects.base import view_of
from ...dialects.stablehlo.dots import DotGeneral
from ...dialects.stablehlo.regions.reduce import applying
from ...errors import Error
from ...kernels.scaling import Scaled
from ...numerics import F32, FloatFormat, find_format
from ..builder import Builder
from .converts import convert, format_of

_PRODUCT = re.compile(r"dot|conv(?!ert)|matmul|matvec|vecmat|mmt4d|contract|gemm|einsum|attention", re.IGNORECASE)
_EXPONENT_BITS = 0x7F800000
_SMALLEST_BLOCK_SCALE = 2.0**-127


def scaled_operands(build: Builder, module: Module, op: Op, scaled: Scaled) -> tuple[Value, ...]:
    """The operands for `op`: its own, unless it is a product of floats."""
    is_reduction = op.name == "linalg.generic" and "reduction" in str(op.attributes.get("iterator_types"))
    is_product = _PRODUCT.search(op.name) or (is_reduction and any(each.name == "arith.mulf" for each in op.walk()))
    if not is_product or not all(map(format_of, op.operands[:2])):
        return op.operands
    try:
        if op.dialect != "stablehlo":
            raise Error("scales are written only in StableHLO")
        if find_format(scaled.accumulator) != F32:
            raise Error("the IR has no way to ask for a narrow accumulator under scaled operands")
        factors = [_narrowed(build, op, side, scaled) for side in (0, 1)]
    except Error as error:
        raise Error(module.describe(op, f"set-precision cannot give {op.name} {scaled}: {error}")) from None
    return (*factors, *op.operands[2:])


def _narrowed(build: Builder, op: Op, side: int, scaled: Scaled) -> Value:
    operand, format, declared = op.operands[side], find_format(scaled.format), format_of(op.operands[side])
    assert declared is not None
    if scaled.scaling == "none":
        return convert(build, convert(build, operand, format, op.dialect), declared, op.dialect)
    if not operand.tensor.is_static or declared != F32:
        raise Error(f"its operands must be f32 tensors of a static shape, not {operand.type}")
    write = _Writer(build)
    if scaled.scaling == "block":
        return write.in_blocks(operand, _summed_axes(op, side)[-1], scaled.block, format)
    axes = range(operand.rank) if scaled.scaling == "tensor" else _summed_axes(op, side)
    peak = write.peak(operand, axes)
    scale = write.at_least(write("divide", peak, write.splat(format.largest, peak.type)), F32.smallest_normal)
    return write.through(format, operand, scale, axes)


def _summed_axes(op: Op, side: int) -> Sequence[int]:
    if isinstance(dot := view_of(op), DotGeneral):
        numbers = dot.dot_dimension_numbers
        if axes := numbers.rhs_contracting_dimensions if side else numbers.lhs_contracting_dimensions:
            return axes
    raise Error("scales for channels and blocks are written only for a dot_general that contracts an axis")


@dataclass(frozen=True)
class _Writer:
    build: Builder

    def __call__(self, name: str, *operands: Value, result: Type | None = None, **attributes: Attribute) -> Value:
        op = self.build.raw(f"stablehlo.{name}", operands, [result or operands[-1].type], attributes)
        return op.results[0]

    def splat(self, number: float, type: Type) -> Value:
        assert isinstance(type, TensorType)
        return self("constant", result=type, value=Elements.of(number, type))

    def at_least(self, x: Value, least: float) -> Value:
        return self("maximum", x, self.splat(least, x.type))

    def peak(self, x: Value, axes: Sequence[int]) -> Value:
        """The largest finite magnitude."""
        is_finite = self("is_finite", x, result=x.tensor.with_element(i1))
        sizes = self("select", is_finite, self("abs", x), self.splat(0, x.type))
        operands, result = [sizes, self.splat(0, tensor((), f32))], tensor(without(x.shape, axes), f32)
        attributes, body = {"dimensions": DenseArray(tuple(axes))}, applying("stablehlo.maximum", f32)
        return self.build.raw("stablehlo.reduce", operands, [result], attributes, [body]).results[0]

    def through(self, format: FloatFormat, x: Value, scale: Value, axes: Sequence[int]) -> Value:
        """`x` as it is stored in `format`, with one scale for all that lies along `axes`. Finite values saturate."""
        kept = DenseArray(tuple(without(range(x.rank), axes)))
        spread = self("broadcast_in_dim", scale, result=x.type, broadcast_dimensions=kept)
        ratio = self("divide", x, spread)
        bounded = self("clamp", self.splat(-format.largest, x.type), ratio, self.splat(format.largest, x.type))
        ratio = self("select", self("is_finite", x, result=x.tensor.with_element(i1)), bounded, ratio)
        stored = convert(self.build, ratio, format, "stablehlo")
        return self("multiply", convert(self.build, stored, F32, "stablehlo"), spread)

    def in_blocks(self, x: Value, axis: int, length: int, format: FloatFormat) -> Value:
        shape = x.tensor.static_shape
        length = min(length, shape[axis]) or 1
        if shape[axis] % length:
            raise Error(f"the summed axis has {shape[axis]} elements, which blocks of {length} do not divide")
        split = (*shape[:axis], shape[axis] // length, length, *shape[axis + 1 :])
        blocks = self("reshape", x, result=x.tensor.with_shape(split))
        peak = self.peak(blocks, [axis + 1])
        bits = self("bitcast_convert", peak, result=peak.tensor.with_element(i32))
        power = self("bitcast_convert", self("and", bits, self.splat(_EXPONENT_BITS, bits.type)), result=peak.type)
        scale = self("multiply", power, self.splat(2.0**-format.max_exponent, peak.type))
        stored = self.through(format, blocks, self.at_least(scale, _SMALLEST_BLOCK_SCALE), [axis + 1])
        return self("reshape", stored, result=x.type)
