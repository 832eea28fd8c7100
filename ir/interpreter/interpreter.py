"""The evaluation loop."""

import zlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from itertools import count
from operator import attrgetter
from typing import Any, Self

import numpy as np

from ..backends import Backend
from ..core.constraints import Invalid, Unranked
from ..core.module import Module
from ..core.ops import Block, Op, Value
from ..core.types import Type
from ..dialects.base import OpView
from ..dialects.buffers import Store
from ..dialects.interfaces import Contraction
from ..dialects.iterations import iteration_text
from ..dialects.machine import Lanes, Machine, Printed, Process, RuntimeValue, Shared, Span, T
from ..dialects.poison import MARK, Poison, Source
from ..kernels.arithmetic import Noise
from ..numerics import Array
from ..support.errors import Error, RunError, UndefinedBehaviour
from ..support.limits import enforce, exhausted
from .bodies import Layouts, LoopLayouts, map_block
from .evaluation import evaluate
from .frames import Event, Frame, Listener
from .plan import Instruction, Plans, Program, body_of, plans_for
from .policies import PrecisionPolicy
from .scheduler import Scheduler
from .speculation import Speculation


class Interpreter:
    """One run of a module. `policy` says how each op computes, and `listeners` are told of each, in their order."""

    def __init__(
        self,
        module: Module,
        backend: Backend,
        policy: PrecisionPolicy,
        listeners: Sequence[Listener] = (),
        plans: Plans | None = None,
    ) -> None:
        self.module, self.backend, self.policy, self.listeners = module, backend, policy, listeners
        self.noise = Noise(policy.numerics.seed)
        self.variables: dict[str, Array] = {}
        self.generators: dict[tuple[str, int], np.random.Generator] = {}
        self.layouts, self.speculation = Layouts(module), Speculation(LoopLayouts(module))
        self.fault, self.store_numbers = policy.fault, count()
        self.plans = plans or plans_for(module)
        self.poison: Poison | None = None  # set by a `PoisonTracker`
        self.output: Callable[[Printed], object] = lambda _: None  # takes what the program prints

    def program(self, function: str) -> Program:
        """A function, prepared for running as the entry."""
        return self.plans.program(body_of(self.module, function))

    def start(self, function: str, inputs: Sequence[RuntimeValue]) -> list[RuntimeValue]:
        """An entry function's results, for inputs that are on the backend."""
        frame = Frame.first(program := self.program(function), inputs)
        self.run(program.instructions, frame)
        return frame.read(program.returned)

    def run_block(self, block: Block, arguments: Sequence[RuntimeValue], frame: Frame) -> list[RuntimeValue]:
        """The operands of the block's terminator."""
        if len(arguments) != len(block.arguments):
            raise RunError(f"a block takes {len(block.arguments)} arguments, but got {len(arguments)}")
        frame.values.update(zip(block.arguments, arguments, strict=True))
        frame.peers.stop_if_cancelled()
        self.run(self.plans.of(block), frame)
        return frame.read(block.yielded)

    def run(self, instructions: Iterable[Instruction], frame: Frame) -> None:
        """Run ops in order, leaving in the frame those of their results that are still needed."""
        for instruction in instructions:
            for listener in self.listeners:
                listener.before(instruction, frame)
            event = self.evaluate(instruction, frame)
            for listener in self.listeners:
                listener.after(event)
            frame.keep(instruction, event.results)
            del event  # or its operands would outlive their last use

    def evaluate(self, instruction: Instruction, frame: Frame, operands: list[RuntimeValue] | None = None) -> Event:
        """What one op gives on these operands, by default the frame's. It keeps nothing."""
        view = instruction.view
        if not isinstance(view, OpView):
            raise self._located(view, instruction.op, frame)
        try:
            operands = frame.read(view.op.operands) if operands is None else operands
            machine = _OpMachine(self, view, frame)
            if machine.precision.is_reference and view.only_observes and not view.op.results:
                narrowed, unrounded, results = operands, operands[:0], operands[:0]
            else:
                narrowed, unrounded, results = evaluate(instruction, view, operands, machine)
        except (Invalid, Unranked, RunError) as error:
            is_about_sizes = isinstance(error, Invalid) and instruction.has_dynamic_operands
            raise self._located(error, view.op, frame, UndefinedBehaviour if is_about_sizes else RunError) from None
        except RecursionError as error:
            raise exhausted(error, view.op.name) from None
        if self.fault is not None:
            results = self.fault(view.op, frame, results)
        precision, summations, shares = machine.precision, machine.summations, machine.shares
        return Event(instruction, view, frame, precision, operands, narrowed, unrounded, results, summations, shares)

    def machine_for(self, view: OpView, frame: Frame) -> Machine:
        """What an op's `evaluate` is given."""
        return _OpMachine(self, view, frame)

    def _located(self, error: Error, op: Op, frame: Frame, kind: type[RunError] = RunError) -> Error:
        if isinstance(error, RunError) and error.op_id is not None:
            return error
        label = f" ({error.label})" if isinstance(error, Invalid) and error.label else ""
        when = f" ({iteration_text(frame.loops)})" if frame.loops else ""
        kind = type(error) if isinstance(error, RunError) else kind
        located = kind(self.module.describe(op, f"{op.name}{label}: {error}{when}"))
        located.op_id = op.id
        return located


def _read_from(path: str) -> Any:
    """An attribute that is looked up when it is asked for, which few ops do."""
    return property(attrgetter(path))


class _OpMachine(Machine):
    """What an op sees of the interpreter and of its frame."""

    module, variables = _read_from("_interpreter.module"), _read_from("_interpreter.variables")
    poison, store_numbers = _read_from("_interpreter.poison"), _read_from("_interpreter.store_numbers")
    parents, values, lanes = _read_from("_frame.parents"), _read_from("_frame.values"), _read_from("_frame.lanes")
    process, loops = _read_from("_frame.process"), _read_from("_frame.loops")
    shares: list[Any] | None = None

    def __init__(self, interpreter: Interpreter, view: OpView, frame: Frame) -> None:
        policy, op = interpreter.policy, view.op
        precision = policy.of(view, frame.parents)
        super().__init__(interpreter.backend, policy.numerics, precision, interpreter.noise, len(op.results))
        self._interpreter, self._view, self._op, self._frame = interpreter, view, op, frame

    @property
    def factor_types(self) -> Sequence[Type]:
        return self._view.factor_types if isinstance(self._view, Contraction) else ()

    def _in_frame(self, **changes: Any) -> Self:
        moved = copy(self)
        moved._frame = replace(self._frame, **changes)
        return moved

    def _inner_frame(self, values: dict[Value, RuntimeValue], calls: int = 0) -> Frame:
        outer = self._frame
        parents = (*outer.parents, self._op)
        return Frame(values, parents, outer.lanes, outer.process, outer.peers, outer.call_depth + calls, outer.loops)

    def on(self, lanes: Lanes, values: dict[Value, RuntimeValue] | None = None) -> Self:
        return self._in_frame(lanes=lanes, values=self.values if values is None else values)

    def within(self, op: Op) -> Self:
        moved = self._in_frame(parents=(*self.parents, self._op))
        moved._op = op
        return moved

    def run_together(
        self,
        counter: Value,
        blocks: Sequence[Block],
        captured: Sequence[Value],
        span: Span,
        body: Callable[[Machine, int, int, Array], None],
    ) -> int:
        interpreter, unwatched = self._interpreter, None
        if not self.lanes.depth and (interpreter.listeners or interpreter.fault):
            unwatched = copy(self)
            unwatched._interpreter = copy(interpreter)
            unwatched._interpreter.listeners, unwatched._interpreter.fault = (), None
        return interpreter.speculation.run_together(self, unwatched, counter, blocks, captured, span, body)

    def announce(self, store: Store, addresses: Array, live: Array | None, is_write: bool) -> None:
        self._interpreter.speculation.announce(self, store, addresses, live, is_write)

    def unwritten(self, x: Array, why: str) -> Array:
        if self.poison is None:
            return x
        return self.poison.marked(x, self.xp.asarray(self.poison.number_of(Source(self._op, why)), MARK))

    def print(self, text: str, value: Array | None = None, element: Type | None = None) -> None:
        kept = None if value is None else self.moved(lambda x: x.copy(), value)  # it may be a view of a buffer
        self._interpreter.output(Printed(self._op, text, kept, element))

    def generator_for(self, result: Value) -> np.random.Generator:
        stream, generators = f"{result.name} {type(result.element).__name__}", self._interpreter.generators
        seed = [self.numerics.seed, zlib.crc32(stream.encode()), self.process.id]
        return generators.setdefault((stream, self.process.id), np.random.default_rng(seed))

    def call(self, function: str, arguments: Sequence[Array]) -> list[Array]:
        frame = self._inner_frame({}, calls=1)
        enforce("call_depth", frame.call_depth, f"the call of @{function}")
        return self._interpreter.run_block(body_of(self.module, function), arguments, frame)

    def run_block(self, block: Block, arguments: Sequence[Array]) -> list[Array]:
        return self._interpreter.run_block(block, arguments, self._inner_frame(self.values))

    def map_block(self, block: Block, arguments: Sequence[Array]) -> list[Array]:
        return map_block(self, block, self._interpreter.layouts.of(block), arguments)

    def run_processes(self, replicas: int, partitions: int, task: Callable[[Machine], T]) -> list[T]:
        scheduler = Scheduler()

        def run_one(id: int) -> T:
            process = Process(id, replicas, partitions)
            replica = self._in_frame(values=dict(self.values), process=process, peers=scheduler, loops=[])
            with self.backend.running():
                return task(replica)

        return scheduler.run(replicas * partitions, run_one)

    def rendezvous(
        self, group: Sequence[int], purpose: Hashable, share: T, combine: Callable[[list[T]], Shared]
    ) -> Shared:
        """Only the last to come does the work, so the others are told what went in and how it was added up."""
        result, self.shares, summations = self._frame.peers.rendezvous(
            self.process.id, tuple(group), purpose, share, lambda all: (combine(all), all, tuple(self.summations))
        )
        self.summations.clear()
        self.summations.extend(summations)
        return result
