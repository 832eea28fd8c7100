"""StableHLO's dot products."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated

from ...core.attributes import Attribute
from ...core.constraints import declare, require
from ...core.ops import Op
from ...core.schema import Field
from ...core.shapes import without
from ...core.types import FloatType, QuantType, Shape, TensorType, Type, bf16, f16, joined
from ...numerics import FORMATS, Array
from ...syntax.format import directive
from ...syntax.forms import Draft
from ...syntax.parser import Parser
from ...syntax.printer import Printer
from ..machine import Machine
from ..sums_of_products import SumOfProducts, of_einsum
from .base import (
    require_axes,
    require_canonical,
    require_length,
    require_same_size,
    require_unique,
    stablehlo,
)
from .dot_algorithms import DotAlgorithm
from .products import Product, contract
from .quantized import check_quantized_product, dequantized
from .records import Record, read_integers

_ACCUMULATORS = tuple(FORMATS[name] for name in ("f16", "bf16", "f32", "f64"))
_ALGORITHM = Record("stablehlo.dot_algorithm", DotAlgorithm)
_PRECISION_SYNTAX = "(`,` `precision` `=` $precision_config^)?"


AXIS_CONSTRAINTS = declare(
    C1="lhs and rhs must have equally many batching axes",
    C2="lhs and rhs must have equally many contracting axes",
    C3="the batching and contracting axes of lhs must not repeat",
    C4="the batching and contracting axes of rhs must not repeat",
    C5="lhs_batching_dimensions must be axes of lhs",
    C6="lhs_contracting_dimensions must be axes of lhs",
    C7="rhs_batching_dimensions must be axes of rhs",
    C8="rhs_contracting_dimensions must be axes of rhs",
    C9="batching axes that go together must have one size",
    C10="contracting axes that go together must have one size",
)


@dataclass(frozen=True)
class DotDimensions:
    lhs_batching_dimensions: tuple[int, ...] = ()
    rhs_batching_dimensions: tuple[int, ...] = ()
    lhs_contracting_dimensions: tuple[int, ...] = ()
    rhs_contracting_dimensions: tuple[int, ...] = ()

    @property
    def lhs_paired(self) -> tuple[int, ...]:
        return self.lhs_batching_dimensions + self.lhs_contracting_dimensions

    @property
    def rhs_paired(self) -> tuple[int, ...]:
        return self.rhs_batching_dimensions + self.rhs_contracting_dimensions

    def result_shape(self, lhs: Shape, rhs: Shape) -> Shape:
        lhs_batch, rhs_batch = self.lhs_batching_dimensions, self.rhs_batching_dimensions
        lhs_summed, rhs_summed = self.lhs_contracting_dimensions, self.rhs_contracting_dimensions
        require_length(rhs_batch, len(lhs_batch), "C1", "rhs_batching_dimensions")
        require_length(rhs_summed, len(lhs_summed), "C2", "rhs_contracting_dimensions")
        require_unique(self.lhs_paired, "C3", "the batching and contracting axes of lhs")
        require_unique(self.rhs_paired, "C4", "the batching and contracting axes of rhs")
        require_axes(lhs_batch, len(lhs), "C5", "lhs_batching_dimensions")
        require_axes(lhs_summed, len(lhs), "C6", "lhs_contracting_dimensions")
        require_axes(rhs_batch, len(rhs), "C7", "rhs_batching_dimensions")
        require_axes(rhs_summed, len(rhs), "C8", "rhs_contracting_dimensions")
        for place, (a, b) in enumerate(zip(self.lhs_paired, self.rhs_paired, strict=True)):
            label = "C9" if place < len(lhs_batch) else "C10"
            require_same_size(lhs[a], rhs[b], label, f"the sizes of axis {a} of lhs and axis {b} of rhs")
        batch = tuple(rhs[b] if lhs[a] is None else lhs[a] for a, b in zip(lhs_batch, rhs_batch, strict=True))
        return batch + without(lhs, self.lhs_paired) + without(rhs, self.rhs_paired)

    def labels(self, lhs_rank: int, rhs_rank: int) -> tuple[list[int], list[int], list[int]]:
        """The same product in Einstein's notation: a label for each axis of lhs, rhs and the result."""
        paired = dict(zip(self.rhs_paired, self.lhs_paired, strict=True))
        lhs, rhs = list(range(lhs_rank)), [paired.get(axis, lhs_rank + axis) for axis in range(rhs_rank)]
        return lhs, rhs, [*self.lhs_batching_dimensions, *without(lhs, self.lhs_paired), *without(rhs, self.rhs_paired)]


_labels = lru_cache(DotDimensions.labels)
_DOT_DIMENSIONS = Record("stablehlo.dot", DotDimensions)


@directive
@dataclass(frozen=True)
class DotAxes:
    """`batching_dims = [0] x [0], contracting_dims = [2] x [1]`."""

    field: Field

    def read(self, parser: Parser, draft: Draft) -> None:
        def pair(keyword: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
            parser.expect(keyword, "=")
            lhs = read_integers(parser)
            parser.expect("x")
            return lhs, read_integers(parser)

        batching: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())
        if parser.at("batching_dims"):
            batching = pair("batching_dims")
            parser.expect(",")
        draft.attributes[self.field.key] = _DOT_DIMENSIONS.encode(DotDimensions(*batching, *pair("contracting_dims")))

    def write(self, printer: Printer, view: "DotGeneral") -> None:
        require_canonical(view, self.field)
        dims = view.dot_dimension_numbers
        if dims.lhs_batching_dimensions or dims.rhs_batching_dimensions:
            printer.word(f"batching_dims = {_crossed(dims.lhs_batching_dimensions, dims.rhs_batching_dimensions)},")
        printer.word(f"contracting_dims = {_crossed(dims.lhs_contracting_dimensions, dims.rhs_contracting_dimensions)}")


def _crossed(lhs: Sequence[int], rhs: Sequence[int]) -> str:
    return f"[{joined(lhs)}] x [{joined(rhs)}]"


@stablehlo.op(
    "dot_general",
    f"$lhs `,` $rhs `,` custom<DotAxes>($dot_dimension_numbers) {_PRECISION_SYNTAX}"
    " (`,` `algorithm` `=` $algorithm^)? attr-dict `:` functional-type",
)
class DotGeneral(Product):
    dot_dimension_numbers: Annotated[DotDimensions, _DOT_DIMENSIONS]
    algorithm: Annotated[DotAlgorithm, _ALGORITHM] | None = None
    result_label = "C12"
    input_constraints = declare(
        Product.input_constraints,
        AXIS_CONSTRAINTS,
        C11="precision_config must have at most one entry for each operand",
        C21="with an algorithm, every precision must be DEFAULT",
        C22="an algorithm's lhs_component_count must be positive",
        C23="an algorithm's rhs_component_count must be positive",
        C24="an algorithm's num_primitive_operations must be positive",
    )
    result_constraints = declare(
        C12="its result must have the batch axes, then the free axes of lhs, then those of rhs",
        C14="if anything is quantized, rhs must be, and both or neither of lhs and its result",
        C15="a quantized rhs must have zero points of 0",
        C16="rhs must not be quantized along a contracting axis",
        C17="quantized operands must have one storage type",
        C18="quantized operands and their result must stand for one float type",
        C19="its result must not be quantized per axis unless rhs is",
        C20="where only rhs is quantized, lhs and its result must hold the type that rhs stands for",
    )

    def infer(self) -> TensorType:
        self.check_operands("C11")
        if self.algorithm is not None:
            is_default = set(self.precision_config or ()) <= {"DEFAULT"}
            require(is_default, "C21", "with an algorithm, the precision must be DEFAULT")
        return self.shaped(self.dot_dimension_numbers.result_shape(self.lhs.shape, self.rhs.shape))

    def verify(self) -> None:
        super().verify()
        rhs = self.rhs.element
        check_quantized_product(self.lhs.element, rhs, self.result.element, ("C14", "C17", "C18", "C19", "C20"))
        if isinstance(rhs, QuantType):
            require(not any(rhs.zero_points), "C15", "the zero points of rhs must be 0")
            is_summed = rhs.axis in self.dot_dimension_numbers.rhs_contracting_dimensions
            require(not is_summed, "C16", "rhs cannot be quantized along a contracting axis")

    def detail(self) -> str:
        dims = self.dot_dimension_numbers
        axes = _crossed(dims.lhs_contracting_dimensions, dims.rhs_contracting_dimensions)
        return f"{axes}, {self.algorithm}" if self.algorithm else axes

    @dequantized
    def evaluate(self, machine: Machine, lhs: Array, rhs: Array) -> Array:
        lhs_labels, rhs_labels, output = _labels(self.dot_dimension_numbers, lhs.ndim, rhs.ndim)
        element = self.result.element
        if self.algorithm is None or not all(isinstance(x.element, FloatType) for x in (self.lhs, self.rhs)):
            return contract(machine, [(lhs, lhs_labels), (rhs, rhs_labels)], output, element)
        if machine.precision.format:  # which stands for the formats that the algorithm multiplies in
            return contract(machine, [(lhs, lhs_labels), (rhs, rhs_labels)], output, element, self.accumulator)
        lhs, rhs = self.algorithm.passes(machine, lhs, rhs)
        factors = [(lhs, ["pass", *lhs_labels]), (rhs, ["pass", *rhs_labels])]
        return contract(machine, factors, output, element, self.algorithm.accumulation_type)

    @property
    def accumulator(self) -> Type | None:
        return self.algorithm.accumulation_type if self.algorithm else None

    @property
    def factor_types(self) -> Sequence[Type]:
        algorithm = self.algorithm
        return (algorithm.lhs_precision_type, algorithm.rhs_precision_type) if algorithm else super().factor_types

    def adding_in(self, accumulator: FloatType) -> Op:
        """An algorithm with a narrow accumulator multiplies in that type too."""
        changes: dict[str, Attribute | None] = {"algorithm": None}
        if accumulator in (f16, bf16):
            algorithm = DotAlgorithm(accumulator, accumulator, accumulator, 1, 1, 1, False)
            changes = {"algorithm": _ALGORITHM.encode(algorithm), "precision_config": None}
        return self.op.replace(attributes=self.op.attributes.updated(**changes))

    def as_sum_of_products(self) -> SumOfProducts | None:
        if algorithm := self.algorithm:
            types = algorithm.lhs_precision_type, algorithm.rhs_precision_type
            if algorithm.num_primitive_operations != 1 or types != (self.lhs.element, self.rhs.element):
                return None
        *labels, result = self.dot_dimension_numbers.labels(self.lhs.rank, self.rhs.rank)
        product = of_einsum(self.op, labels, result)
        return product and replace(product, accumulators=_ACCUMULATORS)


@stablehlo.op("dot", f"$lhs `,` $rhs {_PRECISION_SYNTAX} attr-dict `:` functional-type")
class Dot(Product):
    @property
    def dimensions(self) -> DotDimensions:
        return DotDimensions((), (), (self.lhs.rank - 1,), (0,))

    def infer(self) -> TensorType:
        self.check_operands("")
        require({self.lhs.rank, self.rhs.rank} <= {1, 2}, "", "its operands must be vectors or matrices")
        require_same_size(self.lhs.shape[-1], self.rhs.shape[0], "", "the last size of lhs and the first of rhs")
        return self.shaped(self.lhs.shape[:-1] + self.rhs.shape[1:])

    @dequantized
    def evaluate(self, machine: Machine, lhs: Array, rhs: Array) -> Array:
        lhs_labels, rhs_labels, output = self.dimensions.labels(lhs.ndim, rhs.ndim)
        return contract(machine, [(lhs, lhs_labels), (rhs, rhs_labels)], output, self.result.element)

    def as_sum_of_products(self) -> SumOfProducts | None:
        *labels, result = self.dimensions.labels(self.lhs.rank, self.rhs.rank)
        return of_einsum(self.op, labels, result)
