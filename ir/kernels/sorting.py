"""Stable sorts along the last axis. Each gives the positions from which the sorted elements come."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..numerics import Array
from .arithmetic import Arithmetic


def order_by_keys(math: Arithmetic, keys: Sequence[Array]) -> Array:
    """Ascending by the first key, ties by the next. No key may hold NaN."""
    xp = math.xp
    order = xp.argsort(keys[-1], axis=-1, kind="stable")
    for key in reversed(keys[:-1]):
        ties_kept = xp.argsort(xp.take_along_axis(key, order, -1), axis=-1, kind="stable")
        order = xp.take_along_axis(order, ties_kept, -1)
    return order


def order_by_comparison(math: Arithmetic, shape: Sequence[int], precedes: Callable[[Array, Array], Array]) -> Array:
    """`precedes` says, for two arrays of positions, where the first's element goes before the second's.

    A bitonic network needs only log²(n) rounds, and gives a permutation even if the comparison is inconsistent.
    """
    xp = math.xp
    order = xp.broadcast_to(xp.arange(shape[-1]), tuple(shape)).copy()
    for lower, upper in _bitonic_rounds(shape[-1]):
        low, high = math.backend.upload(lower), math.backend.upload(upper)
        first, second = order[..., low], order[..., high]
        in_order, reversed_ = precedes(first, second), precedes(second, first)
        swaps = xp.where(in_order == reversed_, second < first, reversed_)
        order[..., low], order[..., high] = xp.where(swaps, second, first), xp.where(swaps, first, second)
    return order


def _bitonic_rounds(length: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The pairs of places to compare. Every pair is put in ascending order, so places past the end can be left out."""
    places = np.arange(length)
    for level in range(max(length - 1, 0).bit_length()):
        for mask in ((2 << level) - 1, *(1 << bit for bit in reversed(range(level)))):
            partners = places ^ mask
            is_pair = (places < partners) & (partners < length)
            yield places[is_pair], partners[is_pair]
