"""Reductions that only compare and select, such as argmax: of all their steps, only the one at the extreme counts.

Compilers spell them in many ways, so a body is recognised by what it yields when the element is below, equal to and
above the best so far.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from ...core.ops import Block, Op, Value
from ...core.types import i1
from ...kernels import functions
from ...kernels.ordering import extreme_position
from ...kernels.slices import iota
from ...kernels.sums import axes_last
from ...numerics import Array
from ..arith import CmpF, CmpI, Constant, Select
from ..base import view_of
from ..machine import Machine

# What is known of a value: its truth, or the earliest value that it is a copy of.
Fact = bool | Value
_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
_LOGIC: dict[object, Callable[[Any, Any], Any]] = {
    functions.and_: operator.and_,
    functions.or_: operator.or_,
    functions.xor: operator.xor,
}
_EXTREMES = {
    functions.maximum: max,
    functions.maximum_number: max,
    functions.minimum: min,
    functions.minimum_number: min,
}


@dataclass(frozen=True)
class Search:
    """`element` and `best` are places among the body's arguments."""

    element: int
    best: int
    seeks_largest: bool
    last_of_equals_wins: bool

    def winners(
        self, machine: Machine, lanes: Sequence[Array], lengths: Sequence[int], reduced: Sequence[int]
    ) -> list[Array] | None:
        """Each of `lanes` at the deciding step. None where a NaN or a -0 makes the order of all steps matter."""
        xp, counts = machine.xp, [lengths[loop] for loop in reduced]
        rows = axes_last(machine.broadcast(lanes[self.element], lengths), reduced).reshape(-1, prod(counts))
        place = extreme_position(xp, rows, 1, largest=self.seeks_largest, last=self.last_of_equals_wins)
        if rows.dtype.kind == "f":
            extremes = rows[xp.arange(len(place)), place]
            has_nan = bool(xp.isnan(extremes).any()) or bool(xp.isnan(lanes[self.best]).any())
            if has_nan or (bool((extremes == 0).any()) and bool((xp.signbit(rows) & (rows == 0)).any())):
                return None
        kept_shape = [1 if loop in reduced else length for loop, length in enumerate(lengths)]
        position = dict(zip(reduced, xp.unravel_index(place.reshape(kept_shape), tuple(counts)), strict=True))

        def at_winner(x: Array) -> Array:
            searched = [loop for loop in reduced if x.shape[loop] > 1]
            return x[
                tuple(position[axis] if axis in searched else iota(machine, x.shape, axis) for axis in range(x.ndim))
            ]

        return list(map(at_winner, lanes))


def find_search(block: Block, input_count: int, output_count: int) -> Search | None:
    """The block takes inputs, outputs, and then loop counters."""
    totals = block.arguments[input_count : input_count + output_count]
    for element, candidate in enumerate(block.arguments[:input_count]):
        for place, best in enumerate(totals):
            if candidate.type != best.type or best.type == i1:
                continue
            below, equal, above = (_yielded(block, {candidate: rank, best: 0}, totals) for rank in (-1, 0, 1))
            if below is None or equal is None or above is None:
                continue
            worse, better = (below, above) if above[place] is candidate else (above, below)
            if better[place] is not candidate or worse[place] is not best or equal[place] not in (candidate, best):
                continue
            # A flag that every step sets to the same truth is set by the deciding step too.
            chosen = [
                each
                for each in range(output_count)
                if each != place and not (isinstance(equal[each], bool) and below[each] is equal[each] is above[each])
            ]
            keeps_first = all(equal[each] is totals[each] for each in chosen)
            follows = all(worse[each] is totals[each] and better[each] not in totals for each in chosen)
            if follows and (keeps_first or all(equal[each] is better[each] for each in chosen)):
                return Search(element, input_count + place, better is above, not keeps_first)
    return None


def _yielded(block: Block, ranks: dict[Value, int], totals: Sequence[Value]) -> list[Fact] | None:
    """What the block yields if two values, neither NaN, are in the order of their ranks. None if that is open."""
    facts: dict[Value, Fact] = {}
    for op in block.ops[:-1]:
        fact = _fact_of(op, [facts.get(operand, operand) for operand in op.operands], ranks, totals)
        if fact is None:
            return None
        facts[op.results[0]] = fact
    return [facts.get(value, value) for value in block.yielded]


def _fact_of(op: Op, operands: list[Fact], ranks: dict[Value, int], totals: Sequence[Value]) -> Fact | None:
    view = view_of(op)
    ranked = [operand for operand in operands if isinstance(operand, Value) and operand in ranks]
    if view is None or len(op.results) != 1:
        return None
    if isinstance(view, Constant):
        return view.value if isinstance(view.value, bool) else view.result
    if op.name == "arith.index_cast" and set(totals).isdisjoint(operands):
        return view.result
    if isinstance(view, Select) and isinstance(operands[0], bool):
        return operands[1] if operands[0] else operands[2]
    if view.function in _LOGIC and len(operands) == 2 and all(isinstance(operand, bool) for operand in operands):
        return bool(_LOGIC[view.function](*operands))
    if view.function is functions.and_ and False in operands:
        return False
    if len(ranked) != 2 or len(operands) != 2:
        return None
    if view.function in _EXTREMES:
        return _EXTREMES[view.function](ranked, key=ranks.__getitem__)
    if isinstance(view, CmpF) or (isinstance(view, CmpI) and not view.predicate.startswith("u")):
        if (relation := view.predicate[-2:]) in _RELATIONS:
            return bool(getattr(operator, relation)(*map(ranks.get, ranked)))
        return view.predicate in ("ord", "true")
    return None
