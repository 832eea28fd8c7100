"""Immutable values, ops, blocks and regions.

A value does not point to the op that defines it. So a rewrite can hand an old value to a new op and leave every user
as it is, and a step of a pipeline shares all that it did not change with the step before.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .attributes import NO_ATTRIBUTES, Dictionary
from .constraints import Invalid
from .locations import Location
from .types import Shape, ShapedType, TensorType, Type, element_of
from .verbatim import Verbatim

_next_op_id = itertools.count(1).__next__


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """An SSA value. `name` is `%4` or `%0#1`, or "" for one that custom syntax leaves out, as in an implied body."""

    type: Type
    name: str = ""
    location: Location | None = None

    @property
    def tensor(self) -> TensorType:
        if not isinstance(self.type, TensorType):
            raise Invalid(f"{self.name or 'a value'} must be a tensor, but is {self.type}")
        return self.type

    @property
    def shaped(self) -> ShapedType:
        return self.type if isinstance(self.type, ShapedType) else self.tensor

    @property
    def shape(self) -> Shape:
        return self.shaped.shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def element(self) -> Type:
        return element_of(self.type)

    def __repr__(self) -> str:
        return f"{self.name}: {self.type}"


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Op:
    """An operation.

    `id` lasts while a pass only changes the op's operands, types or attributes; `origins` are the ids of the ops that
    a pass made it from. `span` is where it, or its origin, stands in the module's source text. `properties` names the
    attributes that an unknown op's generic form had in `<{...}>`.
    """

    name: str
    operands: tuple[Value, ...] = ()
    results: tuple[Value, ...] = ()
    attributes: Dictionary = NO_ATTRIBUTES
    regions: tuple["Region", ...] = ()
    location: Location | None = None
    span: tuple[int, int] | None = None
    successors: tuple[str, ...] = ()
    properties: tuple[str, ...] = ()
    verbatim: Verbatim | None = None
    origins: tuple[int, ...] = ()
    id: int = field(default_factory=_next_op_id)

    @property
    def dialect(self) -> str:
        return self.name.partition(".")[0]

    @property
    def operand_types(self) -> tuple[Type, ...]:
        return types_of(self.operands)

    @property
    def result_types(self) -> tuple[Type, ...]:
        return types_of(self.results)

    @property
    def blocks(self) -> Iterator["Block"]:
        return (block for region in self.regions for block in region.blocks)

    @property
    def entry_block(self) -> "Block":
        """The first block of its first region: for a function, the one that takes its arguments."""
        return self.regions[0].blocks[0]

    def walk(self) -> Iterator["Op"]:
        """This op, then every op nested in it, in the order of the text."""
        yield self
        for block in self.blocks:
            for op in block.ops:
                if op.regions:
                    yield from op.walk()
                else:
                    yield op

    def defined_values(self) -> Iterator[Value]:
        """Its results, and every value defined inside it."""
        for op in self.walk():
            yield from op.results
            if op.regions:
                yield from (argument for block in op.blocks for argument in block.arguments)

    def inputs(self) -> tuple[Value, ...]:
        """Its operands, then the values that its regions use from outside."""
        if not self.regions:
            return self.operands
        inner = {*self.defined_values(), *self.operands}
        captured = (value for op in self.walk() for value in op.operands if value not in inner)
        return (*self.operands, *dict.fromkeys(captured))

    def replace(self, **changes: Any) -> "Op":
        """The same op, by identity, with some fields changed."""
        return replace(self, **changes)

    def derive(self, **changes: Any) -> "Op":
        """A new op that came from this one."""
        return replace(self, id=_next_op_id(), origins=(self.id,), **changes)

    def __repr__(self) -> str:
        results = ", ".join(result.name for result in self.results)
        return f"<{results}{' = ' if results else ''}{self.name}>"


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    arguments: tuple[Value, ...]
    ops: tuple[Op, ...]
    label: str = "^bb0"

    @property
    def argument_types(self) -> tuple[Type, ...]:
        return types_of(self.arguments)

    @property
    def yielded(self) -> tuple[Value, ...]:
        """The operands of the terminator."""
        return self.ops[-1].operands if self.ops else ()


@dataclass(frozen=True, slots=True, eq=False)
class Region:
    blocks: tuple[Block, ...] = ()

    @classmethod
    def of(cls, arguments: Iterable[Value], ops: Iterable[Op]) -> "Region":
        return cls((Block(tuple(arguments), tuple(ops)),))

    @property
    def block(self) -> Block:
        """Its only block."""
        if len(self.blocks) != 1:
            raise Invalid(f"expected a region of one block, but it has {len(self.blocks)}")
        return self.blocks[0]


def types_of(values: Iterable[Value]) -> tuple[Type, ...]:
    return tuple([value.type for value in values])
