"""Seeded integers that serve as indices, made valid for the ops that refuse one out of range, or one that repeats."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..ir.core.constraints import Invalid, Unranked
from ..ir.core.module import Module
from ..ir.core.ops import Block, Op, Value
from ..ir.dialects.base import view_of
from ..ir.dialects.interfaces import Cast, IndexOperand, Indices


def fitted_to_their_uses(
    module: Module, body: Block, inputs: Sequence[Any], generator: np.random.Generator
) -> list[Any]:
    """Seeded `inputs` for the arguments of `body`, with those that are indices changed where they must be."""
    fitted, uses = list(inputs), None
    for position, x in enumerate(inputs):
        if isinstance(x, np.ndarray) and x.dtype.kind in "iu" and x.size:
            uses = uses or _uses(module)
            fitted[position] = _fitted(x, list(_demands(module, body.arguments[position], uses)), generator)
    return fitted


def _fitted(x: np.ndarray, demands: Sequence[Indices], generator: np.random.Generator) -> np.ndarray:
    count = min((demand.count for demand in demands if demand.count), default=None)
    run = max((demand.distinct or (x.shape or (1,))[-1] for demand in demands), default=1)
    if run > 1 and x.size % run == 0:
        rows = np.tile(np.arange(run), (x.size // run, 1))
        return generator.permuted(rows, axis=1).reshape(x.shape).astype(x.dtype)
    return np.asarray(x % count) if count and count <= int(x.max()) else x


def _uses(module: Module) -> dict[Value, list[tuple[Op, int]]]:
    uses = defaultdict(list)
    for op in module.walk():
        for place, operand in enumerate(op.operands):
            uses[operand].append((op, place))
    return uses


def _demands(module: Module, argument: Value, uses: dict[Value, list[tuple[Op, int]]]) -> Iterator[Indices]:
    """Of the ops that take it, in this function and in those that it is passed to."""
    pending, seen = [argument], set()
    while pending:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        for op, place in uses[value]:
            view = view_of(op)
            if view and (callee := module.functions.get(view.callee() or "")):
                pending += callee.entry_block.arguments[place : place + 1]
            elif view and (view.rearranges or isinstance(view, Cast)) and place == 0:
                pending += op.results
            elif isinstance(view, IndexOperand):
                with suppress(Invalid, Unranked, IndexError):  # the run will name what is wrong with the op
                    yield from (indices for indices in view.index_operands() if indices.operand is value)
