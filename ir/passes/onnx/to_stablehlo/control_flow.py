"""Lowers If and Loop. The ops in their regions are lowered by then."""

from collections.abc import Sequence
from functools import partial

from ....core.ops import Region, Value, types_of
from ....core.shapes import all_types_agree
from ....core.types import TensorType, Type, i1, i64, tensor
from ....dialects import stablehlo
from ....dialects.onnx.base import present
from ....dialects.onnx.control_flow import If, Loop
from ....dialects.stablehlo.regions import control_flow
from ....dialects.tensor import Cast as TensorCast
from ...builder import Builder
from ...rules import Declined, Outcome, RuleBuilder, rule
from .base import to_stablehlo
from .sizes import constant, converted


def _are_ranked(types: Sequence[Type]) -> bool:
    return all(isinstance(type, TensorType) and type.dims is not None for type in types)


def _as(build: Builder, x: Value, type: Type) -> Value:
    """`x`, with a type that is vaguer or sharper, or that has its one element in another shape."""
    if x.type == type:
        return x
    is_reshape = _are_ranked([x.type, type]) and x.rank != Value(type).rank
    return build(stablehlo.Reshape if is_reshape else TensorCast, x, result=type)


@to_stablehlo.add
@rule(If, exact=True)
def lower_if(op: If, build: RuleBuilder) -> Outcome:
    """If is `stablehlo.if`."""

    def returning(region: Region) -> Region:
        *ops, last = region.block.ops
        return Region.of((), [*ops, last.derive(name=stablehlo.Return.op_name)])

    first, second = (types_of(region.block.yielded) for region in op.op.regions)
    if not all_types_agree(first, second) or not _are_ranked([*first, *second]):
        return Declined("StableHLO's branches must give tensors of the same shapes; fold-onnx may choose one branch")
    cond, (on_true, on_false) = _as(build, op.cond, tensor((), i1)), map(returning, op.op.regions)
    return build.op(control_flow.If, cond, true_branch=on_true, false_branch=on_false).results


@to_stablehlo.add
@rule(Loop, exact=True)
def lower_loop(op: Loop, build: RuleBuilder) -> Outcome:
    """Loop is `stablehlo.while`, which also carries the trip's number and the condition."""
    block, types = op.body.block, op.region_inputs()
    if len(op.op.results) > len(op.initial):
        return Declined("irlens lowers no Loop that stacks a slice from each trip")
    if not _are_ranked(types):
        return Declined("StableHLO's loops carry only tensors of a known rank; infer-shapes may find it")
    count, cond = present(op.trip_count), present(op.cond)
    limit = constant(build, i64.max, i64) if count is None else converted(build, count, i64)
    limit = _as(build, limit, types[0])

    def goes_on(inner: Builder, trip: Value, is_wanted: Value, *_: Value) -> list[Value]:
        return [inner(stablehlo.And, is_wanted, inner(stablehlo.Compare, trip, limit, comparison_direction="LT"))]

    def step(inner: Builder, trip: Value, is_wanted: Value, *carried: Value) -> list[Value]:
        given = [*map(partial(_as, inner), [trip, is_wanted, *carried], block.argument_types)]
        condition, *results = inner.inline(block, given)
        following = inner(stablehlo.Add, trip, constant(inner, 1, i64))
        return [*map(partial(_as, inner), [following, condition if cond else is_wanted, *results], types)]

    initial = map(partial(_as, build), [constant(build, 0, i64), cond or constant(build, 1, i1), *op.initial], types)
    test, body = (build.region(types, stablehlo.Return, each) for each in (goes_on, step))
    return build.op(control_flow.While, [*initial], cond=test, body=body).results[2:]
