"""CHLO's functions of each element. irlens computes the function itself, not a compiler's approximation of it."""

from ...core.types import Type
from ...kernels import functions
from ...kernels.arithmetic import Arithmetic
from ...kernels.functions import Function
from ...numerics import Array
from ..families import FLOATS, Kinds
from ..stablehlo.elementwise import Predicate, SameTypes
from ..stablehlo.types import COMPLEX, INTS
from .base import chlo

_SYNTAX = "operands attr-dict `:` type(operands) `->` type(results)"
_INEXACT = FLOATS | COMPLEX


def elementwise(name: str, kinds: Kinds, function: Function, family: type[SameTypes] = SameTypes) -> type[SameTypes]:
    return chlo.row(name, family, _SYNTAX, kinds=kinds, function=function)


def _asin_acos_kernel(math: Arithmetic, element: Type, z: Array) -> Array:
    """w such that asin(z) = atan2(Re z, Re w) ± i Im w."""
    xp = math.xp
    return math.complex((xp.sqrt(1 - z) * xp.sqrt(1 + z)).real, xp.abs(xp.arcsin(z).imag))


Erf = elementwise("erf", FLOATS, functions.erf)
Square = elementwise("square", INTS | _INEXACT, functions.square)
elementwise("erfc", FLOATS, functions.erfc)
elementwise("erf_inv", FLOATS, functions.erf_inv)
elementwise("lgamma", FLOATS, functions.lgamma)
elementwise("digamma", FLOATS, functions.digamma)
elementwise("polygamma", FLOATS, functions.polygamma)
elementwise("zeta", FLOATS, functions.zeta)
elementwise("bessel_i1e", FLOATS, functions.bessel_i1e)
elementwise("next_after", FLOATS, functions.next_after)
elementwise("mulhi", INTS, functions.multiply_high)
elementwise("conj", _INEXACT, functions.conjugate)
elementwise("tan", _INEXACT, functions.tan)
elementwise("sinh", _INEXACT, functions.sinh)
elementwise("cosh", _INEXACT, functions.cosh)
elementwise("asin", _INEXACT, functions.asin)
elementwise("acos", _INEXACT, functions.acos)
elementwise("atan", _INEXACT, functions.atan)
elementwise("asinh", _INEXACT, functions.asinh)
elementwise("acosh", _INEXACT, functions.acosh)
elementwise("atanh", _INEXACT, functions.atanh)
elementwise("_asin_acos_kernel", COMPLEX, Function("asin_acos_kernel", "asin_acos_kernel({})", _asin_acos_kernel))
elementwise("is_inf", FLOATS, functions.is_inf, Predicate)
elementwise("is_pos_inf", FLOATS, functions.is_positive_inf, Predicate)
elementwise("is_neg_inf", FLOATS, functions.is_negative_inf, Predicate)
