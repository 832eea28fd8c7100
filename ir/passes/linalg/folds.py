"""Linalg's rules for `canonicalize`, and its upgrade from LLVM 19."""

from dataclasses import replace

from ...core.editing import map_blocks
from ...core.ops import Op
from ...dialects import linalg, memref, tensor
from ...dialects.linalg.base import scalar_type
from ..cleanup import canonicalize
from ..rules import Declined, Outcome, RuleBuilder, rule
from ..upgrade import upgrades


@canonicalize.add
@rule(linalg.Softmax, exact=True)
def softmax_of_memref_cast(softmax: linalg.Softmax, build: RuleBuilder) -> Outcome:
    """A `memref.cast` names the same memory, so a softmax can use the memref that was cast."""
    casts = [cast for operand in softmax.op.operands if (cast := build.producer(operand, memref.Cast))]
    sources = {cast.result: cast.source for cast in casts if cast.source.shaped.dims is not None}
    if not sources:
        return Declined("the memref that was cast has no rank, and a softmax needs one") if casts else None
    return softmax.op.replace(operands=tuple(sources.get(operand, operand) for operand in softmax.op.operands))


@canonicalize.add
@rule(tensor.Dim, exact=True)
def dim_of_linalg_result(dim: tensor.Dim, build: RuleBuilder) -> Outcome:
    """A Linalg op's result has the shape of its `outs`, so asking for a size need not wait for the op."""
    producer = build.producer(dim.source, linalg.Softmax) or build.producer(dim.source, linalg.Structured)
    if producer is None:
        return None
    outs = producer.op.operands[-len(producer.op.results) :]
    output = dict(zip(producer.op.results, outs, strict=False)).get(dim.source)
    return dim.op.replace(operands=(output, dim.index_)) if output and output.type == dim.source.type else None


@upgrades(linalg.Map.op_name)
def map_body_takes_init(op: Op, build: RuleBuilder) -> Outcome:
    """In LLVM 19 the body took only the inputs."""
    if [len(block.arguments) + 1 for block in op.blocks] != [len(op.operands)]:
        return None
    init = build.value(scalar_type(op.operands[-1]))
    return map_blocks(op, lambda block: replace(block, arguments=(*block.arguments, init)))
