"""A tracer that takes from a timeline's cache whatever an earlier analysis has measured."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from ...ir.core.ops import Op, Value
from ...ir.core.paths import scope_of
from ...ir.dialects.base import OpView, view_of
from ...ir.interpreter.plan import Step
from ...ir.numerics import Array, FloatFormat
from .cache import Agenda, ResultCache
from .records import Record, Sample
from .setup import Setup
from .tracer import Tracer


@dataclass(frozen=True)
class _Note:
    """What an op, or the arguments, left in the tracer: the records of its `values` and of all that ran inside it."""

    values: Sequence[Value]
    records: Sequence[Record]
    states: Sequence[tuple[FloatFormat | None, bool]]


class CachingTracer(Tracer):
    def __init__(self, setup: Setup, cache: ResultCache, progress: Callable[[int], None] | None = None) -> None:
        super().__init__(setup, progress)
        self._cache, self._is_measuring = cache, True
        self._agenda: Agenda

    def take_arguments(self, function: str, inputs: Sequence[Array]) -> list[Array]:
        body, take = self.body_of(function), super().take_arguments
        formats = tuple(map(self.precision.of_argument, body.arguments))
        self._agenda = Agenda(self._cache, self, body, (bool(self.precision), formats), self._context)
        if self.numerics.rounding == "stochastic":
            return take(function, inputs)

        def taken() -> tuple[list[Array], _Note]:
            return take(function, inputs), self._note(body.arguments, list(self.records.values()))

        elements = tuple(value.element for value in body.arguments)
        key = self.backend.name, self.numerics, bool(self.precision), formats, elements
        arguments, note = self._cache.latest("rounded arguments", key, taken)
        self._restore(note, body.arguments, None, [record.sample for record in note.records])
        return arguments

    def _context(self, op: Op) -> Hashable:
        """`precision` goes by scopes and names, also for the ops inside this one."""
        if not self.precision:
            return None
        view = view_of(op)
        if view and not op.regions and view.callee() is None:
            return self.precision.of_op(op)
        return self.precision.assignment, scope_of(op, ()), tuple(value.name for value in op.results)

    def is_observed(self, op: Op) -> bool:
        return self._is_measuring

    def execute(self, step: Step) -> None:
        op, agenda = step.op, self._agenda
        if self.parents or not isinstance(step.view, OpView):
            super().execute(step)
            return
        note, known = agenda.notes.get(op), len(self.records)
        unneeded = [None] * len(op.results)
        results, expected, samples = agenda.tensors.pop(op, (unneeded, unneeded, []))
        if op in agenda.to_run:
            self._is_measuring = note is None
            results, expected = self.compute_both(step)
        if note is None:
            records = [*islice(reversed(self.records.values()), len(self.records) - known)][::-1]
            samples = [_arrays_of(record.sample) for record in records]
            note = self._note(op.results, [replace(record, sample=None) for record in records])
        else:
            self._restore(note, op.results, step.view, [each and Sample(*each) for each in samples])
        if op in agenda.to_run:
            agenda.store(op, note, (results, expected, samples))
        self.keep_both(step, results, expected)

    def _note(self, values: Sequence[Value], records: Sequence[Record]) -> _Note:
        return _Note(values, records, list(map(self.state_of, values)))

    def _restore(
        self, note: _Note, values: Sequence[Value], view: OpView | None, samples: Sequence[Sample | None]
    ) -> None:
        """The note may be from another op that computes the same, so its records are handed to this one."""
        current = dict(zip(note.values, values, strict=True))
        for value, state in zip(values, note.states, strict=True):
            self.restore(value, state)
        for position, old in enumerate(note.records):
            if view and old.parents:
                record = replace(old, parents=(view.op, *old.parents[1:]), sample=None)
            else:
                record = replace(old, value=current[old.value], view=view, sample=None)
                self.total_errors[record.value] = record.errors_by_iteration[-1][1] or 0.0
            self.add(record)
            if samples and (sample := samples[position]):
                self.keep_sample(record, sample)


def _arrays_of(sample: Sample | None) -> tuple[Array, Array, Array] | None:
    return None if sample is None else (sample.actual, sample.exact, sample.reference)
