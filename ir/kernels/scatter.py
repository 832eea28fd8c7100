"""Scattering without atomics or racing writes, so that every backend gives the same bits on every run."""

from collections.abc import Callable, Sequence

from ..numerics import Array
from .arithmetic import Arithmetic

# Takes the current values, each [n], and their next updates in order, each [n, k]; gives the new values.
Combine = Callable[[list[Array], list[Array]], list[Array]]
NOWHERE = -1
# Few elements get more updates than this. Up to here, each sum is rounded at the same points on every backend.
TAKEN_SINGLY = 8


def scatter(
    math: Arithmetic, inputs: Sequence[Array], targets: Array, updates: Sequence[Array], combine: Combine
) -> list[Array]:
    """Copies of `inputs`, in which each update has been combined, in row-major order, with the element it targets.

    `targets` has the updates' shape, and holds row-major positions in the inputs, or `NOWHERE`.
    """
    xp, targets = math.xp, targets.reshape(-1)
    order = xp.argsort(targets, kind="stable")[int((targets == NOWHERE).sum()) :]
    if order.size == 0:
        return list(inputs)
    ordered = targets[order]
    next_update = xp.flatnonzero(xp.concatenate([xp.ones(1, bool), ordered[1:] != ordered[:-1]]))
    places = ordered[next_update]
    counts = xp.concatenate([next_update[1:], math.index_array([order.size])]) - next_update
    results, sources = [x.flatten() for x in inputs], [x.reshape(-1) for x in updates]
    # An element with 13 more updates takes them in runs of 8, 4 and 1, so each step is a rectangle with no padding.
    most = int(counts.max())
    run_lengths = [1 << bit for bit in reversed(range(max(most - TAKEN_SINGLY, 0).bit_length()))]
    for length in [1] * min(most, TAKEN_SINGLY) + run_lengths:
        taking = xp.flatnonzero(counts >= length)
        if taking.size == 0:
            continue
        run, changed = order[next_update[taking][:, None] + xp.arange(length)], places[taking]
        combined = combine([x[changed] for x in results], [x[run] for x in sources])
        for result, values in zip(results, combined, strict=True):
            result[changed] = values.astype(result.dtype, copy=False)
        next_update[taking], counts[taking] = next_update[taking] + length, counts[taking] - length
    return [result.reshape(x.shape) for result, x in zip(results, inputs, strict=True)]
