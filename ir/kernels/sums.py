"""Every sum, dot product and convolution, in whichever accumulator and order the settings ask for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ..core.types import ComplexType, FloatType, Type
from ..numerics import F32, F64, Array, FloatFormat
from .arithmetic import Arithmetic


@dataclass(frozen=True)
class Sum:
    """For each element of a result: `start`, plus the product of `factors` over the last `reduced` axes.

    There are one or two factors. They have the same rank and broadcast against each other, so a matmul is
    `[M, 1, K]` times `[1, N, K]`. Their leading axes are in the order of the op's result, so that the nth element here
    is the op's nth. Terms are added in row-major order, leaving out those where `present` is false; one factor must be
    zero there. `result` is the op's element type and `declared` the accumulator that its IR or specification names.

    The last two fields are for `precision=`: `scale` multiplies the terms' total before `start` is added, and
    `accumulator` is the user's own choice.
    """

    factors: tuple[Array, ...]
    reduced: int
    result: Type
    declared: Type | None = None
    start: Array | None = None
    present: Array | None = None
    scale: Array | None = None
    accumulator: FloatFormat | None = None

    @property
    def space(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(factor.shape for factor in self.factors))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.space[: len(self.space) - self.reduced]

    @property
    def term_shape(self) -> tuple[int, ...]:
        return self.space[len(self.space) - self.reduced :]


def axes_last(x: Array, axes: Iterable[int]) -> Array:
    last = list(axes)
    return x.transpose([*(axis for axis in range(x.ndim) if axis not in last), *last])


def sum_over(
    math: Arithmetic,
    x: Array,
    axes: Sequence[int],
    result: Type,
    declared: Type | None = None,
    start: Array | None = None,
) -> Array:
    return add_up(math, Sum((axes_last(x, sorted(axes)),), len(axes), result, declared, start))


def accumulator_of(math: Arithmetic, sum: Sum) -> FloatFormat:
    """The format that a float sum's running total is held in."""
    if sum.accumulator is not None:
        return sum.accumulator
    result = math.format_of(sum.result)
    named = result if sum.declared is None else math.format_of(sum.declared)
    if math.numerics.accumulate == "narrow":
        return result
    if math.numerics.accumulate == "declared" and sum.declared is not None and is_narrow(named):
        return named
    return F32 if F32.holds(result) and F32.holds(named) else F64


def is_narrow(format: FloatFormat) -> bool:
    return format.mantissa_bits < F32.mantissa_bits


def add_up(math: Arithmetic, sum: Sum) -> Array:
    """The totals, not yet rounded to the result's type. Integers are added in 64 bits."""
    if math.on_sum is not None:
        sum = math.on_sum(sum)
    math.check_size(sum.shape)
    if sum.scale is None:
        return _add(math, sum)
    total = _add(math, replace(sum, start=None)).astype(np.float64) * sum.scale
    return total if sum.start is None else total + sum.start


def _add(math: Arithmetic, sum: Sum) -> Array:
    if isinstance(sum.result, ComplexType):
        return _add_at_once(math, sum, math.carrier(sum.result))
    if not isinstance(sum.result, FloatType):
        return _add_integers(math, sum)
    accumulator = accumulator_of(math, sum)
    skips_infinity = sum.present is not None and not all(bool(math.xp.isfinite(x).all()) for x in sum.factors)
    if is_narrow(accumulator) or skips_infinity:
        return add_term_by_term(math, sum, accumulator)
    return math.round(_add_at_once(math, sum, math.backend.carrier(accumulator, math.numerics).dtype), accumulator)


def _add_integers(math: Arithmetic, sum: Sum) -> Array:
    if len(sum.factors) == 2 and sum.start is None and all(x.size for x in sum.factors):
        # Only floats reach BLAS, and f64 is exact below 2**53.
        bound = prod(max(-int(x.min()), int(x.max())) for x in sum.factors) * prod(sum.term_shape)
        if bound < 2**53:
            return _add_at_once(math, sum, F64.dtype).astype(np.int64)
    return _add_at_once(math, sum, np.dtype(np.int64))


def _add_at_once(math: Arithmetic, sum: Sum, dtype: np.dtype[np.generic]) -> Array:
    kept, xp = len(sum.shape), math.xp
    if len(sum.factors) == 1:
        total = sum.factors[0].astype(dtype, copy=False).sum(axis=tuple(range(kept, kept + sum.reduced)))
    else:
        total = _matmul(math, sum, dtype)
    return xp.asarray(total if sum.start is None else total + sum.start.astype(dtype, copy=False))


def _matmul(math: Arithmetic, sum: Sum, dtype: np.dtype[np.generic]) -> Array:
    shape, term_shape = sum.shape, sum.term_shape
    left, right = (math.broadcast(x, x.shape[: len(shape)] + term_shape) for x in sum.factors)
    rows = [axis for axis in range(len(shape)) if right.shape[axis] == 1]
    columns = [axis for axis in range(len(shape)) if left.shape[axis] == 1 and axis not in rows]
    batch = [axis for axis in range(len(shape)) if axis not in rows and axis not in columns]
    terms = list(range(len(shape), len(sum.space)))

    def matrices(x: Array, absent: list[int], *groups: list[int]) -> Array:
        ordered = x.transpose([*absent, *(axis for group in groups for axis in group)])
        return ordered.reshape([prod(x.shape[axis] for axis in group) for group in groups]).astype(dtype, copy=False)

    product = math.xp.matmul(matrices(left, columns, batch, rows, terms), matrices(right, rows, batch, terms, columns))
    order = batch + rows + columns
    return product.reshape([shape[axis] for axis in order]).transpose([order.index(axis) for axis in range(len(order))])


def add_term_by_term(
    math: Arithmetic, sum: Sum, accumulator: FloatFormat, watch: Callable[[int, Array], None] = lambda *_: None
) -> Array:
    """Rounds every product and every sum, each step on whole arrays. `watch` gets the totals of the first n terms."""
    xp, term_shape = math.xp, sum.term_shape
    count = prod(term_shape)

    def at(x: Array, position: int) -> Array:
        return xp.broadcast_to(x, x.shape[: x.ndim - sum.reduced] + term_shape)[
            ..., *np.unravel_index(position, term_shape)
        ]

    def rounded(x: Array, format: FloatFormat = accumulator) -> Array:
        return math.round(xp.asarray(x), format).astype(np.float64, copy=False)

    def term(position: int) -> Array:
        first, *others = (at(x, position).astype(np.float64, copy=False) for x in sum.factors)
        product = rounded(first * others[0] if others else first)
        return product if sum.present is None else xp.where(at(sum.present, position), product, -0.0)

    def in_order(total: Array, positions: range) -> Array:
        for position in positions:
            total = rounded(total + term(position))
            if order == "index":
                watch(position + 1, total)
        return total

    def pairwise(positions: range) -> Array:
        half = (len(positions) + 1) // 2
        total = (
            rounded(pairwise(positions[:half]) + pairwise(positions[half:])) if positions[1:] else term(positions[0])
        )
        if positions[0] == 0:
            watch(len(positions), total)
        return total

    zero, order = xp.zeros(sum.shape, np.float64), math.numerics.order
    total = zero if sum.start is None else xp.broadcast_to(sum.start.astype(np.float64), sum.shape)
    if order == "index" or count == 0:
        return in_order(total, range(count))
    if order == "pairwise":
        return rounded(total + pairwise(range(count)))
    for first in range(0, count, order):
        block = range(first, min(first + order, count))
        total = rounded(total + in_order(zero, block), F32)
        watch(block.stop, total)
    return total
