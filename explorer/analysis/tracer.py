"""Measures every value of a run."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from math import prod

from ...ir.core.ops import Op, Value
from ...ir.core.types import ComplexType, FloatType
from ...ir.errors import RunError
from ...ir.kernels.statistics import Census, Deviation, census, deviation
from ...ir.numerics import Array, FloatFormat
from .lockstep import Evaluation, Lockstep
from .records import Record, Sample, Site, site_of
from .setup import Setup


class Tracer(Lockstep):
    """Keeps statistics for everything, and tensors until the budget is spent."""

    def __init__(self, setup: Setup, progress: Callable[[int], None] | None = None) -> None:
        super().__init__(setup.module, setup.backend, setup.numerics, setup.precision, setup.budget)
        self.records: dict[Site, Record] = {}
        self._progress = progress
        self._unspent = setup.budget
        self._total_errors: dict[Value, float] = {}

    def observe(self, evaluation: Evaluation) -> None:
        value, sample = evaluation.value, replace(evaluation.sample, sum=None)
        if (site := site_of(value, evaluation.parents)) not in self.records:
            self.records[site] = Record(value, evaluation.view, evaluation.parents, self._format(value))
            if self._progress:
                self._progress(len(self.records))
        record = self.records[site]
        record.shape = sample.actual.shape
        self._measure_errors(record, sample)
        if record.format is None:
            record.census += Census(sample.actual.size)
        else:
            self._count(record, evaluation, record.format)
        if (sum := evaluation.sample.sum) is not None:
            record.accumulator, record.terms = evaluation.accumulator, prod(sum.term_shape)
        self._unspent += record.sample.bytes if record.sample else 0
        record.sample = sample if sample.bytes <= self._unspent else None
        self._unspent -= sample.bytes if record.sample else 0

    def _format(self, value: Value) -> FloatFormat | None:
        element = value.element
        is_complex = isinstance(element, ComplexType) and isinstance(element.part, FloatType)
        return self.format_of(element) if is_complex else self.format_held(value)

    def _measure_errors(self, record: Record, sample: Sample) -> None:
        total = None if sample.reference is None else deviation(self.xp, sample.actual, sample.reference, record.format)
        if sample.exact is sample.actual:
            own = Deviation(0.0, total.reference_norm if total else 0.0)
        else:
            own = deviation(self.xp, sample.actual, sample.exact, record.format)
        record.own += own
        record.total = record.total + total if record.total and total else None
        record.errors_by_iteration.append((own.relative, total.relative if total else None))
        if record.op:
            record.operand_error = max(record.operand_error, self._error_entering(record.op, record.parents))
        self._total_errors[record.value] = total.relative if total else 0.0

    def _error_entering(self, op: Op, parents: tuple[Op, ...]) -> float:
        """A block's argument is not measured itself, so the worst operand of the op around it stands in."""
        floats = [value for value in op.operands if isinstance(value.element, FloatType | ComplexType)]
        errors = [self._total_errors[value] for value in floats if value in self._total_errors]
        if len(errors) < len(floats) and parents:
            errors.append(self._error_entering(parents[-1], parents[:-1]))
        return max(errors, default=0.0)

    def _count(self, record: Record, evaluation: Evaluation, format: FloatFormat) -> None:
        xp, sample, view = self.xp, evaluation.sample, evaluation.view
        counts = census(xp, sample.actual, sample.exact, format)
        floats = [x for x in evaluation.operands if hasattr(x, "shape") and x.dtype.kind in "fc"]
        computes = view is not None and not view.moves_data and not view.control_flow
        record.operand_overflow += self.operand_overflow if view and not view.control_flow else 0
        if view and computes and (counts.nan or counts.infinite or counts.saturated or self.operand_overflow):
            had_nan, had_special = (self._in_any(floats, test, view.lanewise) for test in (xp.isnan, self._is_special))
            is_nan, blew_up = xp.isnan(sample.exact), xp.isinf(sample.exact) & ~had_special
            record.nan_created += int(xp.count_nonzero(xp.isnan(sample.actual) & ~had_special))
            record.invalid += int(xp.count_nonzero(is_nan & ~had_nan))
            if view.function is not None and view.function.name in _HAVE_POLES:
                record.invalid += int(xp.count_nonzero(blew_up))
            else:  # too large even for f64
                counts = replace(counts, overflow=counts.overflow + int(xp.count_nonzero(blew_up)))
            peaks = [float(xp.where(xp.isfinite(x), x.real, 0).max()) for x in floats if x.size]
            record.operand_peak = max([record.operand_peak, *peaks])
        record.census += counts

    def _is_special(self, x: Array) -> Array:
        return ~self.xp.isfinite(x)

    def _in_any(self, operands: list[Array], test: Callable[[Array], Array], by_element: bool) -> Array:
        found = self.xp.zeros((), bool)
        for x in operands:
            found = found | (test(x) if by_element else test(x).any())
        return found


_HAVE_POLES = {"divide", "reciprocal", "rsqrt", "log", "log2", "log10", "log1p", "arctanh", "power"}


class Recorder(Lockstep):
    """Runs again, to get back every evaluation of a few values."""

    def __init__(self, setup: Setup, sites: Collection[Site]) -> None:
        super().__init__(setup.module, setup.backend, setup.numerics, setup.precision, setup.budget)
        self.samples: dict[Site, list[Sample]] = {site: [] for site in sites}

    def observe(self, evaluation: Evaluation) -> None:
        if (site := site_of(evaluation.value, evaluation.parents)) in self.samples:
            self.samples[site].append(evaluation.sample)


def recompute(setup: Setup, sites: Collection[Site]) -> dict[Site, list[Sample]]:
    recorder = Recorder(setup, sites)
    with setup.backend.running(), suppress(RunError):  # the first run has reported it
        recorder.start(setup.function, setup.arguments)
    return recorder.samples
