"""Recognises a comparator that orders by keys, so that one array sort can stand for it."""

from collections.abc import Hashable
from dataclasses import dataclass

from ....core.ops import Block, Op, Value
from ...base import view_of
from ..comparisons import Compare


@dataclass(frozen=True)
class SortKey:
    """`value` is what the comparator makes of its left arguments before it compares."""

    value: Value
    descending: bool
    total_order: bool


def sort_keys(comparator: Block) -> list[SortKey] | None:
    """The keys, if it is `k(a) < k(b)`, or `k(a) < k(b) or (k(a) = k(b) and ...)` for any number of them."""
    return _Reader(comparator).keys(comparator.yielded[0])


class _Reader:
    def __init__(self, block: Block) -> None:
        self._producers = {result: op for op in block.ops for result in op.results}
        self._numbers: dict[Hashable, int] = {}
        self._left, self._right = self._numbered(block, 0), self._numbered(block, 1)

    def _numbered(self, block: Block, side: int) -> dict[Value, int]:
        """The values that come from one side's arguments alone. Those that are computed alike get the same number."""

        def number(recipe: Hashable) -> int:
            return self._numbers.setdefault(recipe, len(self._numbers))

        found = {argument: number(position) for position, argument in enumerate(block.arguments[side::2])}
        for op in block.ops:
            for operand in op.operands:
                if operand not in self._producers and operand not in block.arguments:
                    found[operand] = number(operand)
            if len(op.results) == 1 and not op.regions and all(operand in found for operand in op.operands):
                operands = tuple(found[operand] for operand in op.operands)
                found[op.results[0]] = number((op.name, op.attributes, op.result_types, operands))
        return found

    def keys(self, verdict: Value) -> list[SortKey] | None:
        if key := self._compared(verdict, ("LT", "GT")):
            return [key]
        for strict, otherwise in self._both_ways(verdict, "stablehlo.or"):
            for equal, rest in self._both_ways(otherwise, "stablehlo.and"):
                key, tie = self._compared(strict, ("LT", "GT")), self._compared(equal, ("EQ",))
                if key and tie and self._is_same_key(key, tie) and (others := self.keys(rest)):
                    return [key, *others]
        return None

    def _is_same_key(self, a: SortKey, b: SortKey) -> bool:
        return self._left[a.value] == self._left[b.value] and a.total_order == b.total_order

    def _both_ways(self, value: Value, op_name: str) -> list[tuple[Value, ...]]:
        op: Op | None = self._producers.get(value)
        return [op.operands, op.operands[::-1]] if op and op.name == op_name and len(op.operands) == 2 else []

    def _compared(self, value: Value, directions: tuple[str, ...]) -> SortKey | None:
        view = view_of(self._producers[value]) if value in self._producers else None
        if not isinstance(view, Compare) or view.comparison_direction not in directions:
            return None
        for left, right, downward in ((view.lhs, view.rhs, "GT"), (view.rhs, view.lhs, "LT")):
            if left in self._left and self._left[left] == self._right.get(right):
                return SortKey(left, view.comparison_direction == downward, view.compare_type == "TOTALORDER")
        return None
