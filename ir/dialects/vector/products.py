"""Products of vectors: contractions, outer products and fused multiply-adds."""

from collections.abc import Sequence
from typing import Annotated

from ...core.affine import AffineMap
from ...core.attributes import Dictionary
from ...core.constraints import require
from ...core.ops import Value
from ...core.schema import Field, Operand
from ...core.types import Extent, FloatType, IntType, Type, VectorType
from ...kernels import functions
from ...kernels.conversions import convert
from ...kernels.products import aligned
from ...numerics import Array
from ...syntax.fields import Choice, Int32, ListOf
from ...syntax.format import directive
from ...syntax.forms import Draft
from ...syntax.parser import Parser
from ...syntax.printer import Printer
from ..arith.base import FastMath, SameTypes
from ..families import FLOATS
from ..interfaces import Contraction
from ..machine import Machine
from ..spellings import AFFINE_MAP
from ..tensor.base import require_same_element
from .base import (
    VectorOp,
    extents_of,
    mask_for,
    of_one_axis,
    require_type,
    vector,
    vector_or_scalar,
    vector_type,
    with_axes,
)
from .combining import Kind, as_number, combine, combine_terms, identity, require_kind_suits
from .masks import Maskable

_ITERATORS = ListOf(Choice("vector.iterator_type", ("parallel", "reduction")))


@directive
class ContractionTraits:
    """A dictionary, or its alias, in which the iterator types are strings."""

    def __init__(self, *fields: Field) -> None:
        self._keys = {field.key for field in fields}

    def read(self, parser: Parser, draft: Draft) -> None:
        traits = parser.attribute()
        if not isinstance(traits, Dictionary) or "iterator_types" not in traits:
            parser.fail("expected a dictionary with indexing_maps and iterator_types")
        draft.attributes |= traits.updated(
            iterator_types=_ITERATORS.encode(_ITERATORS.decode(traits["iterator_types"]))
        )

    def write(self, printer: Printer, view: "Contract") -> None:
        traits = view.op.attributes.updated(iterator_types=view.iterator_types)
        printer.word(printer.dictionary({key: traits[key] for key in traits if key in self._keys}))


@vector.op(
    "contract",
    """custom<ContractionTraits>($indexing_maps, $iterator_types, $kind, $fastmath) $lhs `,` $rhs `,` $acc attr-dict
    `:` type($lhs, $rhs) `into` same-type($acc, results)""",
)
class Contract(Maskable, Contraction):
    lhs: Operand
    rhs: Operand
    acc: Operand
    indexing_maps: Annotated[tuple[AffineMap, ...], ListOf(AFFINE_MAP)]
    iterator_types: Annotated[tuple[str, ...], _ITERATORS]
    kind: Kind = "add"
    fastmath: FastMath | None = None

    def infer(self) -> Type:
        for factor in (self.lhs, self.rhs):
            with_axes(factor)
        require_same_element(self.lhs, self.rhs)
        element = self.lhs.element
        require(not isinstance(element, IntType) or element.kind in ("i", "index"), "", "its integers must be signless")
        require_kind_suits(self.kind, self.acc.element)
        extents = self._loop_extents()
        left, right, kept = (set(map.positions) for map in self.indexing_maps)
        reduced = {loop for loop, kind in enumerate(self.iterator_types) if kind == "reduction"}
        require(reduced & left & right, "", "its factors must share a reduction dimension")
        require(kept == set(range(len(extents))) - reduced, "", "its result must have just the parallel dimensions")
        result = vector_or_scalar([extents[loop] for loop in self.indexing_maps[2].positions], self.acc.element)
        require_type(self.acc, result)
        return result

    def _loop_extents(self) -> list[Extent]:
        count, found = len(self.iterator_types), dict[int, Extent]()
        require(len(self.indexing_maps) == 3, "", "needs an indexing map for each of its three operands")
        for map, operand in zip(self.indexing_maps, self.op.operands, strict=True):
            extents = extents_of(operand)
            fits = (map.dimension_count, map.symbol_count, len(map.results)) == (count, 0, len(extents))
            requirement = f"the map of {operand.name} must pick {len(extents)} different dimensions out of {count}"
            require(fits and map.is_projected_permutation, "", requirement, f"but is {map}")
            for loop, extent in zip(map.positions, extents, strict=True) if operand is not self.acc else ():
                fault = f"dimension d{loop} has the sizes {found.get(loop)} and {extent}"
                require(found.setdefault(loop, extent) == extent, "", fault=fault)
        require(len(found) == count, "", "each dimension must be one of a factor")
        return [found[loop] for loop in range(count)]

    def mask_type(self) -> VectorType:
        return mask_for(self._loop_extents())

    def evaluate(self, machine: Machine, *operands: Array) -> Array:
        mask, lhs, rhs, acc = self.with_mask(machine, *operands)
        element, loops = self.acc.element, range(len(self.iterator_types))
        kept = self.indexing_maps[2].positions
        reduced = [loop for loop in loops if loop not in kept]

        def lined_up(x: Array, own: Sequence[int]) -> Array:
            """With the result's axes, then the lanes, then the reduced axes."""
            lanes = range(len(own) - x.ndim, 0)  # labels that no loop has
            return aligned(x, [*own, *lanes], [*kept, *lanes, *reduced])

        factors = [
            lined_up(_promoted(machine, x, self.lhs.element, element), map.positions)
            for x, map in zip((lhs, rhs), self.indexing_maps, strict=False)
        ]
        mask = None if mask is None else lined_up(mask, loops)
        return combine_terms(machine, self.kind, element, acc, factors, len(reduced), mask)

    @property
    def contracts(self) -> bool:
        return self.kind == "add"

    @property
    def accumulator(self) -> Type:
        return self.acc.element


def _promoted(machine: Machine, x: Array, source: Type, target: Type) -> Array:
    if source == target or (isinstance(source, FloatType) and isinstance(target, FloatType)):
        return x
    return machine.round_to_type(convert(machine, as_number(x, source), target), target)


def _outer_type(lhs: Value, rhs: Value) -> VectorType:
    return VectorType.of([*vector_type(lhs).extents, *extents_of(rhs)], lhs.element)


@vector.op(
    "outerproduct",
    "$lhs `,` $rhs (`,` $acc^)? attr-dict `:` type($lhs, $rhs)",
    results=lambda draft: [_outer_type(draft.operands["lhs"][0], draft.operands["rhs"][0])],
)
class OuterProduct(Maskable):
    """With a scalar `rhs` it scales `lhs`. Adding floats to `acc` rounds once, as the specification demands."""

    lhs: Operand
    rhs: Operand
    acc: Operand | None = None
    kind: Kind = "add"

    def infer(self) -> Type:
        rows = of_one_axis(self.lhs)
        if isinstance(self.rhs.type, VectorType):
            is_supported = of_one_axis(self.rhs).is_scalable or not rows.is_scalable
            require(is_supported, "", f"if {self.lhs.name} is scalable, {self.rhs.name} must be too")
            require_same_element(self.lhs, self.rhs)
        else:
            require_type(self.rhs, self.lhs.element)
        require_kind_suits(self.kind, self.lhs.element)
        result = _outer_type(self.lhs, self.rhs)
        if self.acc is not None:
            require_type(self.acc, result)
        return result

    def mask_type(self) -> VectorType:
        return mask_for(vector_type(self.result).extents)

    def evaluate(self, machine: Machine, lhs: Array, rhs: Array, acc: Array | None) -> Array:
        mask, lhs, rhs, *given = self.with_mask(machine, *([lhs, rhs] if acc is None else [lhs, rhs, acc]))
        element, factors = self.lhs.element, (lhs[:, None] if self.result.rank == 2 else lhs, rhs[None])
        if not given:
            return functions.multiply(machine, element, *(as_number(x, element) for x in factors))
        if self.kind == "add" and isinstance(element, FloatType):
            combined = functions.fused_multiply_add(machine, element, *factors, given[0])
        else:
            combined = combine(machine, self.kind, element, given[0], combine(machine, "mul", element, *factors))
        return combined if mask is None else machine.xp.where(mask, combined, given[0])


@vector.op("fma", "$operands attr-dict `:` same-type($operands, results)")
class FMA(SameTypes):
    function = functions.fused_multiply_add
    kinds = FLOATS

    def verify(self) -> None:
        vector_type(self.result)


@vector.op("matrix_multiply", "$lhs `,` $rhs attr-dict `:` functional-type")
class MatrixMultiply(VectorOp, Contraction):
    """LLVM 19's product of two flat matrices, which LLVM's intrinsic takes column by column."""

    lhs: Operand
    rhs: Operand
    lhs_rows: Int32
    lhs_columns: Int32
    rhs_columns: Int32

    def infer(self) -> Type:
        rows, inner, columns, element = self.lhs_rows, self.lhs_columns, self.rhs_columns, self.lhs.element
        require(min(rows, inner, columns) > 0, "", "its rows and columns must be positive")
        require_kind_suits("add", element)
        require_type(self.lhs, VectorType((rows * inner,), element))
        require_type(self.rhs, VectorType((inner * columns,), element))
        return VectorType((rows * columns,), element)

    def evaluate(self, machine: Machine, lhs: Array, rhs: Array) -> Array:
        (lhs, rhs), element, move = self.lined_up(lhs, rhs), self.lhs.element, machine.xp.moveaxis
        left = move(lhs.reshape((1, self.lhs_columns, self.lhs_rows, *lhs.shape[1:])), 1, -1)
        right = move(rhs.reshape((self.rhs_columns, self.lhs_columns, 1, *rhs.shape[1:])), 1, -1)
        totals = combine_terms(machine, "add", element, identity(machine, "add", element), [left, right], 1, None)
        return totals.reshape((self.lhs_rows * self.rhs_columns, *totals.shape[2:]))

    @property
    def accumulator(self) -> Type:
        return self.lhs.element
