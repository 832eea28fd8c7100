"""Names the ops that made the outputs wrong: the causes, not the symptoms."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...ir.kernels.statistics import deviation
from ...ir.numerics import Array
from .effects import Effect, arrays_in, effect_on, outputs_with
from .records import Record, Sample, Site
from .sentences import cause_and_remedy, consequence
from .setup import Setup
from .suspects import NEGLIGIBLE, Kind, Suspect, repair, suspects_among
from .tracer import recompute

MOST_SUSPECTS_TRIED = 12  # each costs one run in f64


@dataclass(frozen=True, repr=False)
class Finding:
    """`effect` is the relative RMS error that this alone puts on the outputs. `line` is in the IR's text, and
    `source` in the program that was compiled. `op_ids` lead from the entry function to the op."""

    kind: Kind
    op: str
    value: str
    sentence: str
    remedy: str
    effect: float
    line: int | None
    source: str | None
    op_ids: tuple[int, ...]

    def __str__(self) -> str:
        places = ", ".join(filter(None, [self.source, f"IR line {self.line}" if self.line else None]))
        return f"{self.sentence} {self.remedy}" + (f" ({places})" if places else "")

    def __repr__(self) -> str:
        return f"<{self.kind}: {self}>"


def find(
    setup: Setup,
    records: Sequence[Record],
    outputs: Sequence[Array],
    references: Sequence[Array],
    path_of: Callable[[Record], str],
) -> list[Finding]:
    xp = setup.backend.xp
    overall = effect_on(xp, outputs, references)
    has_specials = any(x.dtype.kind in "fc" and not bool(xp.isfinite(x).all()) for x in arrays_in(outputs))
    suspects = [each for each in suspects_among(records) if has_specials or overall.error > each.threshold]
    suspects = suspects[:MOST_SUSPECTS_TRIED]
    samples = _samples_of(setup, suspects)
    order = {record: position for position, record in enumerate(records)}

    guilty: list[tuple[Suspect, Effect]] = []
    for suspect in sorted(suspects, key=lambda suspect: order[suspect.record]):
        effect = _effect_of(setup, suspect, samples[suspect.record.site], references)
        # 0/0 after an underflow, or inf/inf after an overflow, is the earlier op's doing.
        is_symptom = suspect.kind == "invalid operation" and any(earlier.error == math.inf for _, earlier in guilty)
        if effect.error > max(suspect.threshold, _output_noise(setup, records)) and not is_symptom:
            guilty.append((suspect, effect))
    follow_ons = [each for each, _ in guilty[1:] if _passes_damage_on(each, samples[each.record.site], xp)]
    guilty.sort(key=lambda pair: (pair[0] in follow_ons, -pair[1].error))
    return [
        _finding(
            setup, each, effect, _worst_process(setup, samples[each.record.site]), path_of(each.record), len(guilty) > 1
        )
        for each, effect in guilty
    ]


def _worst_process(setup: Setup, samples: Sequence[Sample]) -> Sample:
    """The last evaluation of the process that has the largest own error in it."""
    last = {sample.process: sample for sample in samples}
    return max(last.values(), key=lambda sample: deviation(setup.backend.xp, sample.actual, sample.exact).relative)


def _passes_damage_on(suspect: Suspect, samples: Sequence[Sample], xp: Any) -> bool:
    """Whether its operands were off by more than rounding, so that it ranks after whatever spoiled them."""
    if suspect.kind == "invalid operation":
        return not _fails_in_f64(xp, samples)
    return suspect.kind == "cancellation" and suspect.record.operand_error > 2 * suspect.format.epsilon


def _fails_in_f64(xp: Any, samples: Sequence[Sample]) -> bool:
    return any(each.reference is not None and not bool(xp.isfinite(each.reference).all()) for each in samples)


def _output_noise(setup: Setup, records: Sequence[Record]) -> float:
    """An effect that is smaller than the outputs' own rounding cannot be seen in them."""
    returned = set(setup.module.functions[setup.function].regions[0].blocks[0].yielded)
    epsilons = [record.format.epsilon for record in records if record.format and record.value in returned]
    return min(epsilons, default=0.0) / 4


def _samples_of(setup: Setup, suspects: Sequence[Suspect]) -> dict[Site, list[Sample]]:
    samples, missing = {}, set()
    for record in (suspect.record for suspect in suspects):
        if record.sample is not None and len(record.errors_by_iteration) == 1 and record.accumulator is None:
            samples[record.site] = [record.sample]
        else:
            missing.add(record.site)
    return samples | (recompute(setup, missing) if missing else {})


def _effect_of(setup: Setup, suspect: Suspect, samples: Sequence[Sample], references: Sequence[Array]) -> Effect:
    xp, site = setup.backend.xp, suspect.record.site
    damaged = outputs_with(setup, site, samples, suspect.damage)
    effect = Effect(math.inf) if damaged is None else effect_on(xp, damaged, references)
    is_fault = suspect.kind in ("invalid operation", "overflow")
    if effect.error > NEGLIGIBLE or not is_fault or not _fails_in_f64(xp, samples):
        return effect
    # f64 fails here too, so the question is whether the outputs would be finite without it.
    repaired = outputs_with(setup, site, samples, repair)
    effect = effect if repaired is None else effect_on(xp, references, repaired)
    return effect if effect.nan or effect.infinite else Effect(0.0)


def _finding(
    setup: Setup, suspect: Suspect, effect: Effect, sample: Sample, path: str, is_one_of_several: bool
) -> Finding:
    record, op = suspect.record, suspect.record.op
    cause, remedy = cause_and_remedy(setup, suspect, sample)
    outcome = consequence(suspect, effect, is_one_of_several)
    location = op.location if op else None
    return Finding(
        kind=suspect.kind,
        op=op.name if op else "argument",
        value=path,
        sentence=f"{path} = {op.name} {cause} {outcome}" if op else f"The argument {path} {cause} {outcome}",
        remedy=remedy,
        effect=effect.error,
        line=setup.module.line_of(op) if op else None,
        source=location.file_and_line if location else None,
        op_ids=tuple(each.id for each in (*record.parents, *filter(None, [op]))),
    )
