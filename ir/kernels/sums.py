"""Every sum, dot product and convolution, in whichever accumulator and order the settings ask for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from ..backends.fused import rounding_of
from ..core.types import ComplexType, FloatType, Type
from ..numerics import F32, F64, Array, FloatFormat
from ..support.cancellation import stop_if_cancelled
from .arithmetic import Arithmetic, declared_format
from .matrices import COST_OF_A_STEP, ELEMENTS_AT_ONCE, Matrices
from .parts import in_parts, most_copied
from .scaling import narrowed
from .tensor_cores import add_on_unit, on_hardware
from .terms import Sum, Summation

FEWEST_STEPS_AT_ONCE = 16
FEWEST_COLUMNS = 256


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
    if sum.accumulator is not None and not math.precision.is_reference:
        return sum.accumulator
    result, accumulate = math.format_of(sum.result), math.numerics.accumulate
    if accumulate == "narrow" or math.precision.is_reference:
        return result
    source = source_accumulator(sum.result, sum.declared, accumulate == "declared")
    return kept_accumulator(source, math.precision.format)


def source_accumulator(result: Type, declared: Type | None, may_be_narrow: bool = True) -> FloatFormat:
    """The narrow format that an op has `declared` for its total; or else f32, or f64 if its types need that."""
    of_result, of_total = declared_format(result), declared_format(declared or result)
    if may_be_narrow and declared is not None and is_narrow(of_total):
        return of_total
    return F32 if F32.holds(of_result) and F32.holds(of_total) else F64


def kept_accumulator(source: FloatFormat, format: FloatFormat | None) -> FloatFormat:
    """A what-if keeps the source's accumulator, and widens it only as far as it must to hold values of its `format`."""
    if format is None or source.holds(format):
        return source
    return next(each for each in (format, F32, F64) if each.holds(source) and each.holds(format))


def is_narrow(format: FloatFormat) -> bool:
    return format.mantissa_bits < F32.mantissa_bits


def add_up(math: Arithmetic, sum: Sum) -> Array:
    """The totals, not yet rounded to the result's type. Integers are added in 64 bits."""
    recipe = math.precision.recipe
    prepared = sum if recipe is None else narrowed(math, sum, recipe)
    math.check_size(sum.shape)
    accumulator = accumulator_of(math, prepared) if isinstance(sum.result, FloatType) else None
    if accumulator is not None:
        prepared = on_hardware(math, prepared, accumulator)
    totals = (_unscaled if prepared.scales else _add)(math, prepared, accumulator)
    math.summations.append(Summation(sum, prepared, prepared.accumulator if prepared.unit else accumulator, totals))
    return totals


def _unscaled(math: Arithmetic, sum: Sum, accumulator: FloatFormat | None) -> Array:
    """A narrow accumulator's total goes on in f32, a step at a time, as in the ops that `set-precision` writes."""
    format = F32 if sum.unit or is_narrow(accumulator or accumulator_of(math, sum)) else F64
    total = _add(math, replace(sum, start=None), accumulator)
    for scale in sum.scales:
        total = math.round(total.astype(np.float64) * scale, format)
    return total if sum.start is None else math.round(total.astype(np.float64) + sum.start, format)


def _add(math: Arithmetic, sum: Sum, accumulator: FloatFormat | None) -> Array:
    largest = max(sum.factors[0].size, sum.factors[-1].size)
    if largest <= most_copied() or any(sum.blocks):  # blocks have been copied whole
        return _add_part(math, sum, accumulator)
    rank, extras = len(sum.space), {}
    if sum.start is not None:
        extras["start"] = math.xp.broadcast_to(sum.start, sum.shape)[..., *[None] * sum.reduced]
    if sum.present is not None:
        extras["present"] = sum.present[*[None] * (rank - sum.present.ndim)]

    def add(*arrays: Array) -> Array:
        part = dict(zip(extras, arrays[len(sum.factors) :], strict=True))
        start = part["start"][..., *[0] * sum.reduced] if "start" in part else None
        own = replace(sum, factors=arrays[: len(sum.factors)], start=start, present=part.get("present"))
        return _add_part(math, own, accumulator)

    return in_parts(math.xp, add, [*sum.factors, *extras.values()], range(len(sum.shape), rank))


def _add_part(math: Arithmetic, sum: Sum, accumulator: FloatFormat | None) -> Array:
    if isinstance(sum.result, ComplexType):
        return _add_at_once(math, sum, math.carrier(sum.result))
    if accumulator is None:
        return _add_integers(math, sum)
    if sum.unit:
        return add_on_unit(math, sum)
    skips_infinity = sum.present is not None and not all(bool(math.xp.isfinite(x).all()) for x in sum.factors)
    if is_narrow(accumulator) or skips_infinity:
        total = _add_in_kernel(math, sum, accumulator)
        return add_term_by_term(math, sum, accumulator) if total is None else total
    add = _add_in_order if sum.in_order else _add_at_once
    return math.round(add(math, sum, math.backend.carrier(accumulator, math.numerics).dtype), accumulator)


def _add_integers(math: Arithmetic, sum: Sum) -> Array:
    if math.precision.is_unquantized and any(x.dtype.kind == "f" for x in sum.factors):
        return _add_at_once(math, sum, F64.dtype)
    if len(sum.factors) == 2 and sum.start is None and all(x.size for x in sum.factors):
        # Only floats reach BLAS, and f64 is exact below 2**53.
        bound = prod(max(-int(x.min()), int(x.max())) for x in sum.factors) * prod(sum.term_shape)
        if bound < 2**53:
            return _add_at_once(math, sum, F64.dtype).astype(np.int64)
    return _add_at_once(math, sum, np.dtype(np.int64))


def _add_at_once(math: Arithmetic, sum: Sum, dtype: np.dtype[np.generic]) -> Array:
    if len(sum.factors) == 1:
        total = sum.factors[0].astype(dtype, copy=False).sum(axis=tuple(range(-sum.reduced, 0)))
    else:
        total = _matmul(math, sum, dtype)
    return math.xp.asarray(total if sum.start is None else total + sum.start.astype(dtype, copy=False))


def _add_in_order(math: Arithmetic, sum: Sum, dtype: np.dtype[np.generic]) -> Array:
    xp, kept = math.xp, len(sum.shape)
    first, *others = (
        xp.broadcast_to(x.astype(dtype, copy=False), x.shape[:kept] + sum.term_shape) for x in sum.factors
    )
    total = xp.zeros(sum.shape, dtype) if sum.start is None else sum.start.astype(dtype, copy=False)
    for position in np.ndindex(*sum.term_shape):
        stop_if_cancelled()
        total = total + (first[..., *position] * others[0][..., *position] if others else first[..., *position])
    return xp.asarray(total)


def _matmul(math: Arithmetic, sum: Sum, dtype: np.dtype[np.generic]) -> Array:
    matrices = Matrices(math, sum)
    left, right = matrices.left(sum.factors[0]), matrices.right(sum.factors[1])
    left, width = left.astype(dtype, copy=False), max(ELEMENTS_AT_ONCE // max(prod(right.shape[:2]), 1), FEWEST_COLUMNS)
    if right.dtype == dtype or right.shape[2] <= width:
        return matrices.result(math.xp.matmul(left, right.astype(dtype, copy=False)))
    # A whole wide copy of a large weight would take longer to make than to multiply by.
    totals = math.xp.empty((max(len(left), len(right)), left.shape[1], right.shape[2]), dtype)
    for start in range(0, right.shape[2], width):
        totals[..., start : start + width] = math.xp.matmul(left, right[..., start : start + width].astype(dtype))
    return matrices.result(totals)


def _add_in_kernel(math: Arithmetic, sum: Sum, accumulator: FloatFormat) -> Array | None:
    """The bits of `add_term_by_term`, or None where no kernel applies."""
    xp, order, count = math.xp, math.numerics.order, prod(sum.term_shape)
    rounding, paired = rounding_of(accumulator, math.numerics), _paired(math, sum)
    if order == "pairwise" or not math.rounds_plainly or rounding is None or paired is None or 0 in sum.space:
        return None
    if (kernels := math.backend.kernels_for(count * (prod(sum.shape) + COST_OF_A_STEP))) is None:
        return None
    matrices, first = Matrices(math, paired), paired.factors[0]
    left, right = matrices.left(first), matrices.right(paired.factors[1])
    present = xp.ones((), bool) if sum.present is None else sum.present
    present = matrices.left(xp.broadcast_to(present, first.shape[: len(sum.shape)] + sum.term_shape))

    def in_order(totals: Array, positions: range) -> Array:
        """A few terms at a time, which bounds the copies in f64 and the wait for a cancellation."""
        length = max(ELEMENTS_AT_ONCE * count // max(left.size, right.size), FEWEST_STEPS_AT_ONCE)
        for start in positions[::length]:
            stop_if_cancelled()
            terms = slice(start, min(start + length, positions.stop))
            factors = [xp.ascontiguousarray(x, np.float64) for x in (left[:, :, terms], right[:, terms])]
            kernels.accumulate(totals, factors[0], factors[1], xp.ascontiguousarray(present[:, :, terms]), rounding)
        return totals

    start = xp.zeros((), np.float64) if sum.start is None else sum.start
    totals = matrices.totals(xp.broadcast_to(start, sum.shape)).astype(np.float64, order="C")
    if order == "index":
        return matrices.result(in_order(totals, range(count)))
    for start in range(0, count, order):
        block = in_order(xp.zeros(totals.shape, np.float64), range(start, min(start + order, count)))
        totals = math.round(totals + block, F32).astype(np.float64, copy=False)
    return matrices.result(totals)


def _paired(math: Arithmetic, sum: Sum) -> Sum | None:
    """With two factors, of which the first has every axis that `present` has. Vectors run along the second's axes."""
    kept = len(sum.shape)
    one = math.xp.ones((1,) * len(sum.space), np.float64)
    narrow, wide = sorted([*sum.factors, one][:2], key=lambda x: prod(x.shape[:kept]))
    masked = (1,) * kept if sum.present is None else np.broadcast_shapes(sum.present.shape, one.shape)[:kept]
    for first, second in ((narrow, wide), (wide, narrow)):
        if np.broadcast_shapes(first.shape[:kept], masked) == first.shape[:kept]:
            return replace(sum, factors=(first, second))
    return None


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
