"""Dot products in Einstein's notation."""

from collections.abc import Hashable, Sequence

from ..core.types import ComplexType, IntType, Type, i1
from ..numerics import Array
from .arithmetic import Arithmetic
from .conversions import convert
from .sums import Sum, add_up

Labels = Sequence[Hashable]


def contract(
    math: Arithmetic,
    factors: Sequence[tuple[Array, Labels]],
    output: Labels,
    result: Type,
    declared: Type | None = None,
) -> Array:
    """One or two arrays, each with a label per axis, multiplied and summed over the labels that `output` lacks.

    Terms are added in the order in which their labels first appear.
    """
    summed = list(dict.fromkeys(label for _, labels in factors for label in labels if label not in output))
    aligned = tuple(_aligned(as_factor(math, x, result), list(labels), [*output, *summed]) for x, labels in factors)
    return as_total(add_up(math, Sum(aligned, len(summed), result, declared)), result)


def as_factor(math: Arithmetic, x: Array, result: Type) -> Array:
    """`x` as the same kind of number as the result: integer, real or complex. Its precision stays."""
    kinds = "biu" if isinstance(result, IntType) else "c" if isinstance(result, ComplexType) else "f"
    return x if x.dtype.kind in kinds else math.settle(convert(math, x, result), result)


def as_total(total: Array, result: Type) -> Array:
    """Booleans add up by `or`, not modulo 2."""
    return total != 0 if result == i1 else total


def _aligned(x: Array, labels: list[Hashable], space: Labels) -> Array:
    """A view with one axis for each label of `space`. A label that repeats takes the diagonal."""
    for label in dict.fromkeys(labels):
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            x = x.diagonal(0, first, second)
            labels = [*labels[:first], *labels[first + 1 : second], *labels[second + 1 :], label]
    ordered = x.transpose([labels.index(label) for label in space if label in labels])
    return ordered[(..., *(slice(None) if label in labels else None for label in space))]
