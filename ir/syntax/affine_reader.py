"""Reads affine maps."""

import itertools
import re
from collections.abc import Callable

from ..core.affine import AffineMap, Binary, Dimension, Expression, Symbol
from .scanner import INTEGER, Scanner

_ADDITIVE = re.compile(r"\+|-(?!>)")
_MULTIPLICATIVE = re.compile(r"\*|(?:mod|floordiv|ceildiv)\b")
MOST_OPERATORS = 200  # in one expression, which is evaluated and printed by recursion


def read_affine_map(scanner: Scanner) -> AffineMap:
    """`(d0)[s0] -> (d0 + s0)`."""
    dimensions = scanner.enclosed("(", scanner.identifier)
    symbols = scanner.enclosed("[", scanner.identifier) if scanner.at("[") else []
    variables: dict[str, Expression] = {name: Dimension(position) for position, name in enumerate(dimensions)}
    variables |= {name: Symbol(position) for position, name in enumerate(symbols)}
    if len(variables) != len(dimensions) + len(symbols):
        scanner.fail("an affine map's dimensions and symbols need different names")

    def variable() -> Expression:
        start, name = scanner.position, scanner.identifier()
        if name not in variables:
            scanner.fail(f"{name} is not one of this map's dimensions or symbols", start)
        return variables[name]

    scanner.expect("->")
    results = scanner.enclosed("(", lambda: read_affine_expression(scanner, variable))
    return AffineMap(len(dimensions), tuple(results), len(symbols))


def read_affine_expression(scanner: Scanner, variable: Callable[[], Expression]) -> Expression:
    count = itertools.count(1)

    def chain(operators: re.Pattern[str], operand: Callable[[], Expression]) -> Expression:
        result = operand()
        while found := scanner.match(operators):
            if next(count) > MOST_OPERATORS:
                scanner.fail(f"an affine expression may have at most {MOST_OPERATORS} operators")
            result = Binary(found[0], result, operand())
        return result

    def total() -> Expression:
        return chain(_ADDITIVE, lambda: chain(_MULTIPLICATIVE, atom))

    def atom() -> Expression:
        if scanner.peek(INTEGER):
            return scanner.integer()
        with scanner.nested():
            if scanner.accept("-"):
                return Binary("*", atom(), -1)
            if not scanner.accept("("):
                return variable()
            inner = total()
        scanner.expect(")")
        return inner

    return total()
