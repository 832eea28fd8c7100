"""Reductions by a known function or by any other, and softmax."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from ..core.shapes import without
from ..core.types import ComplexType, FloatType, IntType, Type, f32, i1
from ..numerics import Array
from ..support.limits import enforce
from . import extremes, functions
from .arithmetic import Arithmetic
from .functions import Function
from .parts import in_parts
from .sums import accumulator_of, axes_last, is_narrow, sum_over
from .terms import Sum

# Combines the totals so far with the next values, on whole arrays.
Combiner = Callable[[list[Array], list[Array]], list[Array]]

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
    if function is functions.add:
        return isinstance(element, FloatType | IntType | ComplexType)
    return function in _IN_ANY_ORDER and isinstance(element, FloatType | IntType)


def reduce(math: Arithmetic, function: Function, x: Array, axes: Sequence[int], start: Array, element: Type) -> Array:
    """`start` combined with all of `x` along `axes`, for a function that `can_reduce`. A sum is held in `element`."""
    if function is functions.add:
        total = sum_over(math, x, axes, element, declared=element, start=start)
        return _with_sign_of_zero(math.xp, total, x, axes, start) if isinstance(element, FloatType) else total
    if x.size == 0:
        return math.broadcast(start, without(x.shape, axes))
    function = _ON_BOOLEANS.get(function, function)
    return function(math, element, start, math.xp.asarray(_IN_ANY_ORDER[function](math.xp, x, tuple(axes))))


def _with_sign_of_zero(xp: Any, total: Array, x: Array, axes: Sequence[int], start: Array) -> Array:
    """A sum of nothing but -0 is -0, where an array library starts from +0."""
    if bool(total.all()) or not bool((may_be_negative := xp.signbit(start) & (total == 0)).any()):
        return total
    are_negative = in_parts(xp, lambda part: xp.signbit(part).all(axis=tuple(axes)), [x], axes)
    return xp.where(may_be_negative & are_negative, -0.0, total)


def identity_of(function: Function, element: Type) -> float:
    """What a sum, product, maximum or minimum starts from. A format without infinity has its last finite value."""
    if function in (functions.add, functions.multiply):
        return int(function is functions.multiply)
    assert isinstance(element, FloatType | IntType)
    if isinstance(element, IntType):
        return element.min if function is functions.maximum else element.max
    if function is functions.maximum:
        return element.format.lowest
    return np.inf if element.format.has_infinity else element.format.largest


def product_over(
    math: Arithmetic, x: Array, axes: Sequence[int], element: Type, is_declared: bool, start: Array | None = None
) -> Array:
    """Not yet rounded. `is_declared` says that the IR or its specification holds the running product in `element`."""
    xp, ordered, shape = math.xp, axes_last(x, sorted(axes)), without(x.shape, axes)
    sum = Sum((x,), len(axes), element, element if is_declared else None)
    if isinstance(element, FloatType) and is_narrow(accumulator := accumulator_of(math, sum)):

        def step(totals: list[Array], factors: list[Array]) -> list[Array]:
            return [math.round(xp.asarray(totals[0] * factors[0]), accumulator)]

        return fold_in_order(step, [xp.ones(shape, x.dtype) if start is None else start], [ordered], len(axes))[0]
    if start is None:
        return x.prod(axis=tuple(axes))
    factors = ordered.reshape(*shape, prod(x.shape[axis] for axis in axes))
    return xp.concatenate([start[..., None], factors], axis=-1).prod(axis=-1)


def fold_in_order(step: Combiner, totals: list[Array], inputs: Sequence[Array], reduced: int) -> list[Array]:
    """Folds the last `reduced` axes into `totals`, one position at a time."""
    term_shape = inputs[0].shape[inputs[0].ndim - reduced :]
    enforce("loop_iterations", prod(term_shape), "a reduction that runs its body for one position at a time")
    for position in np.ndindex(*term_shape):
        totals = step(totals, [x[..., *position] for x in inputs])
    return totals


def fold_pairwise(math: Arithmetic, step: Combiner, inputs: Sequence[Array], reduced: int) -> list[Array]:
    """Folds the last `reduced` axes, which are not empty, by combining neighbours: log(n) steps that keep the order."""
    shape = inputs[0].shape[: inputs[0].ndim - reduced]
    count = prod(inputs[0].shape[len(shape) :])
    math.check_size(inputs[0].shape, inputs[0].itemsize)
    level = [x.reshape(*shape, count) for x in inputs]
    while count > 1:
        pairs, has_spare = divmod(count, 2)
        combined = step([x[..., 0 : 2 * pairs : 2] for x in level], [x[..., 1::2] for x in level])
        combined = [math.broadcast(x, (*shape, pairs)) for x in combined]
        if has_spare:
            combined = [
                math.xp.concatenate([x, old[..., -1:]], axis=-1) for x, old in zip(combined, level, strict=True)
            ]
        level, count = combined, pairs + has_spare
    return [x[..., 0] for x in level]


def softmax_type(element: Type) -> Type:
    """The type in which a softmax is written out. In 8 bits x − max can overflow, and the sum stalls by 32 terms."""
    return f32 if isinstance(element, FloatType) and element.bits <= 8 else element


def softmax(math: Arithmetic, x: Array, axis: int, element: Type) -> Array:
    """The stable form, not yet rounded: only its sum may be narrower than the carrier."""
    if x.size == 0:
        return x
    exponentials = math.xp.exp(x - x.max(axis=axis, keepdims=True))
    return exponentials / math.xp.expand_dims(sum_over(math, exponentials, [axis], element), axis)
