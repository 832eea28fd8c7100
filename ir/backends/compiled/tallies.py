"""Kernels that measure a tensor against its exact values and its reference, in one pass."""

import math
from typing import Any

import numpy as np

from ...numerics import Array
from .. import fused
from ..fused import Range
from .bits import EXPONENT_BITS, bits_of, compiled, from_bits, power_below

CACHED = 1 << 11  # elements that stay in the first-level cache from one loop to the next
HISTOGRAMS = 4  # neighbours count in different ones, so that they do not wait for each other


@compiled(inline="always")
def _magnitude(x: float) -> float:
    return abs(np.float64(x))


@compiled()
def tally_into(
    actual: Array, exact: Array, reference: Array, limits: Range, sums: Array, maxima: Array, exponents: Array
) -> None:
    exact_is_reference = exact.ctypes.data == reference.ctypes.data and exact.itemsize == reference.itemsize
    bins, own, total = np.empty(CACHED + HISTOGRAMS, np.uint16), 0.0, 0.0
    for start in range(0, actual.size, CACHED):
        held, wanted = actual[start : start + CACHED], exact[start : start + CACHED]
        total = _deviate(held, reference[start : start + CACHED], limits, sums[fused.TOTAL :], total)
        own = total if exact_is_reference else _deviate(held, wanted, limits, sums[fused.OWN :], own)
        if _note_extremes(held, wanted, limits, maxima):
            _count(held, wanted, limits, sums)
        _bin(wanted, exponents, bins)
    maxima[fused.OWN_ULPS], maxima[fused.TOTAL_ULPS] = own, total
    if exact_is_reference:
        for field in range(fused.TOTAL - fused.OWN):
            sums[fused.OWN + field] = sums[fused.TOTAL + field]


@compiled(fastmath={"reassoc"})
def _deviate(actual: Array, reference: Array, limits: Range, sums: Array, worst_ulps: float) -> Any:
    """Adds to a deviation's sums, and gives the largest error in ulps so far.

    Few parts hold a new largest error or a special value, and ruling those out costs a third of looking for them.
    """
    error_squares = reference_squares = 0.0
    worse = 0
    for i in range(actual.size):
        wanted = np.float64(reference[i])
        error = abs(np.float64(actual[i]) - wanted)
        error_squares += error * error
        reference_squares += wanted * wanted
        worse += error * limits.ulps_in_one > worst_ulps * power_below(wanted, limits.smallest_normal)
    if worse or not (0 < error_squares < math.inf and 0 < reference_squares < math.inf):
        return max(worst_ulps, _deviate_in_full(actual, reference, limits, sums))
    sums[fused.ERROR_SQUARES] += error_squares
    sums[fused.REFERENCE_SQUARES] += reference_squares
    sums[fused.DIFFERING] += 1
    sums[fused.NONZERO] += 1
    return worst_ulps


# Magnitudes are ordered as their bits are, and LLVM vectorises a maximum only over integers.


@compiled(fastmath={"reassoc"})
def _deviate_in_full(actual: Array, reference: Array, limits: Range, sums: Array) -> Any:
    """Adds to a deviation's sums whatever the values are, and gives the largest error in ulps among them."""
    error_squares = reference_squares = 0.0
    broken = differing = nonzero = worst = 0
    for i in range(actual.size):
        is_counted = abs(reference[i]) < math.inf
        wanted = np.float64(reference[i]) if is_counted else 0.0
        held = np.float64(actual[i]) if is_counted else 0.0
        error = abs(held - wanted)
        error_squares += error * error
        reference_squares += wanted * wanted
        broken += not abs(held) < math.inf
        differing += error != 0
        nonzero += wanted != 0
        worst = max(worst, bits_of(error / power_below(wanted, limits.smallest_normal)))
    sums[fused.ERROR_SQUARES] += error_squares
    sums[fused.REFERENCE_SQUARES] += reference_squares
    sums[fused.BROKEN] += broken
    sums[fused.DIFFERING] += differing
    sums[fused.NONZERO] += nonzero
    return from_bits(worst) * limits.ulps_in_one


@compiled()
def _note_extremes(actual: Array, exact: Array, limits: Range, maxima: Array) -> Any:
    """Also says whether any element is unusual enough to be counted."""
    least, peak, _ = _extremes(exact)
    least_held, peak_held, is_finite = _extremes(actual)
    maxima[fused.PEAK] = max(maxima[fused.PEAK], peak)
    maxima[fused.NEGATED_LEAST] = max(maxima[fused.NEGATED_LEAST], -least)
    return not is_finite or peak_held >= limits.largest or min(least, least_held) < limits.smallest_normal


@compiled()
def _extremes(x: Array) -> Any:
    """The least magnitude above zero, the largest finite one, and whether all are finite."""
    if x.itemsize == 4:  # twice as many fit in a register, and only these have an instruction for the maximum
        return _extremes_of_bits(x.view(np.int32), np.int32, np.float32)
    return _extremes_of_bits(x.view(np.int64), np.int64, np.float64)


@compiled(inline="always")
def _extremes_of_bits(bits: Array, integer: Any, real: Any) -> Any:
    infinity, unsigned, zero = real(math.inf).view(integer), integer(np.iinfo(integer).max), integer(0)
    least, peak, top = infinity, zero, zero
    for i in range(bits.size):
        size = integer(bits[i] & unsigned)
        least = min(least, size if size > zero else infinity)
        peak = max(peak, size if size < infinity else zero)
        top = max(top, size)
    return np.float64(integer(least).view(real)), np.float64(integer(peak).view(real)), top < infinity


@compiled()
def _count(actual: Array, exact: Array, limits: Range, sums: Array) -> None:
    overflow = saturated = underflow = subnormal = nan = infinite = 0
    for i in range(actual.size):
        held, wanted = _magnitude(actual[i]), _magnitude(exact[i])
        overflow += (wanted < math.inf) & (not held < math.inf)
        saturated += (held == limits.largest) & (wanted > limits.overflow_threshold)
        underflow += (held == 0) & (wanted > 0) & (wanted < limits.smallest_normal)
        subnormal += (held > 0) & (held < limits.smallest_normal)
        nan += held != held
        infinite += held == math.inf
    sums[fused.OVERFLOW] += overflow
    sums[fused.SATURATED] += saturated
    sums[fused.UNDERFLOW] += underflow
    sums[fused.SUBNORMAL] += subnormal
    sums[fused.NAN] += nan
    sums[fused.INFINITE] += infinite


@compiled()
def _bin(exact: Array, exponents: Array, bins: Array) -> None:
    """The `bins` are found first, in a loop that vectorises. Bin 0 is no exponent's, and takes what is not normal."""
    subnormal = 0
    for i in range(exact.size):
        field = (bits_of(exact[i]) & EXPONENT_BITS) >> 52
        bins[i] = field - 1023 + fused.EXPONENT_OFFSET if (field > 0) & (field < 0x7FF) else 0
        subnormal += (field == 0) & (exact[i] != 0)
    bins[exact.size : exact.size + HISTOGRAMS] = 0
    for first in range(0, exact.size, HISTOGRAMS):
        for histogram in range(HISTOGRAMS):
            exponents[histogram, bins[np.uint64(first + histogram)]] += 1
    exponents[:, 0] = 0
    for i in range(exact.size if subnormal else 0):
        if exact[i] != 0 and bits_of(exact[i]) & EXPONENT_BITS == 0:
            exponents[0, math.frexp(np.float64(exact[i]))[1] - 1 + fused.EXPONENT_OFFSET] += 1
