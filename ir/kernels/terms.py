"""How every op describes a sum, a dot product or a convolution to the one kernel that adds it up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.types import Type
from ..numerics import Array, FloatFormat, TensorCore

_broadcast_shapes = lru_cache(np.broadcast_shapes)  # NumPy makes arrays to find out


class Unit(NamedTuple):
    """The tensor core that adds a sum: the name of its hardware, and the formats that it takes the factors in."""

    hardware: str
    core: TensorCore
    formats: tuple[FloatFormat, FloatFormat]


class Blocks(NamedTuple):
    """A factor is its stored elements times these `scales`, of which a new one begins at each term in `starts`."""

    scales: Array
    starts: Sequence[int]


@dataclass(frozen=True)
class Sum:
    """For each element of a result: `start`, plus the product of `factors` over the last `reduced` axes.

    There are one or two factors. They have the same rank and broadcast against each other, so a matmul is
    `[M, 1, K]` times `[1, N, K]`. Their leading axes are in the order of the op's result, so that the nth element here
    is the op's nth. Terms are added in row-major order, leaving out those where `present` is false; one factor must be
    zero there. `result` is the op's element type and `declared` the accumulator that its IR or specification names.

    A sum that is `in_order` adds one term at a time even in a wide accumulator, so its bits depend on no library.

    Three fields are for `precision=`: `image` is the tensor whose windows the first factor holds, in a
    convolution; `scales` multiply the terms' total before `start` is added; `accumulator` is the user's own choice.
    On hardware, `unit` adds the products and `accumulator` is its total's format; `blocks` may have an entry for each
    factor.
    """

    factors: tuple[Array, ...]
    reduced: int
    result: Type
    declared: Type | None = None
    start: Array | None = None
    present: Array | None = None
    in_order: bool = False
    image: Array | None = None
    scales: tuple[Array, ...] = ()
    accumulator: FloatFormat | None = None
    unit: Unit | None = None
    blocks: tuple[Blocks | None, ...] = ()

    @property
    def space(self) -> tuple[int, ...]:
        return _broadcast_shapes(self.factors[0].shape, self.factors[-1].shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.space[: self.factors[0].ndim - self.reduced]

    @property
    def term_shape(self) -> tuple[int, ...]:
        return self.space[self.factors[0].ndim - self.reduced :]


class Summation(NamedTuple):
    """A sum that was added up: as the op gave it, as a recipe prepared it, and its totals before the op rounds them.

    `accumulator` is None unless it is a sum of real floats.
    """

    given: Sum
    prepared: Sum
    accumulator: FloatFormat | None
    totals: Array
