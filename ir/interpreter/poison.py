"""Follows undefined elements through a run."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from ..core.constraints import Invalid, Unranked
from ..core.module import Module
from ..core.ops import Op, Value
from ..core.types import IntType, Type
from ..dialects.base import is_pure, view_of
from ..dialects.interfaces import Elementwise, Role
from ..dialects.lanes import varies, with_row
from ..dialects.machine import RuntimeValue, is_array
from ..dialects.poison import MARK, Poison, Source
from ..numerics import Array
from ..support.errors import RunError
from ..support.memo import kept_with_owner
from .frames import Event, Frame, Listener
from .interpreter import Interpreter
from .plan import Instruction

Marks = Array | None


@kept_with_owner
def can_make_poison(module: Module) -> bool:
    """If not, there is nothing to track."""
    sources = [view for view in map(view_of, module.walk()) if view and view.makes_poison]
    if not all(view.carries_poison for view in sources):
        return True
    unwritten = {value for view in sources for value in view.op.results}  # most are only there for their shape
    users = (op for op in module.walk() if not unwritten.isdisjoint(op.operands))
    return any(not unwritten.isdisjoint(_read_by(op)) for op in users)


def _read_by(op: Op) -> set[Value]:
    view = view_of(op)
    with suppress(Invalid, Unranked):
        return set(op.operands).difference(view.shape_operands if view else ())
    return set(op.operands)


def _in_row(x: Array, value: Value, frame: Frame) -> Array:
    """So that it broadcasts against values that differ between the lanes of a row."""
    return x if frame.lanes.row_length is None else with_row(x, value)


def _for_result(marks: Marks, event: Event) -> Marks:
    """Takes the axis for lanes off again, where the results are the same in all of them."""
    if marks is None or not marks.ndim or event.frame.lanes.row_length is None:
        return marks
    return marks if varies(event.results[0], event.view.op.results[0]) else marks[..., 0]


class PoisonTracker(Listener):
    """Marks the results of each op in `interpreter`'s run. It swaps them for equal arrays, so it listens first."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter, self._xp = interpreter, interpreter.backend.xp
        self._unwatched = Interpreter(
            interpreter.module, interpreter.backend, interpreter.policy, (), interpreter.plans
        )
        interpreter.poison, interpreter.listeners = Poison(self._xp), (self, *interpreter.listeners)

    @property
    def poison(self) -> Poison:
        assert self._interpreter.poison is not None
        return self._interpreter.poison

    def before(self, instruction: Instruction, frame: Frame) -> None:
        for value in getattr(instruction.view, "must_be_defined", ()):
            marks = self.poison.of(frame.values.get(value))
            if marks is None or self.poison.behaviour is not None:
                continue
            if number := self._highest(_in_row(marks, value, frame), frame):
                source = self.poison.source(number)
                self.poison.behaviour = Source(source.op, f"{source.why}, and {instruction.op.name} depends on that")

    def after(self, event: Event) -> None:
        passed, made = self._passed_on(event), self._made(event) if event.view.makes_poison else None
        for place, (x, marks) in enumerate(zip(event.results, passed, strict=True)):
            if is_array(x) and (marks := self.poison.union([marks, made])) is not self.poison.of(x):
                event.results[place] = self.poison.marked(x, marks)

    def _highest(self, marks: Array, frame: Frame) -> int:
        """The number of some source among the active lanes, or 0."""
        active = frame.lanes.active
        return int((marks if active is None else marks * active).max()) if marks.size else 0

    def _made(self, event: Event) -> Marks:
        view, made = event.view, []
        machine = self._interpreter.machine_for(view, event.frame)
        operands, results, frame = event.operands, event.results, event.frame
        if is_lined_up := frame.lanes.row_length is not None and isinstance(view, Elementwise):
            operands, results = (
                list(map(with_row, *pair)) for pair in ((operands, view.op.operands), (results, view.op.results))
            )
        for each in view.undefined(machine, operands, results):
            if bool((where := self._xp.asarray(each.where)).any()):
                source = Source(view.op, each.why)
                made.append(where.astype(MARK) * self.poison.number_of(source))
                if each.is_behaviour and self.poison.behaviour is None and self._highest(made[-1], frame):
                    self.poison.behaviour = source
        return _for_result(self.poison.union(made), event) if is_lined_up else self.poison.union(made)

    def _passed_on(self, event: Event) -> Sequence[Marks]:
        view, count = event.view, len(event.results)
        if view.carries_poison or view.control_flow:
            return list(map(self.poison.of, event.unrounded))
        pairs = zip(event.operands, view.op.operands, strict=True)
        marks = [
            each for x, value in pairs if (each := self.poison.of(x)) is not None and value not in view.shape_operands
        ]
        if not any(bool(each.any()) for each in marks):
            return [None] * count
        if isinstance(view, Elementwise) and view.is_aligned:
            return [_for_result(self._by_position(view, event), event)] * count
        number = max(int(each.max()) for each in marks if each.size)
        return [None if where is None else where.astype(MARK) * number for where in self._affected(event)]

    def _by_position(self, view: Elementwise, event: Event) -> Marks:
        held, frame = dict(zip(view.op.operands, event.operands, strict=True)), event.frame
        moved = self._interpreter.machine_for(view, frame).moved
        operands = [moved(partial(_in_row, value=value, frame=frame), held[value]) for value in view.data_operands]
        if view.role is not Role.SELECT:
            return self.poison.union(list(map(self.poison.of, operands)))
        predicate, *choices = operands
        taken = self._xp.where(predicate, *map(self.poison.in_full, choices))
        return self.poison.union([self.poison.of(predicate), taken])

    def _affected(self, event: Event) -> list[Marks]:
        """For each result, the elements that change with what the undefined operands hold."""
        xp, results = self._xp, event.results
        everything = [xp.ones((), bool) if is_array(x) else None for x in results]
        if not is_pure(event.view.op):
            return everything
        changed: list[Array] = [xp.zeros((), bool) if is_array(x) else None for x in results]
        fillings = (
            self._fillings(x, value.element) for x, value in zip(event.operands, event.view.op.operands, strict=True)
        )
        for operands in zip(*fillings, strict=True):
            try:
                others = self._unwatched.evaluate(event.instruction, event.frame, list(operands)).results
            except RunError:  # it took a size or an index from them
                return everything
            for place, (x, other) in enumerate(zip(results, others, strict=True)):
                if is_array(x) and is_array(other):
                    differs = (x != other) & ((x == x) | (other == other)) if x.shape == other.shape else True
                    changed[place] = changed[place] | differs
            if event.view.moves_data and not event.view.op.regions:  # the first filling changes every element
                break
        return changed

    def _fillings(self, x: RuntimeValue, element: Type) -> Iterator[RuntimeValue]:
        """`x`, with its undefined elements changed, then at their highest, then at their lowest."""
        xp, marks = self._xp, self.poison.of(x)
        if marks is None or not is_array(x):
            return iter([x] * 3)
        if isinstance(element, IntType):
            extremes = (xp.asarray(each).astype(x.dtype) for each in (element.max, element.min))
            others = [x ^ xp.ones((), x.dtype), *extremes]
        else:
            others = [xp.where(x == x, xp.nan, 0).astype(x.dtype), xp.inf, -xp.inf]
        return (xp.where(marks != 0, other, x) for other in others)
