"""Copies of ops with some values exchanged. Whatever is unchanged is shared, and ops keep their identity."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from .ops import Block, Op, Region, Value


def map_blocks(op: Op, change: Callable[[Block], Block]) -> Op:
    regions = []
    for region in op.regions:
        blocks = tuple(map(change, region.blocks))
        regions.append(region if blocks == region.blocks else Region(blocks))
    return op if tuple(regions) == op.regions else op.replace(regions=tuple(regions))


def with_ops(block: Block, ops: tuple[Op, ...]) -> Block:
    return block if ops == block.ops else replace(block, ops=ops)


def substitute(op: Op, values: Mapping[Value, Value]) -> Op:
    """`op` with these values exchanged wherever it uses or defines them."""

    def exchanged(old: tuple[Value, ...]) -> tuple[Value, ...]:
        return tuple([values.get(value, value) for value in old])

    def in_block(block: Block) -> Block:
        arguments, ops = exchanged(block.arguments), tuple(substitute(inner, values) for inner in block.ops)
        return with_ops(block, ops) if arguments == block.arguments else Block(arguments, ops, block.label)

    op = map_blocks(op, in_block) if op.regions else op
    operands, results = exchanged(op.operands), exchanged(op.results)
    return op if (operands, results) == (op.operands, op.results) else op.replace(operands=operands, results=results)
