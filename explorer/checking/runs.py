"""Runs of a module, as declared or in another way, whose results stay as wide as they were computed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from ...ir.backends import find_backend
from ...ir.core.module import Module
from ...ir.core.ops import Op, Value, types_of
from ...ir.core.types import MemRefType, element_of
from ...ir.dialects.buffers import Buffer
from ...ir.dialects.machine import Printed, RuntimeValue
from ...ir.dialects.poison import Poison
from ...ir.interpreter import Declared, Frame, Interpreter, Listener, PrecisionPolicy, Reference
from ...ir.interpreter.inputs import bind_inputs
from ...ir.interpreter.plan import Contents, Instruction, Program, freeing
from ...ir.interpreter.poison import PoisonTracker, can_make_poison
from ...ir.interpreter.run import upload
from ...ir.kernels.arithmetic import Arithmetic
from ...ir.numerics import F64, FloatFormat, Numerics
from ...ir.support.errors import Error
from ..analysis.cache import ResultCache
from .experiments import Noise, OverflowInF64, WideSums, WithNoise, WithWideSums
from .outcomes import Cause, Observed, Observer, Outcome, words_in

# As declared for None, or with every float in one format.
Way: TypeAlias = FloatFormat | WithNoise | WithWideSums | None
Runs: TypeAlias = Callable[[Way], Outcome]
MOST_OUTCOMES_KEPT = 4


class SumOverflowsF64(Error):
    """A run `WithWideSums` could not keep its promise."""


@dataclass(frozen=True)
class Runner:
    entry: str | None
    backend: str
    numerics: Numerics
    cache: ResultCache | None = None
    _latest: dict[tuple[Module, Way], Outcome] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self.entry, self.backend, self.numerics)

    def results(
        self, module: Module, inputs: Sequence[Any], way: Way = None, listeners: Sequence[Listener] = ()
    ) -> list[np.ndarray]:
        """Every tensor that the function returns, with tuples taken apart, or else the contents of its buffers."""
        outcome = self.outcome(module, inputs, way, listeners)
        return [each.values for each in outcome.results or outcome.buffers.values()]

    def runs(self, module: Module, inputs: Sequence[Any]) -> Runs:
        """Each way is run once. On the cache's inputs, a step also takes over the runs of the step before it."""
        if self.cache is None or not self.cache.serves(inputs):
            return cache(lambda way: self.outcome(module, inputs, way))

        def shared(way: Way) -> Outcome:
            outcome = self._latest.pop((module, way), None) or self.outcome(module, inputs, way)
            self._latest[module, way] = outcome
            if len(self._latest) > MOST_OUTCOMES_KEPT:
                del self._latest[next(iter(self._latest))]
            return outcome

        return cache(shared)

    def interpreter(self, module: Module, way: Way, listeners: Sequence[Listener] = ()) -> Interpreter:
        backend = self.cache.backend(self.backend) if self.cache else find_backend(self.backend)
        listeners = [*listeners, Noise(way, backend)] if isinstance(way, WithNoise) else listeners
        interpreter = Interpreter(module, backend, self._policy(module, way), listeners)
        if (way is None or isinstance(way, WithWideSums)) and can_make_poison(module):
            PoisonTracker(interpreter)
        return interpreter

    def _policy(self, module: Module, way: Way) -> PrecisionPolicy:
        if isinstance(way, WithWideSums):
            return WideSums(module, self.numerics)
        if way is None:
            return Declared(self.numerics)
        return Reference(self.numerics, way if isinstance(way, FloatFormat) else F64)

    def outcome(
        self, module: Module, inputs: Sequence[Any], way: Way = None, listeners: Sequence[Listener] = ()
    ) -> Outcome:
        function, interpreter = module.entry_name(self.entry), self.interpreter(module, way, listeners)
        overflow, prints = OverflowInF64(interpreter.backend), list[Printed]()
        if isinstance(way, WithWideSums):
            interpreter.listeners = (*interpreter.listeners, overflow)
        interpreter.output = prints.append
        program, buffers = _keeping_buffers(interpreter.program(function), module, function)
        math, observer = Arithmetic(interpreter.backend, interpreter.policy.numerics), Observer(interpreter)
        with math.backend.running():
            is_plain = not (listeners or buffers or isinstance(way, WithNoise | WithWideSums))
            if self.cache and is_plain and self.cache.serves(inputs) and _joins(interpreter, self.cache):
                frame = Frame({})
                results = self.cache.results(interpreter, function, self.cache.arguments(math, module, function)[1])
            else:
                given = upload(math, module, function, bind_inputs(module, function, inputs))
                interpreter.run(program.instructions, frame := Frame.first(program, given))
                results = frame.read(program.returned)
            if overflow.happened:
                raise SumOverflowsF64
            return Outcome(
                list(observer.arrays(results, types_of(program.returned))),
                {place: _contents(observer, value, frame.values[value]) for place, value in buffers.items()},
                list(observer.numbers(prints)),
                words_in(prints),
                observer.behaviour,
            )


def _joins(interpreter: Interpreter, cache: ResultCache) -> bool:
    """Let a run share its marks of poison with the cached tensors, unless those hide undefined behaviour."""
    if interpreter.poison is not None:
        shared = cache.latest("poison", interpreter.backend.name, lambda: Poison(interpreter.backend.xp))
        if shared.behaviour is not None:
            return False
        interpreter.poison = shared
    return True


def _keeping_buffers(program: Program, module: Module, function: str) -> tuple[Program, dict[int, Value]]:
    """A program that returns only what the function does, and the buffer arguments that it leaves in the frame."""
    arguments = (each.op.results[0] for each in program.arguments)
    buffers = {place: value for place, value in enumerate(arguments) if isinstance(value.type, MemRefType)}
    if not buffers:
        return program, buffers
    instructions: Sequence[Instruction] = program.instructions
    if not getattr(module.functions[function].attributes.get("function_type"), "results", True):
        program = replace(program, returned=())
        instructions = [each for each in instructions if not isinstance(each.view, Contents)]
    return replace(program, instructions=tuple(freeing(instructions, (*program.returned, *buffers.values())))), buffers


def _contents(observer: Observer, argument: Value, buffer: RuntimeValue) -> Observed:
    assert isinstance(buffer, Buffer)
    element = element_of(argument.element)
    if buffer.store.is_freed:
        shape = buffer.of_scalars().shape
        return Observed(np.zeros(shape, buffer.store.data.dtype), element, np.ones(shape, int), {1: _FREED})
    machine = observer.interpreter.machine_for(Contents(Op(Contents.op_name, (argument,), (argument,))), Frame({}))
    return observer.array(buffer.read(machine), element)


_FREED = Cause(None, "the function frees it")
