"""Where a dynamic size comes from. Two sizes with one origin are equal, so neither needs a broadcast to the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ....core.constraints import Invalid, Unranked
from ....core.ops import Value
from ....core.shapes import without
from ....core.types import IntType, i64, tensor
from ....dialects import stablehlo
from ....dialects.base import OpView, view_of
from ....dialects.onnx.base import length_of
from ....dialects.stablehlo.elementwise import SameTypes
from ....dialects.stablehlo.gather import Gathering
from ....dialects.tensor import Cast as TensorCast
from ...rules import RuleBuilder
from ..knowledge import entries_of


@dataclass(frozen=True)
class AxisOf:
    """A dynamic size, which costs no op until it is used."""

    value: Value
    axis: int


@dataclass(frozen=True)
class EntryOf:
    vector: Value
    position: int


@dataclass(frozen=True)
class Broadcast:
    """The first of some sizes that is not 1, or else 1."""

    sizes: tuple["Size", ...]

    @staticmethod
    def parts_of(size: "Size") -> tuple["Size", ...]:
        return size.sizes if isinstance(size, Broadcast) else (size,)

    @staticmethod
    def of(first: "Size", second: "Size") -> "Size":
        sizes = tuple(dict.fromkeys([*Broadcast.parts_of(first), *Broadcast.parts_of(second)]))
        return Broadcast(sizes) if sizes[1:] else first


# A `Value` here is a tensor<1xi64>.
Size: TypeAlias = int | AxisOf | EntryOf | Broadcast | Value


def sizes_of(build: RuleBuilder, x: Value) -> list[Size]:
    return [_traced(build, AxisOf(x, axis)) if size is None else size for axis, size in enumerate(x.shape)]


def sizes_in(build: RuleBuilder, vector: Value) -> list[Size]:
    """The entries of an operand such as a shape."""
    if (count := length_of(vector)) is None:
        raise Unranked(f"the length of {vector.name} is not known")
    if (remembered := build.known.notes.get((sizes_in, vector))) is not None:
        return list(remembered)
    entries = _assembled(build, vector)
    if entries is None:
        is_size = vector.type == tensor([1], i64)
        known = enumerate(entries_of(build, vector) or [None] * count)
        entries = [(vector if is_size else EntryOf(vector, at)) if entry is None else entry for at, entry in known]
    if vector in build.known.producers:
        build.known.notes[sizes_in, vector] = tuple(entries)
        if vector.type == tensor([count], i64) and vector_holding(build, entries) is None:
            build.known.notes[vector_holding, build.known.block, *entries] = vector
    return entries


def vector_holding(build: RuleBuilder, sizes: Sequence[Size]) -> Value | None:
    """One that this block has already, if `sizes_in` has read one."""
    vector: Value | None = build.known.notes.get((vector_holding, build.known.block, *sizes))
    return vector if vector in build.known.producers else None


def _producer(build: RuleBuilder, value: Value) -> OpView | None:
    """Also among the ops that the rule has built so far."""
    if value not in build.known.producers:
        return next((view_of(op) for op in reversed(build.ops) if value in op.results), None)
    try:
        return build.valid_producer(value, OpView)
    except Invalid:
        return None


def _assembled(build: RuleBuilder, vector: Value) -> list[Size] | None:
    """Reads back the ops that `extents` writes."""
    op = _producer(build, vector)
    if op is not None and (known := op.constant()) is not None and known.data is not None:
        return [*known.array.reshape(-1).tolist()]
    match op:
        case stablehlo.GetDimensionSize() if op.operand.tensor.dims is not None:
            return [sizes_of(build, op.operand)[op.dimension]]
        case stablehlo.Convert() if vector.element == i64 and isinstance(op.operand.element, IntType):
            return _assembled(build, op.operand) if not op.operand.element.is_unsigned else None
        case stablehlo.Reshape() if op.operand.tensor.is_static:
            return sizes_in(build, op.operand)
        case stablehlo.Concatenate() if op.dimension == 0 and all(part.tensor.is_static for part in op.inputs):
            return [size for part in op.inputs for size in sizes_in(build, part)]
        case stablehlo.Select() if set(op.op.operand_types[1:]) == {tensor([1], i64)}:
            test, second, first = _producer(build, op.pred), op.on_true, op.on_false
            is_equality = isinstance(test, stablehlo.Compare) and test.comparison_direction == "EQ"
            if test and is_equality and test.op.operands[0] is first and _assembled(build, test.op.operands[1]) == [1]:
                return [Broadcast.of(*sizes_in(build, first), *sizes_in(build, second))]
    return None


def _traced(build: RuleBuilder, size: Size) -> Size:
    """Followed back through the ops that only pass it on."""
    notes, passed = build.known.notes, []
    while isinstance(size, AxisOf) and size not in notes:
        passed.append(size)
        op = _producer(build, size.value)
        try:
            earlier = _passed_on(build, op, size.value.rank)[size.axis] if op else None
        except Unranked:
            earlier = None
        # A size is a number only where the type has it, or ops that must agree would be given different types.
        if earlier is None or isinstance(earlier, int):
            break
        size = earlier
    origin: Size = notes.get(size, size)
    notes.update((step, origin) for step in passed if step.value in build.known.producers)
    return origin


def _axes(x: Value) -> list[Size | None]:
    return [AxisOf(x, axis) if size is None else size for axis, size in enumerate(x.shape)]


def _passed_on(build: RuleBuilder, op: OpView, rank: int) -> Sequence[Size | None]:
    """For each axis of its results, the size that its operands give it, or None if the op works out a new one."""
    match op:
        case SameTypes() | stablehlo.Compare() | stablehlo.Convert() | stablehlo.Reverse() | TensorCast():
            return _axes(op.op.operands[0])
        case stablehlo.Select() | stablehlo.Clamp():
            return _axes(op.op.operands[1])
        case stablehlo.DynamicBroadcastInDim() | stablehlo.DynamicReshape() | stablehlo.DynamicIota():
            return sizes_in(build, op.op.operands[-1])
        case stablehlo.Transpose():
            return [_axes(op.operand)[axis] for axis in op.permutation]
        case stablehlo.Reduce():
            return without(_axes(op.inputs[0]), op.dimensions)
        case stablehlo.Concatenate():
            return [None if axis == op.dimension else size for axis, size in enumerate(_axes(op.inputs[0]))]
        case stablehlo.RealDynamicSlice():
            cuts = zip(*(sizes_in(build, bounds) for bounds in op.op.operands[1:]), strict=True)
            return [limit if (start, stride) == (0, 1) else None for start, limit, stride in cuts]
        case stablehlo.DotGeneral():
            *_, kept = op.dot_dimension_numbers.labels(op.lhs.rank, op.rhs.rank)
            return [[*_axes(op.lhs), *_axes(op.rhs)][label] for label in kept]
        case Gathering():
            numbers = op.dimension_numbers
            batch = without(_axes(op.start_indices), [numbers.index_vector_dim])
            return [batch[place] if place < len(batch) else None for place in numbers.result_order(rank)]
        case stablehlo.Convolution() if op.batch_group_count == 1:
            layout = op.dimension_numbers
            batch_size = _axes(op.lhs)[layout.input_batch_dimension]
            return [batch_size if axis == layout.output_batch_dimension else None for axis in range(rank)]
    return [None] * rank
