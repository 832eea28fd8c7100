"""Products of tensors whose axes are matched by position or by label. The totals are not yet rounded."""

from collections.abc import Hashable, Sequence

from ..backends.layout import with_axes_at
from ..core.types import Type
from ..numerics import Array
from .arithmetic import Arithmetic
from .sums import add_up
from .terms import Sum

Labels = Sequence[Hashable]


def matmul(math: Arithmetic, a: Array, b: Array, result: Type) -> Array:
    """NumPy's `matmul`: leading axes broadcast, and a vector gives no axis to the result."""
    batch = range(2 - max(a.ndim, b.ndim), 0)
    left, right = ["row", "inner"][-a.ndim :], ["inner", "column"][: b.ndim]
    operands = [[*range(2 - a.ndim, 0), *left], [*range(2 - b.ndim, 0), *right]]
    return einsum(math, [a, b], operands, [*batch, *left[:-1], *right[1:]], result)


def einsum(
    math: Arithmetic,
    factors: Sequence[Array],
    labels: Sequence[Labels],
    kept: Labels,
    result: Type,
    declared: Type | None = None,
) -> Array:
    """The sum, over every label that is not `kept`, of the factors' product. More than two go from left to right."""
    if len(factors) > 2:
        needed = {*kept, *(label for later in labels[2:] for label in later)}
        passed_on = [label for label in dict.fromkeys([*labels[0], *labels[1]]) if label in needed]
        first = einsum(math, factors[:2], labels[:2], passed_on, result, declared)
        return einsum(math, [first, *factors[2:]], [passed_on, *labels[2:]], kept, result, declared)
    space = list(dict.fromkeys([*kept, *(label for each in labels for label in each)]))
    lined_up = tuple(aligned(x, list(own), space) for x, own in zip(factors, labels, strict=True))
    return add_up(math, Sum(lined_up, len(space) - len(kept), result, declared))


def aligned(x: Array, labels: list[Hashable], space: Labels) -> Array:
    """With an axis for each label of `space`. A label that repeats takes the diagonal."""
    while len(set(labels)) < len(labels):
        repeated = next(label for label in labels if labels.count(label) > 1)
        second = labels.index(repeated, (first := labels.index(repeated)) + 1)
        x = x.diagonal(0, first, second)
        labels = [*labels[:first], *labels[first + 1 : second], *labels[second + 1 :], repeated]
    return with_axes_at(x, tuple(map(space.index, labels)), len(space))
