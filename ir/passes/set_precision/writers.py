"""The few operations that scaling needs, in each dialect's own words. They work on tensors of f32."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, ClassVar

from ...core.affine import AffineMap
from ...core.attributes import DenseArray, Elements
from ...core.ops import Op, Region, Value
from ...core.schema import SCHEMAS, fields_of
from ...core.shapes import without
from ...core.types import FloatType, Shape, TensorType, Type, f32, i1, i8, index, tensor
from ...dialects import linalg
from ...dialects.base import OpView, view_of
from ...dialects.linalg.named import Named
from ...dialects.stablehlo.dot_algorithms import DotAlgorithm
from ...dialects.stablehlo.regions.reduce import applying
from ...kernels.sums import is_narrow
from ...numerics import FloatFormat
from ..builder import Builder
from ..linalg.building import iterators_for, size_of
from ..onnx.knowledge import integers
from ..tosa.constants import reshaped, vector
from .converts import convert

# In StableHLO, TOSA, ONNX and Linalg.
_OPS = {
    "constant": ("stablehlo.constant", "tosa.const", "onnx.Constant", "arith.constant"),
    "abs": ("stablehlo.abs", "tosa.abs", "onnx.Abs", "math.absf"),
    "add": ("stablehlo.add", "tosa.add", "onnx.Add", "arith.addf"),
    "multiply": ("stablehlo.multiply", "tosa.mul", "onnx.Mul", "arith.mulf"),
    "invert": ("stablehlo.divide", "tosa.reciprocal", "onnx.Reciprocal", "arith.divf"),
    "maximum": ("stablehlo.maximum", "tosa.maximum", "onnx.Max", "arith.maximumf"),
    "minimum": ("stablehlo.minimum", "tosa.minimum", "onnx.Min", "arith.minimumf"),
    "floor": ("stablehlo.floor", "tosa.floor", "onnx.Floor", "math.floor"),
    "log": ("stablehlo.log", "tosa.log", "onnx.Log", "math.log"),
    "power": ("stablehlo.power", "tosa.pow", "onnx.Pow", "math.powf"),
    "greater": ("stablehlo.compare", "tosa.greater", "onnx.Greater", "arith.cmpf"),
    "select": ("stablehlo.select", "tosa.select", "onnx.Where", "arith.select"),
}


@dataclass(frozen=True)
class Writer:
    """A tensor *fits* another if an elementwise op takes them together: TOSA and ONNX broadcast, the others do not."""

    build: Builder
    column: ClassVar[int]
    dialect: ClassVar[str]
    fields: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    def __call__(self, function: str, *operands: Value | float) -> Value:
        """An elementwise op. The first tensor has the result's shape, and the others fit it."""
        like = next(operand for operand in operands if isinstance(operand, Value))
        tensors = [each if isinstance(each, Value) else self.splat(each, like) for each in operands]
        result = like.tensor.with_element(i1 if function == "greater" else f32)
        name, fields = _OPS[function][self.column], self.fields.get(function, {})
        return self.op(name, *self.operands_of(function, tensors), result=result, **fields)

    def op(self, name: str, *operands: Any, result: Type, **fields: Any) -> Value:
        definition = SCHEMAS[name]
        assert issubclass(definition, OpView)
        return self.build(definition, *operands, result=result, **fields)

    def operands_of(self, function: str, given: list[Value]) -> list[Value]:
        return [self.splat(1, given[0]), *given] if function == "invert" else given

    def constant(self, number: float, type: TensorType) -> Value:
        key = "values" if self.dialect == "tosa" else "value"
        return self.op(_OPS["constant"][self.column], result=type, **{key: Elements.of(number, type)})

    def splat(self, number: float, like: Value, element: Type = f32) -> Value:
        if like.tensor.is_static:
            return self.constant(number, like.tensor.with_element(element))
        return self.spread(self.constant(number, tensor((), element)), [], like)

    def convert(self, x: Value, format: FloatFormat) -> Value:
        return convert(self.build, x, format, self.dialect)

    def largest(self, x: Value, axes: Sequence[int]) -> Value:
        raise NotImplementedError

    def spread(self, x: Value, places: Sequence[int], like: Value) -> Value:
        """What `largest` gave, made to fit `like`, in which the axes that were not reduced lie at `places`."""
        raise NotImplementedError

    def split(self, x: Value, axis: int, shape: Shape) -> Value:
        """`axis` becomes two."""
        raise NotImplementedError

    def joined(self, x: Value, axis: int, shape: Shape) -> Value:
        """The reverse of `split`."""
        return self.split(x, axis, shape)

    def adding_in(self, product: Op, accumulator: FloatType) -> Op:
        """Its operands and result have that type already."""
        return product


class StablehloWriter(Writer):
    column, dialect = 0, "stablehlo"
    fields: ClassVar = {"greater": {"comparison_direction": "GT"}}

    def largest(self, x: Value, axes: Sequence[int]) -> Value:
        operands, result = [x, self.constant(-inf, tensor((), f32))], tensor(without(x.shape, axes), f32)
        attributes, body = {"dimensions": DenseArray(tuple(axes))}, applying("stablehlo.maximum", f32)
        return self.build.raw("stablehlo.reduce", operands, [result], attributes, [body]).results[0]

    def spread(self, x: Value, places: Sequence[int], like: Value) -> Value:
        result, dims = like.tensor.with_element(x.element), tuple(places)
        if result.is_static:
            return self.op("stablehlo.broadcast_in_dim", x, result=result, broadcast_dimensions=dims)
        shape = self.op("shape.shape_of", like, result=tensor([like.rank], index))
        return self.op("stablehlo.dynamic_broadcast_in_dim", x, shape, result=result, broadcast_dimensions=dims)

    def split(self, x: Value, axis: int, shape: Shape) -> Value:
        return self.op("stablehlo.reshape", x, result=tensor(shape, f32))

    def adding_in(self, product: Op, accumulator: FloatType) -> Op:
        if not is_narrow(accumulator.format):
            return product.replace(attributes=product.attributes.updated(algorithm=None))
        record: Any = fields_of(SCHEMAS[product.name]).by_key["algorithm"].kind
        algorithm = record.encode(DotAlgorithm(accumulator, accumulator, accumulator, 1, 1, 1, False))
        return product.replace(attributes=product.attributes.updated(algorithm=algorithm, precision_config=None))


class _BroadcastingWriter(Writer):
    """Reduced axes stay, with size 1."""

    def operands_of(self, function: str, given: list[Value]) -> list[Value]:
        return given

    def splat(self, number: float, like: Value, element: Type = f32) -> Value:
        return self.constant(number, tensor([1] * like.rank, element))

    def spread(self, x: Value, places: Sequence[int], like: Value) -> Value:
        if x.rank == like.rank and all(size == 1 for size in without(x.shape, places)):
            return x
        return self.split(x, 0, (*[1] * (like.rank - 1), x.tensor.size))  # a TOSA convolution's output channels


class TosaWriter(_BroadcastingWriter):
    column, dialect = 1, "tosa"

    def operands_of(self, function: str, given: list[Value]) -> list[Value]:
        return [*given, vector(self.build, [0], i8)] if function == "multiply" else given

    def largest(self, x: Value, axes: Sequence[int]) -> Value:
        for axis in axes:
            x = self.op("tosa.reduce_max", x, result=_reduced(x, [axis]), axis=axis)
        return x

    def split(self, x: Value, axis: int, shape: Shape) -> Value:
        return reshaped(self.build, x, shape)

    def adding_in(self, product: Op, accumulator: FloatType) -> Op:
        """A matmul adds in its result's type. The zero points of floats are 0, and must be constants."""
        zero = self.constant(0, tensor([1], accumulator))
        attributes = product.attributes.updated(acc_type=accumulator if "acc_type" in product.attributes else None)
        return product.replace(operands=(*product.operands[:-2], zero, zero), attributes=attributes)


class OnnxWriter(_BroadcastingWriter):
    column, dialect = 2, "onnx"

    def largest(self, x: Value, axes: Sequence[int]) -> Value:
        return self.op("onnx.ReduceMax", x, integers(self.build, axes), result=_reduced(x, axes))

    def split(self, x: Value, axis: int, shape: Shape) -> Value:
        sizes = integers(self.build, [-1 if size is None else size for size in shape])
        return self.op("onnx.Reshape", x, sizes, result=tensor(shape, f32))


class LinalgWriter(Writer):
    column, dialect = 3, "arith"
    fields: ClassVar = {"greater": {"predicate": "ogt"}}

    def largest(self, x: Value, axes: Sequence[int]) -> Value:
        kept = without(range(x.rank), axes)
        start = self.splat(-inf, self._empty(x, kept, f32))
        body = self._body([f32, f32], lambda write, item, most: write.op("arith.maximumf", item, most, result=f32))
        return self._generic(x, range(x.rank), start, kept, body)

    def spread(self, x: Value, places: Sequence[int], like: Value) -> Value:
        axes, body = range(like.rank), self._body([x.element] * 2, lambda _, item, old: item)
        return self._generic(x, places, self._empty(like, axes, x.element), axes, body)

    def split(self, x: Value, axis: int, shape: Shape) -> Value:
        fields = {"reassociation": _pairing(axis, len(shape)), "static_output_shape": shape}
        return self.op("tensor.expand_shape", x, [], result=tensor(shape, f32), **fields)

    def joined(self, x: Value, axis: int, shape: Shape) -> Value:
        return self.op("tensor.collapse_shape", x, result=tensor(shape, f32), reassociation=_pairing(axis, x.rank))

    def adding_in(self, product: Op, accumulator: FloatType) -> Op:
        view = view_of(product)
        assert isinstance(view, linalg.Structured)
        if isinstance(view, Named):
            return product.replace(regions=(view.implied_body(),))

        def multiply_and_add(write: Writer, *arguments: Value) -> Value:
            term = write.op("arith.mulf", arguments[0], arguments[-2], result=accumulator)
            return write.op("arith.addf", arguments[-1], term, result=accumulator)

        return product.replace(regions=(self._body([accumulator] * len(product.operands), multiply_and_add),))

    def _empty(self, like: Value, axes: Sequence[int], element: Type) -> Value:
        sizes = [size for axis in axes if isinstance(size := size_of(self.build, like, axis), Value)]
        return self.op("tensor.empty", sizes, result=tensor([like.shape[axis] for axis in axes], element))

    def _body(self, types: Sequence[Type], compute: Any) -> Region:
        return self.build.region(types, linalg.Yield, lambda build, *given: [compute(LinalgWriter(build), *given)])

    def _generic(self, x: Value, read: Sequence[int], start: Value, written: Sequence[int], body: Region) -> Value:
        maps = [AffineMap.selecting(axes, max(x.rank, start.rank)) for axes in (read, written)]
        fields = {"indexing_maps": maps, "iterator_types": iterators_for(maps[1]), "body": body}
        return self.op("linalg.generic", [x], [start], result=start.type, **fields)


WRITERS = {"stablehlo": StablehloWriter, "tosa": TosaWriter, "onnx": OnnxWriter, "linalg": LinalgWriter}


def _reduced(x: Value, axes: Sequence[int]) -> TensorType:
    return x.tensor.with_shape([1 if axis in axes else size for axis, size in enumerate(x.shape)])


def _pairing(axis: int, rank: int) -> tuple[tuple[int, ...], ...]:
    return tuple((each, each + 1) if each == axis else (each,) for each in range(rank) if each != axis + 1)
