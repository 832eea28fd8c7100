"""What is measured about each value of a run. It is computed on the backend, and only these numbers come back."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..backends import Backend, fused
from ..backends.fused import EXPONENT_OFFSET
from ..backends.layout import distinct, flattened, memory_order
from ..numerics import Array, FloatFormat

_LEAST_SAFE_SQUARES = 1e-250  # below it, terms of a sum of squares may have underflowed
_INTEGER_RANGE = fused.Range(2.0**64, math.inf, math.inf, 2.0**64)  # every integer is subnormal, with an ulp of 1


@dataclass(frozen=True)
class Deviation:
    """How far values lie from their reference, wherever that is finite. Adding two pools their elements."""

    error_norm: float = 0.0
    reference_norm: float = 0.0
    worst_ulps: float = 0.0

    @property
    def relative(self) -> float:
        """RMS error over RMS reference: 0 if both are all zero, infinite if a finite reference became inf or NaN."""
        return _relative(self.error_norm, self.reference_norm)

    @property
    def sqnr(self) -> float:
        """The signal to quantization noise ratio, in decibels."""
        return -20 * math.log10(self.relative) if self.relative else math.inf

    def __add__(self, other: "Deviation") -> "Deviation":
        return Deviation(
            math.hypot(self.error_norm, other.error_norm),
            math.hypot(self.reference_norm, other.reference_norm),
            max(self.worst_ulps, other.worst_ulps),
        )


def _relative(error: float, size: float) -> float:
    return 0.0 if error == 0 else error / size if 0 < size < math.inf else math.inf


@dataclass(frozen=True)
class Census:
    """What rounding did to an op's exact results. `exponents` counts those that are finite and not zero."""

    size: int = 0
    overflow: int = 0  # finite, but became inf or NaN
    saturated: int = 0  # too large, and became the largest finite value
    underflow: int = 0  # not zero, but became zero
    subnormal: int = 0
    nan: int = 0
    infinite: int = 0
    peak: float = 0.0  # the largest finite exact magnitude
    least: float = math.inf  # the smallest that is not zero
    exponents: Counter[int] = field(default_factory=Counter)

    def __add__(self, other: "Census") -> "Census":
        return Census(
            self.size + other.size,
            self.overflow + other.overflow,
            self.saturated + other.saturated,
            self.underflow + other.underflow,
            self.subnormal + other.subnormal,
            self.nan + other.nan,
            self.infinite + other.infinite,
            max(self.peak, other.peak),
            min(self.least, other.least),
            self.exponents + other.exponents if self.exponents else other.exponents,
        )


def real_parts(xp: Any, x: Array) -> Array:
    """As f64, with a complex number's parts along a new last axis."""
    return (xp.stack([x.real, x.imag], axis=-1) if x.dtype.kind == "c" else x).astype(np.float64, copy=False)


def _vectors(xp: Any, *arrays: Array) -> tuple[list[Array], int]:
    """The arrays as vectors, less the axes that they are all broadcast along, and how many copies that left out."""
    aligned = arrays if all(x.shape == arrays[0].shape for x in arrays) else xp.broadcast_arrays(*arrays)
    key = (*distinct(*aligned), ...)
    order = memory_order(aligned[0][key])
    unique = {id(x): x for x in aligned}
    vectors = {name: flattened(xp, xp.asarray(x[key]), order) for name, x in unique.items()}
    return [vectors[id(x)] for x in aligned], aligned[0].size // max(aligned[0][key].size, 1)


def _distinct(xp: Any, *arrays: Array) -> tuple[list[Array], int]:
    vectors, copies = _vectors(xp, *arrays)
    return [real_parts(xp, x).reshape(-1) for x in vectors], copies


def _norm(xp: Any, x: Array) -> float:
    squares = float(xp.dot(x, x))
    if _LEAST_SAFE_SQUARES < squares < math.inf or not x.size:
        return math.sqrt(squares)
    peak = float(xp.abs(x).max())  # the squares left f64's range
    return peak * math.sqrt(float(xp.dot(x / peak, x / peak))) if 0 < peak < math.inf else peak


def deviation(xp: Any, actual: Array, reference: Array, format: FloatFormat | None = None) -> Deviation:
    """`format` gives the size of an ulp; without one, as for integers, it is 1."""
    (actual, reference), copies = _distinct(xp, actual, reference)
    if not bool((is_finite := xp.isfinite(reference)).all()):
        actual, reference = actual[is_finite], reference[is_finite]
    size = _norm(xp, reference) * math.sqrt(copies)
    if not bool(xp.isfinite(actual).all()):
        return Deviation(math.inf, size, math.inf)
    error = xp.abs(actual - reference)
    if not (error_norm := _norm(xp, error)):
        return Deviation(0.0, size)
    if format is not None:
        exponent = xp.frexp(xp.maximum(xp.abs(reference), format.smallest_normal))[1] - 1
        error = xp.ldexp(error, format.mantissa_bits - exponent)
    return Deviation(error_norm * math.sqrt(copies), size, float(error.max()))


def relative_by_row(backend: Backend, actual: Array, reference: Array) -> list[float]:
    """What `deviation(...).relative` gives for each slice along the first axis."""
    xp = backend.xp
    actual, reference = (real_parts(xp, x).reshape(len(x), -1) for x in (actual, reference))
    actual, reference = (xp.where(xp.isfinite(reference), x, 0) for x in (actual, reference))
    rows = xp.abs(xp.stack([actual - reference, reference]))
    peaks = rows.max(axis=2)  # dividing by them keeps the squares in range
    norms = peaks * xp.sqrt(xp.square(rows / xp.where(peaks > 0, peaks, 1)[..., None]).sum(axis=2))
    errors, sizes = backend.download(xp.where(xp.isnan(norms), math.inf, norms)).tolist()
    return list(map(_relative, errors, sizes))


def census(xp: Any, actual: Array, exact: Array, format: FloatFormat) -> Census:
    (actual, exact), copies = _distinct(xp, actual, exact)
    held, wanted = xp.abs(actual), xp.abs(exact)
    is_counted = xp.isfinite(wanted) & (wanted > 0)
    counted = wanted[is_counted]

    def count(condition: Array) -> int:
        return int(xp.count_nonzero(condition)) * copies

    exponents: Counter[int] = Counter()
    if counted.size:
        counts = xp.bincount(xp.frexp(counted)[1] + (EXPONENT_OFFSET - 1))
        present = xp.flatnonzero(counts)
        exponents.update(
            dict(zip((present - EXPONENT_OFFSET).tolist(), (counts[present] * copies).tolist(), strict=True))
        )
    return Census(
        size=actual.size * copies,
        overflow=count(xp.isfinite(wanted) & ~xp.isfinite(held)),
        saturated=count((held == format.largest) & (wanted > overflow_threshold(format))),
        underflow=count((held == 0) & (wanted > 0) & (wanted < format.smallest_normal)),
        subnormal=count((held > 0) & (held < format.smallest_normal)),
        nan=count(xp.isnan(held)),
        infinite=count(xp.isinf(held)),
        peak=float(counted.max()) if counted.size else 0.0,
        least=float(counted.min()) if counted.size else math.inf,
        exponents=exponents,
    )


def overflow_threshold(format: FloatFormat) -> float:
    """Half an ulp above the largest finite value: nearest rounding overflows beyond it."""
    return format.largest + math.ldexp(format.epsilon, format.max_exponent - 1)


@dataclass(frozen=True)
class Measurement:
    own: Deviation
    total: Deviation | None
    census: Census


class Compared(NamedTuple):
    """`exact` and `reference` have the shape of `actual`, whose `format` is None unless it holds floats."""

    actual: Array
    exact: Array
    reference: Array | None
    format: FloatFormat | None


def measure(backend: Backend, batch: Sequence[Compared]) -> list[Measurement]:
    """How each `actual` deviates from `exact` and from `reference`, and its census.

    Where `exact` is `actual` itself, the op has no error of its own, and that is measured against the reference's size.
    """
    kernels = backend.kernels_for(sum(each.actual.size for each in batch))
    jobs = {place: _job(backend.xp, each) for place, each in enumerate(batch) if kernels and each.actual.size}
    tallies = kernels.tally([job for job, _ in jobs.values()]) if kernels else []
    tallied = {place: _read(tally, *jobs[place]) for place, tally in zip(jobs, tallies, strict=True)}
    measurements = []
    for place, each in enumerate(batch):
        measured = tallied.get(place) or _on_arrays(backend.xp, *each)
        total = None if each.reference is None else measured.total
        own = Deviation(0.0, total.reference_norm if total else 0.0) if each.exact is each.actual else measured.own
        measurements.append(Measurement(own, total, measured.census if each.format else Census(each.actual.size)))
    return measurements


def _on_arrays(
    xp: Any, actual: Array, exact: Array, reference: Array | None, format: FloatFormat | None
) -> Measurement:
    own = Deviation() if exact is actual else deviation(xp, actual, exact, format)
    total = None if reference is None else deviation(xp, actual, reference, format)
    return Measurement(own, total, census(xp, actual, exact, format) if format else Census())


def _job(xp: Any, compared: Compared) -> tuple[fused.TallyJob, int]:
    """With how many copies of each element it leaves out."""
    actual, exact, reference, format = compared
    vectors, copies = _vectors(xp, actual, exact, exact if reference is None else reference)
    actual, exact, reference = (x if x.dtype.kind == "f" else real_parts(xp, x).reshape(-1) for x in vectors)
    if format is None:
        return fused.TallyJob(actual, exact, reference, _INTEGER_RANGE), copies
    range = fused.Range(format.smallest_normal, format.largest, overflow_threshold(format), 1 / format.epsilon)
    return fused.TallyJob(actual, exact, reference, range), copies


def _read(tally: fused.Tally, job: fused.TallyJob, copies: int) -> Measurement | None:
    """None where sums of squares have left f64's range."""
    sums, maxima = tally.sums.tolist(), tally.maxima.tolist()
    own = _tallied(sums[fused.OWN :], maxima[fused.OWN_ULPS], copies)
    total = _tallied(sums[fused.TOTAL :], maxima[fused.TOTAL_ULPS], copies)
    if own is None or total is None:
        return None
    bins = np.flatnonzero(tally.exponents)
    counts = Census(
        size=job.actual.size * copies,
        overflow=int(sums[fused.OVERFLOW]) * copies,
        saturated=int(sums[fused.SATURATED]) * copies,
        underflow=int(sums[fused.UNDERFLOW]) * copies,
        subnormal=int(sums[fused.SUBNORMAL]) * copies,
        nan=int(sums[fused.NAN]) * copies,
        infinite=int(sums[fused.INFINITE]) * copies,
        peak=maxima[fused.PEAK],
        least=-maxima[fused.NEGATED_LEAST],
        exponents=Counter(
            dict(zip((bins - EXPONENT_OFFSET).tolist(), (tally.exponents[bins] * copies).tolist(), strict=True))
        ),
    )
    return Measurement(own, total, counts)


def _tallied(sums: list[float], worst_ulps: float, copies: int) -> Deviation | None:
    errors, references = sums[fused.ERROR_SQUARES] * copies, sums[fused.REFERENCE_SQUARES] * copies
    if sums[fused.NONZERO] and not _LEAST_SAFE_SQUARES < references < math.inf:
        return None
    if sums[fused.BROKEN]:
        return Deviation(math.inf, math.sqrt(references), math.inf)
    if sums[fused.DIFFERING] and not _LEAST_SAFE_SQUARES < errors < math.inf:
        return None
    return Deviation(math.sqrt(errors), math.sqrt(references), worst_ulps)
