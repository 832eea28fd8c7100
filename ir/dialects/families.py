"""Base classes and checks that several dialects use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from ..core.constraints import Invalid, note_met, require
from ..core.ops import Block, Op, Value
from ..core.schema import Operands
from ..core.types import ComplexType, FloatType, IntType, Type, i1
from ..kernels.functions import Function
from ..numerics import Array
from .base import OpView, Surroundings, view_of
from .interfaces import Elementwise
from .machine import Machine


@dataclass(frozen=True)
class Kinds:
    """A set of element types."""

    description: str
    includes: Callable[[Type], bool]

    def __or__(self, other: "Kinds") -> "Kinds":
        return Kinds(
            f"{self.description} or {other.description}", lambda type: self.includes(type) or other.includes(type)
        )

    def require(self, value: Value, label: str = "") -> None:
        requirement = f"{value.name or 'a value'} must hold {self.description}"
        if not self.includes(value.element):
            raise Invalid(f"{requirement}, but is {value.type}", label)
        note_met(label, requirement)


BOOLEANS = Kinds("booleans", lambda type: type == i1)
INTEGERS = Kinds("integers", lambda type: isinstance(type, IntType) and type != i1)
FLOATS = Kinds("floats", lambda type: isinstance(type, FloatType))
NUMBERS = INTEGERS | FLOATS
COMPLEX = Kinds("complex numbers", lambda type: isinstance(type, ComplexType))


class OfFunction(Elementwise):
    """Applies `function` to operands whose elements are of `kinds`. A dialect adds its rule for shapes."""

    operands: Operands
    function: ClassVar[Function]
    kinds: ClassVar[Kinds]
    lanewise = True

    def check_operands(self, label: str = "") -> None:
        require(len(self.operands) == self.function.arity, "", f"takes {self.function.arity} operands")
        for operand in self.operands:
            self.kinds.require(operand, label)

    def evaluate(self, machine: Machine, operands: list[Array]) -> Array:
        return self.function(machine, self.operands[0].element, *operands)


class Terminator(OpView):
    """Ends a block, and hands its operands to the op around it."""

    operands: Operands
    terminator = True
    lanewise = True
    parents: ClassVar[Sequence[str]] = ()  # the dialects or ops that it may stand in; any, if empty

    def infer(self) -> Sequence[Type]:
        return ()

    def verify_in(self, surroundings: Surroundings) -> None:
        parent = surroundings.parent
        is_at_home = parent.name in self.parents or parent.dialect in self.parents or view_of(parent) is None
        require(is_at_home or not self.parents, "", fault=f"cannot end a region of {parent.name}")


TERMINATOR_SYNTAX = "attr-dict ($operands^ `:` type($operands))?"


def combining_function(block: Block) -> Function | None:
    """f, if the block is `(a, b) -> f(a, b)` or `f(b, a)` and no more."""
    if len(block.ops) != 2 or len(block.arguments) != 2:
        return None
    op = block.ops[0]
    return _function_of(op) if set(op.operands) == set(block.arguments) and op.results == block.yielded else None


@lru_cache  # a reduction asks each time it runs
def _function_of(op: Op) -> Function | None:
    return view.function if (view := view_of(op)) else None
