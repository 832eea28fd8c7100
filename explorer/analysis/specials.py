"""Where a value's infinities, NaN and zeros came from: its operands, their narrowing, or the op itself."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...ir.core.types import FloatType
from ...ir.dialects.base import OpView
from ...ir.dialects.interfaces import Elementwise
from ...ir.dialects.lanes import where_active
from ...ir.interpreter import Event
from ...ir.kernels.statistics import Census
from ...ir.numerics import Array, FloatFormat, Quantizer
from .records import Flushed, Record, Sample

_HAVE_POLES = {"divide", "reciprocal", "rsqrt", "log", "log2", "log10", "log1p", "arctanh", "power"}


def computes(view: OpView) -> bool:
    return not (view.moves_data or view.control_flow or view.distributes)


def note_narrowing(xp: Any, record: Record, event: Event) -> int:
    """Note what `precision=` did to an op's operands, and give the number of elements that it made overflow."""
    overflow = 0
    for x, narrowed, stored_as, active in _narrowings(event):
        format = stored_as.format if isinstance(stored_as, Quantizer) else stored_as
        tests = xp.isfinite(x) & ~xp.isfinite(narrowed), x != 0, narrowed != 0
        overflowed, before, after = xp.stack([xp.asarray(xp.count_nonzero(active(each))) for each in tests]).tolist()
        if isinstance(stored_as, Quantizer) and (overflowed := overflowed + _clipped(xp, x, stored_as)):
            record.overflowed_as = stored_as
        overflow += overflowed
        worst = record.operand_underflow
        if before and 1 - after / before > (worst.share if worst else 0):
            record.operand_underflow = Flushed(format, 1 - after / before)
    record.operand_overflow += overflow
    return overflow


def _clipped(xp: Any, x: Array, quantizer: Quantizer) -> int:
    """How many elements a fixed scale makes saturate, if that loses more than rounding does."""
    if quantizer.fixed_range is None:
        return 0
    finite = xp.where(xp.isfinite(x), x, 0).astype(float)
    excess = finite - finite.clip(*quantizer.fixed_range)
    matters = float((excess * excess).sum()) > (quantizer.format.epsilon / 2) ** 2 * float((finite * finite).sum())
    return int(xp.count_nonzero(excess)) if matters else 0


def _narrowings(event: Event) -> Iterator[tuple[Array, Array, FloatFormat | Quantizer, Callable[[Array], Array]]]:
    """Each operand or stored result before and after, how it was narrowed, and what leaves idle lanes out of a test."""
    precision, lanes = event.precision, event.frame.lanes
    for position in precision.narrowed:
        value, x, narrowed = event.view.op.operands[position], event.operands[position], event.narrowed[position]
        if narrowed is not x and isinstance(value.element, FloatType):
            yield x, narrowed, precision.format or value.element.format, partial(where_active, lanes, value=value)
    quantizers = (precision.recipe.lhs, precision.recipe.rhs) if precision.recipe else ()
    for given, prepared, _, _ in event.summations:
        for x, narrowed, quantizer in zip(given.factors, prepared.factors, quantizers, strict=False):
            if narrowed is not x and quantizer:
                yield x, narrowed, quantizer, lambda test: test
    for x, narrowed, quantizer in zip(event.unrounded, event.results, precision.stores, strict=False):
        if quantizer:
            yield x, narrowed, quantizer, lambda test: test


def note_quantization(xp: Any, record: Record, centred: Sample) -> None:
    """Rounding moves a value by half a step, so one that has moved by more than a whole one was clipped."""
    actual, size = centred.actual, xp.abs(centred.exact)
    tests = xp.abs(actual - centred.exact) > 1, (actual == 0) & (size > 0) & (size < 1)
    peak = xp.where(xp.isfinite(size), size, 0).max() if size.size else 0
    found = [xp.asarray(each, float) for each in (*map(xp.count_nonzero, tests), peak)]
    clipped, flushed, largest = xp.stack(found).tolist()
    record.census += Census(saturated=int(clipped), underflow=int(flushed), peak=largest)


def note_causes(xp: Any, record: Record, view: OpView, operands: Sequence[Array], sample: Sample) -> None:
    """For an evaluation whose results may hold infinities or NaN."""
    floats = [x for x in operands if x.dtype.kind in "fc"]
    are_aligned = view.lanewise and (not isinstance(view, Elementwise) or view.is_aligned)

    def in_any(test: Callable[[Array], Array]) -> Array:
        found = xp.zeros((), bool)
        for x in floats:
            found = found | (test(x) if are_aligned else test(x).any())
        return found

    had_nan, had_special = in_any(xp.isnan), in_any(lambda x: ~xp.isfinite(x))
    tests = (
        xp.isnan(sample.actual) & ~had_special,
        xp.isnan(sample.exact) & ~had_nan,
        xp.isinf(sample.exact) & ~had_special,
    )
    in_f64 = xp.zeros((), bool) if sample.reference is None else ~xp.isfinite(sample.reference)
    counts = [xp.asarray(xp.count_nonzero(test), float) for test in (*tests, in_f64)]
    peaks = [xp.asarray(xp.where(xp.isfinite(x), x.real, 0).max(), float) for x in floats if x.size]
    created, invalid, blew_up, special_in_f64, *largest = xp.stack([*counts, *peaks]).tolist()
    record.fails_in_f64 |= special_in_f64 > 0
    record.nan_created += int(created)
    record.invalid += int(invalid)
    record.operand_peak = max([record.operand_peak, *largest])
    if view.function is not None and view.function.name in _HAVE_POLES:
        record.invalid += int(blew_up)
    else:  # too large even for f64
        record.census = replace(record.census, overflow=record.census.overflow + int(blew_up))
