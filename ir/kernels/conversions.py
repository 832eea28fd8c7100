"""Changing an array's element type, by value or by bits."""

from typing import Any

import numpy as np

from ..core.types import ComplexType, FloatType, IntType, Type
from ..errors import RunError
from ..numerics import F64, Array, decode, encode
from .arithmetic import Arithmetic
from .integers import as_unsigned


def convert(math: Arithmetic, x: Array, target: Type) -> Array:
    """By value, ready to be settled in `target`. A float becomes an integer by truncating and saturating; NaN is 0."""
    xp = math.xp
    if x.dtype.kind == "c" and not isinstance(target, ComplexType):
        x = x.real
    if not isinstance(target, IntType):
        exact = x if x.dtype.kind in "fc" else _integers_as_f64(xp, x, math.format_of(target) == F64)
        return exact.astype(np.complex128) if isinstance(target, ComplexType) else exact
    if target.bits == 1:
        return x != 0
    return saturate(xp, xp.trunc(x), target) if x.dtype.kind == "f" else x


def saturate(xp: Any, whole: Array, target: IntType) -> Array:
    """Whole-numbered floats as the nearest integers of `target`."""
    whole = whole.astype(np.float64, copy=False)
    too_large = whole >= float(target.max + 1)  # a power of two, which f64 holds where it may not hold the maximum
    inside = xp.where(too_large | xp.isnan(whole), 0.0, xp.maximum(whole, float(target.min)))
    return xp.where(too_large, target.carrier.type(target.max), inside.astype(target.carrier))


def _integers_as_f64(xp: Any, x: Array, is_final: bool) -> Array:
    """Past 53 bits the low ones collapse into a sticky bit, so that rounding again to a narrower float is right."""
    if is_final or x.itemsize < 8:
        return x.astype(np.float64)
    low = x & 0x7FF
    sticky = (x - low) | xp.where(low != 0, x.dtype.type(0x800), x.dtype.type(0))
    return xp.where(xp.abs(x.astype(np.float64)) >= 2.0**53, sticky, x).astype(np.float64)


def to_bits(math: Arithmetic, x: Array, element: Type) -> Array:
    """Each element's bits in its declared type, as uint64. Floats go by way of the host, to keep NaN payloads."""
    if isinstance(element, IntType):
        return as_unsigned(x, element)
    if not isinstance(element, FloatType):
        raise RunError(f"a {element} has no single bit pattern")
    values = math.backend.download(x)
    if math.override is not None:
        values = np.where(np.isnan(values), values, math.backend.download(math.round(x, element.format)))
    return math.backend.upload(encode(values, element.format))


def from_bits(math: Arithmetic, bits: Array, element: Type) -> Array:
    if not isinstance(element, FloatType):
        return math.settle(bits, element)
    carrier = math.backend.carrier(element.format, math.numerics)
    return math.backend.upload(decode(math.backend.download(bits), element.format, carrier))
