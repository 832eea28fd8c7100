"""The hot jobs as numba kernels. Importing this needs numba, and the first call of a kernel compiles or loads it.

The kernels release the GIL and run on a pool of our own. Numba's threading layers are not used, since none of them is
safe both from several threads and after `fork`.
"""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from typing import Any, TypeVar

import numba
import numpy as np

from ...numerics import Array
from ...support.cancellation import stop_if_cancelled
from .. import fused
from ..fused import Alignment, Range, Rounding, Tally, TallyJob
from .rounding import add_aligned, add_products, round_into
from .tallies import HISTOGRAMS, tally_into

Piece = TypeVar("Piece")
T = TypeVar("T")

MOST_THREADS = 8  # beyond which memory is the limit
PIECE = 1 << 18  # elements for one task; fixed, so that no sum depends on the number of threads
TERMS_IN_PIECE = 1 << 23
COLUMNS = 256
ALIGNED_COLUMNS = 128  # a group's rows of the right matrix then stay in the first-level cache


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(min(numba.config.NUMBA_NUM_THREADS, MOST_THREADS), "irlens")


def _on_pool(task: Callable[[Piece], T], pieces: Sequence[Piece]) -> list[T]:
    if len(pieces) == 1:
        return [task(pieces[0])]
    futures, results = [_pool(os.getpid()).submit(task, piece) for piece in pieces], []
    try:
        for future in futures:
            stop_if_cancelled()
            results.append(future.result())
    finally:
        for future in futures:
            future.cancel()
    return results


def _pieces(size: int, length: int = PIECE) -> list[slice]:
    return [slice(start, start + length) for start in range(0, size, length)]


def _tiles(totals: Array, terms: int, columns: int) -> list[tuple[slice, slice]]:
    """The rows and the columns of each task's part of a matrix of totals."""
    width = min(totals.shape[1], columns)
    height = max(TERMS_IN_PIECE // (terms * width), 1)
    return list(product(_pieces(len(totals), height), _pieces(totals.shape[1], width)))


def _read_only(x: Array) -> Array:
    """Numba would compile again for each mix of writable and read-only arrays."""
    view = x.view()
    view.flags.writeable = False
    return view


class NumbaKernels:
    def round(self, x: Array, rounding: Rounding, noise: Array | None, dtype: np.dtype[Any]) -> Array:
        x, rounded = _read_only(x), np.empty(x.size, dtype)
        _on_pool(
            lambda at: round_into(x[at], rounding, None if noise is None else noise[at], rounded[at]), _pieces(x.size)
        )
        return rounded

    def tally(self, jobs: Sequence[TallyJob]) -> list[Tally]:
        return [self._tally(*job) for job in jobs]

    def _tally(self, actual: Array, exact: Array, reference: Array, range: Range) -> Tally:
        vectors = [_read_only(x) for x in (actual, exact, reference)]

        def tally_piece(at: slice) -> tuple[Array, Array, Array]:
            sums, maxima = np.zeros(fused.SUMS), np.full(fused.MAXIMA, -math.inf)
            exponents = np.zeros((HISTOGRAMS, fused.EXPONENT_BINS), np.int32)
            tally_into(vectors[0][at], vectors[1][at], vectors[2][at], range, sums, maxima, exponents)
            return sums, maxima, exponents.sum(axis=0, dtype=np.int64)

        if actual.size <= PIECE:
            return Tally(*tally_piece(slice(None)))
        sums, maxima, exponents = map(np.array, zip(*_on_pool(tally_piece, _pieces(actual.size)), strict=True))
        return Tally(sums.sum(axis=0), maxima.max(axis=0), exponents.sum(axis=0))

    def accumulate(self, totals: Array, left: Array, right: Array, present: Array, rounding: Rounding) -> None:
        batch, rows, terms = left.shape
        left, present = (_read_only(x).reshape(batch * rows, terms) for x in (left, present))
        right, totals = _read_only(right), totals.reshape(batch * rows, -1)
        matrices, peak = np.arange(len(totals)) // rows, float(np.maximum(right.max(), -right.min()))

        def accumulate_tile(tile: tuple[slice, slice]) -> None:
            down, across = tile
            add_products(totals[down], left[down], right, present[down], matrices[down], across, peak, rounding)

        _on_pool(accumulate_tile, _tiles(totals, terms, COLUMNS))

    def accumulate_aligned(
        self, totals: Array, left: Array, right: Array, alignment: Alignment, rounding: Rounding
    ) -> None:
        batch, rows, terms = left.shape
        left, right = _read_only(left).reshape(batch * rows, terms), _read_only(right)
        totals, matrices = totals.reshape(batch * rows, -1), np.arange(batch * rows) // rows

        def accumulate_tile(tile: tuple[slice, slice]) -> None:
            down, across = tile
            add_aligned(totals[down], left[down], right, matrices[down], across, alignment, rounding)

        _on_pool(accumulate_tile, _tiles(totals, terms, ALIGNED_COLUMNS))
