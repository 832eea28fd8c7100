"""What the runs of one timeline share, so that a step or a toggle computes only what it affects.

An op of the entry function is known by what it is and by what computed its operands, back to the arguments. That
identity is worked out before anything runs, and no tensor is hashed. A call, or an op with regions, is one unit.
"""

import heapq
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ...ir.backends import Backend, find_backend
from ...ir.backends.layout import bytes_behind
from ...ir.core.module import FUNCTION_OPS, Module
from ...ir.core.ops import Op, Value
from ...ir.core.types import element_of
from ...ir.dialects.base import OpView, definition_of, holds_memrefs, view_of
from ...ir.dialects.machine import RuntimeValue
from ...ir.interpreter import Frame, Interpreter
from ...ir.interpreter.inputs import argument_types, bind_inputs
from ...ir.interpreter.plan import Argument, Program, freeing
from ...ir.interpreter.run import upload
from ...ir.kernels.arithmetic import Arithmetic

T = TypeVar("T")
Identity: TypeAlias = int
TENSOR_BUDGET = 256 << 20
LARGEST_INPUT_COPIED = 1 << 20


def owned(x: Any) -> Any:
    """Small inputs are copied, as the user may change them before a tensor is recomputed; weights are not."""
    return x.copy() if isinstance(x, np.ndarray) and x.flags.writeable and x.nbytes <= LARGEST_INPUT_COPIED else x


class ResultCache:
    """For one set of `inputs`. Notes on an op, which are small, are all kept; tensors only up to `budget` bytes."""

    def __init__(self, inputs: Sequence[Any], budget: int = TENSOR_BUDGET) -> None:
        self.inputs = list(map(owned, inputs))
        self.identities: dict[Hashable, Identity] = {}
        self.notes: dict[Identity, Any] = {}
        self.tensors = _Tensors(budget)
        self._latest: dict[Hashable, tuple[Hashable, Any]] = {}

    def serves(self, inputs: Sequence[Any]) -> bool:
        return _are_same(tuple(inputs), tuple(self.inputs))

    def latest(self, slot: Hashable, key: Hashable, make: Callable[[], T]) -> T:
        """For things as large as the weights: a slot holds one, which is made again when its key changes."""
        if slot not in self._latest or self._latest[slot][0] != key:
            self._latest.pop(slot, None)
            self._latest[slot] = key, make()
        made: T = self._latest[slot][1]
        return made

    def backend(self, name: str) -> Backend:
        return self.latest("backend", name, lambda: find_backend(name))

    def arguments(self, math: Arithmetic, module: Module, function: str) -> tuple[list[Any], list[RuntimeValue]]:
        """The inputs as a function takes them, on the host and on the backend."""
        bound = bind_inputs(module, function, self.inputs)
        slot, key = (
            ("arguments", math.numerics.rounds_like_ieee),
            (math.backend.name, tuple(map(element_of, argument_types(module, function)))),
        )
        return bound, self.latest(slot, key, lambda: upload(math, module, function, bound))

    def results(self, interpreter: Interpreter, function: str, arguments: Sequence[RuntimeValue]) -> list[RuntimeValue]:
        """What `interpreter.start` gives, for a policy that treats all ops alike."""
        program = interpreter.program(function)
        purpose = "results" if interpreter.poison is None else "results with their poison"
        agenda = Agenda(self, interpreter, program, purpose, lambda view: interpreter.policy.of(view, ()))
        frame = Frame.first(program, arguments)
        for op, results in agenda.tensors.items():
            frame.values.update(zip(op.results, results, strict=True))
        for instruction in agenda.to_run:
            interpreter.run([replace(instruction, last_uses=())], frame)
            results = frame.read(instruction.op.results)
            agenda.store(instruction.op, (), None if isinstance(instruction.view, Argument) else results)
            frame.keep(instruction, results)
        return frame.read(program.returned)


def _are_same(a: Any, b: Any) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_are_same, a, b))
    if a is b or not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray)):
        return a is b
    return (a.dtype, a.shape) == (b.dtype, b.shape) and a.tobytes() == b.tobytes()


class _Tensors:
    """Those that the latest run has no use for go first, and then the largest: many small ones save more work."""

    def __init__(self, budget: int) -> None:
        self._budget, self._spent = budget, 0
        self._kept: dict[Identity, tuple[Any, int]] = {}
        self._current: set[Identity] = set()
        self._victims: list[tuple[bool, int, int, Identity]] = []  # a heap, made only when room is needed
        self._age = count()

    def get(self, identity: Identity | None) -> Any:
        return self._kept[identity][0] if identity in self._kept else None

    def favour(self, current: set[Identity]) -> None:
        self._current, self._victims = current, []

    def add(self, identity: Identity, tensors: Any) -> None:
        if identity in self._kept or (size := bytes_behind(tensors)) > self._budget:
            return
        self._kept[identity] = tensors, size
        self._spent += size
        if self._victims:
            heapq.heappush(self._victims, self._as_victim(identity))
        elif self._spent > self._budget:
            self._victims = sorted(map(self._as_victim, self._kept))
        while self._spent > self._budget:
            self._spent -= self._kept.pop(heapq.heappop(self._victims)[-1])[1]

    def _as_victim(self, identity: Identity) -> tuple[bool, int, int, Identity]:
        return identity in self._current, -self._kept[identity][1], next(self._age), identity


class Agenda:
    """For one run of a program: the `notes` and `tensors` that are known of its ops, and what is left `to_run`.

    An op runs if it is new, or if its tensors are gone and one that runs needs them. `purpose` is whatever else the
    results depend on, and `context` the same for one op.
    """

    def __init__(
        self,
        cache: ResultCache,
        interpreter: Interpreter,
        program: Program,
        purpose: Hashable,
        context: Callable[[OpView], Hashable],
    ) -> None:
        self._cache, self._module = cache, interpreter.module
        self._functions: dict[str, object] = {}
        self._identities: dict[Op, Identity] = {}
        if (numerics := interpreter.policy.numerics).rounding != "stochastic":  # or an op depends on all before it
            declarations = tuple(op for op in self._module.symbols.values() if op.name not in FUNCTION_OPS)
            self._identify(
                program, self._identity((purpose, interpreter.backend.name, numerics, declarations)), context
            )
        cache.tensors.favour(set(self._identities.values()))
        self.notes = {op: cache.notes[each] for op, each in self._identities.items() if each in cache.notes}
        self.tensors = {op: kept for op in self.notes if (kept := cache.tensors.get(self._identities[op])) is not None}
        needed, to_run = set(program.returned), []
        for instruction in reversed(program.instructions):
            op = instruction.op
            if op not in self.notes or (op not in self.tensors and not needed.isdisjoint(op.results)):
                to_run.append(instruction)
                needed.update(op.inputs())
        self.to_run = freeing(to_run[::-1], program.returned)

    def store(self, op: Op, note: Any, tensors: Any) -> None:
        if (identity := self._identities.get(op)) is not None:
            self._cache.notes[identity] = note
            if tensors is not None:
                self._cache.tensors.add(identity, tensors)

    def _identity(self, description: Hashable) -> Identity:
        return self._cache.identities.setdefault(description, len(self._cache.identities))

    def _identify(self, program: Program, run: Identity, context: Callable[[OpView], Hashable]) -> None:
        sources: dict[Value, tuple[Identity, int]] = {value: (run, at) for at, value in enumerate(program.given)}
        for instruction in program.instructions:
            op, view = instruction.op, instruction.view
            operands, meaning = (
                tuple(map(sources.get, op.inputs())),
                Argument if isinstance(view, Argument) else self._meaning(op),
            )
            if None not in operands and not holds_memrefs(op) and meaning is not None and isinstance(view, OpView):
                form = op.attributes, op.operand_types, op.result_types, op.regions
                self._identities[op] = identity = self._identity((run, meaning, form, operands, context(view)))
                sources |= {value: (identity, at) for at, value in enumerate(op.results)}

    def _meaning(self, op: Op) -> object:
        """The definitions and functions that it runs. None if any has an effect, so that it must run every time."""
        found = [self._meaning_alone(inner) for inner in op.walk()]
        return None if None in found else tuple(dict.fromkeys(found))

    def _meaning_alone(self, op: Op) -> object:
        definition = definition_of(op)
        if holds_memrefs(op):
            return None
        if definition is None or definition.pure:
            return definition
        view = view_of(op)
        if view is None or (callee := view.callee()) is None or (function := self._function(callee)) is None:
            return None
        return definition, function

    def _function(self, name: str) -> object:
        if name not in self._functions:
            self._functions[name] = None  # for a recursive call
            if function := self._module.functions.get(name):
                meanings = [self._meaning(op) for block in function.blocks for op in block.ops]
                self._functions[name] = None if None in meanings else (function, *dict.fromkeys(meanings))
        return self._functions[name]
