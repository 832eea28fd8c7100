"""An op's results beside their exact values, during a run or in a later one that gets them back."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import is_, is_not
from typing import Any

from ...ir.backends.layout import stacked
from ...ir.core.ops import Op
from ...ir.core.types import ComplexType, FloatType, QuantType
from ...ir.dialects.base import is_pure
from ...ir.dialects.interfaces import Elementwise, Quantize
from ...ir.dialects.machine import Lanes, RuntimeValue, Shared, T, is_array
from ...ir.interpreter import Event, Frame, Interpreter, Listener
from ...ir.interpreter.plan import Instruction, freeing
from ...ir.interpreter.unquantized import quantizes
from ...ir.kernels.arithmetic import Arithmetic, OpPrecision
from ...ir.kernels.quantization import parameters_of
from ...ir.kernels.sums import add_up, is_narrow
from ...ir.kernels.terms import Summation
from ...ir.numerics import F64, Array, Numerics
from ...ir.support.errors import Error, RunError
from .lookahead import Results
from .records import Sample, Site, site_of
from .setup import Setup
from .shadows import ReferenceRun

LARGEST_STACKED = 1 << 12  # elements


@dataclass(frozen=True)
class _RecordedPeers:
    """Stands in for the other processes, with the `shares` that they really brought to a collective."""

    shares: list[Any]

    def rendezvous(
        self, id: int, group: tuple[int, ...], purpose: Hashable, share: T, combine: Callable[[list[T]], Shared]
    ) -> Shared:
        widened: list[Any] = [[_widened(x) for x in each] for each in self.shares]
        return combine(widened)

    def stop_if_cancelled(self) -> None:
        pass


def _widened(x: RuntimeValue) -> RuntimeValue:
    return x.astype({"f": "f8", "c": "c16"}.get(x.dtype.kind, x.dtype), copy=False) if is_array(x) else x


def may_round(event: Event) -> bool:
    """Whether the op can have an error of its own."""
    view = event.view
    if view.control_flow or view.distributes or event.instruction.changes_memory:
        return False
    if view.moves_data and all(map(is_, (*event.narrowed, *event.unrounded), (*event.operands, *event.results))):
        return False
    return any(isinstance(value.element, FloatType | ComplexType) for value in view.op.results) or quantizes(view)


def acts_by_element(event: Event) -> bool:
    """Whether it gives one tensor of floats, from operands of the same shape."""
    view, x = event.view, event.results[0]
    if not (isinstance(view, Elementwise) and view.lanewise and len(event.results) == 1 and not view.op.regions):
        return False
    if event.frame.lanes.are_on or not is_array(x) or x.dtype.kind != "f" or not x.size:
        return False
    return not view.moves_data and all(is_array(each) and each.shape == x.shape for each in event.operands)


def can_stack(event: Event) -> bool:
    """Whether several evaluations of the op can be repeated in f64 together, and are small enough to gain by it."""
    return acts_by_element(event) and is_array(x := event.results[0]) and x.size <= LARGEST_STACKED


def summation_of(event: Event, position: int) -> Summation | None:
    """The sum of floats that gave one of an op's results. A collective has one for each."""
    sums = event.summations
    if not sums:
        return None
    summation = sums[position if event.shares is not None and len(sums) == len(event.results) else -1]
    return summation if summation.accumulator is not None else None


class Sampler:
    """Repeats single ops in f64."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._interpreter = setup, setup.interpreter(setup.reference)

    def samples(self, event: Event, references: Results, exact: Results = None) -> list[Sample | None]:
        """One for each result that is an array. Without `exact` results, the op is evaluated again to get them."""
        if exact is None:
            exact = self._in_f64(self._interpreter, event, event.operands) if may_round(event) else _unstored(event)
        summed: Results = None
        if event.summations and event.summations[-1].prepared.unit:
            summed = [self._without_alignment(event.summations[-1], x) for x in event.results]
        elif event.summations and _stalls_on_narrowed_operands(event):
            interpreter = self._setup.interpreter(replace(self._setup.reference, recipe=event.precision.recipe))
            summed = self._in_f64(interpreter, event, event.narrowed)
        samples: list[Sample | None] = []
        for position, x in enumerate(event.results):
            if not is_array(x):
                samples.append(None)
                continue
            wanted, reference = _like(x, exact, position), _like(x, references, position)
            sum = summation.prepared if (summation := summation_of(event, position)) else None
            wanted = x if wanted is None else wanted
            offset = self._offset(event, x) if x.dtype.kind in "iu" and wanted.dtype.kind == "f" else None
            samples.append(
                Sample(x, wanted, reference, sum, event.frame.process.id, _like(x, summed, position), offset)
            )
        return samples

    def exact_of_all(self, events: Sequence[Event]) -> Array:
        """For evaluations of one op that `acts_by_element`: their exact results along a new first axis, in one go."""
        columns = zip(*(each.operands for each in events), strict=True)
        return self._by_element(events[0], [stacked(self._setup.backend.xp, each) for each in columns])

    def has_exact_zeros(self, event: Event) -> bool:
        """Whether the op is known to give zero in f64 too, wherever its unrounded result is zero."""
        is_zero: Array = event.unrounded[0] == 0
        operands = [x[is_zero] for x in event.operands if is_array(x)] if acts_by_element(event) else None
        return operands is not None and not self._by_element(event, operands).any()

    def _by_element(self, event: Event, operands: list[RuntimeValue]) -> Array:
        return self._interpreter.evaluate(event.instruction, Frame({}, lanes=Lanes(are_on=True)), operands).results[0]

    def _without_alignment(self, summation: Summation, x: RuntimeValue) -> RuntimeValue:
        """A result, less what a tensor core lost: neither its operands' nor its own rounding is the unit's doing."""
        if not is_array(x) or x.size != summation.totals.size:
            return None
        math = Arithmetic(self._setup.backend, Numerics(), OpPrecision(F64, is_reference=True))
        lost = summation.totals - add_up(math, replace(summation.prepared, unit=None, blocks=()))
        summed: RuntimeValue = math.xp.asarray(x - lost.reshape(x.shape))
        return summed

    def _offset(self, event: Event, x: Array) -> Array | None:
        view, element = event.view, event.view.op.results[0].element
        if isinstance(element, QuantType):
            return parameters_of(self._setup.math, x, element)[1]
        machine = self._interpreter.machine_for(view, event.frame)
        return view.offset(machine, event.operands) if isinstance(view, Quantize) else None

    def _in_f64(
        self, interpreter: Interpreter, event: Event, operands: Sequence[RuntimeValue]
    ) -> Sequence[RuntimeValue]:
        """Where the op fails in f64, it is taken to have made no error."""
        frame = event.frame if event.shares is None else replace(event.frame, peers=_RecordedPeers(event.shares))
        try:
            return interpreter.evaluate(event.instruction, frame, list(operands)).results
        except Error:
            return event.results


def _unstored(event: Event) -> Sequence[RuntimeValue]:
    """The exact results of an op that rounds nothing itself."""
    return event.unrounded if event.precision.stores else event.results


def _like(x: Array, results: Results, position: int) -> Array | None:
    """The counterpart of `x` among another run's results, if it has the same shape."""
    other = None if results is None else results[position]
    return other if is_array(other) and other.shape == x.shape else None


def _stalls_on_narrowed_operands(event: Event) -> bool:
    _, _, accumulator, _ = event.summations[-1]
    are_narrowed = event.precision.recipe is not None or any(map(is_not, event.narrowed, event.operands))
    return accumulator is not None and is_narrow(accumulator) and are_narrowed


class Recorder(Listener):
    """Hands `take` every evaluation at some sites, with the `reference` run's values if there is one."""

    def __init__(
        self,
        setup: Setup,
        sites: Collection[Site],
        take: Callable[[Site, Sample], None],
        reference: ReferenceRun | None = None,
    ) -> None:
        self._sites, self._take, self._reference, self._sampler = sites, take, reference, Sampler(setup)
        self._values = {value for _, value in sites}

    def after(self, event: Event) -> None:
        if self._values.isdisjoint(results := event.view.op.results):
            return
        for value, sample in zip(
            results, self._sampler.samples(event, self._reference.results if self._reference else None), strict=True
        ):
            if sample and (site := site_of(value, event.frame.parents)) in self._sites:
                self._take(site, sample)


def run_as_far_as(setup: Setup, sites: Collection[Site], *listeners: Listener) -> None:
    """Run again, but only what the values at these sites depend on."""
    needed = freeing(list(_instructions_behind(setup, sites))[::-1], ())
    with setup.backend.running(), suppress(RunError):  # the first run has reported any error
        setup.interpreter(setup.policy, *listeners).run(needed, setup.first_frame())


def _instructions_behind(setup: Setup, sites: Collection[Site]) -> Iterator[Instruction]:
    """Last first. Stochastic rounding makes every op depend on all before it."""
    around, needed = {ids[0] for ids, _ in sites if ids}, {value for ids, value in sites if not ids}
    has_begun = False

    def has_effects(op: Op) -> bool:
        return setup.numerics.rounding == "stochastic" or not is_pure(op)

    for instruction in reversed(setup.program.instructions):
        op = instruction.op
        if op.id in around or not needed.isdisjoint(op.results) or (has_begun and has_effects(op)):
            has_begun = True
            needed.update(op.inputs())
            yield instruction


def recompute(setup: Setup, sites: Collection[Site]) -> dict[Site, list[Sample]]:
    """Every evaluation at these sites, one process after the other."""
    samples: dict[Site, list[Sample]] = {site: [] for site in sites}
    reference = ReferenceRun(setup, setup.first_frame())
    recorder = Recorder(setup, samples, lambda site, sample: samples[site].append(sample), reference)
    run_as_far_as(setup, sites, reference, recorder)
    return {site: sorted(each, key=lambda sample: sample.process) for site, each in samples.items()}
