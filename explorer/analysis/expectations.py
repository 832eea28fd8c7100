"""What `reference=` expects of a program's values: those of another module, or tensors that the user has recorded."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ...ir.core.attributes import Dictionary
from ...ir.core.module import Module
from ...ir.core.ops import Value
from ...ir.core.paths import enclosing_scopes, modules_around, scope_of
from ...ir.dialects.machine import RuntimeValue
from ...ir.frontends import load
from ...ir.interpreter import Declared, Event, Frame, Interpreter, Listener
from ...ir.interpreter.inputs import bind_inputs
from ...ir.interpreter.plan import body_of
from ...ir.interpreter.run import upload
from ...ir.numerics import Array, FloatFormat, format_of_dtype
from ...ir.numerics.formats import format_named, name_of
from ...ir.support.array_files import inputs_in
from ...ir.support.errors import Error, unknown_name
from ...ir.support.foreign_arrays import on_host
from .counterparts import Flow, counterparts
from .notes import listed
from .records import Record, Site
from .setup import Setup


@dataclass(frozen=True, eq=False)
class Expectation:
    """One tensor of the reference, which `fetch` gives on the backend, and which is stored in `format`.

    It stands for the nearest of `records`: a module may give several tensors, or be called several times.
    """

    name: str
    records: Sequence[Record]
    fetch: Callable[[], RuntimeValue]
    format: FloatFormat | None = None


@dataclass(frozen=True)
class Expectations:
    """`notes` say what is not compared. `flow` is ours, if the reference is a module."""

    all: Sequence[Expectation]
    notes: list[str] = field(default_factory=list)
    flow: Flow | None = None


def read_reference(given: Any) -> Module | Mapping[str, Any] | Sequence[Any]:
    """A module, tensors by name, or the outputs in order."""
    if isinstance(given, str | os.PathLike):
        if not os.fspath(given).lower().endswith((".npy", ".npz")):
            return load(given)
        arrays = inputs_in(given)
        return arrays[0] if isinstance(arrays[0], Mapping) else arrays
    if isinstance(given, Module | Mapping):
        return given
    if isinstance(given, list | tuple) and all(hasattr(each, "shape") for each in given):
        return given
    if callable(given):
        raise Error(f"reference= takes no {type(given).__name__}: give irlens.load(model, ...), or the model's outputs")
    if not (hasattr(given, "shape") or isinstance(given, list | tuple | int | float)):
        raise Error(f"reference= takes a module, a path, arrays or a dict of them, but got {type(given).__name__}")
    return [given]


def expectations_of(
    reference: Any, setup: Setup, inputs: Sequence[Any], sites: Mapping[Site, Record], paths: Mapping[str, Record]
) -> Expectations:
    """`inputs` are as the user gave them, since ours may have been rounded."""
    if isinstance(reference := read_reference(reference), Module):
        return _of_module(reference, setup, inputs, sites)
    outputs = [sites.get(((), value)) for value in setup.program.returned]
    if isinstance(reference, Mapping):
        return _of_tensors(reference, setup, _named_records(setup, sites, paths, outputs))
    if not 0 < len(reference) <= len(outputs):
        raise Error(f"reference= has {len(reference)} arrays, but @{setup.function} returns {len(outputs)}")
    named = {f"output {position}": [record] for position, record in enumerate(outputs) if record}
    return _of_tensors({f"output {position}": x for position, x in enumerate(reference)}, setup, named)


def _of_module(other: Module, setup: Setup, inputs: Sequence[Any], sites: Mapping[Site, Record]) -> Expectations:
    function = setup.function if setup.function in other.functions else other.entry_name()
    ours, theirs = Flow(body_of(setup.module, setup.function)), Flow(body_of(other, function))
    returned = setup.program.returned
    if len(returned) != len(theirs.block.yielded):
        raise Error(f"the reference returns {len(theirs.block.yielded)} tensors, but this module {len(returned)}")
    pairs = counterparts(ours, theirs) | dict(zip(returned, theirs.block.yielded, strict=True))
    pairs = {value: counterpart for value, counterpart in pairs.items() if ((), value) in sites}
    run = _OtherRun(other, function, setup, inputs, list(pairs.values()))
    found = [Expectation("", [sites[(), value]], partial(run.take, each)) for value, each in pairs.items()]
    alone = sum(value not in pairs for value in ours.computed)
    note = f"{alone:,} of {len(ours.computed):,} computed values have no counterpart in the reference"
    is_nested = any(parents for parents, _ in sites)
    note += ", and none inside a call or a region was given one." if is_nested else "."
    return Expectations(found, [note] if alone or is_nested else [], ours)


class _OtherRun(Listener):
    """Runs the reference only as far as is asked, and holds each of the `wanted` values only until it is taken."""

    def __init__(
        self, module: Module, function: str, setup: Setup, inputs: Sequence[Any], wanted: Sequence[Value]
    ) -> None:
        self._interpreter = Interpreter(module, setup.backend, Declared(setup.numerics), [self])
        program = self._interpreter.program(function)
        try:
            arguments = upload(setup.math, module, function, bind_inputs(module, function, inputs))
        except Error as error:
            raise Error(f"the reference does not take these inputs: {error}") from None
        self._frame, self._left = Frame.first(program, arguments), iter(program.instructions)
        self._wanted, self._held = Counter(wanted), dict[Value, RuntimeValue]()

    def after(self, event: Event) -> None:
        pairs = zip(event.view.op.results, event.results, strict=True)
        self._held.update({value: x for value, x in pairs if self._wanted[value] and not event.frame.parents})

    def take(self, value: Value) -> RuntimeValue:
        try:
            while value not in self._held:
                self._interpreter.run([next(self._left)], self._frame)
        except Error as error:
            raise Error(f"the reference does not run: {error}") from None
        self._wanted[value] -= 1
        return self._held[value] if self._wanted[value] else self._held.pop(value)


def _named_records(
    setup: Setup, sites: Mapping[Site, Record], paths: Mapping[str, Record], outputs: Sequence[Record | None]
) -> dict[str, list[Record]]:
    """For each name that a tensor may go by: a module's path stands for the values that leave that module."""
    block, named = body_of(setup.module, setup.function), defaultdict[str, dict[Record, None]](dict)
    scopes = {op: {*modules_around(op), *enclosing_scopes(scope_of(op))} for op in block.ops}
    producers = {result: op for op in block.ops for result in op.results}
    for user in block.ops:
        for value in user.inputs():
            if value in producers and (record := sites.get(((), value))):
                op = producers[value]
                for name in (scopes[op] - scopes[user]) | ({scope_of(op)} - {scope_of(user), ""}):
                    named[name][record] = None
    described = setup.module.functions[setup.function].attributes.get("res_attrs")
    for position, record in enumerate(outputs):
        own = described[position] if isinstance(described, tuple) and position < len(described) else None
        names = [each for each in own.values() if isinstance(each, str)] if isinstance(own, Dictionary) else []
        for name in ("", f"out{position}", *names):
            named[name] |= {record: None} if record else {}
    return {name: list(records) for name, records in named.items()} | {path: [each] for path, each in paths.items()}


def _of_tensors(tensors: Mapping[str, Any], setup: Setup, named: Mapping[str, Sequence[Record]]) -> Expectations:
    found, skipped = [], []
    for key, given in tensors.items():
        for name, x in _tensors_in(str(key), given):
            array, records = _numbers(name, x), named.get(key, ())
            if fitting := [record for record in records if record.shape == array.shape]:
                format = format_named(name_of(getattr(x, "dtype", array.dtype)))
                found.append(Expectation(name, fitting, partial(_uploaded, setup, array), format))
            elif records:
                skipped.append(f"{name} (its shape is {list(array.shape)}, and ours {list(records[-1].shape)})")
            else:
                skipped.append(f"{name} (no op has that name)")
    if not found:
        if unknown := [key for key in tensors if key not in named]:
            raise unknown_name("value, output or module", unknown[0], filter(None, named))
        raise Error(f"reference= has no tensor to compare{': ' if skipped else ''}{listed(skipped)}")
    return Expectations(found, [f"Not compared: {listed(skipped)}."] if skipped else [])


def _tensors_in(name: str, given: Any) -> Iterator[tuple[str, Any]]:
    """A forward hook may get a tuple or a dict, with other things among its tensors."""
    if isinstance(given, Mapping | tuple):
        for key, member in given.items() if isinstance(given, Mapping) else enumerate(given):
            if isinstance(member, Mapping | tuple) or hasattr(member, "shape"):
                yield from _tensors_in(name if len(given) == 1 else f"{name}[{key}]", member)
    elif hasattr(given, "shape") or isinstance(given, list | int | float):
        yield name, given


def _numbers(name: str, x: Any) -> np.ndarray:
    try:
        array = np.asarray(on_host(x))
    except ValueError:
        raise Error(f"reference=: {name} holds lists of different lengths, which make no array") from None
    if array.dtype.kind not in "biufc" and format_of_dtype(array.dtype) is None:
        raise Error(f"reference=: {name} holds {array.dtype.name}, and not numbers")
    return array


def _uploaded(setup: Setup, array: np.ndarray) -> Array:
    return setup.backend.upload(array.astype(np.complex128 if array.dtype.kind == "c" else np.float64))
