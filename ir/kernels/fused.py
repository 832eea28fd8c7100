"""a × b + c with one rounding, from arithmetic that rounds twice."""

from typing import Any

import numpy as np

from ..core.types import Type
from ..numerics import Array
from .arithmetic import Arithmetic

_SPLITTER = 2.0**27 + 1


def _halves(x: Array) -> tuple[Array, Array]:
    """Two numbers of 26 bits whose sum is `x`."""
    scaled = x * _SPLITTER
    high = scaled - (scaled - x)
    return high, x - high


def _exact_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and what rounding lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _sum_rounded_to_odd(xp: Any, a: Array, b: Array) -> Array:
    """An inexact sum ends in a 1 bit, which keeps a second rounding from making a tie of it."""
    total, lost = _exact_sum(a, b)
    is_even = xp.fmod(xp.frexp(total)[0] * 2.0**53, 2) == 0
    return xp.where(is_even & (xp.abs(lost) > 0), xp.nextafter(total, lost * np.inf), total)


def multiply_add(math: Arithmetic, element: Type, *operands: Array) -> Array:
    xp = math.xp
    a, b, c = (x.astype(np.float64) for x in operands)
    product = a * b
    if math.format_of(element).bits < 64:
        return _sum_rounded_to_odd(xp, product, c)
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    lost_by_product = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    total, lost_by_sum = _exact_sum(product, c)
    correction = _sum_rounded_to_odd(xp, lost_by_sum, lost_by_product)
    return xp.where(xp.isfinite(correction) & (correction != 0), total + correction, total)
