"""Kernels that round, and that add up products with a rounding at each step."""

import math
from typing import Any

import numpy as np

from ...numerics import Array
from .. import fused
from ..fused import Alignment, Rounding
from .bits import EXPONENT_BITS, bits_of, compiled, from_bits, power_below


@compiled(inline="always")
def _rounded(x: float, rounding: Rounding, noise: float, mode: float, is_plain: bool) -> Any:
    """`is_plain` promises that nothing is flushed and that zero has a sign."""
    size, power = abs(x), power_below(x, rounding.smallest_normal)
    power = power if power < rounding.ceiling else rounding.ceiling
    shift = power * rounding.shift
    rounded = (size + shift) - shift
    if mode != fused.NEAREST_EVEN:
        step = power * rounding.epsilon
        rounded = rounded - step if rounded > size else rounded
        if mode == fused.STOCHASTIC:
            rounded = rounded + step if noise < (size - rounded) / step else rounded
        elif size < math.inf:
            rounded = min(rounded, rounding.largest)
    rounded = rounding.overflow if rounded > rounding.largest else rounded
    if is_plain:
        return math.copysign(rounded, x)
    return math.copysign(0.0 if rounded < rounding.flush_below else rounded, x) + rounding.zero


@compiled(inline="always")
def _is_plain(rounding: Rounding) -> bool:
    return rounding.mode == fused.NEAREST_EVEN and rounding.flush_below == 0 and math.copysign(1, rounding.zero) < 0


@compiled()
def _round_in_f32(x: Array, rounding: Rounding, rounded: Array) -> bool:
    """Plain rounding with twice the elements in a register. It says whether all were small enough for that to hold."""
    single, bits = np.float32, x.view(np.int32)
    least, factor = single(rounding.smallest_normal), single(rounding.epsilon * 2.0**23)
    top = np.int32(0)
    for i in range(x.size):
        size = abs(single(x[i]))
        power = np.int32(bits[i] & 0x7F800000).view(single)
        shift = (power if power > least else least) * factor
        rounded[i] = math.copysign((size + shift) - shift, x[i])
        top = max(top, np.int32(bits[i] & 0x7FFFFFFF))
    return bool(np.int32(top).view(single) <= min(rounding.largest, 2.0**100))


@compiled()
def round_into(x: Array, rounding: Rounding, noise: Array | None, rounded: Array) -> None:
    if _is_plain(rounding):
        # The number that is added and subtracted must be a normal f32, and larger than the one that it rounds.
        fits_f32 = x.itemsize == 4 and rounding.epsilon > 2.0**-23 and 2.0**-126 <= rounding.smallest_normal <= 1
        if fits_f32 and _round_in_f32(x, rounding, rounded):
            return
        for i in range(x.size):
            rounded[i] = _rounded(np.float64(x[i]), rounding, 0.0, fused.NEAREST_EVEN, True)
    else:
        for i in range(x.size):
            rounded[i] = _rounded(np.float64(x[i]), rounding, 0.0 if noise is None else noise[i], rounding.mode, False)


@compiled(inline="always")
def _rounded_in_range(x: float, rounding: Rounding) -> Any:
    """To nearest, for what cannot overflow. A zero loses its sign."""
    shift = power_below(x, rounding.smallest_normal) * (1.5 * rounding.shift)
    return (x + shift) - shift


@compiled(inline="always")
def _stays_in_range(totals: Array, most_added: float, rounding: Rounding) -> bool:
    """Whether `_rounded_in_range` will do. Rounding at most doubles a product, and at most doubles what that adds.

    Totals that are values of the format add up exactly near zero, so none becomes -0 unless it starts there.
    """
    is_safe = _is_plain(rounding) and rounding.shift >= 4
    for total in totals:
        is_safe &= abs(total) + 4 * most_added < rounding.largest
        is_safe &= bits_of(_rounded_in_range(total, rounding)) == bits_of(total)
    return is_safe


@compiled()
def add_products(
    totals: Array,
    left: Array,
    right: Array,
    present: Array,
    matrices: Array,
    columns: slice,
    peak: float,
    rounding: Rounding,
) -> None:
    """Each row is multiplied by its one of the `matrices` in `right`, whose largest magnitude is `peak`."""
    start, stop = columns.start, columns.stop
    for row in range(len(totals)):
        total, matrix = totals[row, start:stop], right[matrices[row]]
        is_in_range = _stays_in_range(total, np.abs(left[row]).sum() * peak, rounding)
        for term in range(left.shape[1]):
            factor, others = left[row, term], matrix[term, start:stop]
            if not present[row, term]:
                for i in range(total.size):
                    total[i] = _rounded(total[i], rounding, 0.0, rounding.mode, False)
            elif is_in_range:
                for i in range(total.size):
                    total[i] = _rounded_in_range(total[i] + _rounded_in_range(factor * others[i], rounding), rounding)
            else:
                for i in range(total.size):
                    added = _rounded(factor * others[i], rounding, 0.0, rounding.mode, False)
                    total[i] = _rounded(total[i] + added, rounding, 0.0, rounding.mode, False)


@compiled(inline="always")
def _exponent(x: float, least: int) -> Any:
    own = min(max(((bits_of(x) & EXPONENT_BITS) >> 52) - 1023, least), fused.LARGEST_FACTOR_EXPONENT)
    return np.int16(fused.NO_EXPONENT if x == 0 else own)


@compiled(inline="always")
def _power_of_two(exponent: int) -> Any:
    return from_bits((exponent + 1023) << 52)


@compiled()
def add_aligned(
    totals: Array, left: Array, right: Array, matrices: Array, columns: slice, unit: Alignment, rounding: Rounding
) -> None:
    """Each row is multiplied by its one of the `matrices` in `right`. Every inner loop runs along the columns."""
    start, stop = columns.start, min(columns.stop, totals.shape[1])
    width, terms = stop - start, left.shape[1]
    others, exponents = np.empty((unit.group, width)), np.empty((unit.group, width), np.int16)
    largest, scales, places = np.empty(width, np.int16), np.empty(width), np.empty(width)
    for first in range(0, terms, unit.group):
        count = min(unit.group, terms - first)
        for row in range(len(totals)):
            if row == 0 or matrices[row] != matrices[row - 1]:
                for term in range(count):
                    given = right[matrices[row], first + term, start:stop]
                    for i in range(width):
                        others[term, i], exponents[term, i] = given[i], _exponent(given[i], unit.least_right)
            total = totals[row, start:stop]
            for i in range(width):
                largest[i] = _exponent(total[i], unit.least_total)
            for term in range(count):
                own = _exponent(left[row, first + term], unit.least_left)
                for i in range(width):
                    largest[i] = max(largest[i], np.int16(own + exponents[term, i]))
            for i in range(width):
                scales[i] = _power_of_two(unit.bits - largest[i])
                places[i] = np.trunc(total[i] * scales[i]) + 0.0
            for term in range(count):
                factor = left[row, first + term]
                for i in range(width):
                    places[i] += np.trunc(factor * others[term, i] * scales[i])
            for i in range(width):
                exact = places[i] * _power_of_two(largest[i] - unit.bits)
                exact = exact * math.inf if abs(exact) >= rounding.ceiling else exact
                total[i] = _rounded(exact, rounding, 0.0, rounding.mode, False)
