"""Elementwise functions, which each dialect offers under its own names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..core.types import Type
from ..numerics import Array
from . import extremes, integers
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
    compute = apply or (lambda xp, *operands: getattr(xp, name)(*operands))
    return Function(name, formula or name + "({})", lambda math, _, *operands: compute(math.xp, *operands))


def bitwise(name: str, apply: Callable[..., Array], formula: str | None = None) -> Function:
    """A function of `xp`, the integer type and its operands."""
    return Function(name, formula or name + "({})", lambda math, type, *operands: apply(math.xp, type, *operands))


def special(name: str) -> Function:
    """One of `scipy.special`'s, on one operand."""
    return Function(name, name + "({})", lambda math, _, x: getattr(math.backend.special, name)(x))


def _is_integer(x: Array) -> bool:
    return x.dtype.kind in "iu"


def _sign(xp: Any, x: Array) -> Array:
    """NaN and -0 stay as they are."""
    if x.dtype.kind == "c":
        return xp.where(x == 0, x, x / xp.abs(x))
    return xp.sign(x) if _is_integer(x) else xp.where((x == 0) | xp.isnan(x), x, xp.sign(x))


def _logistic(xp: Any, x: Array) -> Array:
    if x.dtype.kind == "c":
        return 1 / (1 + xp.exp(-x))
    small = xp.exp(-xp.abs(x))  # never overflows, so the negative tail keeps its subnormals
    return xp.where(x >= 0, 1 / (1 + small), small / (1 + small))


def _round_half_away(xp: Any, x: Array) -> Array:
    whole = xp.trunc(x)
    return xp.where(xp.abs(x - whole) >= 0.5, whole + xp.sign(x), whole)


add = function("add", formula="{} + {}")
subtract = function("subtract", formula="{} − {}")
multiply = function("multiply", formula="{} × {}")
divide = function("divide", lambda xp, a, b: integers.divide(xp, a, b) if _is_integer(a) else a / b, "{} / {}")
remainder = function(
    "remainder", lambda xp, a, b: integers.remainder(xp, a, b) if _is_integer(a) else xp.fmod(a, b), "rem({}, {})"
)
power = function(
    "power", lambda xp, a, b: integers.power(xp, a, b) if _is_integer(a) else xp.power(a, b), "pow({}, {})"
)
atan2 = function("arctan2", formula="atan2({}, {})")
maximum = function("maximum", extremes.maximum, "max({}, {})")
minimum = function("minimum", extremes.minimum, "min({}, {})")
maximum_number = function("maximum_number", lambda xp, a, b: extremes.maximum(xp, a, b, True), "max({}, {})")
minimum_number = function("minimum_number", lambda xp, a, b: extremes.minimum(xp, a, b, True), "min({}, {})")
select = function("where", formula="select({}, {}, {})")

negate = function("negative", formula="−{}")
absolute = function("abs")
sign = function("sign", _sign)
reciprocal = function("reciprocal", lambda xp, x: 1 / x, "1 / {}")
square = function("square", lambda xp, x: x * x, "{}²")
sqrt, cbrt = function("sqrt"), function("cbrt")
rsqrt = function("rsqrt", lambda xp, x: 1 / xp.sqrt(x))
exp, exp2, expm1 = function("exp"), function("exp2"), function("expm1")
log, log2, log10, log1p = function("log"), function("log2"), function("log10"), function("log1p")
sin, cos, tan = function("sin"), function("cos"), function("tan")
sinh, cosh, tanh = function("sinh"), function("cosh"), function("tanh")
asin, acos, atan = function("arcsin"), function("arccos"), function("arctan")
asinh, acosh, atanh = function("arcsinh"), function("arccosh"), function("arctanh")
logistic = function("logistic", _logistic)
erf, erfc = special("erf"), special("erfc")
floor, ceil, trunc = function("floor"), function("ceil"), function("trunc")
round_half_even = function("rint", formula="round({})")
round_half_away = function("round", _round_half_away)

and_ = function("bitwise_and", formula="{} & {}")
or_ = function("bitwise_or", formula="{} | {}")
xor = function("bitwise_xor", formula="{} ^ {}")
not_ = function("invert", formula="~{}")
shift_left = bitwise("shift_left", integers.shift_left, "{} << {}")
shift_right_logical = bitwise("shift_right_logical", integers.shift_right_logical, "{} >>> {}")
shift_right_arithmetic = bitwise("shift_right_arithmetic", integers.shift_right_arithmetic, "{} >> {}")
count_ones = bitwise("popcount", integers.count_ones)
count_leading_zeros = bitwise("clz", integers.count_leading_zeros)

equal = function("equal", formula="{} = {}")
not_equal = function("not_equal", formula="{} ≠ {}")
less = function("less", formula="{} < {}")
less_equal = function("less_equal", formula="{} ≤ {}")
greater = function("greater", formula="{} > {}")
greater_equal = function("greater_equal", formula="{} ≥ {}")
