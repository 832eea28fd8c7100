"""The bit-exact folds of TOSA's select, reshape, transpose, cast and concat, which are part of `canonicalize`."""

from ...core.ops import Value
from ...core.shapes import types_agree
from ...dialects.base import OpView
from ...dialects.tosa import Cast, Concat, LogicalNot, Reshape, Select, Transpose
from ...dialects.tosa.support import LEVEL_8K
from ...kernels.conversions import holds_every_value
from ..cleanup import canonicalize
from ..rules import Declined, Outcome, RuleBuilder, rule


def _in_place_of(view: OpView, value: Value) -> Outcome:
    if not types_agree(value.type, view.result.type):
        return Declined(f"{value.name} is a {value.type}, which cannot stand for a {view.result.type}")
    return value


def _branch(select: Select, chosen: Value) -> Outcome:
    """The branch, unless another operand may broadcast it to a larger shape."""
    for other in select.op.operands:
        sizes = zip(chosen.shape, other.shape, strict=False)
        may_grow = any(own in (1, None) and size != 1 for own, size in sizes) or other.rank != chosen.rank
        if other is not chosen and may_grow:
            return Declined(f"{other.name}, a {other.type}, may broadcast {chosen.name}, a {chosen.type}")
    return _in_place_of(select, chosen)


@canonicalize.add
@rule(Select, exact=True)
def select_equal_branches(select: Select, build: RuleBuilder) -> Outcome:
    """select(c, x, x) is x."""
    return _branch(select, select.input2) if select.input2 is select.input3 else None


@canonicalize.add
@rule(Select, exact=True)
def select_constant_condition(select: Select, build: RuleBuilder) -> Outcome:
    """A condition that is the same everywhere always takes one branch."""
    if (condition := build.constant(select.input1)) is None:
        return None
    if condition.stored.any() != condition.stored.all():
        return Declined("the condition is constant, but takes each branch somewhere")
    return _branch(select, select.input2 if condition.stored.all() else select.input3)


@canonicalize.add
@rule(Select, exact=True)
def select_swap_branches(select: Select, build: RuleBuilder) -> Outcome:
    """select(not c, a, b) is select(c, b, a)."""
    if not (negation := build.valid_producer(select.input1, LogicalNot)):
        return None
    return select.op.replace(operands=(negation.operands[0], select.input3, select.input2))


@canonicalize.add
@rule(Reshape, exact=True)
def remove_idle_reshape(reshape: Reshape, build: RuleBuilder) -> Outcome:
    """A reshape to the same shape changes nothing. One dynamic size follows from the others."""
    x = reshape.input1
    return x if x.type == reshape.result.type and x.shape.count(None) <= 1 else None


@canonicalize.add
@rule(Reshape, exact=True)
def merge_reshapes(outer: Reshape, build: RuleBuilder) -> Outcome:
    """Only the last of two reshapes matters."""
    inner = build.valid_producer(outer.input1, Reshape)
    return outer.op.replace(operands=(inner.input1, outer.shape)) if inner else None


@canonicalize.add
@rule(Transpose, exact=True)
def remove_idle_transpose(transpose: Transpose, build: RuleBuilder) -> Outcome:
    """A transpose that leaves each axis in its place changes nothing."""
    return _in_place_of(transpose, transpose.input1) if list(transpose.perms) == sorted(transpose.perms) else None


@canonicalize.add
@rule(Transpose, exact=True)
def merge_transposes(outer: Transpose, build: RuleBuilder) -> Outcome:
    """Two transposes are one, by the composed permutation."""
    inner = build.valid_producer(outer.input1, Transpose)
    if inner is None or len(inner.perms) != len(outer.perms):
        return None
    return build(Transpose, inner.input1, perms=[inner.perms[axis] for axis in outer.perms], result=outer.result.type)


@canonicalize.add
@rule(Cast, exact=True)
def remove_idle_cast(cast: Cast, build: RuleBuilder) -> Outcome:
    """A cast to the same element type changes nothing."""
    return cast.input if cast.input.element == cast.result.element else None


@canonicalize.add
@rule(Cast, exact=True)
def remove_widening_round_trip(outer: Cast, build: RuleBuilder) -> Outcome:
    """A cast to a type that holds every value, and back again, changes nothing."""
    inner = build.valid_producer(outer.input, Cast)
    if inner is None or inner.input.element != outer.result.element or inner.reads_unsigned or outer.reads_unsigned:
        return None
    if not holds_every_value(inner.result.element, inner.input.element):
        return Declined(
            f"{inner.result.element} does not hold every {inner.input.element}, so the round trip loses some"
        )
    return _in_place_of(outer, inner.input)


@canonicalize.add
@rule(Concat, exact=True)
def remove_idle_concat(concat: Concat, build: RuleBuilder) -> Outcome:
    """A concat of one tensor is that tensor."""
    return _in_place_of(concat, concat.input1[0]) if len(concat.input1) == 1 else None


@canonicalize.add
@rule(Concat, exact=True)
def merge_concats(outer: Concat, build: RuleBuilder) -> Outcome:
    """A concat that only another along the same axis uses can give that one its operands."""

    def parts(value: Value) -> tuple[Value, ...]:
        inner = build.valid_producer(value, Concat)
        return inner.input1 if inner and inner.axis == outer.axis and build.known.uses[value] == 1 else (value,)

    operands = tuple(part for value in outer.input1 for part in parts(value))
    if operands == outer.input1:
        return None
    if len(operands) > LEVEL_8K.list_length:
        return Declined(f"it would have {len(operands)} operands, and level 8K allows {LEVEL_8K.list_length}")
    return outer.op.replace(operands=operands)
