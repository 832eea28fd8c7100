"""Affine maps, such as `(d0, d1)[s0] -> (d0 * 2 + d1, s0)`."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "mod": operator.mod,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
}


@dataclass(frozen=True, slots=True)
class Dimension:
    position: int

    def __str__(self) -> str:
        return f"d{self.position}"


@dataclass(frozen=True, slots=True)
class Symbol:
    position: int

    def __str__(self) -> str:
        return f"s{self.position}"


@dataclass(frozen=True, slots=True)
class Binary:
    operator: str
    left: "Expression"
    right: "Expression"

    @property
    def is_additive(self) -> bool:
        return self.operator in "+-"

    def __str__(self) -> str:
        left, right = self.left, self.right
        group_left = isinstance(left, Binary) and left.is_additive and not self.is_additive
        group_right = isinstance(right, Binary) and (right.is_additive or not self.is_additive)
        return f"{f'({left})' if group_left else left} {self.operator} {f'({right})' if group_right else right}"


Expression: TypeAlias = Dimension | Symbol | Binary | int


def evaluate(expression: Expression, dimensions: Sequence[Any], symbols: Sequence[Any] = ()) -> Any:
    """The expression's value, on integers or on arrays of them."""
    match expression:
        case Dimension(position):
            return dimensions[position]
        case Symbol(position):
            return symbols[position]
        case Binary(name, left, right):
            return OPERATORS[name](evaluate(left, dimensions, symbols), evaluate(right, dimensions, symbols))
    return expression


@dataclass(frozen=True, slots=True)
class AffineMap:
    dimension_count: int
    results: tuple[Expression, ...]
    symbol_count: int = 0

    @classmethod
    def selecting(cls, positions: Iterable[int], dimension_count: int) -> "AffineMap":
        return cls(dimension_count, tuple(map(Dimension, positions)))

    def __str__(self) -> str:
        dimensions = ", ".join(f"d{position}" for position in range(self.dimension_count))
        symbols = ", ".join(f"s{position}" for position in range(self.symbol_count))
        results = ", ".join(map(str, self.results))
        return f"affine_map<({dimensions}){f'[{symbols}]' if symbols else ''} -> ({results})>"
