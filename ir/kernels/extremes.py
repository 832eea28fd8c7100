"""Maxima and minima. NaN wins unless it is ignored, and -0 is below +0, as in IEEE 754-2019."""

from collections.abc import Sequence
from math import inf, nan
from typing import Any

from ..numerics import Array


def maximum(xp: Any, a: Array, b: Array, ignore_nan: bool = False) -> Array:
    if a.dtype.kind == "c":
        return xp.where((a.real > b.real) | ((a.real == b.real) & (a.imag > b.imag)), a, b)
    if a.dtype.kind != "f":
        return xp.maximum(a, b)
    result = xp.fmax(a, b) if ignore_nan else xp.maximum(a, b)
    return xp.where((a == 0) & (b == 0), a + b, result)


def minimum(xp: Any, a: Array, b: Array, ignore_nan: bool = False) -> Array:
    return -maximum(xp, -a, -b, ignore_nan) if a.dtype.kind in "fc" else xp.minimum(a, b)


def largest(xp: Any, x: Array, axes: Sequence[int], ignore_nan: bool = False) -> Array:
    """Over axes that are not empty. Where NaN is ignored and there is nothing else, the result is NaN."""
    axes = tuple(axes)
    if x.dtype.kind != "f":
        return x.max(axis=axes)
    if ignore_nan:
        is_nan = xp.isnan(x)
        return xp.where(is_nan.all(axis=axes), nan, largest(xp, xp.where(is_nan, -inf, x), axes))
    result = x.max(axis=axes)
    if bool((result == 0).any()):
        has_positive_zero = (~xp.signbit(x)).any(axis=axes)
        result = xp.where(result == 0, xp.where(has_positive_zero, xp.abs(result), -xp.abs(result)), result)
    return result


def smallest(xp: Any, x: Array, axes: Sequence[int], ignore_nan: bool = False) -> Array:
    return -largest(xp, -x, axes, ignore_nan) if x.dtype.kind == "f" else x.min(axis=tuple(axes))
