"""Elementwise functions, which each dialect offers under its own names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.types import ComplexType, FloatType, Type
from ..numerics import F64, Array
from ..support.errors import RunError
from . import complex_numbers, extremes, fused, integers
from .arithmetic import Arithmetic


@dataclass(frozen=True, eq=False)
class Function:
    """`formula` is for people, with `{}` for each operand. `apply` takes the operands' element type, then them."""

    name: str
    formula: str
    apply: Callable[..., Array]

    @property
    def arity(self) -> int:
        return self.formula.count("{}")

    def __call__(self, math: Arithmetic, element: Type, *operands: Array) -> Array:
        return self.apply(math, element, *operands)


def function(name: str, apply: Callable[..., Array] | None = None, formula: str | None = None) -> Function:
    """A function of `xp` and its operands: by default `xp`'s own of that name, on one operand."""

    def compute(math: Arithmetic, element: Type, *operands: Array) -> Array:
        if isinstance(element, ComplexType):  # it takes several steps, and in single precision each would round
            operands = tuple(x.astype(np.complex128) if x.dtype == np.complex64 else x for x in operands)
        return apply(math.xp, *operands) if apply else getattr(math.xp, name)(*operands)

    return Function(name, formula or name + "({})", compute)


def bitwise(name: str, apply: Callable[..., Array], formula: str | None = None) -> Function:
    """A function of `xp`, the integer type and its operands."""
    return Function(name, formula or name + "({})", lambda math, type, *operands: apply(math.xp, type, *operands))


def special(name: str, formula: str | None = None) -> Function:
    """One of `scipy.special`'s: by default on one operand."""
    return Function(name, formula or name + "({})", lambda math, _, *xs: getattr(math.backend.special, name)(*xs))


def _is_integer(x: Array) -> bool:
    return x.dtype.kind in "iu"


def _sign(xp: Any, x: Array) -> Array:
    """NaN and -0 stay as they are."""
    if x.dtype.kind == "c":
        return xp.where(x == 0, x, x / xp.abs(x))
    return xp.sign(x) if _is_integer(x) else xp.where((x == 0) | xp.isnan(x), x, xp.sign(x))


def _divide(xp: Any, a: Array, b: Array) -> Array:
    if a.dtype.kind == "c":
        return complex_numbers.divide(xp, a, b)
    return integers.divide(xp, a, b) if _is_integer(a) else a / b


def _reciprocal(xp: Any, x: Array) -> Array:
    return complex_numbers.divide(xp, xp.ones_like(x), x) if x.dtype.kind == "c" else 1 / x


def _logistic(xp: Any, x: Array) -> Array:
    if x.dtype.kind == "c":
        return _reciprocal(xp, 1 + xp.exp(-x))
    small = xp.exp(-xp.abs(x))  # never overflows, so the negative tail keeps its subnormals
    return xp.where(x >= 0, 1 / (1 + small), small / (1 + small))


def _round_half_away(xp: Any, x: Array) -> Array:
    whole = xp.trunc(x)
    return xp.where(xp.abs(x - whole) >= 0.5, whole + xp.sign(x), whole)


def _remainder(xp: Any, a: Array, b: Array) -> Array:
    if a.dtype.kind == "c":
        raise RunError("the remainder of complex numbers is not defined")
    return integers.remainder(xp, a, b) if _is_integer(a) else xp.fmod(a, b)


def _modulo(xp: Any, a: Array, b: Array) -> Array:
    """The remainder that has the divisor's sign. CuPy's own, on floats, goes by way of a rounded quotient."""
    if _is_integer(a):
        return a % b
    rest = xp.fmod(a, b)
    return xp.where(rest == 0, xp.copysign(rest, b), xp.where((rest < 0) != (b < 0), rest + b, rest))


def _square_root_as_power(xp: Any, x: Array) -> Array:
    return xp.where(x == -np.inf, np.inf, xp.sqrt(x) + 0.0)


# NumPy has shortcuts for these exponents, with other bits, which it takes only if the exponent is not a full array.
_PLAIN_POWERS: dict[float, Callable[[Any, Array], Array]] = {
    2: lambda xp, x: x * x,
    -1: lambda xp, x: 1 / x,
    0.5: _square_root_as_power,
}


def _power(xp: Any, base: Array, exponent: Array) -> Array:
    if base.dtype.kind != "f":
        return integers.power(xp, base, exponent) if _is_integer(base) else xp.power(base, exponent)
    if exponent.size and not any(exponent.strides) and (plain := _PLAIN_POWERS.get(float(exponent.flat[0]))):
        return plain(xp, xp.broadcast_arrays(base, exponent)[0])
    result = xp.power(base, exponent)
    for number, plain in _PLAIN_POWERS.items():
        if bool((is_plain := exponent == number).any()):
            result = xp.where(is_plain, plain(xp, base), result)
    return result


def _atan2(xp: Any, y: Array, x: Array) -> Array:
    if x.dtype.kind != "c":
        return xp.arctan2(y, x)
    return -1j * xp.log(_divide(xp, x + 1j * y, xp.sqrt(x * x + y * y)))


def _cbrt(xp: Any, x: Array) -> Array:
    return xp.cbrt(xp.abs(x)) * xp.exp(1j * xp.angle(x) / 3) if x.dtype.kind == "c" else xp.cbrt(x)


def _with_complex_version(name: str, on_complex: Callable[[Any, Array], Array]) -> Function:
    """`xp`'s function of that name for real numbers, and another for complex ones."""
    return function(name, lambda xp, x: on_complex(xp, x) if x.dtype.kind == "c" else getattr(xp, name)(x))


def _odd(name: str) -> Function:
    """SciPy's odd functions lose the sign of -0."""
    plain = special(name)
    return Function(name, plain.formula, lambda math, type, x: math.xp.copysign(plain(math, type, x), x))


def _log_gamma(math: Arithmetic, _: Type, x: Array) -> Array:
    return math.xp.where(math.xp.isinf(x), np.inf, math.backend.special.gammaln(x))


def _digamma(math: Arithmetic, _: Type, x: Array) -> Array:
    return math.xp.where(x == 0, np.nan, math.backend.special.digamma(x))


def _polygamma(math: Arithmetic, element: Type, n: Array, x: Array) -> Array:
    xp, special = math.xp, math.backend.special
    n, x = n.astype(np.float64), x.astype(np.float64)
    derivative = (2 * xp.fmod(n, 2) - 1) * special.gamma(n + 1) * special.zeta(n + 1, x)
    return xp.where((n < 0) | (n != xp.floor(n)), np.nan, xp.where(n == 0, _digamma(math, element, x), derivative))


def _next_after(math: Arithmetic, element: Type, x: Array, toward: Array) -> Array:
    """The least step that f64 can take, carried on to the next value of the format."""
    xp, format = math.xp, math.format_of(element)
    if math.precision.format == F64 and isinstance(element, FloatType):  # a step of f64's would be no reference for it
        format = element.format
        x, toward = math.round(x, format), math.round(toward, format)
    nudged = xp.nextafter(x.astype(np.float64), toward.astype(np.float64))
    size = xp.abs(nudged)
    last_place = xp.maximum(xp.frexp(size)[1] - 1, format.min_exponent) - format.mantissa_bits
    steps = xp.ldexp(size, -last_place)
    outward = xp.ldexp(xp.ceil(steps), last_place)
    inward = xp.minimum(xp.ldexp(xp.floor(steps), last_place), format.largest)
    return xp.copysign(xp.where(size < xp.abs(x), inward, outward), nudged)


add = function("add", formula="{} + {}")
subtract = function("subtract", formula="{} − {}")
multiply = function("multiply", formula="{} × {}")
divide = function("divide", _divide, "{} / {}")
fused_multiply_add = Function("fma", "fma({}, {}, {})", fused.multiply_add)
remainder = function("remainder", _remainder, "rem({}, {})")
modulo = function("modulo", _modulo, "mod({}, {})")
power = function("power", _power, "pow({}, {})")
atan2 = function("arctan2", _atan2, "atan2({}, {})")
maximum = function("maximum", extremes.maximum, "max({}, {})")
minimum = function("minimum", extremes.minimum, "min({}, {})")
maximum_number = function("maximum_number", lambda xp, a, b: extremes.maximum(xp, a, b, True), "max({}, {})")
minimum_number = function("minimum_number", lambda xp, a, b: extremes.minimum(xp, a, b, True), "min({}, {})")
select = function("where", formula="select({}, {}, {})")

negate = function("negative", formula="−{}")
absolute = function("abs")
sign = function("sign", _sign)
reciprocal = function("reciprocal", _reciprocal, "1 / {}")
square = function("square", lambda xp, x: x * x, "{}²")
sqrt, cbrt = function("sqrt"), function("cbrt", _cbrt)
rsqrt = function("rsqrt", lambda xp, x: _reciprocal(xp, xp.sqrt(x)))
exp, exp2, expm1 = function("exp"), function("exp2"), _with_complex_version("expm1", complex_numbers.expm1)
log, log2, log10 = function("log"), function("log2"), function("log10")
log1p = _with_complex_version("log1p", complex_numbers.log1p)
sin, cos, tan = function("sin"), function("cos"), function("tan")
sinh, cosh, tanh = function("sinh"), function("cosh"), function("tanh")
asin, acos, atan = function("arcsin"), function("arccos"), function("arctan")
asinh, acosh, atanh = function("arcsinh"), function("arccosh"), function("arctanh")
logistic = function("logistic", _logistic)
erf, erfc, erf_inv = special("erf"), special("erfc"), _odd("erfinv")
bessel_i1e, zeta = _odd("i1e"), special("zeta", "zeta({}, {})")
lgamma = Function("lgamma", "lgamma({})", _log_gamma)
digamma = Function("digamma", "digamma({})", _digamma)
polygamma = Function("polygamma", "polygamma({}, {})", _polygamma)
next_after = Function("next_after", "next_after({}, {})", _next_after)
floor, ceil, trunc = function("floor"), function("ceil"), function("trunc")
round_half_even = function("rint", formula="round({})")
round_half_away = function("round", _round_half_away)

real, imag, conjugate = function("real"), function("imag"), function("conj")
complex_ = Function("complex", "complex({}, {})", lambda math, _, real, imaginary: math.complex(real, imaginary))
is_finite, is_inf, is_nan = function("isfinite"), function("isinf"), function("isnan")
is_positive_inf = function("isposinf", lambda xp, x: x == np.inf)
is_negative_inf = function("isneginf", lambda xp, x: x == -np.inf)

and_ = function("bitwise_and", formula="{} & {}")
or_ = function("bitwise_or", formula="{} | {}")
xor = function("bitwise_xor", formula="{} ^ {}")
not_ = function("invert", formula="~{}")
shift_left = bitwise("shift_left", integers.shift_left, "{} << {}")
shift_right_logical = bitwise("shift_right_logical", integers.shift_right_logical, "{} >>> {}")
shift_right_arithmetic = bitwise("shift_right_arithmetic", integers.shift_right_arithmetic, "{} >> {}")
multiply_high = bitwise("mulhi", integers.multiply_high, "mulhi({}, {})")
count_ones = bitwise("popcount", integers.count_ones)
count_leading_zeros = bitwise("clz", integers.count_leading_zeros)

equal = function("equal", formula="{} = {}")
not_equal = function("not_equal", formula="{} ≠ {}")
less = function("less", formula="{} < {}")
less_equal = function("less_equal", formula="{} ≤ {}")
greater = function("greater", formula="{} > {}")
greater_equal = function("greater_equal", formula="{} ≥ {}")
