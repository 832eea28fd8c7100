"""Broadcasts and transposes are views. These let elementwise work follow the memory behind them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ..numerics import Array

_FEW = 64  # elements, which take less time to compute than a view takes to make


def distinct(*arrays: Array) -> tuple[slice, ...]:
    """For arrays of one shape: the index that cuts each axis that they are all broadcast along to one element."""
    return tuple(slice(None) if any(steps) else slice(1) for steps in zip(*(x.strides for x in arrays), strict=True))


def memory_order(x: Array) -> list[int]:
    """The axes, from the longest stride to the shortest."""
    return sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))


def flattened(xp: Any, x: Array, order: list[int]) -> Array:
    """A contiguous vector, which is a view if the memory is already in that order."""
    return xp.ascontiguousarray(x.transpose(order)).reshape(-1)


def unflattened(vector: Array, shape: tuple[int, ...], order: list[int]) -> Array:
    return vector.reshape([shape[axis] for axis in order]).transpose([order.index(axis) for axis in range(len(shape))])


def with_axes_at(x: Array, places: tuple[int, ...], rank: int) -> Array:
    """A view of this rank that has each axis of `x` at its place, and size 1 elsewhere."""
    order, index = _alignment(places, rank)
    return x.transpose(order)[index]


@lru_cache
def _alignment(places: tuple[int, ...], rank: int) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    order = tuple(sorted(range(len(places)), key=places.__getitem__))
    return order, (..., *(slice(None) if axis in places else None for axis in range(rank)))


def stacked(xp: Any, arrays: Sequence[Array]) -> Array:
    """`xp.stack` of arrays of one shape, without its Python loops, which for small ones take most of the time."""
    return xp.concatenate(arrays, axis=None).reshape(len(arrays), *arrays[0].shape)


def keeping_broadcast(xp: Any, elementwise: Callable[..., Array], x: Array, *others: Array) -> Array:
    """`elementwise` of arrays of one shape, computed once for all the copies of an element."""
    if x.size <= _FEW or 0 not in x.strides:
        return elementwise(x, *others)
    key = distinct(x, *others)
    return xp.broadcast_to(elementwise(*(each[key] for each in (x, *others))), x.shape)


def bytes_behind(nested: Any) -> int:
    """The size of the arrays in nested tuples and lists, counting each once and without its broadcast copies."""
    pending, arrays = [nested], {}
    while pending:
        if isinstance(x := pending.pop(), tuple | list):
            pending += x
        elif x is not None:
            arrays[id(x)] = x
    return sum(map(bytes_of, arrays.values()))


def bytes_of(x: Array) -> int:
    """An array's size, without its broadcast copies."""
    return int(x[distinct(x)].nbytes if 0 in x.strides and x.size > 1 else x.nbytes)
