"""Which values an affine map may take. A symbol is fixed in a function's loops; a dimension may be a counter."""

from collections.abc import Sequence

from ...core.affine import AffineMap
from ...core.constraints import require
from ...core.module import Module
from ...core.ops import Block, Op, Value
from ...support.memo import kept_with_owner
from ..base import definition_of, is_pure

_LOOPS = ("affine.for", "affine.parallel")
_SIZES = ("memref.dim", "tensor.dim")


def require_valid_operands(module: Module, map: AffineMap, operands: Sequence[Value]) -> None:
    kinds = _kinds_in(module)
    for place, value in enumerate(operands):
        is_dimension, is_symbol = kinds.get(value, (True, True))
        if place < map.dimension_count:
            require(
                is_dimension, "", fault=f"{value.name} is no affine dimension: not a counter, nor computed from such"
            )
        else:
            require(is_symbol, "", fault=f"{value.name} is no affine symbol: it may change inside the function's loops")


@kept_with_owner
def _kinds_in(module: Module) -> dict[Value, tuple[bool, bool]]:
    """For each value inside a region of a function, whether it may be a dimension, and whether a symbol."""
    kinds: dict[Value, tuple[bool, bool]] = {}
    _note_regions(module.op, kinds)
    return kinds


def _note_regions(owner: Op, kinds: dict[Value, tuple[bool, bool]]) -> None:
    """An op that we do not know may start a scope of its own, as a function does."""
    is_scope = (definition := definition_of(owner)) is None or definition.isolated
    for block in owner.blocks:
        if not is_scope:
            kinds.update(dict.fromkeys(block.arguments, (owner.name in _LOOPS, False)))
        _note_ops(block, is_scope, kinds)


def _note_ops(block: Block, is_scope: bool, kinds: dict[Value, tuple[bool, bool]]) -> None:
    for op in block.ops:
        _note_regions(op, kinds)
        if is_scope or definition_of(op) is None:
            continue
        given = [kinds.get(value, (True, True)) for value in op.operands]
        is_symbol = op.name in _SIZES or (is_pure(op) and all(symbol for _, symbol in given))
        is_computed = op.dialect == "affine" and is_pure(op) and all(dimension for dimension, _ in given)
        kinds.update(dict.fromkeys(op.results, (is_symbol or is_computed, is_symbol)))
