"""Triangular matrices, in batches. Each step finishes a whole row or column, in double precision."""

from typing import Any

import numpy as np

from ..numerics import Array


def _in_double(x: Array) -> Array:
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64, order="C")


def cholesky(xp: Any, a: Array) -> Array:
    """The lower factor, from the lower triangle. It has NaN where `a` is not positive definite."""
    a = _in_double(a)
    factor = xp.zeros_like(a)
    for step in range(a.shape[-1]):
        done = xp.matmul(factor[..., step:, :step], factor[..., step, :step, None].conj())
        column = a[..., step:, step] - done[..., 0]
        factor[..., step:, step] = column / xp.sqrt(column[..., :1].real)
    return factor


def solve(xp: Any, a: Array, b: Array, lower: bool, unit_diagonal: bool) -> Array:
    """x with `a @ x = b`, reading only one triangle of `a`."""
    if not lower:
        return solve(xp, a[..., ::-1, ::-1], b[..., ::-1, :], True, unit_diagonal)[..., ::-1, :]
    a, x = _in_double(a), _in_double(b)
    for step in range(a.shape[-1]):
        row = x[..., step, :] - xp.matmul(a[..., step, None, :step], x[..., :step, :])[..., 0, :]
        x[..., step, :] = row if unit_diagonal else row / a[..., step, step, None]
    return x
