"""What a traced run keeps about each value."""

from dataclasses import dataclass, field
from math import prod
from typing import TypeAlias

import numpy as np

from ...ir.backends.layout import bytes_behind
from ...ir.core.ops import Op, Value
from ...ir.dialects.base import OpView
from ...ir.kernels.statistics import Census, Deviation, overflow_threshold
from ...ir.kernels.terms import Sum, Unit
from ...ir.numerics import Array, FloatFormat, Quantizer

# A value, and the ids of the calls and region ops that it runs inside.
Site: TypeAlias = tuple[tuple[int, ...], Value]
Errors: TypeAlias = tuple[float, float | None]  # own and total


def site_of(value: Value, parents: tuple[Op, ...]) -> Site:
    return tuple(parent.id for parent in parents), value


@dataclass(slots=True)
class Sample:
    """One evaluation. `exact` is the op's result in f64 on the operands that it received.

    That and `reference` are left in f32 where they are arguments or constants that have only been moved.
    """

    actual: Array
    exact: Array
    reference: Array | None
    sum: Sum | None = None
    process: int = 0
    exactly_summed: Array | None = (
        None  # without its accumulator's loss, where `exact` differs from it in more than that
    )
    offset: Array | None = None  # the integer that stands for zero, if the op has quantized

    def centred(self) -> "Sample":
        """With the offset taken off, so that a relative error is that of the numbers that the integers stand for."""
        if self.offset is None:
            return self
        actual, exact, reference = (
            None if x is None else x.astype(np.float64) - self.offset for x in (self.actual, self.exact, self.reference)
        )
        return Sample(actual, exact, reference, self.sum, self.process, None, self.offset * 0)

    @property
    def is_a_sum(self) -> bool:
        """Whether `sum` has a total for each element."""
        return self.sum is not None and prod(self.sum.shape) == self.actual.size

    @property
    def bytes(self) -> int:
        return bytes_behind((self.actual, self.exact, self.reference))


@dataclass(frozen=True)
class Flushed:
    """`precision=` narrowed an operand to `format`, and this `share` of its nonzero elements became zero."""

    format: FloatFormat
    share: float


@dataclass(eq=False)
class Record:
    """Statistics over every evaluation of a value. `view` is None for an argument of the entry function."""

    value: Value
    view: OpView | None
    parents: tuple[Op, ...]
    format: FloatFormat | None
    shape: tuple[int, ...] = ()
    own: Deviation = field(default_factory=Deviation)
    total: Deviation | None = field(default_factory=Deviation)  # None where the f64 run took another path
    reference_error: float | None = None  # against `reference=`, if that has a tensor for this value
    census: Census = field(default_factory=Census)
    errors_by_process: dict[int, list[Errors]] = field(default_factory=dict)  # each time that one computed it
    nan_created: int = 0  # from finite operands
    invalid: int = 0  # NaN from operands that are not NaN, or infinity from finite ones, even in f64
    operand_overflow: int = 0  # elements too large for the format that `precision=` gives this op
    overflowed_as: Quantizer | None = None  # how a recipe stored those elements, if one did
    operand_underflow: Flushed | None = None
    operand_peak: float = 0.0  # the largest finite operand, noted only once something overflows
    fails_in_f64: bool = False  # its reference is not finite either, noted only once something goes wrong
    accumulator_error: float = 0.0  # its own error, less what narrowing its operands did
    has_estimated_ulps: bool = False  # `own.worst_ulps` leaves out what its f32 accumulator lost
    accumulator: FloatFormat | None = None
    unit: Unit | None = None  # the tensor core that added its terms
    terms: int = 0
    sample: Sample | None = None  # the last evaluation, if it fitted the budget

    @property
    def site(self) -> Site:
        return site_of(self.value, self.parents)

    @property
    def is_spared(self) -> bool:
        """Whether it holds a mask that is too large for its format."""
        counts = self.census
        is_beyond = self.format is not None and counts.peak > overflow_threshold(self.format)
        return is_beyond and not (counts.overflow or counts.saturated)

    @property
    def errors_by_iteration(self) -> list[Errors]:
        """One process after the other."""
        return [errors for _, each in sorted(self.errors_by_process.items()) for errors in each]

    @property
    def worst_total(self) -> float:
        """The largest total error of any one evaluation."""
        return max(total or 0.0 for each in self.errors_by_process.values() for _, total in each)

    @property
    def iterations(self) -> int:
        """The most that one process ran."""
        return max(map(len, self.errors_by_process.values()))

    @property
    def op(self) -> Op | None:
        return self.view.op if self.view else None
