"""The ways in which an op can lose precision: how each shows in its statistics, and the damage that it does."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from ...ir.kernels import functions
from ...ir.kernels.statistics import overflow_threshold
from ...ir.kernels.sums import is_narrow
from ...ir.numerics import Array, FloatFormat
from .records import Record, Sample

Kind = Literal[
    "overflow", "underflow", "invalid operation", "cancellation", "stalled accumulator", "accumulator overflow"
]
LEAST_AMPLIFICATION = 8  # three bits lost
NEGLIGIBLE = 1e-4
LEAST_ROUNDING_ERROR = 1e-12  # a smaller one means that a mask's huge values swamp the measure
FEWEST_STEPS_TO_STALL = 8


@dataclass(frozen=True)
class Suspect:
    """`alarm` orders suspects before their effect is known."""

    record: Record
    format: FloatFormat
    kind: Kind
    alarm: float

    @property
    def threshold(self) -> float:
        """The effect that makes it a finding: clearly more than ordinary rounding in its format would have."""
        if self.kind in ("overflow", "accumulator overflow", "invalid operation"):
            return NEGLIGIBLE
        format = self.record.accumulator if self.kind == "stalled accumulator" else None
        return max(NEGLIGIBLE, min(2 * (format or self.format).epsilon, 0.1))

    def damage(self, xp: Any, x: Array, sample: Sample) -> Array:
        actual, exact = sample.actual, sample.exact
        match self.kind:
            case "overflow" if not self.record.operand_overflow:
                is_too_large = xp.abs(exact) > overflow_threshold(self.format)
                return xp.where(is_too_large | (xp.isfinite(exact) & ~xp.isfinite(actual)), actual, x)
            case "underflow":
                return xp.where((xp.abs(exact) < self.format.smallest_normal) & (exact != 0), actual, x)
            case "invalid operation":
                return xp.where(xp.isfinite(exact), x, exact)
            case "cancellation":
                return xp.where(xp.isfinite(actual), actual, x)
        return xp.where(xp.isfinite(exact), x + (actual - exact), x)


def repair(xp: Any, x: Array, sample: Sample) -> Array:
    """For a fault that the f64 run has too: a harmless number in place of what the op made."""
    return xp.where(xp.isfinite(sample.exact), x, 1.0)


def suspects_among(records: Iterable[Record]) -> list[Suspect]:
    """Most alarming first. An op with a body is left out where an op in that body shows the same."""
    found = [suspect for record in records if record.format for suspect in _suspicions(record, record.format)]
    inside = {(parent.id, suspect.kind) for suspect in found for parent in suspect.record.parents}
    outermost = [each for each in found if not (each.record.op and (each.record.op.id, each.kind) in inside)]
    return sorted(outermost, key=lambda suspect: -suspect.alarm)


def _suspicions(record: Record, format: FloatFormat) -> Iterable[Suspect]:
    view, counts, own = record.view, record.census, record.own.relative
    if view is not None and view.control_flow:
        return
    in_narrow_sum = record.accumulator is not None and is_narrow(record.accumulator)
    if counts.overflow or counts.saturated or record.operand_overflow:
        is_in_sum = in_narrow_sum and not record.operand_overflow
        yield Suspect(record, format, "accumulator overflow" if is_in_sum else "overflow", math.inf)
    elif in_narrow_sum and own > NEGLIGIBLE:
        yield Suspect(record, format, "stalled accumulator", own)
    elif _adds_in_a_loop(record) and is_narrow(format) and (drift := record.errors_by_iteration[-1][1]):
        yield Suspect(record, format, "stalled accumulator", drift)
    if record.invalid:
        yield Suspect(record, format, "invalid operation", 1.0)
    if own > 0 and counts.underflow + counts.subnormal:
        yield Suspect(record, format, "underflow", max(own, counts.underflow / counts.size))
    subtracts = view is not None and (view.function in (functions.add, functions.subtract) or record.terms > 1)
    total = record.total.relative if record.total else 0.0
    is_amplified = (
        record.operand_error > LEAST_ROUNDING_ERROR and LEAST_AMPLIFICATION * record.operand_error <= total < math.inf
    )
    if subtracts and is_amplified and total > max(2 * own, NEGLIGIBLE):
        yield Suspect(record, format, "cancellation", total)


def _adds_in_a_loop(record: Record) -> bool:
    """Such as a running sum in a body that is evaluated step by step."""
    adds = record.view is not None and record.view.function is functions.add
    return adds and record.iterations >= FEWEST_STEPS_TO_STALL
