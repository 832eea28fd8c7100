"""What `analyze` gives."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from html import escape
from typing import Any, NoReturn

import numpy as np

from ...ir.core.ops import Op, Value
from ...ir.core.paths import as_written, paths_of
from ...ir.interpreter.grids import as_given
from ...ir.interpreter.run import download
from ...ir.support.boundary import public
from ...ir.support.errors import Error, unknown_name
from ..figures import percent
from .effects import Effect, overall_effect
from .expectations import expectations_of
from .findings import Finding, find
from .lineage import Lineage
from .notes import notes_on
from .parting import Parting, parting_from
from .ranking import worst_values
from .records import Record, Site, site_of
from .search import Group
from .setup import Setup
from .trace import Trace
from .undefined import notes_on_undefined
from .values import Reruns, ValueReport

WORTH_A_RANKING = 2e-3
_COLUMNS = (
    *("op", "scope", "format", "shape", "own_error", "total_error", "own_ulps", "total_ulps", "own_sqnr", "total_sqnr"),
    *("overflow", "saturated", "underflow", "subnormal", "infinite", "nan_created", "nan_inherited"),
)


class Analysis(Mapping[str, ValueReport]):
    """Every value of a run, by its path. `error` is what stopped the run, if anything did."""

    def __init__(self, setup: Setup, is_seeded: bool, traced: Trace) -> None:
        self.module, self.numerics, self.backend = setup.module, setup.numerics, setup.backend.name
        self.inputs, self.inputs_are_seeded, self.error = setup.inputs, is_seeded, traced.error
        self._setup, self._results, self._references = setup, traced.results, traced.references
        self._records = [record for record in traced.records if record.value.name]
        self._sites = {record.site: record for record in traced.records}
        self._reruns = Reruns(setup, traced.records)
        self._paths = _name(self._records, setup.snapshots.versions.values())
        self._by_path = {paths_of(record.value, record.parents)[0]: record for record in self._records}
        self._by_path |= {path: record for record, path in self._paths.items()}
        self._parting: Parting | None = None

    @property
    def has_reference(self) -> bool:
        """Whether it was measured against a `reference=`, besides f64."""
        return self._parting is not None

    @cached_property
    def outputs(self) -> list[np.ndarray]:
        setup = self._finished()
        pairs = zip(self._results, setup.program.returned, strict=True)
        outputs = [download(setup.math, x, value.type, bool(setup.precision)) for x, value in pairs]
        return as_given(setup.module, setup.function, setup.inputs, outputs)

    @property
    def output_error(self) -> float | None:
        """The largest error among the outputs: against `reference=` if that has any, or else against f64.

        It is None if the program does not run in f64.
        """
        self._finished()
        if self._parting and self._parting.outputs is not None:
            return self._parting.outputs
        return None if self._references is None else self._overall.error

    @property
    def findings(self) -> list[Finding]:
        """The ops that made the outputs wrong, worst first. With none, see `notes` too."""
        parting = self._parting and self._parting.finding
        return [parting, *self._found[0]] if parting else self._found[0]

    @cached_property
    def notes(self) -> list[str]:
        """Whatever `findings` and `output_error` exempted, left untried or do not explain, in sentences."""
        lineage, path_of = Lineage(self._setup, self._sites), self._paths.__getitem__
        notes = list(notes_on(self._setup, self._records, lineage, self._overall, *self._found, path_of))
        notes[:0] = notes_on_undefined(self._setup)
        if self._parting and self._parting.outputs is not None:
            notes.insert(
                0, f"The outputs' error is against the reference; against f64 it is {percent(self._overall.error)}."
            )
        return [*notes, *self._parting.notes] if self._parting else notes

    @cached_property
    def _overall(self) -> Effect:
        setup = self._finished()
        if self._references is None:
            raise Error("the program does not run in f64, so there is nothing to measure the outputs against")
        with setup.backend.running():
            return overall_effect(setup.backend, setup.arguments, self._results, self._references)

    @cached_property
    def _found(self) -> tuple[list[Finding], list[Group]]:
        setup, overall = self._setup, self._overall
        with setup.backend.running():
            return find(setup, self._sites, self._references or (), overall, self._paths.__getitem__)

    @public
    def worst(self, count: int = 10, depth: int | None = None) -> list[ValueReport]:
        """The values with the largest own error; with a `depth`, the worst one of each scope that many levels down."""
        return worst_values(self.values(), count, depth)

    def report_on(self, value: Value, parents: tuple[Op, ...] = ()) -> ValueReport | None:
        """For a value of the module, where it ran inside these calls and region ops; None if it did not run.

        For a memref of the entry function, it is about what that holds in the end.
        """
        if versions := self._setup.snapshots.versions.get(value):
            value, parents = versions[-1], ()
        record = self._written_sites.get(site_of(value, as_written(parents)))
        return ValueReport(self._reruns, record, self._paths.get(record, "")) if record else None

    @cached_property
    def _written_sites(self) -> dict[Site, Record]:
        """A kernel's argument is measured as the tensor that it was launched with."""
        given = (each.op.results[0] for each in self._setup.program.arguments)
        written = dict(zip(given, self.module.functions[self._setup.function].entry_block.arguments, strict=False))
        return {
            site_of(written.get(each.value, each.value), as_written(each.parents)): each
            for each in self._sites.values()
        }

    def written_by(self, op: Op, parents: tuple[Op, ...] = ()) -> list[ValueReport]:
        """For an op on buffers: what it stores, or else what they hold after the outermost op that it runs inside."""
        own = self._results_by_op.get((*(parent.id for parent in parents), op.id))
        reports = [self.report_on(value, parents) for value in own or ()]
        return list(filter(None, reports or map(self.report_on, self._setup.snapshots.after.get(op.id, ()))))

    def contents_of(self, buffer: Value) -> list[ValueReport]:
        """What a buffer of the entry function holds, first as it comes in, if it does, and then after each write."""
        return list(filter(None, map(self.report_on, self._setup.snapshots.versions.get(buffer, ()))))

    @cached_property
    def _results_by_op(self) -> dict[tuple[int, ...], tuple[Value, ...]]:
        ran = ((as_written(record.parents), record.op) for record in self._records)
        return {tuple(each.id for each in (*parents, op)): op.results for parents, op in ran if op}

    def to_dataframe(self) -> Any:
        """A pandas table with a row for each value."""
        try:
            import pandas
        except ImportError:
            raise Error("to_dataframe needs pandas: pip install pandas") from None
        rows = {path: [getattr(report, column) for column in _COLUMNS] for path, report in self.items()}
        table = pandas.DataFrame.from_dict(rows, orient="index", columns=_COLUMNS).rename_axis("value")
        scopes = [scope.encode(errors="surrogateescape").decode(errors="backslashreplace") for scope in table["scope"]]
        return table.assign(scope=scopes, format=[str(format or "") for format in table["format"]])

    def __reduce__(self) -> NoReturn:
        raise Error(
            "an analysis cannot be pickled, since it reruns its module; keep its to_dataframe() or its findings"
        )

    def _finished(self) -> Setup:
        if self.error is not None:
            raise self.error
        return self._setup

    def __getitem__(self, path: str) -> ValueReport:
        if path not in self._by_path:
            calls = [known for known, record in self._by_path.items() if path in paths_of(record.value, record.parents)]
            if calls:
                raise Error(f"{path} is computed by {len(calls)} calls; choose one, such as {calls[0]}")
            raise unknown_name("value", path, self)
        return ValueReport(self._reruns, self._by_path[path], self._paths[self._by_path[path]])

    def __contains__(self, path: object) -> bool:
        return path in self._by_path

    def get(self, path: str, default: Any = None) -> Any:
        return self[path] if path in self._by_path else default

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths.values())

    def __len__(self) -> int:
        return len(self._paths)

    def _summary(self) -> list[str]:
        inputs = "seeded inputs" if self.inputs_are_seeded else "your inputs"
        lines = [f"Analysis of @{self._setup.function} on {inputs} ({self.backend}; {self.numerics})"]
        if self.error is not None or self.output_error is None:
            return [*lines, f"Stopped: {self.error or 'the program does not run in f64'}"]
        findings = [f"⚠ {finding}" for finding in self.findings] or ["No findings."]
        if not self.findings and self.output_error > WORTH_A_RANKING:
            ranked = (f"{each.scope or each.path} ({each.op}, {percent(each.own_error)})" for each in self.worst(3))
            findings = [f"No findings: no one op is at fault. Most is lost in {', '.join(ranked)}."]
        return [*lines, f"Total error of the outputs: {percent(self.output_error)}", *findings, *self.notes]

    def __repr__(self) -> str:
        return "\n".join(self._summary())

    def _repr_html_(self) -> str:
        heading, *lines = map(escape, self._summary())
        return f"<div><small>{heading}</small>{''.join(f'<p>{line}</p>' for line in lines)}</div>"

    __eq__, __hash__ = object.__eq__, object.__hash__


def measure_against(analysis: Analysis, reference: Any, inputs: Sequence[Any]) -> None:
    """Add `reference=` to an analysis. `inputs` are as the user gave them, and none for seeded ones."""
    setup = analysis._finished()
    with setup.backend.running():
        expected = expectations_of(reference, setup, inputs or setup.inputs, analysis._sites, analysis._by_path)
    if analysis.inputs_are_seeded and expected.flow is None:
        raise Error("tensors in reference= say nothing about seeded inputs; give the inputs that they were made from")
    analysis._parting = parting_from(
        setup, expected, Lineage(setup, analysis._sites), lambda record: analysis._paths.get(record, "")
    )
    for record, distance in analysis._parting.distances.items():
        record.reference_error = distance


def _name(records: Sequence[Record], versions: Iterable[Sequence[Value]]) -> dict[Record, str]:
    """A function's name stands for its call if there is only one. Sibling regions may reuse a name: `%2`, `%2'`.

    Among the `versions` of a buffer's contents, the last has its name, and each prime goes one back.
    """
    ages = {value: age for each in versions for age, value in enumerate(reversed(each))}
    newest_first = sorted(records, key=lambda record: ages.get(record.value, 0))
    candidates = {record: paths_of(record.value, record.parents) for record in newest_first}
    uses, taken, names = Counter(paths[-1] for paths in candidates.values()), set(), {}
    for record, paths in candidates.items():
        path = paths[-1] if uses[paths[-1]] == 1 else paths[0]
        while path in taken:
            path += "'"
        taken.add(path)
        names[record] = path
    return {record: names[record] for record in records}
