"""Measures every value of a run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from ...ir.backends.layout import stacked
from ...ir.core.ops import Op, Value
from ...ir.core.types import ComplexType, FloatType
from ...ir.interpreter import Event, Listener
from ...ir.interpreter.plan import Argument
from ...ir.interpreter.policies import WhatIf
from ...ir.kernels.statistics import Compared, Deviation, Measurement, deviation, measure, relative_by_row
from ...ir.numerics import Array, FloatFormat
from .estimates import FEWEST_ELEMENTS, can_estimate, estimate_holds
from .evaluations import Evaluation, Exact, stackable
from .lookahead import Results
from .records import Errors, Record, Sample
from .samples import Sampler, can_stack, summation_of
from .setup import Setup
from .shadows import ReferenceRun
from .specials import computes, note_causes, note_narrowing, note_quantization

LARGEST_ARGUMENT_KEPT = 1 << 20
BYTES_PER_ELEMENT, BYTES_PER_EVALUATION = 24, 256  # about what one holds on to while it waits


class Tracer(Listener):
    """Keeps statistics for everything, and tensors until the budget is spent.

    Values wait and are measured in batches, so that a GPU is seldom waited for and a loop's iterations share the work.
    Ops of the entry function that are `known` are passed over, with all that runs inside them.
    """

    def __init__(self, setup: Setup, reference: ReferenceRun, progress: Callable[[int], None] | None = None) -> None:
        self.records: dict[tuple[tuple[Op, ...], Value], Record] = {}
        self.known: set[Op] = set()
        self._setup, self._xp, self._reference, self._progress = setup, setup.backend.xp, reference, progress
        self._sampler, self._unspent = Sampler(setup), setup.budget
        self._pending: dict[Record, list[Evaluation]] = {}
        self._pending_bytes = 0

    @property
    def is_up_to_date(self) -> bool:
        return not self._pending

    def after(self, event: Event) -> None:
        op, parents = event.view.op, event.frame.parents
        if not op.results or (parents[0] if parents else op) in self.known:
            return
        records = [self.records.get((parents, value)) or self._new_record(event, value) for value in op.results]
        exact: Results
        if parents and can_stack(event):  # as in a loop, whose iterations are repeated in f64 together
            source, exact = Exact.STACKED, event.results
        elif can_estimate(event, records[0].format):
            source, exact = Exact.ESTIMATED, event.unrounded
        else:
            source, exact = Exact.EVALUATED, None
        for position, sample in enumerate(self._sampler.samples(event, self._reference.results, exact)):
            record = records[position]
            if sample:
                self._take(record, Evaluation(event, position, sample, sample, source))
            elif not record.errors_by_process and record not in self._pending:
                del self.records[parents, record.value]
        if self._pending_bytes > self._setup.backend.batch_bytes:
            self.flush()

    def flush(self) -> None:
        """Measure all that is waiting."""
        pending, self._pending, self._pending_bytes = self._pending, {}, 0
        groups = [(record, group) for record, evaluations in pending.items() for group in stackable(evaluations)]
        batch = [self._compared(record, group) for record, group in groups]
        for (record, group), compared, measured in zip(groups, batch, measure(self._setup.backend, batch), strict=True):
            if group[0].source is Exact.ESTIMATED and not estimate_holds(group[0].event, measured, self._sampler):
                compared, measured = self._by_definition(record, group[0])
            self._note(record, group, measured, self._errors_of_each(compared, measured, len(group)))
        for record, evaluations in pending.items():
            last = max(reversed(evaluations), key=lambda each: each.sample.process)
            if last.sample.process == max(record.errors_by_process):
                self.keep_sample(record, replace(last.sample, sum=None, exactly_summed=None))

    def keep_sample(self, record: Record, sample: Sample) -> None:
        """An argument is held anyway, and quickly rounded again, so weights do not use up the budget."""
        if record.view is None:
            record.sample = sample if sample.actual is sample.exact or sample.bytes <= LARGEST_ARGUMENT_KEPT else None
            return
        self._unspent += record.sample.bytes if record.sample else 0
        record.sample = sample if (size := sample.bytes) <= self._unspent else None
        self._unspent -= size if record.sample else 0

    def _take(self, record: Record, evaluation: Evaluation) -> None:
        event, sample = evaluation.event, evaluation.sample
        if event.view.rearranges and (shared := self._shared_with_operand(event, record, sample)):
            self._note(record, [evaluation], shared, [(0.0, shared.total.relative if shared.total else None)])
            self.keep_sample(record, sample)
            return
        if sample.offset is not None or event.frame.lanes.are_on:
            evaluation.count_only_what_matters(self._setup.math)
        self._pending.setdefault(record, []).append(evaluation)
        self._pending_bytes += BYTES_PER_ELEMENT * sample.actual.size + BYTES_PER_EVALUATION

    def _shared_with_operand(self, event: Event, record: Record, sample: Sample) -> Measurement | None:
        """A large value that only rearranges another is not measured again, if nothing special happened to that."""
        if sample.actual.size < FEWEST_ELEMENTS or sample.exact is not sample.actual:
            return None
        if (source := self.records.get((record.parents, event.view.op.operands[0]))) is None:
            return None
        if source in self._pending:
            self.flush()
        counts, total = source.census, source.total
        is_once = counts.size == sample.actual.size and len(source.errors_by_iteration) == 1
        is_plain = source.format == record.format and not (counts.overflow or counts.saturated or counts.underflow)
        if not (is_once and is_plain and total and sample.reference is not None) or record in self._pending:
            return None
        return Measurement(Deviation(0.0, total.reference_norm), total, counts)

    def _new_record(self, event: Event, value: Value) -> Record:
        view, parents = event.view, event.frame.parents
        record = Record(value, None if isinstance(view, Argument) else view, parents, self._format_of(event, value))
        self.records[parents, value] = record
        if self._progress:
            self._progress(len(self.records))
        return record

    def _format_of(self, event: Event, value: Value) -> FloatFormat | None:
        element, policy = value.element, self._setup.policy
        part = element.part if isinstance(element, ComplexType) else element
        if not isinstance(part, FloatType):
            return None
        if event.view.control_flow and isinstance(policy, WhatIf):
            return policy.format_passed_on(event.view.op, value, event.frame.parents) or part.format
        return event.precision.format or part.format

    def _compared(self, record: Record, group: Sequence[Evaluation]) -> Compared:
        first, exact = group[0].counted, None
        if group[0].source is Exact.STACKED:
            exact = self._sampler.exact_of_all([each.event for each in group])
            for place, each in enumerate(group):
                each.sample.exact = exact[place, ...]
        if len(group) == 1:
            return Compared(first.actual, first.exact, first.reference, record.format)
        stack = partial(stacked, self._xp)
        actual = stack([each.counted.actual for each in group])
        if exact is None:
            exact = actual if first.exact is first.actual else stack([each.counted.exact for each in group])
        reference = None if first.reference is None else stack([each.counted.reference for each in group])
        return Compared(actual, exact, reference, record.format)

    def _by_definition(self, record: Record, evaluation: Evaluation) -> tuple[Compared, Measurement]:
        (sample,) = filter(None, self._sampler.samples(evaluation.event, [evaluation.sample.reference]))
        evaluation.sample = evaluation.counted = sample
        evaluation.source = Exact.EVALUATED
        compared = self._compared(record, [evaluation])
        return compared, measure(self._setup.backend, [compared])[0]

    def _note(
        self, record: Record, group: Sequence[Evaluation], measured: Measurement, errors: Sequence[Errors]
    ) -> None:
        own, total, counts, last = measured.own, measured.total, measured.census, group[-1]
        record.shape = last.sample.actual.shape
        record.own += own
        record.total = record.total + total if record.total and total else None
        record.census += counts
        for each, pair in zip(group, errors, strict=True):
            record.errors_by_process.setdefault(each.sample.process, []).append(pair)
        if summation := summation_of(last.event, last.position):
            record.accumulator, record.terms = summation.accumulator, prod(summation.prepared.term_shape)
            record.unit = summation.prepared.unit
            record.has_estimated_ulps |= last.source is Exact.ESTIMATED
            summed = last.sample.exactly_summed
            share = own if summed is None else deviation(self._xp, last.sample.actual, summed)
            record.accumulator_error = max(record.accumulator_error, share.relative)
        for each in group if last.sample.offset is not None else ():
            note_quantization(self._xp, record, each.counted)
        is_special = counts.nan or counts.infinite or counts.saturated
        precision = last.event.precision
        for each in (
            group
            if record.format and (is_special or precision.narrowed or precision.recipe or precision.stores)
            else ()
        ):
            if (note_narrowing(self._xp, record, each.event) or is_special) and computes(each.event.view):
                note_causes(self._xp, record, each.event.view, each.operands(self._setup.math), each.counted)

    def _errors_of_each(self, compared: Compared, measured: Measurement, count: int) -> list[Errors]:
        own, total = measured.own.relative, measured.total.relative if measured.total else None

        def by_row(pooled: float, wanted: Array) -> list[float]:
            is_shared = count == 1 or pooled == 0
            return [pooled] * count if is_shared else relative_by_row(self._setup.backend, compared.actual, wanted)

        totals = [None] * count if total is None else by_row(total, compared.reference)
        return list(zip(by_row(own, compared.exact), totals, strict=True))
