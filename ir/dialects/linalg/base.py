"""What Linalg's ops share: they read `ins` and write over `outs`, most of them in a nest of loops."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar

from ...core import affine
from ...core.affine import AffineMap, Dimension, Expression
from ...core.constraints import Invalid, require
from ...core.ops import Op, Value, types_of
from ...core.schema import Body, Operands
from ...core.types import Dim, MemRefType, Shape, TensorType, Type, joined
from ...numerics import Array
from ...syntax.fields import ListOf
from ..base import Access, Dialect, Effect, OpView, Surroundings
from ..formulas import block_formula
from ..interfaces import ROLES, Contraction, Reduction, Role, ScalarBody
from ..machine import Machine
from ..spellings import AFFINE_MAP
from ..sums_of_products import SumOfProducts, of_labels
from ..tensor.base import require_ranked
from .loops import LoopNest

linalg = Dialect("linalg")
Maps = Annotated[tuple[AffineMap, ...], ListOf(AFFINE_MAP)]
INS_SYNTAX = "(`ins` `(` $inputs^ `:` type($inputs) `)`)?"
OPERANDS_SYNTAX = f"{INS_SYNTAX} (`outs` `(` $outputs^ `:` type($outputs) `)`)?"


def results_of(outputs: Sequence[Value]) -> list[Type]:
    """An output tensor gives a result of its type; a memref is written in place, and gives none."""
    for output in outputs:
        require(isinstance(output.type, TensorType | MemRefType), "", f"{output.name} must be a tensor or a memref")
    return [output.type for output in outputs if isinstance(output.type, TensorType)]


def require_results_like(outputs: Sequence[Value], op: Op) -> None:
    """Exactly, and so for `verify_in`: a run calls `verify` again, with the sizes of the arrays that it has."""
    types = results_of(outputs)
    require(list(op.result_types) == types, "", f"its results must have the types of its outs, ({joined(types)})")


def indexed_shape(operand: Value) -> Shape:
    return operand.shape if isinstance(operand.type, TensorType | MemRefType) else ()


def scalar_type(operand: Value) -> Type:
    """What a body gets of an operand."""
    return operand.element if isinstance(operand.type, TensorType | MemRefType) else operand.type


def identity(rank: int) -> AffineMap:
    return AffineMap.selecting(range(rank), rank)


class WritesOuts(OpView):
    """On memrefs, it does what it would on the tensors that they hold, and writes its results to its `outs`."""

    @property
    def outs(self) -> Sequence[Value]:
        return self.op.operands[-1:]

    @property
    def read_outs(self) -> Sequence[Value]:
        """Those whose elements it looks at."""
        return ()

    def effects(self) -> list[Effect]:
        unread = Counter(self.outs) - Counter(self.read_outs)
        found = [Effect(Access.READ, value) for value in Counter(self.op.operands) - unread]
        found += [Effect(Access.WRITE, value) for value in self.outs]
        return [effect for effect in found if isinstance(effect.buffer.type, MemRefType)]

    def in_simpler_ops(self) -> list[Op] | None:
        buffers = [value for value in self.op.operands if isinstance(value.type, MemRefType)]
        if not buffers:
            return None
        held = {value: Value(TensorType(value.shaped.dims, value.element)) for value in buffers}
        results = tuple(Value(held[value].type, value.name) for value in self.outs)
        return [
            *(self.simpler_op("bufferization.to_tensor", [value], [tensor]) for value, tensor in held.items()),
            self.op.replace(operands=tuple(held.get(value, value) for value in self.op.operands), results=results),
            *(
                self.simpler_op("bufferization.materialize_in_destination", pair)
                for pair in zip(results, self.outs, strict=True)
            ),
        ]


class Structured(WritesOuts, ScalarBody, Reduction, Contraction):
    """A nest of loops. Each operand has a map from the loops to its indices, and the body takes one element of each."""

    body: Body
    carries_poison = True
    mixes_static_and_dynamic: ClassVar[bool] = True  # one operand may give a loop's length where another has `?`

    @property
    def read_outs(self) -> Sequence[Value]:
        used = {value for block in self.op.blocks for op in block.ops for value in op.inputs()}
        arguments = [value for block in self.op.blocks for value in block.arguments[len(self.ins) :]]
        return [output for output, argument in zip(self.outs, arguments, strict=False) if argument in used]

    @property
    def ins(self) -> Sequence[Value]:
        return self.op.operands[: len(self.op.operands) - len(self.outs)]

    @property
    def maps(self) -> Sequence[AffineMap]:
        raise NotImplementedError

    @property
    def loop_count(self) -> int:
        return self.maps[0].dimension_count if self.maps else 0

    def check(self) -> None:
        """Check what `maps` relies on."""

    def infer(self) -> list[Type]:
        results, operands = results_of(self.outs), self.op.operands
        kinds = {type(each) for each in self.op.operand_types if isinstance(each, TensorType | MemRefType)}
        require(len(kinds) <= 1, "", "its operands must be tensors or memrefs", "not some of each")
        require_ranked(*operands)
        self.check()
        require(len(self.maps) == len(operands), "", f"needs an indexing map for each of {len(operands)} operands")
        lengths = self._loop_lengths()
        for operand, map in zip(operands, self.maps, strict=True):
            for index, size in zip(map.results, indexed_shape(operand), strict=True):
                _require_in_range(operand, index, size, lengths)
        return results

    def _loop_lengths(self) -> list[Dim]:
        loops, lengths = self.loop_count, dict[int, Dim]()
        for operand, map in zip(self.op.operands, self.maps, strict=True):
            shape = indexed_shape(operand)
            require(map.dimension_count == loops and not map.symbol_count, "", f"{map} must take the {loops} loops")
            require(len(map.results) == len(shape), "", f"{operand.name} must have rank {len(map.results)}, for {map}")
            for index, size in zip(map.results, shape, strict=True):
                require(affine.is_affine(index), "", fault=f"{index} is not affine")
                if isinstance(index, Dimension):
                    known = lengths.get(index.position, size)
                    if known != size and not (None in (known, size) and self.mixes_static_and_dynamic):
                        first, second = ("?" if each is None else each for each in (known, size))
                        raise Invalid(f"loop {index} has length {first}, but in {operand.name} it has {second}")
                    lengths[index.position] = size if known is None else known
        require(len(lengths) == loops, "", "every loop needs an operand dimension that gives its length")
        return [lengths[loop] for loop in range(loops)]

    def verify_in(self, surroundings: Surroundings) -> None:
        require_results_like(self.outs, self.op)

    def verify_regions(self) -> None:
        block, elements = self.body.block, tuple(map(scalar_type, self.op.operands))
        require(block.argument_types == elements, "", f"its body must take ({joined(elements)})")
        written = elements[len(self.ins) :]
        require(block.ops[-1].name == "linalg.yield", "", "its body must end in linalg.yield")
        require(types_of(block.yielded) == written, "", f"its body must yield ({joined(written)})")

    def evaluate(self, machine: Machine, *fields: Any) -> list[Array]:
        return self.nest.run(machine, [x for field in fields for x in (field if isinstance(field, list) else [field])])

    @cached_property
    def nest(self) -> LoopNest:
        return LoopNest(self.maps, self.body.block, len(self.ins))

    def body_formula(self) -> str:
        inputs = [chr(ord("a") + place) if place < 8 else f"in{place}" for place in range(len(self.ins))]
        outputs = ["acc"] if len(self.outs) == 1 else [f"acc{place}" for place in range(len(self.outs))]
        return block_formula(self.body.block, [*inputs, *outputs])

    @property
    def shape_operands(self) -> Sequence[Value]:
        used = {value for op in self.body.block.ops for value in op.inputs()}
        operands = list(zip(self.op.operands, self.body.block.arguments, self.maps, strict=False))
        kept = {x for x, argument, map in operands if argument in used or len(set(map.positions)) != len(map.results)}
        return [output for output in self.outs if output not in kept]

    @property
    def is_pointwise(self) -> bool:
        return not self.nest.counted_loops and all(map == identity(self.loop_count) for map in self.maps)

    @property
    def seeds(self) -> Sequence[Value]:
        written = zip(self.outs, self.maps[len(self.ins) :], strict=False)
        return [output for output, map in written if len(map.results) < self.loop_count]

    @property
    def reduces_with(self) -> Role | None:
        return ROLES.get(self.nest.folding_function)

    @property
    def accumulating_ops(self) -> Sequence[Op]:
        return self.nest.accumulating_ops

    @property
    def accumulator(self) -> Type | None:
        return next((op.results[0].type for op in self.accumulating_ops), None)

    @property
    def contracts(self) -> bool:
        return self.nest.has_product

    @property
    def factor_positions(self) -> Sequence[int]:
        return self.nest.multiplied_inputs

    @property
    def factor_types(self) -> Sequence[Type]:
        return self.nest.factor_types

    def as_sum_of_products(self) -> SumOfProducts | None:
        if len(positions := self.nest.multiplied_inputs) != 2:
            return None
        *read, written = (*(self.maps[position] for position in positions), self.maps[-1])
        if not all(map.is_projected_permutation for map in (*read[self.nest.convolves :], written)):
            return None
        last = Dimension(max(set(range(self.loop_count)) - set(written.positions)))
        product = of_labels(self.op, [map.results for map in read], written.results, positions, last)
        if self.nest.convolves:
            image, filters = product.factors
            product = SumOfProducts((replace(image, kept={}), filters), None if image.blocked is None else product.run)
        return replace(product, accumulators=None, addend=len(self.ins), convolves=self.nest.convolves)


def _require_in_range(operand: Value, index: Expression, size: Dim, lengths: Sequence[Dim]) -> None:
    """As far as the first and the last iteration show. A run checks them all."""
    if size is None or isinstance(index, Dimension) or not all(lengths):
        return
    for corner in ([0] * len(lengths), [length - 1 for length in lengths if length]):
        position = affine.evaluate(index, corner)
        require(0 <= position < size, "", fault=f"{index} reaches {position}, outside a dimension of {operand.type}")


class InsAndOuts(Structured):
    inputs: Operands
    outputs: Operands
    segmented = True

    @property
    def outs(self) -> Sequence[Value]:
        return self.outputs
