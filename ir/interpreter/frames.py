"""Where a run is, and what it tells its listeners."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from ..core.ops import Op, Value
from ..dialects.base import OpView
from ..dialects.iterations import Iteration
from ..dialects.machine import NO_LANES, Lanes, Process, RuntimeValue, Shared, T
from ..kernels.arithmetic import OpPrecision
from ..kernels.terms import Summation
from ..support.errors import RunError
from .plan import Instruction, Program
from .scheduler import Scheduler


class Peers(Protocol):
    """The other processes of a grid."""

    def rendezvous(
        self, id: int, group: tuple[int, ...], purpose: Hashable, share: T, combine: Callable[[list[T]], Shared]
    ) -> Shared: ...

    def stop_if_cancelled(self) -> None: ...


@dataclass(slots=True)
class Frame:
    """The state in which a block runs. A region shares its function's `values`; a call starts with none.

    `parents` are the calls and region ops that the block runs inside, outermost first. `loops` says where the
    loops among them are now; all the frames of a process share that list.
    """

    values: dict[Value, RuntimeValue]
    parents: tuple[Op, ...] = ()
    lanes: Lanes = NO_LANES
    process: Process = field(default_factory=Process)
    peers: Peers = field(default_factory=Scheduler)
    call_depth: int = 1
    loops: list[Iteration] = field(default_factory=list)

    @classmethod
    def first(cls, program: Program, inputs: Sequence[RuntimeValue]) -> Self:
        """The frame in which an entry function starts."""
        return cls(dict(zip(program.given, inputs, strict=True)))

    def read(self, values: Sequence[Value]) -> list[RuntimeValue]:
        try:
            return [self.values[value] for value in values]
        except KeyError as missing:
            raise RunError(f"{missing.args[0].name} is used before it is defined") from None

    def keep(self, instruction: Instruction, results: Sequence[RuntimeValue]) -> None:
        """Take an op's results, and free what is no longer needed."""
        values = self.values
        for position, value in enumerate(instruction.op.results):
            values[value] = results[position]
        for value in instruction.last_uses:
            values.pop(value, None)


@dataclass(slots=True)
class Event:
    """One evaluation of an op.

    It received `operands`, and computed with `narrowed`, which are those as `precision` has rounded them. `unrounded`
    are its results before they were rounded to their types. `shares` is what the members of a collective brought.
    """

    instruction: Instruction
    view: OpView
    frame: Frame
    precision: OpPrecision
    operands: Sequence[RuntimeValue]
    narrowed: Sequence[RuntimeValue]
    unrounded: Sequence[RuntimeValue]
    results: list[RuntimeValue]
    summations: Sequence[Summation]
    shares: list[Any] | None


class Listener:
    """Watches a run, and changes nothing in it."""

    def before(self, instruction: Instruction, frame: Frame) -> None:
        """An op is about to run. Those in its regions, or in the function that it calls, come before its `after`."""

    def after(self, event: Event) -> None:
        """An op has run. The frame still holds its operands."""
