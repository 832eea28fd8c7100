"""A sum of products, laid out for a kernel or for BLAS."""

from itertools import chain
from math import prod

from ..backends.layout import unflattened
from ..numerics import Array
from .arithmetic import Arithmetic
from .terms import Sum

COST_OF_A_STEP = 256  # a turn of a Python loop, in elements
ELEMENTS_AT_ONCE = 1 << 20


class Matrices:
    """Two factors as a batch of matrix products, `[B, M, K]` times `[B, K, N]`."""

    def __init__(self, math: Arithmetic, sum: Sum) -> None:
        self._math, self._shape, self._term_shape = math, sum.shape, sum.term_shape
        left, right = sum.factors
        kept = range(len(self._shape))
        self._rows = [axis for axis in kept if right.shape[axis] == 1]
        self._columns = [axis for axis in kept if left.shape[axis] == 1 and axis not in self._rows]
        self._batch = [axis for axis in kept if axis not in self._rows and axis not in self._columns]
        self._terms = list(range(len(kept), left.ndim))

    def left(self, x: Array) -> Array:
        return self._grouped(self._with_every_term(x), self._columns, self._batch, self._rows, self._terms)

    def right(self, x: Array) -> Array:
        return self._grouped(self._with_every_term(x), self._rows, self._batch, self._terms, self._columns)

    def totals(self, x: Array) -> Array:
        """`[B, M, N]`, from the shape of the sum's result."""
        return self._grouped(x, [], self._batch, self._rows, self._columns)

    def result(self, totals: Array) -> Array:
        return unflattened(totals, self._shape, self._batch + self._rows + self._columns)

    def _with_every_term(self, x: Array) -> Array:
        return self._math.broadcast(x, x.shape[: len(self._shape)] + self._term_shape)

    @staticmethod
    def _grouped(x: Array, absent: list[int], *groups: list[int]) -> Array:
        size_of = x.shape.__getitem__
        return x.transpose([*chain(absent, *groups)]).reshape([prod(map(size_of, group)) for group in groups])
