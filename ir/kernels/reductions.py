"""Reductions by a known function, and softmax."""

from collections.abc import Callable, Sequence
from typing import Any

from ..core.shapes import without
from ..core.types import FloatType, IntType, Type, i1
from ..numerics import Array
from . import extremes, functions
from .arithmetic import Arithmetic
from .functions import Function
from .sums import sum_over

# Functions whose result does not depend on the order, so that one array operation can stand for the loop.
_IN_ANY_ORDER: dict[Function, Callable[[Any, Array, tuple[int, ...]], Array]] = {
    functions.maximum: extremes.largest,
    functions.minimum: extremes.smallest,
    functions.maximum_number: lambda xp, x, axes: extremes.largest(xp, x, axes, ignore_nan=True),
    functions.minimum_number: lambda xp, x, axes: extremes.smallest(xp, x, axes, ignore_nan=True),
}
_ON_BOOLEANS = {functions.and_: functions.minimum, functions.or_: functions.maximum}


def can_reduce(function: Function | None, element: Type) -> bool:
    if element == i1:
        return function in _ON_BOOLEANS or function in _IN_ANY_ORDER
    return function is functions.add or (function in _IN_ANY_ORDER and isinstance(element, FloatType | IntType))


def reduce(math: Arithmetic, function: Function, x: Array, axes: Sequence[int], start: Array, element: Type) -> Array:
    """`start` combined with all of `x` along `axes`, for a function that `can_reduce`. A sum is held in `element`."""
    if function is functions.add:
        return sum_over(math, x, axes, element, declared=element, start=start)
    if x.size == 0:
        return math.broadcast(start, without(x.shape, axes))
    function = _ON_BOOLEANS.get(function, function)
    return function(math, element, start, math.xp.asarray(_IN_ANY_ORDER[function](math.xp, x, tuple(axes))))


def softmax(math: Arithmetic, x: Array, axis: int, element: Type) -> Array:
    """The stable form, not yet rounded: only its sum may be narrower than the carrier."""
    if x.size == 0:
        return x
    exponentials = math.xp.exp(x - x.max(axis=axis, keepdims=True))
    return exponentials / math.xp.expand_dims(sum_over(math, exponentials, [axis], element), axis)
